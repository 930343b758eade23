"""The GPU's tests, and then its benchmark. Without a GPU, those that need one are skipped."""

import subprocess
import sys

if __name__ == "__main__":
    commands = ["pytest", "-rs", "-p", "no:pytest-qt", "tests/gpu"], ["tests.benchmarks", "gpu"]
    sys.exit(max(abs(subprocess.call([sys.executable, "-m", *command])) for command in commands))
