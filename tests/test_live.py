"""Following a folder while it is written, and going on after a kill."""

import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pytest
import tifffile

import organotrack
from organotrack.errors import UserError
from organotrack.lineage.graph import Origin, State
from organotrack.pipeline import windows
from organotrack.pipeline.live import follower, watch
from organotrack.pipeline.live.intake import begin
from organotrack.pipeline.options import TrackOptions
from organotrack.progress import silent
from organotrack.project.settings import Settings, changed
from organotrack.project.soundness import require_sound
from organotrack.session import actions, annotate
from organotrack.session.session import Session
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.output import write_movie
from tests.acquisition import agreement, record
from tests.forests import quick_forest
from tests.scenes import whole_state
from tests.test_session import do_anything

FRAMES = 16


class Inline:
    """A worker without a process, which would take a second to start."""

    def run(self, work, *arguments):
        return work(*arguments)

    def kill(self):
        pass

    close = kill


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    folder = tmp_path_factory.mktemp("film")
    write_movie(
        simulate_dish(Dish(cells=60, frames=FRAMES, seed=5, divisions_per_day=4, crossing=0.1)), folder
    )
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    quick_forest().save(path := tmp_path_factory.mktemp("model") / "forest.model")
    return str(path)


@pytest.fixture(scope="module")
def offline(film, model):
    return organotrack.track(film[0].parent, detector=model)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "Worker", Inline)
    for name, seconds in (("POLL_S", 0.005), ("QUIET_S", 0.01), ("PATIENCE_S", 0.15)):
        monkeypatch.setattr(watch, name, seconds)
    (tmp_path / "scope").mkdir()
    return tmp_path / "scope"


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_SPOTS", 200)


class Run:
    """An open project that follows a folder, as in the window."""

    def __init__(self, folder, model, **options):
        chosen = TrackOptions(settings=changed(Settings(), "detect", detector=model), **options)
        self.path, self.said = folder.with_suffix(".json"), []
        organotrack.save(begin(folder, chosen, 1, silent), self.path)
        self.session = Session.open(self.path)
        self.project, self.lineage = self.session.project, self.session.lineage
        self.follower = follower.Follower(self.session, None, 1, lambda report: self.said.append(report.text))
        self.session.listeners.append(
            lambda change: "live" in change.fields or self.follower.notice_edit(change.spots)
        )

    def until(self, done):
        deadline = time.monotonic() + 60
        while not done():
            assert time.monotonic() < deadline, self.said
            self.follower.wait()
            self.follower.tick()

    def has(self, frames):
        self.until(lambda: self.project.live.carried >= frames)

    def end(self):
        self.follower.stop()
        with closing(self.follower), self.session:
            self.until(lambda: self.follower.ended)
        require_sound(self.project)
        return self.project


def copy(files, folder):
    for file in files:
        record(file, folder)


def latest(path):
    with path.with_suffix(".latest.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_frames_that_come_one_by_one_give_the_offline_result(film, model, folder, short_windows):
    copy(film[:2], folder)
    run = Run(folder, model)
    saved, journal_sizes = run.path.read_bytes(), []
    for t in range(2, FRAMES):
        record(film[t], folder)
        run.until(lambda t=t: run.project.live.stop > t)
        assert (run.lineage.spots.t[run.session.checker.queue.spot] < t).all()  # it has no links yet
        run.has(t + 1)
        assert np.array_equal(run.session.checker.queue.keys, run.project.check().queue.keys)
        assert {row["t"] for row in latest(run.path)} == {str(t)}
        journal_sizes.append(run.path.with_suffix(".json.journal").stat().st_size)
    live, offline = run.end(), organotrack.track(folder, detector=model)
    assert live.live.settled.linked > 4
    assert agreement(live, offline) == 1
    assert (live.limits, live.notes) == (offline.limits, offline.notes)
    assert all(np.array_equal(live.masks.read(t) > 0, offline.masks.read(t) > 0) for t in range(FRAMES))

    assert run.path.read_bytes() == saved
    assert np.median(np.diff(journal_sizes)[-5:]) < 3 * np.median(np.diff(journal_sizes)[:5])
    assert whole_state(organotrack.load(run.path)) == whole_state(live)
    lineage = live.lineage
    for row in latest(run.path):
        spot, frames = int(row["id"]), 1
        assert [float(row[axis]) for axis in "zyx"] == pytest.approx(lineage.spots.position[spot], abs=0.01)
        while len(parents := lineage.parents(spot)):
            spot, frames = parents[0], frames + 1
        assert (int(row["founder_id"]), int(row["frames_tracked"])) == (spot, frames)
    assert len(latest(run.path)) == len(lineage.in_frame(FRAMES - 1))


def test_files_that_are_unfinished_or_out_of_order_are_waited_for(film, model, folder, offline, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_S", 60)
    copy(film[:4], folder)
    (folder / film[4].name).write_bytes(film[4].read_bytes()[:-100])
    copy([film[5], film[7]], folder)
    run = Run(folder, model)
    run.has(4)
    soon = time.monotonic() + 0.2
    run.until(lambda: time.monotonic() > soon)
    assert run.project.live.stop == 4
    record(film[4], folder)
    run.has(6)
    copy([*film[:7:-1], film[6]], folder)
    run.has(FRAMES)
    assert agreement(run.end(), offline) == 1


def test_a_corrupt_frame_is_reported_and_bridged(film, model, folder):
    copy(film[:8], folder)
    (folder / film[4].name).write_bytes(b"II*\0 not an image")
    said = []
    project = organotrack.track(
        folder, folder / "p.json", detector=model, watch=True, frames=(0, 8), report=said.append
    )
    (trouble,) = [report.text for report in said if "bridged" in report.text]
    assert film[4].name in trouble and trouble in project.notes
    lineage, across = project.lineage, project.lineage.in_frame(4)
    assert (lineage.spots.origin[across] == Origin.INTERPOLATED).all()
    assert len(lineage.children(across)) > 0.9 * len(lineage.in_frame(5))
    assert project.area.bad_frames == {4}


def test_a_frame_that_comes_late_or_is_filled_in_later_is_worked_in(film, model, folder, offline):
    copy([*film[:3], *film[4:7]], folder)
    tifffile.imwrite(folder / film[7].name, np.zeros_like(tifffile.imread(film[7])))
    run = Run(folder, model)
    run.has(8)
    assert run.project.area.bad_frames == {3}
    copy([film[3], film[7]], folder)
    run.until(lambda: sum("worked into" in text for text in run.said) == 2 and not run.project.live.late)
    assert len(run.lineage.parents(run.lineage.in_frame(7))) > 50
    copy(film[8:], folder)
    run.has(FRAMES)
    project = run.end()
    assert not project.area.bad_frames and not [note for note in project.notes if "bridged" in note]
    assert agreement(project, offline) > 0.98


def test_a_share_that_drops_out_loses_no_frame(film, model, folder):
    copy(film[:3], folder)
    run = Run(folder, model)
    run.has(3)
    away = folder.rename(folder.with_name("away"))
    run.until(lambda: "Waiting" in run.said[-1])
    copy(film[3:5], away)
    away.rename(folder)
    run.has(5)
    assert not run.end().area.bad_frames


def test_a_frame_of_many_files_is_taken_once_all_are_there(folder):
    stack = np.zeros((4, 5, 40, 40), np.uint16)
    for t in range(4):
        stack[t, 1:4, 10:18, 10 + t : 18 + t] = 500
    files = [(folder / f"a_t{t}_z{z}.tif", stack[t, z]) for t in range(4) for z in range(5)]
    for file in files[:12]:
        tifffile.imwrite(*file)
    run = Run(folder, "blobs", voxel_size=(3, 1, 1))
    run.has(2)
    assert run.project.shape.z == 5 and run.project.live.stop == 2
    for file in files[12:]:
        tifffile.imwrite(*file)
    run.has(4)
    assert len(run.end().lineage.used_links()) == 3


@pytest.mark.parametrize("name", ["Pos{p}/img_{t:03}.tif", "well_s{p}_t{t}.ome.tif"])
def test_one_of_several_positions_is_followed(film, model, folder, name):
    def write(frames):
        for t in frames:
            for p in (0, 1):
                (path := folder / name.format(p=p, t=t)).parent.mkdir(exist_ok=True)
                tifffile.imwrite(path, tifffile.imread(film[t])[: 80 + 20 * p, :100])

    write(range(2))
    run = Run(folder, model, position=1)
    run.has(2)
    write(range(2, 4))
    run.has(4)
    assert run.end().shape.y == 100


def test_edits_made_meanwhile_hold(film, model, folder, short_windows):
    copy(film[:5], folder)
    run = Run(folder, model)
    run.has(5)
    lineage, session = run.lineage, run.session
    cut, deleted, tagged = [
        spot
        for spot in lineage.in_frame(3).tolist()
        if lineage.spots.label[spot] and lineage.spots.label[lineage.children(spot)].tolist() > [0]
    ][20:23]
    child, place = int(lineage.children(cut)[0]), lineage.spots.position[deleted].copy()
    actions.unlink(session, cut, child)
    actions.delete_spots(session, [deleted])
    annotate.add_tag(session, "pick")
    annotate.tag(session, [tagged, *lineage.children(tagged)], "pick")
    copy(film[5:], folder)
    run.has(FRAMES)
    run.end()
    again = organotrack.load(run.path).lineage
    assert again.links.state[again.find_link(cut, child)] == State.CUT
    assert deleted not in again.spots
    assert np.linalg.norm(again.spots.position[again.in_frame(3)] - place, axis=1).min() > 3
    assert again.spots.tags[again.in_frame(FRAMES - 1)].any()


@pytest.mark.parametrize("seed", [3])
def test_any_edit_at_any_moment_leaves_a_sound_project(film, model, folder, short_windows, seed):
    copy(film[:3], folder)
    run, rng = Run(folder, model), np.random.default_rng(seed)
    run.has(3)

    def by_hand():
        links, spots = run.lineage.links, run.lineage.spots
        rows, ids = links.ids(), spots.ids()
        rows, ids = rows[links.origin[rows] == Origin.MANUAL], ids[spots.origin[ids] == Origin.MANUAL]
        placed = map(tuple, np.c_[ids, spots.position[ids]].tolist())
        return {*zip(links.source[rows], links.target[rows], links.state[rows], strict=True), *placed}

    for file in film[3:12]:
        record(file, folder)
        for _ in range(4):
            with suppress(UserError):
                do_anything(run.session, rng)
            before = by_hand()
            run.follower.wait()
            run.follower.tick()
            assert by_hand() == before
    run.has(12)
    project = run.end()
    assert by_hand() == before
    assert np.array_equal(run.session.checker.queue.keys, project.check().queue.keys)
    assert whole_state(organotrack.load(run.path)) == whole_state(project)


def test_a_run_ends_when_idle_and_goes_on_only_with_the_same_choices(film, model, folder, offline):
    path, given = folder.with_suffix(".json"), {"detector": model, "watch": True, "idle": 0.003}
    with pytest.raises(UserError, match="no TIFF"):
        organotrack.track(folder, path, **given)
    copy(film[:5], folder)
    assert organotrack.track(folder, path, **given).frames == range(5)
    assert not path.with_suffix(".json.journal").exists()
    saved = path.read_bytes()
    organotrack.track(folder, path, **given)
    assert path.read_bytes() == saved
    with pytest.raises(UserError, match="differs in its settings and crop"):
        organotrack.track(folder, path, **given, diameter=12, crop=[(0, 50), (0, 50)])
    copy(film[5:], folder)
    assert agreement(organotrack.track(folder, path, **given), offline) > 0.97


def test_a_start_later_than_the_first_frame(film, model, folder):
    copy(film[:8], folder)
    project = organotrack.track(folder, folder / "p.json", detector=model, watch=True, frames=(3, 7))
    assert project.frames == range(3, 7)
    assert agreement(project, organotrack.track(folder, detector=model, frames=(3, 7))) == 1


def test_a_first_frame_that_comes_after_the_others_starts_the_run_over(film, model, folder):
    def report(report):
        if report.t == 3 and not (folder / film[0].name).exists():
            record(film[0], folder)

    copy(film[1:5], folder)
    project = organotrack.track(
        folder, folder / "p.json", detector=model, watch=True, idle=0.01, report=report
    )
    assert project.frames == range(5)


def lines_until(process, start):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if line.startswith(start):
            return lines
    raise AssertionError(lines)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C cannot be sent to one process there")
def test_a_killed_command_resumes_and_ctrl_c_completes_it(film, model, folder, offline):
    path = folder.with_suffix(".json")
    command = [
        sys.executable,
        "-m",
        "organotrack",
        "track",
        folder,
        "-o",
        path,
        "--watch",
        "--detector",
        model,
    ]
    copy(film[:8], folder)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines_until(process, "Frame 6:")
        process.kill()
    masks = {file: file.stat().st_mtime_ns for file in organotrack.load(path).masks.files.values()}
    assert len(masks) >= 7
    copy(film[8:], folder)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        lines = lines_until(process, f"Frame {FRAMES - 1}:")
        assert masks == {file: file.stat().st_mtime_ns for file in masks}
        os.killpg(process.pid, signal.SIGINT)
        assert "Saved as" in process.communicate()[0]
    assert process.returncode == 0 and not [line for line in lines if line.startswith("Frame 6:")]
    assert agreement(organotrack.load(path), offline) == 1


@pytest.mark.parametrize("step", ["Finding nuclei", "Linking"])
def test_an_offline_run_resumes(film, model, tmp_path, short_windows, monkeypatch, step):
    from organotrack.detect.forest.detector import ForestDetector

    def stop(name, done, _):
        if name == step and done >= 6:
            raise KeyboardInterrupt

    def counting(owner, name):
        calls, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or original(*given))
        return calls

    movie, path = film[0].parent, tmp_path / "p.json"
    detected, linked = counting(ForestDetector, "detect"), counting(windows, "work_on")
    whole, all_windows = organotrack.track(movie, detector=model), len(linked)
    with pytest.raises(KeyboardInterrupt):
        organotrack.track(movie, path, detector=model, progress=stop)
    assert not path.exists()
    resumed = organotrack.track(movie, path, detector=model)
    assert (len(detected), len(linked)) == (2 * FRAMES, 2 * all_windows)
    assert whole_state(resumed) == whole_state(whole)
    assert all(np.array_equal(resumed.masks.read(t), whole.masks.read(t)) for t in range(FRAMES))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["p.json", "p.masks"]


def test_a_killed_offline_command_resumes(film, model, tmp_path, offline):
    path = tmp_path / "p.json"
    stalls = (
        "import sys, time, organotrack\n"
        "organotrack.track(*sys.argv[1:3], detector=sys.argv[3], "
        "progress=lambda _, done, all: done == 5 and (print('Five', flush=True), time.sleep(60)))"
    )
    command = [sys.executable, "-c", stalls, film[0].parent, path, model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines_until(process, "Five")
        process.kill()
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("p.json.frames/*/*.npz")}

    def untouched(*_):
        assert kept == {file: file.stat().st_mtime_ns for file in kept}

    assert len(kept) >= 5
    assert (
        agreement(organotrack.track(film[0].parent, path, detector=model, progress=untouched), offline) == 1
    )
