"""Images with their masks, to train a detector on."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.movie.calibration import Calibration
from organotrack.movie.names import in_natural_order, listed
from organotrack.movie.open import IMAGE_SUFFIXES, open_still
from organotrack.pipeline.detection import from_labels, open_labels
from organotrack.pipeline.track import choose_channel

_WORD = r"(?:cp_)?(?:masks?|label(?:s|l?ed)?|seg(?:mentation)?|gt|truth|points|cent(?:re|er)s)"
_LABEL_WORD = re.compile(rf"^{_WORD}[ _.-]|[ _.-]{_WORD}$")


@dataclass(frozen=True)
class Labelled:
    name: str
    calibration: Calibration
    read: Callable[[], tuple[np.ndarray, np.ndarray]]
    """The image and its masks, both (z, y, x), with a number for each nucleus."""


def paired_files(
    images: Path, labels: Path, suffixes: Collection[str] = IMAGE_SUFFIXES, notes: list[str] | None = None
) -> list[tuple[Path, Path]]:
    """Each image with its file of labels. Both are folders, which may be the same one, or both are files.

    Names match apart from case and a word such as _mask; or else by their numbers, as t007 and man_seg007 do.
    What has no partner is left out, and named in `notes`.
    """
    if images.is_file() and labels.is_file():
        return [(images, labels)]
    pictures, answers = _files(images, IMAGE_SUFFIXES), _files(labels, suffixes)
    if shared := set(pictures) & set(answers):
        marked = {path for path in shared if _LABEL_WORD.search(_stem(path))}
        pictures = [path for path in pictures if path not in marked]
        answers = [path for path in answers if path not in shared - marked]
    pairs = _paired(pictures, answers, _stem) or _paired(pictures, answers, _name)
    pairs = max(pairs, _paired(pictures, answers, _name, strict=False), key=len)
    if not pairs and all(
        len({re.sub(r"\d", "", _stem(path)) for path in side}) == 1 for side in (pictures, answers)
    ):
        pairs = _paired(pictures, answers, _numbers)
    if not pairs:
        example = (pictures or answers)[0].stem
        raise UserError(
            f"No file in {labels} is named after an image in {images}; "
            f"the labels of {example}.tif belong in a file such as {example}_mask.tif."
        )
    used = {path for pair in pairs for path in pair}
    for side, lack in ((pictures, "labels"), (answers, "an image")):
        if notes is not None and (alone := [path.name for path in side if path not in used]):
            notes.append(f"Left out for want of {lack}: {listed(alone)}.")
    return pairs


def labelled_folders(
    images: Path,
    labels: Path,
    channel: int | None = None,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
    notes: list[str] | None = None,
) -> list[Labelled]:
    return [
        each
        for image, masks in paired_files(images, labels, notes=notes)
        for each in labelled_file(image, masks, channel, axes, voxel_size)
    ]


def labelled_file(
    image: Path,
    masks: Path,
    channel: int | None = None,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
) -> list[Labelled]:
    """One for each frame of the file. The shapes are compared now, and the pixels read when asked."""
    with closing(open_still(image, axes)) as still:
        shape, chosen = still.shape, choose_channel(still, channel)
        calibration = still.calibration.given(voxel_size, None, shape.z > 1)
    try:
        open_labels(masks, shape).close()
    except UserError as error:
        with closing(open_still(masks)) as theirs:
            if theirs.shape.c > 1:
                raise UserError(
                    f"{masks} has {theirs.shape.c} channels or colours; save it as one channel "
                    "that holds a whole number for each nucleus, and 0 elsewhere."
                ) from error
            sizes = [" x ".join(map(str, lengths)) for lengths in (theirs.shape.lengths, shape.lengths)]
        raise UserError(
            f"The masks in {masks} measure {sizes[0]}, but {image.name} measures {sizes[1]}; "
            "add masks of the image's own shape."
        ) from error

    def read(t: int) -> tuple[np.ndarray, np.ndarray]:
        with closing(open_still(image, axes)) as still, closing(open_labels(masks, shape)) as drawn:
            pixels = still.frame(t, chosen)
            return pixels, _nuclei(drawn.frame(t), pixels, masks)

    names = [image.name + f", frame {t}" * (shape.t > 1) for t in range(shape.t)]
    return [Labelled(name, calibration, partial(read, t)) for t, name in enumerate(names)]


def _nuclei(labels: np.ndarray, image: np.ndarray, path: Path) -> np.ndarray:
    """Numbered from 1 without a gap. A plain foreground mask is taken apart."""
    from scipy import ndimage

    try:
        found = from_labels(labels, image)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    values = found.spots["label"]
    if labels.all():
        raise UserError(f"The masks in {path} have no background; put 0 wherever there is no nucleus.")
    if 1 < len(values) <= 3 and ndimage.label(labels, np.ones((3, 3, 3)))[1] > 3 * len(values):
        raise UserError(f"The masks in {path} seem to hold classes; give each nucleus a number of its own.")
    if not len(values) or values[-1] == len(values):
        return found.labels
    return np.searchsorted(np.r_[0, values].astype(found.labels.dtype), found.labels).astype(np.uint32)


def _files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    if not folder.is_dir():
        what = "is a file; give two folders, or two files" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {what}.")
    with reported("read", folder):
        paths = [
            path for path in folder.resolve().iterdir() if not path.name.startswith(".") and path.is_file()
        ]
    if not (paths := [path for path in paths if path.suffix.lower() in suffixes]):
        raise UserError(f"The folder {folder} holds no files that end in {', '.join(sorted(suffixes))}.")
    return in_natural_order(paths)


def _paired(
    pictures: list[Path], answers: list[Path], key: Callable[[Path], object], strict: bool = True
) -> list[tuple[Path, Path]]:
    sides: list[dict[object, list[Path]]] = [{}, {}]
    for side, paths in zip(sides, (pictures, answers), strict=True):
        for path in paths:
            side.setdefault(key(path), []).append(path)
    groups = [(paths, sides[1][name]) for name, paths in sides[0].items() if name and name in sides[1]]
    for twins in (paths for group in groups for paths in group if len(paths) > 1):
        if not strict:
            return []
        raise UserError(
            f"{twins[0].name} and {twins[1].name} would have the same partner; rename or remove one."
        )
    return [(first[0], second[0]) for first, second in groups]


def _stem(path: Path) -> str:
    return path.stem.lower().removesuffix(".ome")


def _name(path: Path) -> str:
    return re.sub(r"[ _.-](?:img|image|raw)$", "", _LABEL_WORD.sub("", _stem(path)))


def _numbers(path: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", path.stem)))
