"""Which movie had which treatment."""

from collections.abc import Sequence
from fnmatch import fnmatch

from organotrack.errors import UserError


def conditions_of(names: Sequence[str], conditions: Sequence[str]) -> list[str]:
    """For each name, the label of the first "PATTERN=LABEL" that fits, or ""; a bare label fits all."""
    labels = [""] * len(names)
    for given in reversed(conditions):
        pattern, label = given.split("=", 1) if "=" in given else ("*", given)
        matching = [n for n, name in enumerate(names) if fnmatch(name.lower(), pattern.strip().lower())]
        if not matching:
            raise UserError(f"The pattern '{pattern}' fits no movie; their names are such as {names[0]}.")
        for n in matching:
            labels[n] = label.strip()
    return labels
