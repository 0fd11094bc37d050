import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import immucast
from immucast import parallel
from immucast.errors import ImmucastError
from immucast.evaluate.nested import Nested
from immucast.simulate.profiles import Simulation, simulate_study

distributed = pytest.importorskip("distributed")
QUICK = {"l1_ratios": (0.5,), "n_lambdas": 6, "repeats": 1, "folds": 3}


def start_worker(address):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address]
    command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def cluster():
    """A scheduler's address, and its workers' processes, of which the last is alive."""
    with distributed.LocalCluster(0, host="127.0.0.1", dashboard_address=None) as local:
        workers = [start_worker(local.scheduler_address)]
        yield local.scheduler_address, workers
        for worker in workers:
            worker.kill()
            worker.wait()


def test_a_cluster_gives_the_local_result_though_the_worker_with_the_data_is_killed(cluster):
    study = simulate_study(Simulation(subjects=40, strong=5, moderate=0, null=45))
    arguments = study.profiles.values, study.outcome.values, study.priors[0].scores
    address, workers = cluster

    def replace_worker_midway(stage, done, total):
        if len(workers) == 1 and total / 4 < done < total:
            workers[0].kill()
            workers.append(start_worker(address))

    remote = immucast.cross_validate(
        *arguments, repeats=2, cluster=address, progress=replace_worker_midway
    )
    assert len(workers) == 2
    assert remote.predictions.equals(immucast.cross_validate(*arguments, repeats=2).predictions)


def tables():
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{at}" for at in range(60)], name="sample")
    X = pd.DataFrame(rng.normal(size=(60, 12)), ids).add_prefix("f")
    y = X["f0"] + X["f1"] ** 2 + 0.3 * rng.normal(size=60)
    sheet = {"y": y, "y_high": np.where(y > 1, "yes", "no"), "study": np.resize([*"abc"], 60)}
    return X, pd.DataFrame(sheet)


@pytest.mark.parametrize(
    ("workflow", "target", "options"),
    [
        ("fit", "y_high", {"model": "blend"}),
        ("fit", "y", {"cohort": "study"}),
        ("screen", "y*", {}),
        ("screen", "y*", {"cohort": "study", "model": "blend"}),
    ],
    ids=["blend", "cohorts", "screen", "screen of cohorts"],
)
def test_every_fold_runs_on_the_cluster_with_the_local_result(
    cluster, monkeypatch, workflow, target, options
):
    def run(**where):
        result = getattr(immucast, workflow)(*tables(), target, **options, **QUICK, **where)
        return dict(result._files(report=False))

    local = run(jobs=1)
    monkeypatch.delattr(Nested, "judged")  # Every fold needs it, and now only the worker has it.
    remote = run(cluster=cluster[0])
    assert remote.keys() == local.keys()
    for name, table in local.items():
        pd.testing.assert_frame_equal(remote[name], table, check_exact=True)


def test_an_error_on_a_worker_spells_its_remedy_as_the_command_line_does(cluster, cli, tmp_path):
    X, sheet = tables()
    X.join(sheet["y"]).to_csv(tmp_path / "all.csv")
    words = "fit", tmp_path / "all.csv", "--target=y", "--transform=log", "--out", tmp_path / "out"
    assert "--transform log" in cli(*words, "--cluster", cluster[0], fails=True).err


def test_an_address_without_a_scheduler_gets_one_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        workers = parallel.start_workers(cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(ImmucastError, match="No Dask scheduler answers"), workers:
            pass
