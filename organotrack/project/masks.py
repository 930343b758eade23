"""Label images, one compressed TIFF for each frame."""

import hashlib
import io
import shutil
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from organotrack.errors import UserError
from organotrack.files import atomic_file, reported

FILE_PATTERN = r"^[0-9a-f]{24}\.tif\Z"
_SCRATCH_LOCK = threading.Lock()


class MaskStore:
    """A spot's pixels are those that hold its `label`; a label that no spot has is not part of the result.

    A file is named by its content and never changed, so a save cannot spoil the masks of the last one.
    """

    def __init__(self, files: dict[int, Path] | None = None) -> None:
        self.files = files or {}
        self._scratch: TemporaryDirectory[str] | None = None

    def __contains__(self, t: int) -> bool:
        return t in self.files

    def __len__(self) -> int:
        return len(self.files)

    def read(self, t: int) -> np.ndarray:
        """The labels of a whole frame, as z, y, x."""
        import tifffile

        path = self.files[t]
        with reported(f"read the mask of frame {t},", path):
            data = path.read_bytes()
        if _name(data) != path.name:
            raise UserError(f"The mask of frame {t}, {path}, is damaged.")
        labels = tifffile.imread(io.BytesIO(data))
        return labels.reshape(-1, *labels.shape[-2:])

    def write(self, t: int, labels: np.ndarray) -> None:
        """Keep a frame's labels (z, y, x) in a temporary folder until the project is saved."""
        import tifffile

        buffer = io.BytesIO()
        dtype = np.uint16 if labels.max(initial=0) < 2**16 else np.uint32
        tifffile.imwrite(
            buffer,
            labels.astype(dtype, copy=False),
            photometric="minisblack",
            compression="zstd",
            compressionargs={"level": 1},
        )
        with _SCRATCH_LOCK:
            self._scratch = self._scratch or TemporaryDirectory(prefix="organotrack-masks-")
        path = Path(self._scratch.name, _name(buffer.getvalue()))
        with _SCRATCH_LOCK, reported("write", path):
            path.write_bytes(buffer.getvalue())
        self.files[t] = path

    def move_to(self, folder: Path) -> None:
        """Copy into `folder` what it lacks, and read from there from now on."""
        for t, source in self.files.items():
            target = folder / source.name
            if not target.exists() and source.exists():  # a lost mask must not stop the tracks being saved
                with atomic_file(target) as file, source.open("rb") as original:
                    shutil.copyfileobj(original, file)
            self.files[t] = target


def _name(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24] + ".tif"
