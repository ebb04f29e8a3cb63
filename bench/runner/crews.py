"""Sharing tasks among workers."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import LifoQueue

from joblib import Parallel, delayed

from .cluster import DaskWorker, connect
from .workers import Stopped, Worker

Task = Callable[[Worker], None]


class Crew:
    """Workers of one kind. A task has one to itself, so that a crash names its job."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self._free: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(workers):  # the first ones are the likeliest to be running already
            self._free.put(worker)

    def do(self, tasks: Iterable[Task], at_once: int | None = None) -> None:
        together((partial(self.do_one, task) for task in tasks), at_once or len(self.workers))

    def do_one(self, task: Task) -> None:
        """Waits for a worker to be free."""
        worker = self._free.get()
        try:
            worker.start_afresh()
            task(worker)
        finally:
            self._free.put(worker)


@dataclass(frozen=True)
class Crews:
    """They are one and the same where there are not workers of both kinds."""

    cpu: Crew
    gpu: Crew


@contextmanager
def local_crews(count: int, gpus: Sequence[str] = ()) -> Iterator[Crews]:
    """`count` workers, of which one for each entry of `gpus` sees that GPU."""
    with_gpu = [Worker(gpu) for gpu in gpus]
    without = [Worker() for _ in range(count - len(gpus))]
    cpu = Crew(without or with_gpu)
    try:
        yield Crews(cpu, Crew(with_gpu) if with_gpu and without else cpu)
    finally:
        _stop([*with_gpu, *without])


@contextmanager
def cluster_crews(count: int, scheduler: str, with_gpus: bool) -> Iterator[Crews]:
    client = connect(scheduler)
    crew = Crew([DaskWorker(client, with_gpus) for _ in range(count)])
    # It logs a traceback for each failed attempt to reconnect, where ClusterLost says enough.
    dask_log = logging.getLogger("distributed.client")
    was_disabled, dask_log.disabled = dask_log.disabled, True
    try:
        yield Crews(crew, crew)
    finally:
        _stop(crew.workers)
        with suppress(TimeoutError):  # a scheduler that hangs does not say goodbye
            client.close(timeout=5)
        dask_log.disabled = was_disabled


def together(calls: Iterable[Callable[[], None]], at_once: int) -> None:
    """Make the calls in threads. The first error is raised without waiting for the others."""

    def until_stopped(call: Callable[[], None]) -> None:
        with suppress(Stopped):
            call()

    parallel = Parallel(at_once, backend="threading", batch_size=1, return_as="generator_unordered")
    for _ in parallel(map(delayed(until_stopped), calls)):
        pass


def _stop(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.stopped = True
    for worker in workers:
        worker.stop()
