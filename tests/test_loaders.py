import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from pcfs_nb.core.errors import InputError
from pcfs_nb.data import benchmarks
from pcfs_nb.data.benchmarks import load_amazon_review, load_light_tunnel, load_office_caltech

FEATURES, LABELS = np.array([[0, 2.5], [1, 0], [0, 0]]), np.array([[1], [2], [2]])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback server in place of the public one, with a tiny dslr domain."""
    savemat(contents := io.BytesIO(), {"fts": FEATURES, "labels": LABELS})
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.status, server.requested = contents.getvalue(), 200, []
        server.length = len(server.body)
        entry = "dslr.mat", hashlib.sha256(server.body).hexdigest()
        monkeypatch.setitem(benchmarks._OFFICE_CALTECH.files, "dslr", entry)
        monkeypatch.setattr(benchmarks, "_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PCFS_DATA", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def files_in(folder):
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once_into_pcfs_data(server, tmp_path, capfd):
    X, y = load_office_caltech("dslr")
    assert X.tolist() == [[0, 1], [1, 0], [0, 0]] and y.tolist() == [1, 2, 2]
    assert load_office_caltech("dslr", binary=False)[0].tolist() == FEATURES.tolist()
    assert server.requested == [
        "/scikit-adaptation/skada-bench/3e0c204b78d1b3d8eb5afee238c7aa8d564ad75f/data/"
        "OFFICE_31_SURF_DATASET/dslr.mat"
    ]
    assert files_in(tmp_path) == ["office_caltech_surf/dslr.mat"]
    assert capfd.readouterr() == ("", "")


def test_data_home_wins_over_pcfs_data(server, tmp_path):
    load_office_caltech("dslr", data_home=tmp_path / "mine")
    assert files_in(tmp_path) == ["mine/office_caltech_surf/dslr.mat"]


def test_the_default_folder_is_the_users_cache(server, tmp_path, monkeypatch):
    monkeypatch.delenv("PCFS_DATA")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / name)
    load_office_caltech("dslr")
    assert files_in(tmp_path) == ["pcfs_nb/office_caltech_surf/dslr.mat"]


@pytest.mark.parametrize(
    "fault", [{"status": 404}, {"body": b"other", "length": 5}, {"body": b"cut short"}], ids=str
)
def test_a_failed_download_leaves_nothing_and_says_where_to_put_the_file(server, tmp_path, fault):
    vars(server).update(fault)
    with pytest.raises(InputError, match=r"Save http://127.* as .*dslr\.mat, or set PCFS_DATA"):
        load_office_caltech("dslr")
    assert files_in(tmp_path) == []


def test_offline_says_where_to_put_the_file(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="ConnectionError") as raised:
        load_office_caltech("dslr")
    assert str(tmp_path / "office_caltech_surf" / "dslr.mat") in str(raised.value)


def test_a_changed_file_is_refused_and_left_alone(server, tmp_path):
    load_office_caltech("dslr")
    (path := tmp_path / "office_caltech_surf" / "dslr.mat").write_bytes(b"mine")
    with pytest.raises(InputError, match="wrong checksum"):
        load_office_caltech("dslr")
    assert path.read_bytes() == b"mine"


def test_nothing_is_requested_when_downloading_is_off(server):
    with pytest.raises(InputError, match="downloading is off"):
        load_office_caltech("dslr", download=False)
    assert server.requested == []


def test_an_unknown_domain_lists_the_known_ones(server):
    with pytest.raises(InputError, match="books, dvd, electronics, kitchen"):
        load_amazon_review("toys")


@pytest.mark.parametrize(
    ("load", "rows", "n_columns", "n_classes"),
    [
        (
            load_amazon_review,
            {"books": 2000, "dvd": 1999, "electronics": 1998, "kitchen": 1999},
            400,
            2,
        ),
        (
            load_office_caltech,
            {"caltech": 1123, "amazon": 958, "webcam": 295, "dslr": 157},
            800,
            10,
        ),
    ],
)
def test_the_real_files_pass_their_checksums(data_dir, load, rows, n_columns, n_classes):
    for domain, n_rows in rows.items():
        X, y = load(domain, data_home=data_dir, download=False)
        assert X.shape == (n_rows, n_columns) and len(np.unique(y)) == n_classes


@pytest.fixture
def tunnel_server(server, monkeypatch):
    """The same server, with two made-up rows for every experiment."""
    names = ["timestamp", "t_vis_3", *benchmarks._TUNNEL_COLUMNS]
    server.body = pd.DataFrame(0.0, [0, 1], names).assign(ir_3=[5, 7]).to_csv(index=False).encode()
    server.length, files = len(server.body), benchmarks._LIGHT_TUNNEL.files
    for experiment, (name, _) in files.items():
        monkeypatch.setitem(files, experiment, (name, hashlib.sha256(server.body).hexdigest()))
    return server


def test_the_tunnel_downloads_only_the_files_that_it_lacks_and_needs(tunnel_server, tmp_path):
    X, y, experiment = load_light_tunnel("test")
    assert X.shape == (10, 19) and not {"ir_3", "t_vis_3", "timestamp"} & set(X)
    assert y.tolist() == [5, 7] * 5 and experiment.str.endswith("_strong").all()
    assert X.index.tolist() == y.index.tolist() == experiment.index.tolist() == list(range(10))
    assert len(tunnel_server.requested) == 5 and tunnel_server.requested[0] == (
        "/wmyw96/FAIR/f3a7ec1849022d172f9a5ce2ade52af7075ceaec/dataset/lightchamber/"
        "lt_interventions_standard_v1/uniform_t_ir_1_strong.csv"
    )
    assert set(load_light_tunnel()[2]) - set(load_light_tunnel("train")[2]) == set(experiment)
    assert len(tunnel_server.requested) == len(files_in(tmp_path / "light_tunnel")) == 11


def test_a_changed_tunnel_file_is_refused(tunnel_server, tmp_path):
    load_light_tunnel("train")
    (tmp_path / "light_tunnel" / "uniform_t_vis_3_weak.csv").write_text("mine")
    with pytest.raises(InputError, match=r"vis_3_weak\.csv has the wrong checksum"):
        load_light_tunnel("train")


@pytest.mark.parametrize(
    ("subset", "message"),
    [("weak", "train, test, all"), ("train", r"holds light_tunnel/uniform_reference\.csv")],
)
def test_a_tunnel_that_cannot_be_loaded_says_what_to_do(tunnel_server, subset, message):
    with pytest.raises(InputError, match=message):
        load_light_tunnel(subset, download=False)
    assert tunnel_server.requested == []


def test_the_real_tunnel_is_the_table_of_the_benchmarks(data_dir):
    tidied = pd.read_csv(data_dir / "shift" / "light_tunnel.csv.gz")
    for subset, rows in tidied.groupby("split"):
        X, y, experiment = load_light_tunnel(subset, data_home=data_dir, download=False)
        assert X.shape == ({"train": 15_000, "test": 5000}[subset], 19)
        np.testing.assert_allclose(X, rows[X.columns], atol=1e-4)
        assert y.tolist() == rows.ir_3.tolist() and experiment.tolist() == rows.experiment.tolist()
