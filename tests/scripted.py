"""A script folder for a test."""

from textwrap import dedent

import pytest

import organotrack


@pytest.fixture
def script(tmp_path):
    """Writes a file into the user's script folder. Afterwards, nothing that scripts added is left."""

    def write(name, text):
        path = organotrack.script_folder() / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("import organotrack\n" + dedent(text), "utf-8")
        return path

    yield write
    organotrack.load_scripts(tmp_path / "no scripts")
