"""What becomes of the place that a result is written to."""

import errno
import os
import stat

import pandas as pd
import pytest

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
        assert mode(draft) == 0o600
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
