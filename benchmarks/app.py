"""The app

A simulated study with priors goes through `immucast app` as a user takes it, with no pause: the
upload, the check, the fit and the report. Beside it is `immucast fit` on the same files, which
makes no separate check. The app has been started, and has read one small file, beforehand.
"""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.harness import IMMUCAST, Row, time_call, time_command
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.simulate import write_study

SIZES = ((100, 1_000), (100, 10_000))


@contextmanager
def app(home: Path) -> Iterator[httpx.Client]:
    command = [*IMMUCAST, "app", "--no-browser", "--folder", str(home)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        httpx.Client(timeout=600, trust_env=False, follow_redirects=True) as client,
    ):
        try:
            link = re.search(r"http://\S+", process.stdout.readline())[0]
            client.base_url = client.get(link).raise_for_status().url
            yield client
        finally:
            process.terminate()


def wait(client: httpx.Client, run: str) -> None:
    while client.get(f"{run}/status").json():
        time.sleep(0.2)


def upload(client: httpx.Client, files: list[Path]) -> str:
    """Return the run's address, once its files are read."""
    run = str(client.base_url.join(client.post("runs").json()["url"]))
    for file in files:
        client.put(f"{run}/data", params={"name": file.name}, content=file.read_bytes())
    client.post(f"{run}/read").raise_for_status()
    wait(client, run)
    return run


def page_seconds(client: httpx.Client, address: str) -> float:
    return time_call(lambda: client.get(address).raise_for_status())


def study_rows(client: httpx.Client, size: str, folder: Path) -> list[Row]:
    files = [folder / f"{name}.csv" for name in ("features", "outcome", "priors")]
    words = ("--outcome", files[1], "--priors", files[2], "--target", "outcome")
    command = time_command([*IMMUCAST, "fit", files[0], *words, "--out", folder / "model"])

    def step(name: str) -> None:
        client.post(run, data={"step": name, "target": "outcome"}).raise_for_status()
        wait(client, run)

    start = time.perf_counter()
    run = upload(client, files)
    step("check")
    checked = time.perf_counter() - start
    pages = {"the checked form": page_seconds(client, run)}
    start = time.perf_counter()
    step("fit")
    client.get(report := f"{run}/files/fit/report.html?show=1").raise_for_status()
    seconds = checked + time.perf_counter() - start
    others = {"the report": report, "the downloads": f"{run}/files", "the zip": f"{run}/zip"}
    pages |= {name: page_seconds(client, address) for name, address in others.items()}
    slowest, note = max(pages, key=pages.__getitem__), f"{checked:.1f} s until the check is shown"
    return [
        Row(f"Upload to report, {size}", seconds, "`immucast fit`", command.seconds, note=note),
        Row(f"The slowest page, {size}", pages[slowest], note=slowest),
    ]


def measure() -> list[Row]:
    rows = []
    with TemporaryDirectory() as name, app(Path(name, "runs")) as client:
        (small := Path(name, "small.csv")).write_text("sample,x\nS1,1\n")
        upload(client, [small])
        for n, p in SIZES:
            simulation = Simulation(subjects=n, null=p - 250, correlation=0.5)
            write_study(simulate_study(simulation), Path(name))
            rows += study_rows(client, f"{n} × {p:,}", Path(name))
    return rows
