"""Label images for stills."""

from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.files import atomic_folder
from organotrack.movie.open import image_files, open_still
from organotrack.pipeline.detection import fit_detector
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import choose_channel
from organotrack.progress import Progress, silent


def segment_stills(
    path: Path, folder: Path, options: TrackOptions, progress: Progress = silent
) -> dict[str, int]:
    """Write FOLDER/<stem>.tif for each image, each with its own size estimate. Returns the counts by file."""
    import tifffile

    images = image_files(path) if path.is_dir() else [path]
    if not images:
        raise UserError(f"The folder {path} holds no TIFF or PNG images.")
    seen: dict[str, Path] = {}
    for image in images:
        if (twin := seen.setdefault(image.stem.lower(), image)) != image:
            raise UserError(f"{twin.name} and {image.name} would both give {image.stem}.tif; rename one.")
    counts = {}
    with atomic_folder(folder) as scratch:
        for done, image in enumerate(images):
            progress("Finding nuclei", done, len(images))
            with closing(open_still(image, options.axes)) as still:
                shape, frames = still.shape, range(still.shape.t)
                read = partial(still.frame, channel=choose_channel(still, options.channel))
                calibration = still.calibration.given(options.voxel_size, None, shape.z > 1)
                detector = fit_detector(read, frames, calibration, options.settings.detect)
                labels = np.stack([detector.detect(read(t)).labels for t in frames])
            counts[image.name] = int(labels.max(axis=(1, 2, 3)).sum())
            axes = "T" * (shape.t > 1) + "Z" * (shape.z > 1) + "YX"
            tifffile.imwrite(
                scratch / f"{image.stem}.tif",
                labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32).squeeze(
                    tuple(i for i in (0, 1) if labels.shape[i] == 1)
                ),
                photometric="minisblack",
                compression="zlib",
                metadata={"axes": axes},
            )
        progress("Finding nuclei", len(images), len(images))
    return counts
