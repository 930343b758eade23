"""A detector's model file: a NumPy .npz archive of a JSON header and plain arrays, so loading runs no code."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from organotrack.errors import UserError
from organotrack.files import atomic_file, reported

VERSION = 1
MAX_BYTES = 500_000_000


class _Version(msgspec.Struct):
    format: Literal["organotrack-detector"]
    version: int


class _Header(_Version):
    kind: Literal["network", "forest"]
    dimensions: Literal[2, 3]
    facts: dict[str, Any]


@dataclass(frozen=True)
class ModelFile:
    path: Path
    kind: str
    dimensions: int
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def damaged(self, cause: object) -> UserError:
        return _damaged(self.path, cause)

    def require_dimensions(self, dimensions: int) -> None:
        if dimensions != self.dimensions:
            raise UserError(
                f"The model {self.path} is for {self.dimensions}D images, but these are {dimensions}D."
            )


def write_model(path: Path, kind: str, dimensions: int, facts: object, arrays: dict[str, Any]) -> None:
    header = {"format": "organotrack-detector", "version": VERSION, "kind": kind, "dimensions": dimensions}
    text = np.frombuffer(msgspec.json.encode(header | {"facts": facts}), np.uint8)
    with atomic_file(path) as file:
        np.savez_compressed(file, header=text, **arrays)


def read_model(path: Path) -> ModelFile:
    with reported("read the model", path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise UserError(f"The model {path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
            text = arrays.pop("header").tobytes()
            if msgspec.json.decode(text, type=_Version).version > VERSION:
                raise UserError(f"The model {path} is from a newer OrganoTrack; update to use it.")
            header = msgspec.json.decode(text, type=_Header)
        except (
            ValueError,
            LookupError,
            EOFError,
            RuntimeError,
            MemoryError,
            OSError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise _damaged(path, error) from error
    return ModelFile(path, header.kind, header.dimensions, header.facts, arrays)


def _damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged, or is no OrganoTrack detector model ({cause}).")
