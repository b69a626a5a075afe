"""What becomes of the place that a result is written to."""

import errno
import io
import os
import signal
import stat
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest
from command import pcfs

from pcfs_nb.cli import _main
from pcfs_nb.cli._common import show
from pcfs_nb.core._files import atomic_path
from pcfs_nb.reporting._text import write_table

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pipes and permission bits")
TABLE = pd.DataFrame({"a": [1, 2]})


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("wanted", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, wanted):
    path = tmp_path / "kept.csv"
    path.touch()
    path.chmod(wanted)
    with atomic_path(path) as draft:
        draft.write_text("new")
        assert mode(draft.parent) == 0o700
    assert (path.read_text(), mode(path)) == ("new", wanted)


def test_a_new_file_gets_the_usual_permissions_even_with_the_longest_name(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / ("n" * 251 + ".csv")
    usual.touch()
    write_table(TABLE, path)
    assert mode(path) == mode(usual)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_pipe_is_written_into(tmp_path, suffix):
    pipe, plain = tmp_path / f"pipe.{suffix}", tmp_path / f"plain.{suffix}"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_table(TABLE, pipe)
        write_table(TABLE, plain)
        assert pipe.is_fifo() and reader.read() == plain.read_bytes()


def test_an_open_file_is_added_to(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("before", file=log, flush=True)
        write_table(TABLE, f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_text() == "before\na\n1\n2\n"


def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"could not be written.*space") as caught, atomic_path(path):
        raise OSError(errno.ENOSPC, "as the system raises it, without a name")
    assert caught.value.filename == str(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(("output", "source"), [("t.csv", "~/t.csv"), ("~/t.csv", "t.csv")])
def test_a_tilde_does_not_hide_that_an_output_is_the_input(tmp_path, monkeypatch, output, source):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    TABLE.to_csv("t.csv")
    before = (tmp_path / "t.csv").read_bytes()
    done = pcfs("select", source, "-t", "a", "--out", output)
    assert "is an input" in done.err and (tmp_path / "t.csv").read_bytes() == before


def test_a_command_that_is_told_to_stop_leaves_no_partial_file(tmp_path, monkeypatch):
    def half_written(*_, **__):
        with atomic_path(tmp_path / "out.csv") as draft:
            draft.write_text("a,b")
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(_main, "app", half_written)
    assert pcfs().code == 143 and not list(tmp_path.iterdir())


def test_redirected_output_is_utf_8_whatever_the_system_prefers(monkeypatch):
    monkeypatch.setattr(_main, "app", lambda *_, **__: show("Łódź"))
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)) as out:
        _main.main([])
    assert out.buffer.getvalue().decode() == "Łódź\n"


def test_no_result_quotes_a_cell_of_a_column_that_was_set_aside(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 100))
    people = {
        "name": [f"Ann Lee{k}" for k in range(100)],
        "born": pd.date_range("1950", periods=100),
    }
    pd.DataFrame(people | {"x": x[0], "y": x[0] > x[1]}).to_csv(tmp_path / "t.csv", index=False)
    done = pcfs("select", tmp_path / "t.csv", "-t", "y", "--json", "-q")
    assert "cells like 'aaa aaa9'" in done.out and "Lee" not in done.out and "1950-" not in done.out
