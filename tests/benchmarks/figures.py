"""What a benchmark reports. Each module NAME.py beside this one has `run()`, which yields figures."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


class Skipped(Exception):
    """The benchmark cannot run here, for the reason given."""


@dataclass
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""

    @property
    def missed(self):
        too_high = self.at_most is not None and not self.value <= self.at_most
        return too_high or (self.at_least is not None and not self.value >= self.at_least)


def data_folder():
    if not os.environ.get("ORGANOTRACK_DATA"):
        raise Skipped("set ORGANOTRACK_DATA to the folder of real data")
    return Path(os.environ["ORGANOTRACK_DATA"]).resolve()


@dataclass
class Timing:
    seconds: float = 0.0


@contextmanager
def timed():
    timing, start = Timing(), time.perf_counter()
    yield timing
    timing.seconds = time.perf_counter() - start
