"""The first plane of a 50 GB movie in each format, and memory against a movie's length.

The time runs from the drop on a new window to the picture in the open dialog. The pixels are never
written, so most file systems give them no space; every header and index is real.
"""

import json
import math
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

from tests import movie_files, vendor_files
from tests.benchmarks.figures import Figure

CHANNELS, PLANES, SIDE = 2, 25, 1024
"""A frame of 105 MB."""
LONG, SHORT = 480, 12
_LISTED_BY_PLANE = ("OME-TIFF", "Micro-Manager", "Folder of planes", "ND2", "CZI")
"""These have an entry for each plane, so they are also timed with planes a quarter the size."""
_SCRATCH = os.environ.get("TMPDIR") or ("/dev/shm" if Path("/dev/shm").is_dir() else None)
"""In memory, since a disk can take minutes to free a file with so many holes. Set TMPDIR to time a disk."""

_FIRST_PLANE = """
import json, sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication, QDialog
from organotrack.gui.window import Window

app = QApplication([])
window = Window()
window.show()
app.processEvents()
start, busy = time.perf_counter(), time.process_time()
window.files.open(Path(sys.argv[1]))
while not ((dialog := window.findChild(QDialog, "open")) and dialog.settled):
    assert time.perf_counter() < start + 120
    app.processEvents()
    time.sleep(0.005)
app.processEvents()
assert not dialog.picture.pixmap().isNull() and dialog.time.maximum() + 1 == int(sys.argv[2])
print(json.dumps([time.perf_counter() - start, time.process_time() - busy]))
dialog.reject()
"""

_MEMORY = """
import json, sys
from pathlib import Path
import psutil
from organotrack.movie.open import open_movie

movie, most = open_movie(Path(sys.argv[1])), 0
for t in range(movie.shape.t):
    movie.plane(t, t % movie.shape.z, 1).max()
    most = max(most, psutil.Process().memory_info().rss)
print(json.dumps(most / 1e6))
"""


def imagej(path, pixels):
    """Past 4 GB, ImageJ writes one header and then all the planes."""
    frames, channels, planes, *yx = pixels.shape
    text = tifffile.imagej_description((frames, planes, channels, *yx), "TZCYX")
    with path.open("w+b") as file:
        tifffile.imwrite(file, shape=yx, dtype="u2", description=text, metadata=None)
        file.truncate(file.seek(0, 2) + pixels.nbytes - pixels[0, 0, 0].nbytes)
    return path


def stacks(path, pixels):
    path.mkdir()
    for t, c in np.ndindex(pixels.shape[:2]):
        movie_files.paged_tiff(path / f"t{t:03}_c{c}.tif", pixels[t, c], pixels.shape[2])
    return path


def planes(path, pixels):
    path.mkdir()
    for t, c, z in np.ndindex(pixels.shape[:3]):
        movie_files.paged_tiff(path / f"t{t:03}_z{z:02}_c{c}.tif", [pixels[t, c, z]], 1)
    return path


WRITERS = {
    "ImageJ hyperstack": lambda at, pixels: imagej(at / "a.tif", pixels),
    "OME-TIFF": lambda at, pixels: movie_files.ome_tiff(at / "a.ome.tif", pixels),
    "OME-TIFF in 12 files": lambda at, pixels: movie_files.ome_tiff(at / "a.ome.tif", pixels, files=12),
    "Micro-Manager": lambda at, pixels: movie_files.micromanager(at / "a", pixels, files=24),
    "Folder of stacks": lambda at, pixels: stacks(at / "a", pixels),
    "Folder of planes": lambda at, pixels: planes(at / "a", pixels),
    "OME-Zarr": lambda at, pixels: movie_files.ome_zarr(at / "a.zarr", pixels, chunks=(1, 1, 1, 1024, 1024)),
    "ND2": lambda at, pixels: vendor_files.nd2(at / "a.nd2", {"": pixels}),
    "LIF": lambda at, pixels: vendor_files.lif(
        at / "a.lif", {"a": pixels.transpose(0, 2, 1, 3, 4)[None]}, range(len(pixels))
    ),
    "CZI": lambda at, pixels: vendor_files.czi(at / "a.czi", {"": pixels}),
    "Imaris": lambda at, pixels: vendor_files.imaris(at / "a.ims", pixels, chunks=(8, 256, 256)),
    "BigDataViewer": lambda at, pixels: vendor_files.bigdataviewer(
        at / "a.xml", [pixels], chunks=(16, 64, 64)
    ),
}


def blank(frames, side=SIDE):
    return np.broadcast_to(np.uint16(0), (frames, CHANNELS, PLANES, side, side))


def forget(folder):
    """Where the system can, drop the files from its cache, so that they are read from the disk."""
    if hasattr(os, "posix_fadvise") and _SCRATCH != "/dev/shm":
        os.sync()
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def in_new_process(code, home, *arguments):
    environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, "ORGANOTRACK_HOME": str(home)}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=170)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


@contextmanager
def written(name, pixels):
    with TemporaryDirectory(dir=_SCRATCH) as scratch:
        (folder := Path(scratch, "movie")).mkdir()
        yield WRITERS[name](folder, pixels), folder, Path(scratch, "home")


def first_plane(name, pixels, path, folder, home):
    forget(folder)
    seconds, busy = in_new_process(_FIRST_PLANE, home, path, len(pixels))
    title = f"{name}, {pixels.nbytes / 1e9:.0f} GB in {math.prod(pixels.shape[:3]):,} planes: first plane"
    return Figure(title, seconds, "s", at_most=2, note=f"{busy:.2f} s of processor time")


def run():
    for name in WRITERS:
        with written(name, blank(SHORT)) as (path, _, home):
            less = in_new_process(_MEMORY, home, path)
        with written(name, blank(LONG)) as (path, folder, home):
            yield first_plane(name, blank(LONG), path, folder, home)
            more = in_new_process(_MEMORY, home, path)
        title = f"  more memory to go through {LONG} frames than through {SHORT}"
        yield Figure(title, more - less, "MB", at_most=blank(1).nbytes / 2e6, note=f"{more:.0f} MB in all")
    for name in _LISTED_BY_PLANE:
        with written(name, pixels := blank(4 * LONG, SIDE // 2)) as places:
            yield first_plane(name, pixels, *places)
