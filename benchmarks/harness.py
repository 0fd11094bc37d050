"""What every benchmark area shares: the row that it reports, and the clocks.

An area is a module of this package with `measure() -> list[Row]`. The first line of its
docstring is the heading of its table in docs/benchmarks.md, and the rest states its method.
With `FIGURE = "a peer"`, the ratios to that peer are also drawn.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("IMMUCAST_DATA", ROOT.parent / "shared" / "data"))
IMMUCAST = (sys.executable, "-m", "immucast")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# A child's peak memory starts at its parent's, so a bare interpreter stands between them.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("\\n", seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), end="")
sys.exit(code)
"""


@dataclass(frozen=True)
class Row:
    """One piece of work, and a peer's time for the same."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    peak_mb: float | None = None
    note: str = ""
    error: float | None = None
    peer_error: float | None = None

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the peer."""
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


@dataclass(frozen=True)
class Run:
    """A finished command: wall time, peak resident memory and what it printed."""

    seconds: float
    peak_mb: float
    output: str


def time_call(call: Callable[[], object], repeats: int = 3, budget: float = 5.0) -> float:
    """Return the best wall time of `repeats` calls, stopping early after `budget` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_command(
    command: Sequence[object], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Run:
    """Run a command once, with `env` added to the environment. It must succeed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _STOPWATCH, *words],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    seconds, peak_mb = map(float, figures.split())
    return Run(seconds, peak_mb, output)
