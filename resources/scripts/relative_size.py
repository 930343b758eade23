"""Two measurements: each nucleus's size against the others of its frame, and its mean over a track."""

import organotrack


@organotrack.measurement("relative_size")
def of_spots(tables):
    size = tables.spots[tables.units.name("size")]  # an area or a volume, in µm or pixels
    return size / size.groupby(tables.spots.t).transform("median")


@organotrack.measurement("relative_size", table="tracks")
def of_tracks(tables):
    return tables.spots.groupby("track").relative_size.mean()
