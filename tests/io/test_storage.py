"""Files: what they keep, what they refuse, and that nothing spoils them."""

import collections
import os
import pickle
import resource
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import hastings as hs
from files import WALK, dawdling, left_alone
from hastings.io.storage import records
from runs import (
    GAUSSIAN,
    RUNS,
    assert_equal,
    banana,
    bell,
    black_box,
    is_cut_short,
    quiet,
    short,
)
from scripts import run_command

pytest_plugins = ["files"]
pytestmark = quiet
NEEDS_ITS_KERNEL = {"own rule", "own proposal", "scipy proposal"}


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("name", RUNS)
def test_a_saved_result_loads_whole_and_extends_alike(name, path):
    result = hs.sample(**short(name))
    result.save(path)
    assert_equal(hs.load(str(path)), result)
    assert str(hs.load(path).summary()) == str(result.summary())
    assert repr(hs.load(path).plan) == repr(result.plan)
    with pytest.raises(ValueError, match="no target"):
        hs.load(path).extend(draws=5)
    target, kernel = RUNS[name]["target"], None
    if name in NEEDS_ITS_KERNEL:
        kernel = RUNS[name]["kernel"]
        with pytest.raises(ValueError, match=r"kernel=\.\.\."):
            hs.load(path, target).extend(draws=5)
    assert_equal(hs.load(path, target, kernel=kernel).extend(draws=5), result.extend(draws=5))


def test_records_keep_plain_data_exactly():
    rng = np.random.default_rng(0)
    value = {
        "$array": [None, True, 2**70, -0.0, np.inf, 1 + 2j, "\n<\udc80>", (1, (2,))],
        "by number": {1: np.float32(0.1), (2, 3): np.int8(-4)},
        "arrays": [
            rng.normal(size=shape).astype(dtype).T
            for shape in [(0, 3), (2, 3), (40, 3)]
            for dtype in [float, np.float32, int, bool, complex, str]
        ],
        "objects": np.array([[{"a": 1}, None]]),
    }
    assert repr(records.loads(records.dumps(value))) == repr(value)
    np.testing.assert_equal(records.loads(records.dumps(value)), value)


def test_extras_that_need_code_are_refused_and_nothing_is_lost(path):
    hs.sample(GAUSSIAN, draws=5, rng=1).save(path)
    result = hs.sample(lambda x: (bell(x), collections.deque()), [0.0], draws=5, rng=1)
    with left_alone(path, "deque", TypeError):
        result.save(path)
    assert result.extras.shape[:2] == (4, 5)


def test_opening_a_file_runs_no_pickle():
    stream = b'{"$array": 0}\n' + b"\x93NUMPY\x01\x00"
    header = b"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}\n"
    with pytest.raises(ValueError, match="allow_pickle"):
        records.loads(stream + len(header).to_bytes(2, "little") + header + pickle.dumps([1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draws": 21}, "draws=20, not 21"),
        ({"warmup": 5}, "warmup=60, not 5"),
        ({"thin": 2}, "thin=None, not 2"),
        ({"chains": 6}, "chains=None, not 6"),
        ({"ess": 500}, "ess=1000.0, not 500"),
        ({"rng": 2}, "another rng"),
        ({"init": [1, 1]}, "another init"),
        ({"init": [0, 1, 2]}, "another init"),
        ({"kernel": hs.RandomWalk(0.5)}, r"kernel=None, not RandomWalk\(scale=0.5\)"),
        ({"target": black_box(lambda x: banana(x) + 1e-6)}, "its log density at"),
        ({"target": black_box(banana, bounds=[(-9, 9)] * 2)}, "bounds"),
        ({"target": black_box(banana, names=["a", "b"])}, "variables"),
        ({"target": banana}, "trace=False, not True"),
    ],
)
@pytest.mark.parametrize("max_time", [None, 1e-9])
def test_another_target_or_setting_is_refused(change, message, max_time, path):
    hs.sample(**short("black box"), checkpoint=path, max_time=max_time)
    with left_alone(path, message):
        hs.sample(**short("black box", **change), checkpoint=path)


def test_changed_data_in_a_model_is_refused(path):
    def model(y):
        m = hs.Model()
        m.observe("y", hs.Normal(m.latent("mu", hs.Normal(0, sd=1), shape=3), sd=1), y)
        return m

    hs.sample(model([1, 2, 3]), rng=1, checkpoint=path)
    with left_alone(path, "its log density at"):
        hs.sample(model([1, 2, 3.001]), rng=1, checkpoint=path)


def test_a_call_with_no_seed_and_random_starts_resumes(path):
    rng = np.random.default_rng(0)
    first = hs.sample(bell, rng.normal(size=(4, 2)), draws=30, checkpoint=path)
    assert_equal(hs.sample(bell, rng.normal(size=(4, 2)), draws=30, checkpoint=path), first)


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_other_files_are_refused(kind, path):
    result, message = hs.sample(**short("fixed walk")), "is not a result or a checkpoint"
    if kind == "text":
        path.write_text("the only copy of my thesis\n" * 50)
    elif kind == "database":
        execute(path, "CREATE TABLE parts (name TEXT)")
    else:
        result.save(path)
        execute(path, "PRAGMA user_version = 2")
        message = "format 2.*Upgrade"
    for act in (hs.load, result.save, lambda p: hs.sample(**short("fixed walk"), checkpoint=p)):
        with left_alone(path, message):
            act(path)


def test_damage_is_reported_or_harmless(path):
    result = hs.sample(**short("black box", draws=2000))
    result.save(path)
    whole, rng, caught = path.read_bytes(), np.random.default_rng(0), 0
    # Page headers and the first cells are where damage is not simply a failed checksum.
    places = [*rng.integers(len(whole), size=150), *range(0, 120, 3), *range(16384, 16420)]
    for place in places:
        for damaged in (
            whole[: place + 1],
            whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                assert_equal(hs.load(path), result)
            except hs.FileError:
                caught += 1
            assert path.read_bytes() == damaged
    assert caught > len(places)


def test_bad_paths_are_reported_before_any_work(tmp_path):
    def never(x):
        pytest.fail("The function was called.")

    with pytest.raises(FileNotFoundError, match="absent"):
        hs.sample(black_box(never), [0], checkpoint=tmp_path / "absent" / "run")
    with pytest.raises(IsADirectoryError):
        hs.sample(black_box(never), [0], checkpoint=tmp_path)
    with pytest.raises(FileNotFoundError):
        hs.load(tmp_path / "absent")
    with pytest.raises(TypeError, match="checkpoint must be the path"):
        hs.sample(black_box(never), [0], checkpoint=True)
    assert not list(tmp_path.iterdir())


def test_an_empty_file_is_taken_over(path):
    path.touch()
    assert_equal(hs.sample(**short("builtin"), checkpoint=path), hs.load(path))


@pytest.mark.usefixtures("eager")
def test_a_running_checkpoint_is_readable_and_each_draw_is_written_once(path):
    seen = []
    result = hs.sample(dawdling(lambda: seen.append(hs.load(path))), **WALK, checkpoint=path)
    lengths = [early["x"].shape[1] for early in seen]
    assert lengths == sorted(lengths)
    assert len(set(lengths)) > 2
    for early, length in zip(seen, lengths, strict=True):
        assert is_cut_short(early)
        np.testing.assert_array_equal(early["x"], result["x"][:, :length])
    spans = execute(path, "SELECT first_step, last_step FROM parts WHERE last_step > 0")
    assert len(spans) > 2
    assert sum(last - first + 1 for first, last in spans) == 1500


@pytest.mark.usefixtures("eager")
def test_a_checkpoint_that_is_deleted_comes_back_whole(path):
    result = hs.sample(dawdling(lambda: path.unlink(missing_ok=True)), **WALK, checkpoint=path)
    assert_equal(hs.load(path), result)


@pytest.mark.usefixtures("eager")
def test_two_runs_do_not_mix_in_one_file(path):
    other = hs.sample(**short("builtin"))
    with pytest.raises(hs.FileError, match="Another run") as caught:
        hs.sample(dawdling(lambda: other.save(path)), **WALK, checkpoint=path)
    assert caught.value.result["x"].size
    assert_equal(hs.load(path), other)


@contextmanager
def files_of_at_most(size):
    """As on a full disk, writes fail in the system call."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.usefixtures("eager")
def test_a_full_disk_loses_no_draws(path):
    options, whole = WALK | {"checkpoint": path}, hs.sample(black_box(bell), **WALK)
    with files_of_at_most(150_000), pytest.warns(UserWarning, match="checkpoint was not updated"):
        result = hs.sample(dawdling(lambda: None), **options)
    assert_equal(result, whole)
    assert is_cut_short(hs.load(path))
    with left_alone(path, "cannot be used", OSError), files_of_at_most(100_000):
        result.save(path)
    assert_equal(hs.sample(black_box(bell), **options), whole)


def test_an_extension_is_checkpointed_and_the_same_call_resumes_it(path):
    first = hs.sample(**short("black box"), checkpoint=path)
    assert is_cut_short(first.extend(draws=200, checkpoint=path, max_time=1e-9))
    longer = first.extend(draws=200, checkpoint=path)
    assert_equal(longer, first.extend(draws=200))
    assert_equal(hs.sample(**short("black box"), checkpoint=path), longer)
    with left_alone(path, "later stage"):
        first.extend(draws=5, checkpoint=path)
    with left_alone(path, "another run"):
        hs.sample(**short("black box", rng=2)).extend(draws=500, checkpoint=path)


@pytest.mark.slow
def test_a_hundred_kills_lose_no_saved_draw_and_change_no_result(tmp_path):
    script = Path(__file__).parents[1] / "support/kills.py"
    assert run_command(sys.executable, script, tmp_path).split()[:2] == ["100", "kills,"]


@pytest.mark.parametrize("keep", [None, ["d"]])
def test_changed_derived_values_are_refused(keep, path):
    def model(derive):
        m = hs.Model()
        a, b = (m.latent(name, hs.Normal(0, sd=1), shape=2) for name in "ab")
        m.derive("d", derive(a, b))
        return m

    options = {"draws": 20, "keep": keep, "rng": 1, "checkpoint": path}
    first = hs.sample(model(lambda a, b: 2 * a), **options)
    for change in (lambda a, b: 3 * a), (lambda a, b: 2 * a[0]), (lambda a, b: a + b):
        with left_alone(path, "derived values"):
            first.extend(draws=5, target=model(change), checkpoint=path)
    assert_equal(hs.sample(model(lambda a, b: 2 * a), **options), first)


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    before = os.getresuid()
    if before[0] == 0:
        os.setresuid(65534, 65534, 0)
    try:
        yield
    finally:
        os.setresuid(*before)


@pytest.mark.parametrize(("file_mode", "folder_mode"), [(0o444, 0o777), (0o666, 0o555)])
def test_a_protected_file_loads_and_is_not_written(file_mode, folder_mode):
    with tempfile.TemporaryDirectory() as folder:  # Those of pytest are closed to other users.
        path = Path(folder, "run")
        partial = hs.sample(**short("fixed walk"), checkpoint=path, max_time=1e-9)
        assert_equal(hs.load(path), partial)
        path.chmod(file_mode)
        path.parent.chmod(folder_mode)
        with unprivileged():
            assert_equal(hs.load(path), partial)
            for act in partial.save, lambda p: hs.sample(**short("fixed walk"), checkpoint=p):
                with left_alone(path, "run", OSError):
                    act(path)


def test_saving_keeps_links_and_permissions(path, tmp_path):
    result, link = hs.sample(**short("fixed walk")), tmp_path / "link"
    link.symlink_to(path)
    path.touch(0o600)
    result.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_equal(hs.load(path), result)


def test_paths_that_are_no_files_are_refused(path, tmp_path):
    os.mkfifo(path)
    with pytest.raises(hs.FileError, match="not a result"):
        hs.load(path)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="loop"):
        hs.load(tmp_path / "loop")
