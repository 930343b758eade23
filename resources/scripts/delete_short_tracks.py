"""A command: delete tracks that come from nowhere and soon lead nowhere, as those of debris do."""

import organotrack


@organotrack.command("Delete short tracks")
def delete_short_tracks(cells, fewest_spots=3):
    tables = cells.tables()
    tracks, frames = tables.tracks, cells.project.frames
    alone = (tracks.parent_track < 0) & ~tracks.index.isin(tracks.parent_track)
    # A track that the movie's start or end cuts off may well be a long one.
    whole = (tracks.first_t > frames.start) & (tracks.last_t < frames.stop - 1)
    short = tracks.index[alone & whole & (tracks.spots < fewest_spots)]
    cells.delete_spots(tables.spots.index[tables.spots.track.isin(short)])
    return f"Short tracks deleted: {len(short)}."
