"""Warning rules from the user's scripts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from organotrack.lineage.table import SpotArrays

MOST_RULES = 32


@dataclass(frozen=True)
class ExtraRule:
    message: str
    chance: float
    """That the lineage is wrong where the rule is broken."""
    test: Callable[[np.ndarray], np.ndarray]
    """For each of some spots, whether it breaks the rule. It never raises."""


class ExtraRules(SpotArrays):
    def __init__(self, rules: Sequence[ExtraRule]) -> None:
        self.rules = tuple(rules)
        self.broken = np.zeros(0, np.uint32)
        """By spot id, a bit for each rule."""

    def test(self, spots: np.ndarray) -> np.ndarray:
        """Returns those that break any."""
        if not (self.rules and len(spots)):
            return spots[:0]
        self.grow(int(spots.max()) + 1)
        self.broken[spots] = sum(rule.test(spots).astype(np.uint32) << n for n, rule in enumerate(self.rules))
        return spots[self.broken[spots] > 0]

    def chance(self, spots: np.ndarray) -> np.ndarray:
        return (self._hits(spots) * np.array([rule.chance for rule in self.rules], np.float32)).max(axis=1)

    def cause(self, spots: np.ndarray) -> np.ndarray:
        """It follows the messages, so a dismissal outlasts a change in the rules' order."""
        marks = np.array([crc32(rule.message.encode(errors="replace")) for rule in self.rules], np.uint32)
        return (self._hits(spots) * marks).sum(axis=1, dtype=np.uint32)

    def messages(self, spot: int) -> list[str]:
        return [rule.message for n, rule in enumerate(self.rules) if int(self.broken[spot]) >> n & 1]

    def _hits(self, spots: np.ndarray) -> np.ndarray:
        self.grow(int(spots.max(initial=0)) + 1)
        return self.broken[spots, None] >> np.arange(len(self.rules)) & 1 > 0
