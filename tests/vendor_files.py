"""Files in the vendors' layouts. Pixels are t, c, z, y, x unless axes are given.

A broadcast array is left unwritten, so that a file of any size takes little time and space.
"""

import struct
from datetime import datetime, timedelta

import h5py
import imagecodecs
import numpy as np

from tests.movie_files import put


def _fill(group, name, pixels, padded=None, **options):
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
            put(file, pixels)
        file.truncate()
    return path


def czi(path, scenes, minutes=None, compression=0, tiles=1, planes=None):
    """Scenes by name, of 16 bits. Each plane is cut into `tiles` along x; after so many `planes` it is stopped."""
    packers = {
        2: lambda tile: imagecodecs.lzw_encode(tile.tobytes()),
        5: lambda tile: imagecodecs.zstd_encode(tile.tobytes()),
        6: lambda tile: (
            b"\3\1\1" + imagecodecs.zstd_encode(tile.ravel().view("u1").reshape(-1, 2).T.tobytes())
        ),
    }
    with path.open("wb") as file:

        def segment(name, head, body=b""):
            start, size = file.tell(), len(head) + memoryview(body).nbytes
            file.write(struct.pack("<16sqq", name, size, size) + head)
            file.write(body) if isinstance(body, bytes) else put(file, body)
            return start

        file.seek(544)
        entries = []
        for s, pixels in enumerate(scenes.values()):
            height, width = pixels.shape[3], pixels.shape[4] // tiles
            for t, c, z, m in list(np.ndindex(*pixels.shape[:3], tiles))[:planes]:
                spans = {"X": (m * width - 40, width), "Y": (100 * s, height)}
                spans |= {axis: (start, 1) for axis, start in zip("ZCTSM", (z, c, t, s, m), strict=True)}
                entry = struct.pack(
                    "<2siqii6xi", b"DV", 1, file.tell(), 0, compression, len(spans)
                ) + b"".join(
                    struct.pack("<4siifi", axis.encode(), start, size, 0, size)
                    for axis, (start, size) in spans.items()
                )
                tile = pixels[t, c, z, :, m * width : (m + 1) * width]
                body = packers[compression](tile) if compression else tile
                head = struct.pack("<iiq", 0, 0, memoryview(body).nbytes) + entry
                segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0"), body)
                entries.append(entry)
        named = "".join(f'<Scene Index="{s}" Name="{name}"/>' for s, name in enumerate(scenes))
        offsets = " ".join(str(60 * at) for at in minutes or ())
        sizes = "".join(
            f'<Distance Id="{axis}"><Value>{size}</Value></Distance>'
            for axis, size in zip("ZYX", (2e-6, 5e-7, 2.5e-7), strict=True)
        )
        xml = (
            "<ImageDocument><Metadata><Information><Image><Dimensions>"
            f'<Channels><Channel Name="Phase"/><Channel Name="H2B"/></Channels><S><Scenes>{named}</Scenes></S>'
            f"<T><Positions><List><Offsets>{offsets}</Offsets></List></Positions></T></Dimensions></Image>"
            f"</Information><Scaling><Items>{sizes}</Items></Scaling></Metadata></ImageDocument>"
        ).encode()
        described = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)), xml)
        listed = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)), b"".join(entries))
        file.seek(0)
        segment(b"ZISRAWFILE", struct.pack("<ii44xqq", 1, 0, listed, described).ljust(512, b"\0"))
    return path


def _variant(name, value):
    """Nikon's encoding of nested values."""
    kinds = {bool: (1, "<?"), int: (3, "<I"), float: (6, "<d"), str: (8, ""), dict: (11, "")}
    kind, layout = kinds[type(value)]
    head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if kind != 11:
        return head + (struct.pack(layout, value) if layout else f"{value}\0".encode("utf-16-le"))
    body = b"".join(_variant(*item) for item in value.items())
    return head + struct.pack("<IQ", len(value), len(head) + 12 + len(body)) + body + bytes(8 * len(value))


def nd2(path, positions, minutes=None, began_h=9, stacks=None):
    """Positions by name, of 16 bits. After so many `stacks` it is stopped."""
    every = list(positions.values())
    frames, channels, planes, height, width = every[0].shape
    points = {f"i{n}": {"dPosName": name} for n, name in enumerate(positions)}
    loops = [
        (1, frames, {"dStart": 0.0, "dPeriod": 90_000.0, "dDuration": 0.0}),
        (2, len(every), {"Points": points}),
        (4, planes, {"dZStep": 2.0}),
    ]
    experiment = {}
    for kind, count, facts in reversed(loops):
        if count > 1:
            inner = {"ppNextLevelEx": {"i0": experiment}} if experiment else {}
            experiment = {"eType": kind, "uLoopPars": {"uiCount": count, **facts}, **inner}
    probe = {"pFluorescentProbe": {"m_sName": ""}}
    named = {f"a{c}": {"sDescription": name, **probe} for c, name in enumerate(["Phase", "H2B"][:channels])}
    picture = {"bCalibrated": True, "dCalibration": 0.25, "dTimeAbsolute": 2_460_370.5 + began_h / 24}
    picture["sPicturePlanes"] = {"uiCount": channels, "sPlaneNew": named}
    order = list(np.ndindex(frames, len(every), planes))[: stacks and stacks * planes]
    attributes = {
        "uiWidth": width,
        "uiWidthBytes": 2 * width * channels,
        "uiHeight": height,
        "uiComp": channels,
    }
    attributes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 12, "uiSequenceCount": len(order)}
    times = [60_000.0 * (minutes[t] if minutes else 1.5 * t) + 500 * p + 10 * z for t, p, z in order]
    listed = []
    with path.open("wb") as file:

        def chunk(name, data, room=0, more=0):
            listed.append(name + struct.pack("<QQ", file.tell(), len(data) + more))
            name = name.ljust(room, b"\0")
            file.write(struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data) + more) + name + data)

        chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"))
        for n, (t, p, z) in enumerate(order):
            image = every[p][t, :, z].transpose(1, 2, 0)
            chunk(b"ImageDataSeq|%d!" % n, struct.pack("<d", times[n]), 4072, image.nbytes)
            put(file, image)
        chunk(b"ImageAttributesLV!", _variant("SLxImageAttributes", attributes))
        chunk(b"ImageMetadataLV!", _variant("SLxExperiment", experiment))
        chunk(b"ImageMetadataSeqLV|0!", _variant("SLxPictureMetadata", picture))
        chunk(b"CustomData|AcqTimesCache!", np.array(times).tobytes())
        end = b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", file.tell())
        chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", b"".join(listed[1:]) + end)
    return path
