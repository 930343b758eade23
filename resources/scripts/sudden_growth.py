"""A warning rule: a nucleus that doubles from one frame to the next is often two that were seen as one."""

import organotrack


@organotrack.rule("This nucleus is twice as large as in the frame before: is it two?", chance=0.2)
def sudden_growth(cells, spots):
    parent, volume = cells.parent(spots), cells.spots.volume_px
    return (parent >= 0) & (volume[spots] >= 2 * volume[parent])
