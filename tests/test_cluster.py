"""Searches on a real Dask cluster, of two worker processes on loopback."""

import socket

import pytest
from distributed import Client, LocalCluster

from ecojet import EcojetError
from ecojet_host.demo.parts import render_set
from ecojet_host.training import spread
from helpers import ecojet, save_folder
from shortcuts import HASTY, script_taking

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as local, Client(local) as client:
        yield client


@pytest.mark.parametrize("options", [("--method", "eco", "--jets", 3, "--population", 6), ("--trees", 32)], ids=str)
def test_a_cluster_gives_the_file_that_one_process_does(cluster, options, tmp_path):
    def tasks_run():
        return cluster.run(lambda dask_worker: dask_worker.state.executed_count)

    folder, before = save_folder(tmp_path / "photos", *render_set(3, 0, 32, 24)), tasks_run()
    for name, more in (("here", ()), ("there", ("--cluster", cluster.scheduler.address))):
        assert (
            ecojet("train", folder, "-o", tmp_path / name, *options, *more, before=script_taking(HASTY)).returncode == 0
        )
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert all(count > before[worker] for worker, count in tasks_run().items())


def test_a_cluster_that_cannot_work_is_refused(monkeypatch):
    def refusal(address):
        with pytest.raises(EcojetError) as caught, spread.spread(address, None, 1):
            pass
        return str(caught.value)

    monkeypatch.setattr(spread, "CONNECT_TIMEOUT_S", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in refusal(f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert "no Dask scheduler answers" in refusal("nonsense://127.0.0.1")
    with LocalCluster(n_workers=0, **LOOPBACK) as empty:
        assert "has no workers" in refusal(empty.scheduler_address)
