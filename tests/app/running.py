"""The app as a user starts it, and a study small enough to fit in a moment."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd


@dataclass
class App:
    process: subprocess.Popen
    link: str
    home: Path
    client: httpx.Client

    @property
    def url(self):
        """The address of the first page. Those of the runs below are relative to it."""
        return str(self.client.base_url).rstrip("/")

    def relative(self, address):
        return "/runs/" + str(address).partition("/runs/")[2]

    def add(self, run, name, content):
        return self.client.put(f"{run}/data", params={"name": name}, content=content)

    def new_run(self, files, create="/runs"):
        run = self.relative(self.client.post(create).json()["url"])
        for name, content in files.items():
            self.add(run, name, content).raise_for_status()
        self.client.post(f"{run}/read").raise_for_status()
        self.settled(run)
        return run

    def settled(self, run):
        """Wait for the run's step, and return its page."""
        while self.client.get(f"{run}/status").json():
            time.sleep(0.1)
        return self.client.get(run).text

    def submit(self, run, step, **form):
        self.client.post(run, data={"step": step, **form}).raise_for_status()
        return self.settled(run)

    def folder(self, run):
        return self.home / run.removeprefix("/runs/")


@contextmanager
def running(home):
    command = [sys.executable, "-m", "immucast", "app", "--no-browser", "--folder", str(home)]
    log = home.with_suffix(".log")
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            link = re.search(r"(http://127.0.0.1:\d+)\S+", process.stdout.readline())
            assert link, log.read_text()
            with httpx.Client(
                base_url=link[1], timeout=60, trust_env=False, follow_redirects=True
            ) as client:
                client.base_url = client.get(link[0]).raise_for_status().url
                yield App(process, link[0], home, client)
        finally:
            process.terminate()
    assert not re.search("Traceback|ImmucastWarning", log.read_text()), log.read_text()


def tiny_study(subjects=24, prefix="S", seed=0):
    """Return features named by cell type, stimulation and marker, and a sheet of outcomes."""
    random = np.random.default_rng(seed)
    names = [f"{c}|IFNa|{m}" for c in ("B cells", "NK cells") for m in ("pSTAT1", "pSTAT3", "pS6")]
    ids = pd.Index([f"{prefix}{n:02}" for n in range(subjects)], name="sample")
    features = pd.DataFrame(random.normal(size=(subjects, len(names))).round(3), ids, names)
    response = (3 * features[names[0]] + random.normal(0, 0.5, subjects)).round(2)
    return features, pd.DataFrame({"age": random.integers(20, 70, subjects), "response": response})
