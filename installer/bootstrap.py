"""Set up a checkout on a machine that has only Python, then run something in it.

    python installer/bootstrap.py demo      or any other OrganoTrack command; none opens the window
    python installer/bootstrap.py test      the tests; further arguments go to pytest

All is installed into .venv, at the versions in constraints.txt.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(for_tests: bool) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + bytes(ROOT)).hexdigest()
    stamp = VENV / "installed.txt"
    if stamp.exists() and stamp.read_text() in (f"{digest} tests", f"{digest} {'tests' * for_tests}"):
        return
    print(f"Installing into {VENV}; this takes a few minutes, once.", flush=True)
    has_pip = PYTHON.exists() and not subprocess.call(
        [PYTHON, "-m", "pip", "--version"], stdout=subprocess.DEVNULL
    )
    if not has_pip and subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit(
            "Python could not make an environment; on Debian or Ubuntu: sudo apt-get install python3-venv"
        )
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    if subprocess.call([*pip, "--editable", ".[dev]" if for_tests else "."], cwd=ROOT):
        sys.exit("The installation failed; pip says why above.")
    stamp.write_text(f"{digest} {'tests' * for_tests}")


def test(arguments: list[str]) -> int:
    env = {"QT_QPA_PLATFORM": "offscreen", **os.environ}
    ask = "from organotrack.gui.system import window_problem; print(window_problem() or '')"
    problem = subprocess.check_output([PYTHON, "-c", ask], cwd=ROOT, env=env, text=True).strip()
    without_window = ["-p", "no:pytest-qt", "--ignore", "tests/gui"] if problem else []
    status = subprocess.call([PYTHON, "-m", "pytest", *without_window, *arguments], cwd=ROOT, env=env)
    if problem:
        print(f"The window's tests were left out. {problem}")
    return status


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what an older Python meets first)
        sys.exit("OrganoTrack needs Python 3.11 or newer.")
    arguments = sys.argv[1:]
    install(for_tests=arguments[:1] == ["test"])
    if arguments[:1] == ["test"]:
        return test(arguments[1:])
    return subprocess.call([PYTHON, "-m", "organotrack", *arguments])


if __name__ == "__main__":
    sys.exit(main())
