"""How seriously each rule is taken."""

from organotrack.check.kinds import Kind

# The chance that the lineage is wrong where a rule is broken: (where the linker has weighed the spot, elsewhere).
# The linker has already counted steps and volumes into its probabilities, but knows nothing of cell cycles,
# nor of nuclei that were never detected.
RULE_CHANCE = {
    Kind.MERGE: (1.0, 1.0),
    Kind.THIRD_DAUGHTER: (1.0, 1.0),
    Kind.UNLINKED: (0.01, 0.3),
    Kind.APPEARS: (0.8, 0.8),
    Kind.VANISHES: (0.5, 0.5),  # the first gives way to the movie's own `lost_share`
    Kind.SHORT_CYCLE: (0.5, 0.7),
    Kind.LARGE_DAUGHTERS: (0.03, 0.3),
    Kind.JUMP: (0.02, 0.3),
    Kind.SHRINKS: (0.05, 0.3),
    Kind.GAP: (0.1, 0.1),
}
BORDER_CHANCE = 0.05
"""In place of the above for a track that starts or ends at the edge of the view."""
SAME_INCIDENT = 0.1
"""A start is listed with the end that may lead to it, not by itself, when a parent is at least this likely."""
