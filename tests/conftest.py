import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not os.environ.get("ORGANOTRACK_DATA"):
        pytest.skip("set ORGANOTRACK_DATA to the folder of real data")
    return Path(os.environ["ORGANOTRACK_DATA"]).resolve()


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep unsaved projects and preferences out of the user's own folders."""
    monkeypatch.setenv("ORGANOTRACK_HOME", str(tmp_path_factory.mktemp("home")))
