import socket
import subprocess
import sys

import pytest

import immucast
from immucast import parallel
from immucast.errors import ImmucastError
from immucast.simulate.profiles import Simulation, simulate_study

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_local_result_though_the_worker_with_the_data_is_killed():
    study = simulate_study(Simulation(subjects=40, strong=5, moderate=0, null=45))
    arguments = study.profiles.values, study.outcome.values, study.priors[0].scores
    with distributed.LocalCluster(0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address]
        command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL)]

        def replace_worker_midway(stage, done, total):
            if len(workers) == 1 and total / 4 < done < total:
                workers[0].kill()
                workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))

        try:
            remote = immucast.cross_validate(
                *arguments, repeats=2, cluster=address, progress=replace_worker_midway
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert len(workers) == 2
    assert remote.predictions.equals(immucast.cross_validate(*arguments, repeats=2).predictions)


def test_an_address_without_a_scheduler_gets_one_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        workers = parallel.start_workers(cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(ImmucastError, match="No Dask scheduler answers"), workers:
            pass
