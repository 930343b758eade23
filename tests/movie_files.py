"""Small files as microscopes and converters write them. Pixels are t, c, z, y, x unless axes are given."""

import struct
from contextlib import closing
from datetime import datetime, timedelta

import h5py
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


def _fill(group, name, pixels, padded=None, **options):
    """A broadcast array is left unwritten, so that a file of any size takes no time."""
    volume = group.create_dataset(name, padded or pixels.shape, pixels.dtype, **options)
    if any(pixels.strides):
        volume[tuple(map(slice, pixels.shape))] = pixels


def imaris(path, pixels, voxel_um=(2, 0.5, 0.25), minutes=None, names=(), chunks=(4, 8, 8), **options):
    def describe(group, **facts):
        for name, value in facts.items():
            group.attrs[name] = np.frombuffer(str(value).encode(), "S1")

    frames, channels, *zyx = pixels.shape
    padded = [-(-length // side) * side for length, side in zip(zyx, chunks, strict=True)]
    with h5py.File(path, "w") as file:
        for t, c in np.ndindex(frames, channels):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}")
            _fill(group, "Data", pixels[t, c], padded, chunks=chunks, **options)
            describe(group, **{f"ImageSize{axis}": length for axis, length in zip("ZYX", zyx, strict=True)})
        image = file.create_group("DataSetInfo/Image")
        describe(image, Unit="um", **dict(zip("ZYX", zyx, strict=True)))
        for n, length, size in zip("210", zyx, voxel_um, strict=True):
            describe(image, **{f"ExtMin{n}": -100, f"ExtMax{n}": length * size - 100})
        for c, name in enumerate(names):
            describe(file.create_group(f"DataSetInfo/Channel {c}"), Name=name)
        times = file.create_group("DataSetInfo/TimeInfo")
        for t, at in enumerate(range(frames) if minutes is None else minutes):
            taken = datetime(2024, 3, 1, 23, 55) + timedelta(minutes=at)
            describe(times, **{f"TimePoint{t + 1}": taken.isoformat(" ", "milliseconds")})
    return path


def bigdataviewer(path, angles, first=0, missing=(), **options):
    """A movie for each angle. Frames are numbered from `first`; `missing` are pairs of that number and a setup."""
    setups = [(angle, c) for angle, pixels in enumerate(angles) for c in range(pixels.shape[1])]
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        for n, (angle, c) in enumerate(setups):
            file[f"s{n:02}/resolutions"] = [[1.0, 1.0, 1.0]]
            for t, volume in enumerate(angles[angle][:, c], first):
                if (t, n) not in missing:
                    _fill(file, f"t{t:05}/s{n:02}/0/cells", volume.view(np.int16), **options)
    described = "".join(
        f"<ViewSetup><id>{n}</id><name>H2B {c}</name><voxelSize><unit>µm</unit><size>0.25 0.5 2.0</size>"
        f"</voxelSize><attributes><channel>{c}</channel><angle>{angle}</angle></attributes></ViewSetup>"
        for n, (angle, c) in enumerate(setups)
    )
    lacking = "".join(f'<View timepoint="{t}" setup="{n}"/>' for t, n in missing)
    path.write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?>
        <SpimData version="0.2"><BasePath type="relative">.</BasePath><SequenceDescription>
        <ImageLoader format="bdv.hdf5"><hdf5 type="relative">{path.stem}.h5</hdf5></ImageLoader>
        <ViewSetups>{described}</ViewSetups><MissingViews>{lacking}</MissingViews>
        <Timepoints type="range"><first>{first}</first><last>{first + len(angles[0]) - 1}</last></Timepoints>
        </SequenceDescription></SpimData>""",
        "utf-8",
    )
    return path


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


def lif(path, images, minutes=None):
    """Images by name, as tiles, t, z, c, y, x of 16 bits."""
    elements = ""
    for n, (name, pixels) in enumerate(images.items()):
        strides = 2 * np.cumprod([1, *pixels.shape[:0:-1]])[::-1]
        steps = [(10, 1, "m"), (4, 90, "s"), (3, 2e-6, "m"), None, (2, 5e-7, "m"), (1, 2.5e-7, "m")]
        axes = "".join(
            f'<DimensionDescription DimID="{step[0]}" NumberOfElements="{length}" Origin="0" '
            f'Length="{(length - 1) * step[1]}" Unit="{step[2]}" BytesInc="{stride}" BitInc="0"/>'
            for step, length, stride in zip(steps, pixels.shape, strides, strict=True)
            if step and length > 1
        )
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" Min="0" '
            f'Max="4095" Unit="" LUTName="{lut}" IsLUTInverted="0" BytesInc="{c * strides[3]}" BitInc="0"/>'
            for c, lut in enumerate(["Green", "Red"][: pixels.shape[3]])
        )
        ticks = [
            f"{133_500_000_000_000_000 + int(minutes[t] * 6e8) + z * 10_000:x}"
            for _, t, z, _ in (np.ndindex(pixels.shape[:4]) if minutes else ())
        ]
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{axes}</Dimensions></ImageDescription><TimeStampList>{' '.join(ticks)}</TimeStampList>"
            f'</Image></Data><Memory Size="{pixels.nbytes}" MemoryBlockID="MemBlock_{n}"/></Element>'
        )
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="session"><Children>{elements}</Children>'
    text = f"{xml}</Element></LMSDataContainerHeader>".encode("utf-16-le")
    with path.open("wb") as file:
        file.write(struct.pack("<IIBI", 0x70, len(text) + 5, 0x2A, len(text) // 2) + text)
        for n, pixels in enumerate(images.values()):
            name = f"MemBlock_{n}".encode("utf-16-le")
            file.write(
                struct.pack("<IIBQBI", 0x70, len(name) + 14, 0x2A, pixels.nbytes, 0x2A, len(name) // 2) + name
            )
            file.write(pixels.tobytes()) if any(pixels.strides) else file.seek(pixels.nbytes, 1)
        file.truncate()
    return path
