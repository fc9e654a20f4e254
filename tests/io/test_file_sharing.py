"""A file among other programs, and on file systems that lack something."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import hastings as hs
from files import WALK, dawdling, left_alone
from hastings.io.storage import database
from runs import assert_equal, bell, black_box, ctrl_c_after, is_cut_short, quiet, short
from scripts import run_script

pytest_plugins = ["files"]
pytestmark = [quiet, pytest.mark.usefixtures("eager")]


def holding(path, how="DEFERRED"):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute(f"BEGIN {how}")
    connection.execute("SELECT * FROM writer").fetchall()
    return connection


def test_checkpoints_go_on_while_readers_hold_the_file(path):
    readers, lengths = [], []

    def browse():
        readers.append(holding(path))
        lengths.append(hs.load(path)["x"].shape[1])

    result = hs.sample(dawdling(browse), **WALK, checkpoint=path)
    assert len(set(lengths)) > 2
    assert_equal(hs.load(path), result)
    for reader in readers:
        assert reader.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        reader.close()
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_under_a_reader_leaves_the_draws_in_the_file(path):
    readers = []

    def interrupt():
        readers.append(holding(path))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        hs.sample(dawdling(interrupt), **WALK, checkpoint=path)
    readers[0].close()
    assert not hasattr(caught.value, "__notes__")
    assert caught.value.result["x"].size
    assert_equal(hs.load(path), caught.value.result)


def test_a_program_that_keeps_the_file_locked_is_reported(path):
    editors = []
    with pytest.warns(UserWarning, match="not updated.*Another program has kept") as caught:
        hs.sample(
            dawdling(lambda: editors or editors.append(holding(path, "IMMEDIATE"))),
            **WALK,
            checkpoint=path,
        )
    editors[0].close()
    assert len([w for w in caught if "not updated" in str(w.message)]) == 2
    assert is_cut_short(hs.load(path))


def test_ctrl_c_is_heard_while_waiting_for_a_writer(path):
    hs.sample(**short("builtin")).save(path)
    began = time.monotonic()
    with closing(holding(path, "EXCLUSIVE")), ctrl_c_after(0.1), pytest.raises(KeyboardInterrupt):
        hs.load(path)
    assert time.monotonic() - began < database._PATIENCE / 2


def test_a_log_that_a_browser_left_is_not_played_into_a_new_file(path):
    first, second = hs.sample(**short("builtin")), hs.sample(**short("fixed walk"))
    first.save(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as browser:
        browser.executescript("PRAGMA journal_mode = WAL; UPDATE parts SET part = part + 0;")
        browser.execute("UPDATE writer SET writes = 9")
        second.save(path)
        assert_equal(hs.load(path), second)


def once(act, at=3):
    calls = iter(range(10**6))
    return lambda: next(calls) == at and act()


def test_a_save_over_a_saved_result_that_is_being_extended_stays_whole(path):
    other = hs.sample(black_box(lambda x: bell(x - 100)), **WALK | {"init": [100.0, 100.0]})
    hs.sample(black_box(bell), **WALK | {"draws": 20}).save(path)
    target = dawdling(once(lambda: other.save(path), at=0))
    with pytest.MonkeyPatch.context() as patch:  # So that it comes before the run's first write.
        patch.setattr("hastings.io.storage.checkpoint._LEAST_SECONDS", 1e3)
        with pytest.warns(UserWarning, match="Another run has written"):
            hs.load(path, target).extend(draws=1500, checkpoint=path)
    assert_equal(hs.load(path), other)


def test_of_two_runs_that_resume_one_file_the_slower_stops(path):
    hs.sample(black_box(bell), **WALK, checkpoint=path, max_time=1e-9)
    copy, others = shutil.copy(path, path.with_name("copy")), []

    def overtake():
        others.append(hs.sample(black_box(bell), **WALK, checkpoint=copy).extend(draws=9))
        hs.load(copy, black_box(bell)).extend(draws=9, checkpoint=copy)
        os.replace(copy, path)

    with pytest.raises(hs.FileError, match="Another run"):
        hs.sample(dawdling(once(overtake)), **WALK, checkpoint=path)
    assert_equal(hs.load(path), others[0])


def test_an_earlier_copy_that_is_put_back_is_brought_up_to_date(path):
    copy = path.with_name("copy")
    back_up, restore = once(lambda: shutil.copy(path, copy), 2), once(lambda: copy.replace(path), 9)
    result = hs.sample(dawdling(lambda: (back_up(), restore())), **WALK, checkpoint=path)
    assert not copy.exists()
    assert_equal(hs.load(path), result)


@pytest.mark.parametrize("max_time", [None, 1e-9])
def test_a_run_with_the_same_seed_on_other_data_is_not_overwritten(max_time, path):
    hs.sample(**short("black box"), checkpoint=path, max_time=max_time)
    other = hs.sample(**short("black box", target=black_box(bell))).extend(draws=5)
    with left_alone(path, "another run|not that of the run"):
        other.extend(draws=5, checkpoint=path)


def test_two_branches_of_a_noisy_run_do_not_stand_in_for_each_other(path):
    rng = np.random.default_rng(0)
    first = hs.sample(black_box(lambda x: bell(x) + rng.normal()), **WALK | {"draws": 20})
    first.extend(draws=30, checkpoint=path)
    with left_alone(path, "another run"):
        first.extend(draws=10).extend(draws=20, checkpoint=path)


@pytest.mark.parametrize("name", ["n" * 250, "é" * 127], ids=["250", "two bytes each"])
def test_a_name_with_no_room_for_a_journal_serves(name, tmp_path):
    path, lengths = tmp_path / name, set()
    result = hs.sample(
        dawdling(lambda: lengths.add(hs.load(path)["x"].shape[1])), **WALK, checkpoint=path
    )
    assert len(lengths) > 2
    assert_equal(hs.load(path), result)
    result.extend(draws=5).save(path)
    assert_equal(hs.load(path), result.extend(draws=5))


def test_a_path_too_long_for_sqlite_is_explained_before_any_work(tmp_path):
    (folder := tmp_path.joinpath(*["f" * 200] * 3)).mkdir(parents=True)
    with pytest.raises(OSError, match="folder nearer the root"):
        hs.sample(black_box(pytest.fail), [0], checkpoint=folder / "run")
    assert not list(folder.iterdir())


def test_the_folder_is_synced_once_the_file_has_its_name(path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists()))
    )
    hs.sample(**short("builtin")).save(path)
    assert synced == [(True, True)]


WITHOUT_LOCKS = """
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#define REFUSE_LOCKS(name)                                                                 \\
  int name(int file, int command, ...) {                                                   \\
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK)                   \\
      return errno = FAILURE, -1;                                                          \\
    va_list rest;                                                                          \\
    va_start(rest, command);                                                               \\
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, #name))(file, command, va_arg(rest, void*)); \\
  }

REFUSE_LOCKS(fcntl)
REFUSE_LOCKS(fcntl64)
"""


@pytest.mark.parametrize("failure", ["ENOLCK", "ENOSYS"], ids=["as on NFS", "as on Lustre"])
def test_a_file_system_without_locks_serves(failure, tmp_path):
    library = tmp_path / "without_locks.so"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-DFAILURE={failure}", "-xc", "-", "-ldl"]
    subprocess.run(["cc", "-o", library, *flags], input=WITHOUT_LOCKS, text=True, check=True)
    source = """
        import fcntl, warnings
        import hastings as hs

        try:
            fcntl.lockf(open("probe", "w"), fcntl.LOCK_EX)
        except OSError:
            print("no locks")
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("ignore", hs.ConvergenceWarning)
        options = {"target": hs.targets.Banana(), "warmup": 60, "draws": 20, "rng": 1}
        hs.sample(**options, checkpoint="run", max_time=1e-9)
        hs.sample(**options, checkpoint="run").extend(draws=5, checkpoint="run")
        hs.load("run").save("copy")
        hs.load("copy").save("run")
    """
    assert run_script(tmp_path, source, LD_PRELOAD=str(library)) == "no locks\n"
    assert_equal(hs.load(tmp_path / "run"), hs.sample(**short("builtin")).extend(draws=5))


POLLING = """
import sqlite3, sys, time
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
print(flush=True)
while True:
    connection.execute("BEGIN")
    connection.execute("SELECT count(*) FROM parts").fetchall()
    time.sleep(0.03)
    connection.execute("COMMIT")
"""


def test_a_reader_that_polls_a_replaced_file_does_no_harm(path):
    hs.sample(black_box(bell), **WALK, checkpoint=path, max_time=1e-9)
    with subprocess.Popen([sys.executable, "-c", POLLING, path], stdout=subprocess.PIPE) as reader:
        try:
            reader.stdout.readline()
            result = hs.sample(dawdling(lambda: hs.load(path)), **WALK, checkpoint=path)
        finally:
            reader.kill()
    assert_equal(hs.load(path), result)
