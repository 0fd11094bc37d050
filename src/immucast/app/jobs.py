"""Run each step in a child process, so that pages stay quick and a step can be stopped."""

import multiprocessing
import sys
import threading
import time
from multiprocessing import forkserver
from typing import Any

from immucast.app.runs import Run

STOPPED = (
    "This step was stopped before its end: the app was closed, or the computer ran out of memory. "
    "Your files and choices are kept, so you can start it again."
)
# On Linux, children are copied from a process that has done the slow imports already.
_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_CONTEXT.set_forkserver_preload(
    ["immucast.app.steps", "immucast.report.fit.sections", "sklearn.manifold"]
)


def _work(run: Run, step: str) -> None:
    from immucast.app.steps import work  # The server itself never needs the models.

    work(run, step)


class Job(threading.Thread):
    """Starts a step's process and waits for it. The first start is too slow for a request."""

    def __init__(self, run: Run, step: str) -> None:
        super().__init__(daemon=True)
        self.of, self.step, self.began = run, step, time.monotonic()
        self.cancelled = threading.Event()

    def run(self) -> None:
        process = _CONTEXT.Process(target=_work, args=(self.of, self.step), daemon=True)
        process.start()
        while process.is_alive():
            if self.cancelled.is_set():
                process.kill()
            process.join(0.05)
        self.of.sweep()
        if self.cancelled.is_set() and self.of.result(self.step) == {"error": STOPPED}:
            self.of.forget(self.step)

    def cancel(self) -> None:
        self.cancelled.set()
        self.join()

    @property
    def status(self) -> dict[str, Any]:
        progress = self.of.result("progress") or {"stage": "Starting", "done": 0, "total": 1}
        return progress | {"seconds": int(time.monotonic() - self.began)}


class Jobs:
    """At most one job for each run. Hold `lock` from seeing that a run is idle to changing it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._jobs: dict[str, Job] = {}
        if _CONTEXT.get_start_method() == "forkserver":
            forkserver.ensure_running()  # It does its imports while the user looks for the files.

    def running(self, run: Run) -> Job | None:
        job = self._jobs.get(run.key)
        return job if job and job.is_alive() else None

    def start(self, run: Run, step: str) -> None:
        run.forget("progress", "read", "example")
        run.record(step, {"error": STOPPED})  # It stands unless the step gets to its end.
        job = Job(run, step)
        job.start()
        self._jobs[run.key] = job

    def cancel(self, run: Run) -> None:
        if job := self.running(run):
            job.cancel()
