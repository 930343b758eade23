import numpy as np
import pytest

import organotrack
from organotrack.lineage.graph import Origin
from organotrack.lineage.tracks import find_tracks
from organotrack.link.settings import CorrectionSettings, LinkSettings
from organotrack.movie.base import ArrayMovie
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import track_movie
from organotrack.project.settings import Settings
from organotrack.session import actions
from organotrack.session.session import Session
from tests.scenes import given_parents, points

FRAMES, MEET = 26, 8
BYSTANDERS = [(20, 20), (20, 140), (140, 20), (140, 140)]


def crossing(together, cells=2):
    """By cell and frame, y and x: they walk to the middle, stay for `together` frames, and walk on."""
    t = np.arange(FRAMES)
    along = np.where(
        t < MEET, 3.0 * (t - MEET) - 5, np.where(t >= MEET + together, 3.0 * (t - MEET - together) + 8, 0)
    )
    ways = [(np.sin(turn), np.cos(turn)) for turn in 2 * np.pi * np.arange(cells) / cells]
    return [80 + along[:, None] * way for way in ways]


def seen_as_points(paths, bystanders=BYSTANDERS):
    rng = np.random.default_rng(0)
    rows = [
        (t, *place)
        for t in range(FRAMES)
        for place in {tuple(path[t]) for path in paths if np.isfinite(path[t]).all()} | set(bystanders)
    ]
    return points(np.array(sorted(rows)) + rng.normal(0, 0.3, (len(rows), 3)) * [0, 1, 1])


def seen_as_images(paths, radii=(7, 6, 6.5), levels=(900, 600, 750)):
    y, x = np.indices((160, 160))
    frames = np.zeros((FRAMES, 1, 1, 160, 160))
    cells = [
        *zip(paths, radii, levels, strict=False),
        *((np.tile(place, (FRAMES, 1)), 6.5, 800) for place in BYSTANDERS),
    ]
    for path, radius, level in cells:
        for t in np.flatnonzero(np.isfinite(path[:, 0])):
            frames[t] += level / (
                1 + np.exp(2 * (np.hypot(y - path[t, 0], x - path[t, 1]) - radius).clip(max=30))
            )
    return ArrayMovie(np.random.default_rng(0).poisson(100 + frames).astype(np.uint16))


def whole_tracks(project):
    """The first and last y, x of each track that runs through the movie undivided, and the number of other tracks."""
    tracks, spots = find_tracks(project.lineage), project.lineage.spots
    whole = (spots.t[tracks.first] == 0) & (spots.t[tracks.last] == FRAMES - 1)
    return np.c_[spots.position[tracks.first[whole], 1:], spots.position[tracks.last[whole], 1:]], int(
        (~whole).sum()
    )


@pytest.mark.parametrize("bystanders", [BYSTANDERS, []], ids=["in company", "alone"])
@pytest.mark.parametrize("together", [1, 2, 3, 5, 10])
def test_two_cells_seen_as_one_come_out_as_two_tracks(together, bystanders):
    project = organotrack.link(seen_as_points(crossing(together), bystanders))
    ends, others = whole_tracks(project)
    assert (len(ends), others) == (2 + len(bystanders), 0)
    assert (
        project.lineage.spots.origin[project.lineage.spots.ids()] == Origin.INTERPOLATED
    ).sum() == together


@pytest.mark.parametrize("cells", [3, 4])
def test_more_cells_can_share_a_blob(cells):
    ends, others = whole_tracks(organotrack.link(seen_as_points(crossing(5, cells))))
    assert (len(ends), others) == (cells + 4, 0)


@pytest.mark.parametrize(("cells", "together"), [(2, 2), (2, 5), (2, 9), (3, 4)])
def test_with_images_the_blob_is_split_and_each_cell_keeps_its_identity(cells, together):
    paths = crossing(together, cells)
    project = track_movie(seen_as_images(paths), TrackOptions())
    ends, others = whole_tracks(project)
    assert (len(ends), others) == (cells + 4, 0)
    for path in paths:
        assert np.abs(ends - np.r_[path[0], path[-1]]).max(axis=1).min() < 1.5
    spots, t = project.lineage.spots, MEET + 1
    ids, labels = project.lineage.in_frame(t), project.masks.read(t)
    assert [np.count_nonzero(labels == label) for label in spots.label[ids]] == spots.volume_px[ids].tolist()


@pytest.mark.parametrize("delay", [1, 4])
def test_a_real_division_beside_a_dying_cell_stays(delay):
    t, still = np.arange(FRAMES)[:, None], np.full((FRAMES, 2), 80.0)
    apart = np.where(t < MEET + delay, np.nan, 6.0 + (t - MEET - delay).clip(0, 4)) * [1, 0]
    mother, dying = (
        np.where(t < MEET + delay, still, np.nan),
        np.where(t < MEET, still + np.array([0, 16]), np.nan),
    )
    paths = [mother, dying, still + apart, still - apart]
    movie = seen_as_images(paths, (7.5, 6.5, 5.3, 5.3), (800,) * 4)
    for project in (organotrack.link(seen_as_points(paths)), track_movie(movie, TrackOptions())):
        (divides,) = np.flatnonzero(project.check().rules.children == 2)
        assert project.lineage.spots.t[divides] == MEET + delay - 1


@pytest.mark.parametrize(
    "correction",
    [CorrectionSettings(enabled=False), CorrectionSettings(max_frames=4), CorrectionSettings(max_distance=1)],
)
def test_the_windows_limit_the_correction(correction):
    project = organotrack.link(
        seen_as_points(crossing(6)), settings=Settings(link=LinkSettings(correction=correction))
    )
    assert whole_tracks(project)[1] > 0


def test_a_cut_bridge_is_not_built_again():
    session = Session(organotrack.link(seen_as_points(crossing(6))))
    spots = session.lineage.spots
    fillers = spots.ids()[spots.origin[spots.ids()] == Origin.INTERPOLATED]
    lost, guest = int(session.lineage.parents(fillers[0])[0]), int(session.lineage.children(fillers[-1])[0])
    actions.unlink(session, lost, int(fillers[0]))
    actions.relink(session)
    assert given_parents(session.lineage, fillers[0])[guest] != lost
