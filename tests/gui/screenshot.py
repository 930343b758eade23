"""Make docs/window.png, of the window on the demo: `python -m tests.gui.screenshot`."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs

PICTURE = Path(__file__).parents[2] / "docs" / "window.png"


def main():
    with TemporaryDirectory() as scratch:
        os.environ.update(QT_QPA_PLATFORM="offscreen", ORGANOTRACK_HOME=str(Path(scratch, "home")))
        from PySide6.QtWidgets import QApplication

        from organotrack import api
        from organotrack.gui.window import Window

        def wait(done):
            while not done():
                time.sleep(0.01)
                app.processEvents()

        app = QApplication(["screenshot"])
        window = Window()
        workspace = window.workspace
        window.resize(1366, 800)
        window.show()
        window.files.open(api.demo(Path(scratch, "demo")))
        wait(lambda: not workspace.job)
        window.review.step(1)
        wait(lambda: window.trees.chance(0) is not None and not workspace.adviser.pending)
        window.grab()  # asks for the strip's frames
        wait(lambda: workspace.frames.idle)
        app.processEvents()
        window.grab().save(str(PICTURE))
        pixels = imagecodecs.imread(PICTURE)[..., :3] & 0xFC  # the noise in the lowest bits does not compress
        PICTURE.write_bytes(imagecodecs.png_encode(pixels, level=9))
        window.close()


if __name__ == "__main__":
    main()
