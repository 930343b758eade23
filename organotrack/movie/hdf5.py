"""HDF5 files that hold a volume for each frame and channel."""

from abc import abstractmethod
from itertools import product
from pathlib import Path

import h5py
import numpy as np

from organotrack.errors import UserError
from organotrack.movie.stack import Index, PagedStack

_LZ4 = 32004
"""A filter that Imaris writes and HDF5 itself lacks."""


class VolumeStack(PagedStack):
    axes = "TCZYX"
    page_axes = 2

    @abstractmethod
    def _volume(self, t: int, channel: int) -> h5py.Dataset:
        """It may be larger than the image, which begins at its origin."""

    def _open(self, path: Path) -> None:
        self._file = self._held.enter_context(h5py.File(path, "r", locking=False))

    def _page(self, number: int, index: Index) -> np.ndarray:
        volume = self._volume(*divmod(number, self.shape[1]))
        spans = [
            range(length) if isinstance(part, slice) else range(part, part + 1)
            for part, length in zip(index, self.shape[2:], strict=True)
        ]
        settings = volume.id.get_create_plist()
        filters = [settings.get_filter(n)[0] for n in range(settings.get_nfilters())]
        if all(map(h5py.h5z.filter_avail, filters)):
            box = volume[tuple(slice(span.start, span.stop) for span in spans)]
        elif filters in ([_LZ4], [h5py.h5z.FILTER_SHUFFLE, _LZ4]):
            box = _read_lz4(volume, spans, filters)
        else:
            raise UserError(f"{self.path} has a compression that is not read; save it with Gzip or LZ4.")
        box = box.reshape([len(span) for span in spans])
        return box[tuple(part if isinstance(part, slice) else 0 for part in index)]


def _read_lz4(volume: h5py.Dataset, spans: list[range], filters: list[int]) -> np.ndarray:
    import imagecodecs

    sides, itemsize = volume.chunks, volume.dtype.itemsize
    starts = [range(span.start // n * n, span.stop, n) for span, n in zip(spans, sides, strict=True)]
    box = np.zeros([len(each) * each.step for each in starts], volume.dtype)
    for corner in product(*starts):
        if volume.id.get_chunk_info_by_coord(corner).byte_offset is None:
            continue
        skipped, data = volume.id.read_direct_chunk(corner)
        applied = [each for n, each in enumerate(filters) if not skipped >> n & 1]
        plain = np.frombuffer(imagecodecs.lz4h5_decode(data) if _LZ4 in applied else data, np.uint8)
        if h5py.h5z.FILTER_SHUFFLE in applied:
            plain = plain.reshape(itemsize, -1).T.ravel()
        at = tuple(slice(c - s.start, c - s.start + s.step) for c, s in zip(corner, starts, strict=True))
        box[at] = plain.view(volume.dtype).reshape(sides)
    return box[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(spans, starts, strict=True))]
