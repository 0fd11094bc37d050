"""The server

One `immucast serve` on all of CMI-PB with no cohort withheld, asked over loopback by clients on the
same two cores. Latencies are the 95th percentile of requests made one after another, each for a
readout that was not asked for before; pages leave out the chart library, which a browser gets once.
Under load, 20 clients each make 100 requests without a pause, and the time is that of 200 requests.
Their mix is a fifth each of other pages, searches, time courses, and API queries for an antibody
and for a gene, with every gene drawn at random. Memory is the server's peak since it started.
"""

import random
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np

from benchmarks.harness import DATA, IMMUCAST, Row, time_command
from immucast.store.layout import ANTIBODIES, GENE_ID, GENES
from immucast.store.store import Store

CLIENTS, EACH, SAMPLES = 20, 100, 100
PAGES = ("/", "/explore", "/explore/cohorts", "/explore/assays", "/downloads", "/docs", "/learn")


@contextmanager
def server(store: Store, folder: Path) -> Iterator[tuple[int, int]]:
    """Give the port and the process id."""
    published = [word for cohort in store.cohorts for word in ("--publish", cohort)]
    command = [*IMMUCAST, "serve", "--store", str(store.root), "--port", "0", *published]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            ports = (re.search(r"http://127.0.0.1:(\d+)", line) for line in process.stdout)
            yield int(next(filter(None, ports))[1]), process.pid
        finally:
            process.terminate()


def ask(port: int, addresses: Sequence[str], accept: str = "*/*") -> list[float]:
    """Return the seconds that each request took. All must succeed."""
    times = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for address in addresses:
            start = time.perf_counter()
            connection.request("GET", address, headers={"Accept": accept})
            reply = connection.getresponse()
            while reply.read(1 << 20):
                pass
            if reply.status != 200:
                raise RuntimeError(f"{address} answered {reply.status}.")
            times.append(time.perf_counter() - start)
    return times


def peak_mb(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def requests(store: Store, count: int, seed: int) -> dict[str, list[str]]:
    draw = random.Random(seed)
    genes, titres = store.features(GENES), store.features(ANTIBODIES)

    def gene(column: str) -> Iterator[str]:
        return iter(draw.sample(genes[column].tolist(), count))

    def many(path: str, queries: Iterator[dict[str, str]]) -> list[str]:
        return [f"{path}?{urlencode(query)}" for query in queries]

    pairs = draw.choices(titres[["isotype", "antigen"]].to_numpy().tolist(), k=count)
    return {
        "Other pages": draw.choices(PAGES, k=count),
        "Search": many("/explore", ({"q": label[:5]} for label in gene("label"))),
        "A gene's time course page": many(
            "/explore/time-course", ({"assay": GENES, "feature": name} for name in gene(GENE_ID))
        ),
        "API, one antibody": many(
            f"/api/{ANTIBODIES}", ({"isotype": f"eq.{i}", "antigen": f"eq.{a}"} for i, a in pairs)
        ),
        "API, one gene": many(f"/api/{GENES}", ({GENE_ID: f"eq.{id}"} for id in gene(GENE_ID))),
    }


def measure_server(store: Store, port: int, pid: int) -> list[Row]:
    rows = [
        Row(f"{work}, 95th percentile", np.percentile(ask(port, addresses), 95))
        for work, addresses in requests(store, SAMPLES, seed=0).items()
    ]
    mixed = [a for kind in requests(store, CLIENTS * EACH // 5, seed=1).values() for a in kind]
    random.Random(0).shuffle(mixed)
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(lambda n: ask(port, mixed[n::CLIENTS]), range(CLIENTS)))
    rate = len(mixed) / (time.perf_counter() - start)
    note = f"{rate:.0f} a second, no error"
    rows.append(Row("200 requests from 20 clients", 200 / rate, note=note))
    size = f"{sum(part.rows for part in store.parts(GENES)) / 1e6:.0f} million gene rows"
    for work, address, accept in (
        (f"API, all {size} as CSV", f"/api/{GENES}", "text/csv"),
        (f"API, all {size} as JSON", f"/api/{GENES}", "application/json"),
        ("The largest bulk file, first time", f"/downloads/2020_{GENES}.tsv.gz", "*/*"),
        ("The largest bulk file, again", f"/downloads/2020_{GENES}.tsv.gz", "*/*"),
    ):
        rows.append(Row(work, ask(port, [address], accept)[0], peak_mb=peak_mb(pid)))
    return rows


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        time_command([*IMMUCAST, "data", "load", DATA / "cmipb/raw", "--store", folder / "store"])
        store = Store.open(folder / "store")
        with server(store, folder) as (port, pid):
            return measure_server(store, port, pid)
