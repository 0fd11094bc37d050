"""Driving a site as its users do, in this process or as a server on loopback."""

import io
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import httpx
import numpy as np
import pandas as pd

from immucast.web.state.schema import now
from immucast.web.state.teams import issue_token

QUOTA = 3
API, PAGE = "/api/challenges/simulated", "/challenges/simulated"


def tomorrow():
    return now() + timedelta(days=1)


def frame(reply, **options):
    assert reply.is_success, reply.text
    return pd.read_csv(io.BytesIO(reply.content), dtype={"subject_id": str}, **options)


def filled(client, seed=0):
    """Return the template with random ranks, as bytes."""
    table = frame(client.get(f"{API}/template.tsv"), sep="\t")
    random = np.random.default_rng(seed)
    for task in table.columns[table.isna().all()]:
        table[task] = random.permutation(len(table)) + 1
    return table.to_csv(sep="\t", index=False).encode()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def submit(client, token, content, name="entry.tsv"):
    return client.post(f"{API}/submissions", headers=bearer(token), files={"file": (name, content)})


def form_key(client):
    return re.search(r'name="csrf" value="(\w+)"', client.get(PAGE).text)[1]


def sign_in(client, token):
    return client.post(f"{PAGE}/sign-in", data={"token": token, "csrf": form_key(client)})


@dataclass
class Site:
    client: httpx.Client
    engine: object

    def token(self, team="Team A"):
        return issue_token(self.engine, team)[1]

    def enter(self, token, seed=0):
        return submit(self.client, token, filled(self.client, seed))


@dataclass
class Running:
    process: subprocess.Popen
    url: str
    said: str
    client: httpx.Client


@contextmanager
def serving(folder, *options):
    """Run `immucast serve` on a free port. It must write nothing to its error stream."""
    command = [sys.executable, "-m", "immucast", "serve", "--port", "0", *map(str, options)]
    log = folder / "errors.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as p,
    ):
        try:
            said = ""
            while not (url := re.search(r"http://127.0.0.1:\d+", said)):
                said += (line := p.stdout.readline())
                assert line, log.read_text()
            with httpx.Client(base_url=url[0], timeout=60, trust_env=False) as client:
                yield Running(p, url[0], said, client)
        finally:
            p.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()
