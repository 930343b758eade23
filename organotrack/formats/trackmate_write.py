"""TrackMate's XML, as Fiji's TrackMate and MaMuT and as Mastodon read it."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, repeat
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import orjson

from organotrack.files import atomic_file
from organotrack.formats.attributes import link_attributes, spot_attributes, tag_attributes
from organotrack.formats.common import all_radii, by_frame, families, groups, notes_by_spot
from organotrack.movie.base import Shape
from organotrack.progress import Progress, silent
from organotrack.project.document import Project

OURS = "OT_"
"""How the names of the features that we add begin: short, since every spot repeats them."""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ROWS_AT_ONCE = 20_000
_FEATURES = {
    "POSITION_X": ("X", "POSITION"),
    "POSITION_Y": ("Y", "POSITION"),
    "POSITION_Z": ("Z", "POSITION"),
    "POSITION_T": ("T", "TIME"),
    "FRAME": ("Frame", "NONE"),
    "RADIUS": ("Radius", "LENGTH"),
    "QUALITY": ("Quality", "QUALITY"),
    "SPOT_SOURCE_ID": ("Source spot ID", "NONE"),
    "SPOT_TARGET_ID": ("Target spot ID", "NONE"),
    "TRACK_ID": ("Track ID", "NONE"),
    f"{OURS}INTENSITY": ("Mean intensity", "INTENSITY"),
}

Features = dict[str, np.ndarray]


def changes(project: Project) -> list[str]:
    texts = notes_by_spot(project.lineage).values()
    sentences = ["Notes become the names of their spots."] * bool(texts)
    if any(_NOT_XML.search(text) for text in [*texts, *(tag.name for tag in project.curation.tags)]):
        sentences.append("Control characters in notes and tags, which XML cannot hold, become spaces.")
    return sentences


def write(project: Project, path: Path, progress: Progress = silent) -> None:
    with atomic_file(path) as file:
        file.writelines(_pieces(project, progress))


def _pieces(project: Project, progress: Progress) -> Iterator[bytes]:
    lineage, calibration = project.lineage, project.calibration
    ids, family, links = by_frame(lineage), families(lineage), lineage.used_links()
    links = links[np.argsort(family[lineage.links.source[links]], kind="stable")]
    t, position = lineage.spots.t[ids], lineage.spots.position[ids] * calibration.spacing
    spots = {f"POSITION_{axis}": position[:, 2 - n].round(6) for n, axis in enumerate("XYZ")}
    spots |= {
        "POSITION_T": calibration.minutes(t).round(6) if calibration.interval_min else t.astype(float),
        "FRAME": t,
        "RADIUS": all_radii(project, ids),
        "QUALITY": lineage.spots.confidence[ids],
        "VISIBILITY": np.ones(len(ids), np.uint8),
    }
    spots |= _ours(spot_attributes(lineage, ids))
    spots.pop(f"{OURS}CONFIDENCE", None)  # it is the quality
    tags = tag_attributes(project, ids)
    spots |= {f"{OURS}TAG_{n}": values for n, values in enumerate(tags.values())}
    titles = _FEATURES | {f"{OURS}TAG_{n}": (name, "NONE") for n, name in enumerate(tags)}
    edges = {"SPOT_SOURCE_ID": lineage.links.source[links], "SPOT_TARGET_ID": lineage.links.target[links]}
    edges |= _ours({f"link_{name}": values for name, values in link_attributes(lineage, links).items()})
    of_edge = family[edges["SPOT_SOURCE_ID"]]
    sizes = np.bincount(family[ids])

    yield b'<?xml version="1.0" encoding="UTF-8"?>\n<TrackMate version="7.11.1">\n'
    yield b"<Log>Exported by OrganoTrack.</Log>\n"
    units = "micron" if calibration.voxel_um else "pixel", "min" if calibration.interval_min else "frame"
    yield _tag("Model", ">", spatialunits=units[0], timeunits=units[1]) + b"<FeatureDeclarations>\n"
    tracks = dict.fromkeys(("TRACK_INDEX", "TRACK_ID", "NUMBER_SPOTS"), sizes)
    for kind, features in ((b"Spot", spots), (b"Edge", edges), (b"Track", tracks)):
        yield b"<%bFeatures>\n%b</%bFeatures>\n" % (kind, b"".join(_declarations(features, titles)), kind)
    yield b'</FeatureDeclarations>\n<AllSpots nspots="%d">\n' % len(ids)

    names = {spot: _quoted(text) for spot, text in notes_by_spot(lineage).items()}
    named = (
        b'ID="%d" name=%b' % (spot, names[spot]) if spot in names else b'ID="%d" name="ID%d"' % (spot, spot)
        for spot in ids.tolist()
    )
    lines = _lines(b"<Spot %b", spots, named, lambda done: progress("Writing spots", done, len(ids)))
    for frame, rows in groups(t):
        yield b'<SpotsInFrame frame="%d">\n' % frame
        yield from islice(lines, rows.stop - rows.start)
        yield b"</SpotsInFrame>\n"
    yield b"</AllSpots>\n<AllTracks>\n"

    lines = _lines(b"<Edge%b", edges, repeat(b""), lambda done: progress("Writing links", done, len(links)))
    for index, (number, rows) in enumerate(groups(of_edge)):
        values = number, number, index, sizes[number]
        yield b'<Track name="Track_%d" TRACK_ID="%d" TRACK_INDEX="%d" NUMBER_SPOTS="%d">\n' % values
        yield from islice(lines, rows.stop - rows.start)
        yield b"</Track>\n"
    yield b"</AllTracks>\n<FilteredTracks>\n"
    yield from (b'<TrackID TRACK_ID="%d" />\n' % number for number in np.unique(of_edge).tolist())
    yield b"</FilteredTracks>\n</Model>\n"
    yield from _settings(project, float(np.median(spots["RADIUS"])) if len(ids) else 5.0)
    yield b'<GUIState state="ConfigureViews" />\n</TrackMate>\n'


def _ours(attributes: Features) -> Features:
    return {OURS + name.upper(): values for name, values in attributes.items()}


def _declarations(features: Features, titles: Mapping[str, tuple[str, str]]) -> Iterator[bytes]:
    for key, values in features.items():
        name, dimension = titles.get(key, (key.removeprefix(OURS).replace("_", " ").capitalize(), "NONE"))
        isint = str(values.dtype.kind != "f").lower()
        yield _tag("Feature", feature=key, name=name, shortname=name, dimension=dimension, isint=isint)


def _lines(
    opening: bytes, features: Features, firsts: Iterator[bytes], report: Callable[[int], None]
) -> Iterator[bytes]:
    """An element for each row, which `opening` begins with the next of `firsts`."""
    template = opening + b"".join(b' %b="%%b"' % key.encode() for key in features) + b" />\n"
    for start in range(0, len(next(iter(features.values()))), _ROWS_AT_ONCE):
        report(start)
        cells = [_cells(values[start : start + _ROWS_AT_ONCE]) for values in features.values()]
        yield from map(template.__mod__, zip(islice(firsts, len(cells[0])), *cells, strict=True))


def _cells(values: np.ndarray) -> list[bytes]:
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].replace(b"null", b"NaN").split(b",")


def _settings(project: Project, radius: float) -> Iterator[bytes]:
    spots, (depth, height, width) = project.lineage.spots, project.calibration.spacing.tolist()
    corner = np.ceil(spots.position[spots.ids()].max(axis=0, initial=0)).astype(int) + 1
    shape = project.shape or Shape(max(project.lineage.frames().stop, 1), 1, *corner.tolist())
    image = project.source.path.absolute() if project.source else None
    yield b"<Settings>\n"
    yield _tag(
        "ImageData",
        filename=image.name if image else "",
        folder=f"{image.parent.as_posix()}/" if image else "",
        **{"width": shape.x, "height": shape.y, "nslices": shape.z, "nframes": shape.t},
        **{"pixelwidth": width, "pixelheight": height, "voxeldepth": depth},
        timeinterval=project.calibration.interval_min or 1.0,
        **({} if project.shape else {f"{OURS}GUESSED": "size"}),
    )
    box = {
        f"{axis}{end}": n for axis in "xyzt" for end, n in (("start", 0), ("end", getattr(shape, axis) - 1))
    }
    yield _tag("BasicSettings", "/>", **box)
    yield _tag("DetectorSettings", DETECTOR_NAME="MANUAL_DETECTOR", RADIUS=f"{radius:.4g}")
    yield _tag("InitialSpotFilter", feature="QUALITY", value=0.0, isabove="true")
    yield _tag("SpotFilterCollection") + _tag("TrackerSettings", TRACKER_NAME="MANUAL_TRACKER")
    yield _tag("TrackFilterCollection")
    yield b"<AnalyzerCollection><SpotAnalyzers /><EdgeAnalyzers /><TrackAnalyzers /></AnalyzerCollection>\n"
    yield b"</Settings>\n"


def _tag(element: str, ending: str = "/>", /, **attributes: object) -> bytes:
    pairs = (b" %b=%b" % (name.encode(), _quoted(str(value))) for name, value in attributes.items())
    return b"<%b%b %b\n" % (element.encode(), b"".join(pairs), ending.encode())


def _quoted(text: str) -> bytes:
    return quoteattr(_NOT_XML.sub(" ", text)).encode()
