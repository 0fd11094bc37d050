"""Run independent tasks on this machine's cores or on a Dask cluster, with the same results."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from immucast.errors import DataError, ImmucastError, import_extra
from immucast.notes import Speller, speller, spelling

Result = TypeVar("Result")
CONNECT_SECONDS = 10


class Workers(Protocol):
    def __call__(
        self, function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any]
    ) -> Iterator[Result]:
        """Yield `function(shared, task)` for each task, in order.

        `function` is defined at a module's top level. `shared` travels once, however many
        calls name it.
        """


def serial(
    function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any]
) -> Iterator[Result]:
    """Work in the calling thread: for a task that is itself one of many."""
    return (function(shared, task) for task in tasks)


@cache
def thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Only a BLAS that is loaded can be limited.

    return ThreadpoolController()


@contextmanager
def start_workers(jobs: int | None = None, cluster: str | None = None) -> Iterator[Workers]:
    """Use `jobs` threads (default: all cores), or the Dask scheduler at `cluster`."""
    if jobs is None or jobs == -1:
        from joblib import cpu_count

        jobs = cpu_count()
    if jobs < 1:
        raise DataError(f"jobs is {jobs}. Give 1 or more, or leave it out to use all cores.")
    # Sums in a threaded BLAS depend on its thread count, and its threads would fight ours.
    with thread_pools().limit(limits=1):
        if cluster is not None:
            with cluster_workers(cluster) as workers:
                yield workers
        elif jobs == 1:
            yield serial
        else:
            pool = ThreadPoolExecutor(jobs)
            try:
                yield lambda function, shared, tasks: pool.map(partial(function, shared), tasks)
            finally:
                pool.shutdown(cancel_futures=True)


def identity(value: Any) -> Any:
    return value


def run_remotely(
    function: Callable[[Any, Any], Result], spell: Speller, task: Any, shared: Any
) -> Result:
    thread_pools().limit(limits=1)
    with spelling(spell):  # An error's remedy is in the words of the caller's interface.
        return function(shared, task)


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ImmucastError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler` "
            "and give the address that it prints."
        ) from error
    sent: dict[int, tuple[Any, Any]] = {}

    def workers(
        function: Callable[[Any, Any], Result], shared: Any, tasks: Iterable[Any]
    ) -> Iterator[Result]:
        if id(shared) not in sent:
            # Scattered data dies with its workers. The scheduler can run a task again.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                sent[id(shared)] = shared, client.submit(partial(identity, shared), pure=False)
        remote = sent[id(shared)][1]
        futures = [
            client.submit(partial(run_remotely, function, speller(), task), remote, pure=False)
            for task in tasks
        ][::-1]
        while futures:
            try:
                yield futures.pop().result()
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise ImmucastError(f"The cluster at {address} failed: {error}") from error

    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except TimeoutError as error:
            raise ImmucastError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from error
        yield workers
