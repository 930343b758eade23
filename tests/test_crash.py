"""A real process edits and saves, and is killed or runs out of room."""

import hashlib
import multiprocessing
import os
import sys
import time

import numpy as np
import pytest

import organotrack
from organotrack.errors import UserError
from organotrack.session.session import Session
from tests.scenes import filmed, whole_state
from tests.test_session import do_anything


def fingerprint(project):
    return hashlib.sha256(repr(whole_state(project)).encode()).hexdigest()


def work(path, seed, pipe, stall_at, room):
    """Report ("about to", state) before each write to the journal and ("done", state) after it.

    The `stall_at`-th flush to the disk never returns, so that a kill can land inside a save.
    """
    session, rng, flushes, fsync = (
        Session.open(path),
        np.random.default_rng(seed),
        iter(range(10**9)),
        os.fsync,
    )
    announce = session._announce

    def flush(descriptor):
        if next(flushes) == stall_at:
            pipe.send(("stalled", None))
            time.sleep(60)
        fsync(descriptor)

    def reporting(step):
        pipe.send(("about to", state := fingerprint(session.project)))
        announce(step)
        pipe.send(("refused" if session.journal_error else "done", state))

    os.fsync, session._announce = flush, reporting
    if room:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    pipe.send(("done", fingerprint(session.project)))
    while True:
        try:
            session.save() if rng.random() < 0.3 else do_anything(session, rng)
        except UserError as error:
            pipe.send(("not saved", str(error)))


def killed(path, seed, until, stall_at=None, room=None):
    """Kill the worker once `until` holds of its reports, and a random moment later. Returns all its reports."""
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload([__name__, "organotrack.session.actions", "scipy.ndimage", "tifffile"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(path, seed, theirs, stall_at, room), daemon=True)
    process.start()
    theirs.close()
    reports = []
    try:
        while not until([kind for kind, _ in reports]):
            assert ours.poll(120)
            reports.append(ours.recv())
        time.sleep(np.random.default_rng(seed).uniform(0, 0.05))
    finally:
        process.kill()
        process.join()
    try:
        while True:
            reports.append(ours.recv())
    except (EOFError, OSError):
        return reports


def assert_nothing_lost(path, reports):
    """What comes back is the last edit that was reported as safe, or one begun after it."""
    last = max(n for n, (kind, _) in enumerate(reports) if kind == "done")
    with Session.open(path) as session:
        assert not session.read_only
        assert fingerprint(session.project) in [state for _, state in reports[last:]]
    assert not list(path.parent.rglob("*.partial"))
    if (backup := path.with_name("p.json.bak")).exists():
        organotrack.load(backup)


@pytest.fixture
def path(tmp_path_factory, tmp_path):
    organotrack.save(filmed(tmp_path_factory, False), tmp_path / "p.json")
    return tmp_path / "p.json"


def test_killed_at_random_moments(path):
    for seed in range(10):
        assert_nothing_lost(path, killed(path, seed, lambda kinds: kinds.count("done") > 3))


def test_killed_in_the_middle_of_each_write(path):
    inside_a_save = 0
    for flush in range(10):
        reports = killed(path, flush // 5, lambda kinds: "stalled" in kinds, stall_at=flush)
        inside_a_save += any(path.parent.glob("*.partial"))
        assert_nothing_lost(path, reports)
    assert inside_a_save


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of a process's files")
def test_killed_with_a_full_disk(path):
    saved = path.read_bytes()
    for seed in range(3):
        room = len(saved) * (seed + 1) // 4
        reports = killed(path, seed, lambda kinds: "refused" in kinds and "not saved" in kinds, room=room)
        assert_nothing_lost(path, reports)
        assert path.read_bytes() == saved
