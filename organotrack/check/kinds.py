"""The kinds of warning."""

from enum import IntEnum


class Kind(IntEnum):
    """A spot with several is listed under the first. Projects store these numbers."""

    MERGE = 0
    THIRD_DAUGHTER = 1
    UNLINKED = 2
    APPEARS = 3
    VANISHES = 4
    SHORT_CYCLE = 5
    LARGE_DAUGHTERS = 6
    JUMP = 7
    SHRINKS = 8
    GAP = 9
    DOUBTFUL_DIVISION = 10
    DOUBTFUL_LINK = 11
    SCRIPT_RULE = 12

    @property
    def bit(self) -> int:
        return 1 << self.value

    @property
    def key(self) -> str:
        """The name in the warning CSV."""
        return self.name.lower()

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()


IMPOSSIBLE = Kind.MERGE.bit | Kind.THIRD_DAUGHTER.bit
DOUBTS = Kind.DOUBTFUL_DIVISION.bit | Kind.DOUBTFUL_LINK.bit


def kinds_in(bits: int) -> list[Kind]:
    return [kind for kind in Kind if bits & kind.bit]
