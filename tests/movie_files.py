"""Small files as microscopes and converters write them. Pixels are t, c, z, y, x unless axes are given."""

import json
import struct
from contextlib import closing

import numpy as np
import tifffile

from organotrack.movie.base import Shape
from organotrack.movie.open import open_movie


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def opened(path, axes=None, opener=open_movie, **choices):
    """A movie's facts; it holds no file open."""
    with closing(opener(path, axes, **choices)) as movie:
        return movie


def read(path, axes=None, opener=open_movie, **choices):
    """All pixels as t, c, z, y, x, after checking that planes agree with frames."""
    with closing(opener(path, axes, **choices)) as movie:
        shape = movie.shape
        pixels = np.array([[movie.frame(t, c) for c in range(shape.c)] for t in range(shape.t)])
        assert (Shape(*pixels.shape), pixels.dtype) == (shape, movie.dtype)
        for t, c, z in np.ndindex(pixels.shape[:3]):
            np.testing.assert_array_equal(movie.plane(t, z, c), pixels[t, c, z])
    return pixels


def save(path, pixels, **options):
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack", **options})
    return path


def imagej(path, pixels, axes, resolution=None, **metadata):
    tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata={"axes": axes, **metadata})
    return path


def ome_positions(path, positions, began="09:00"):
    """Each position is t, y, x, with a frame every 5 minutes."""
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, pixels in positions.items():
            facts = {"axes": "TYX", "Name": name, "AcquisitionDate": f"2024-03-01T{began}:00"}
            file.write(pixels, photometric="minisblack", metadata={**facts, "TimeIncrement": 300})
    return path


def put(file, pixels):
    """A broadcast array is left unwritten, so that a file of any size takes little time and space."""
    if any(pixels.strides):
        file.write(pixels.tobytes())
    else:
        file.seek(pixels.nbytes, 1)


def paged_tiff(path, planes, count, description=""):
    """So many planes of 16 bits, each after its own header, as acquisition programs and Bio-Formats write them."""
    text = description.encode() + b"\0" * (2 - len(description.encode()) % 2)
    with path.open("wb") as file:
        file.write(struct.pack("<2sHHHQ", b"II", 43, 8, 0, 16 + len(text)) + text)
        for n, plane in enumerate(planes):
            height, width = plane.shape
            tags = {
                256: width,
                257: height,
                258: 16,
                259: 1,
                262: 1,
                273: 0,
                277: 1,
                278: height,
                279: plane.nbytes,
            }
            tags |= {270: 16} if description and not n else {}
            tags[273] = file.tell() + 16 + 20 * len(tags)
            file.write(struct.pack("<Q", len(tags)))
            for tag, value in sorted(tags.items()):
                file.write(struct.pack("<HHQQ", tag, *((2, len(text)) if tag == 270 else (16, 1)), value))
            file.write(struct.pack("<Q", (tags[273] + plane.nbytes) * (n + 1 < count)))
            put(file, plane)
        file.truncate()
    return path


def ome_xml(shape, minutes=None, files=()):
    """As Bio-Formats writes it, with an entry for each plane. `files` hold equal shares of the planes."""
    frames, channels, planes, height, width = shape
    share = frames * channels * planes // (len(files) or 1)
    data, stamps = [], []
    for n, (t, c, z) in enumerate(np.ndindex(shape[:3])):
        where = f'<UUID FileName="{files[n // share]}">urn:uuid:{n // share}</UUID>' if files else ""
        first = f'FirstC="{c}" FirstT="{t}" FirstZ="{z}"'
        data.append(f'<TiffData {first} IFD="{n % share}" PlaneCount="1">{where}</TiffData>')
        seconds = 60 * (minutes[t] if minutes else 1.5 * t) + z / 100
        stamps.append(f'<Plane DeltaT="{seconds}" TheC="{c}" TheT="{t}" TheZ="{z}"/>')
    names = ["Phase", "H2B"][:channels]
    return (
        '<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" '
        f'SizeT="{frames}" SizeC="{channels}" SizeZ="{planes}" SizeY="{height}" SizeX="{width}" '
        'PhysicalSizeZ="2" PhysicalSizeY="0.5" PhysicalSizeX="0.25">'
        + "".join(
            f'<Channel ID="Channel:{c}" Name="{name}" SamplesPerPixel="1"/>' for c, name in enumerate(names)
        )
        + "".join(data + stamps)
        + "</Pixels></Image></OME>"
    )


def ome_tiff(path, pixels, minutes=None, files=1):
    """The first of several files holds the description; the others only point to it."""
    paths = [path, *(path.with_name(f"{path.name.split('.')[0]}_{n}.ome.tif") for n in range(1, files))]
    xml = ome_xml(pixels.shape, minutes, [each.name for each in paths] if files > 1 else ())
    pointer = xml[: xml.index("<Image")] + f'<BinaryOnly MetadataFile="{path.name}" UUID="urn:uuid:0"/></OME>'
    places = list(np.ndindex(pixels.shape[:3]))
    share = len(places) // files
    for n, each in enumerate(paths):
        text = (pointer if n else xml).replace("<OME ", f'<OME UUID="urn:uuid:{n}" ')
        paged_tiff(each, (pixels[place] for place in places[n * share : (n + 1) * share]), share, text)
    return path


def micromanager(folder, pixels, files=1):
    """Micro-Manager's stacks: an index, then each plane 162 bytes after its header, and OME-XML at the end."""
    names = [f"a_MMStack{f'_{n}' * (n > 0)}.ome.tif" for n in range(files)]
    (frames, channels, planes, height, width), size = pixels.shape, pixels[0, 0, 0].nbytes
    facts = {
        "Prefix": "a",
        "MicroManagerVersion": "2",
        "Frames": frames,
        "Channels": channels,
        "Slices": planes,
    }
    summary = json.dumps(facts).ljust(200).encode()
    xml = ome_xml(pixels.shape, None, names).encode() + b"\0"
    folder.mkdir()
    for name, places in zip(
        names, np.split(np.array(list(np.ndindex(pixels.shape[:3]))), files), strict=True
    ):
        starts = (248 + 20 * len(places) + (162 + size) * np.arange(len(places) + 1)).tolist()
        with (folder / name).open("wb") as file:
            file.write(struct.pack("<2sH9I", b"II", 42, starts[0], 54773648, 240, 0, 0, 0, 0, 2355492, 200))
            file.write(summary + struct.pack("<II", 3453623, len(places)))
            file.write(np.c_[places[:, [1, 2, 0]], [0] * len(places), starts[:-1]].astype("<u4").tobytes())
            for place, start, end in zip(places, starts, starts[1:], strict=False):
                tags = {
                    256: width,
                    257: height,
                    258: 16,
                    259: 1,
                    262: 1,
                    273: start + 162,
                    277: 1,
                    278: height,
                }
                rows = {tag: (4, 1, value) for tag, value in (tags | {279: size}).items()}
                rows |= {270: (2, len(xml), starts[-1]), 51123: (2, 200, 40)}
                head = b"".join(struct.pack("<HHII", tag, *row) for tag, row in sorted(rows.items()))
                head = struct.pack("<H", len(rows)) + head + struct.pack("<I", end * (end < starts[-1]))
                file.write(head.ljust(162, b"\0"))
                put(file, pixels[tuple(place)])
            file.write(xml)
    return folder


def ome_zarr(path, pixels, axes="tczyx", version="0.4", inside="", chunks="auto"):
    import zarr

    group = zarr.open_group(path / inside, mode="a", zarr_format=3 if version == "0.5" else 2)
    array = group.create_array("0", shape=pixels.shape, dtype=pixels.dtype, chunks=chunks)
    if any(pixels.strides):
        array[:] = pixels
    kinds = {"t": {"type": "time", "unit": "second"}, "c": {"type": "channel"}}
    described = [{"name": axis, **kinds.get(axis, {"type": "space", "unit": "nanometer"})} for axis in axes]

    def scaled(**sizes):
        return {
            "coordinateTransformations": [{"type": "scale", "scale": [sizes.get(axis, 1) for axis in axes]}]
        }

    level = {"path": "0", **scaled(z=2000, y=500, x=250)}
    facts = {
        "multiscales": [{"version": version, "axes": described, "datasets": [level], **scaled(t=90)}],
        "omero": {"channels": [{"label": "Phase"}, {"label": "H2B"}]},
    }
    group.attrs.update({"ome": facts} if version == "0.5" else facts)
    return path
