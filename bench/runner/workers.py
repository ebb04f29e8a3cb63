"""Where jobs run: a process of its own for each worker, or a Dask cluster."""

import importlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from queue import LifoQueue
from typing import Any, ParamSpec, TypeVar

from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from tqdm import tqdm

from ..core.errors import InputError
from ..core.imports import import_for_good
from ..core.versions import __version__

P = ParamSpec("P")
T = TypeVar("T")

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # glibc otherwise returns each large activation to the system and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
# torch's generators and tracing belong to the process, so a Dask worker's threads take turns.
_one_at_a_time = threading.Lock()


class WorkerLost(Exception):
    pass


class OutOfTime(Exception):
    pass


class Stopped(BaseException):
    """The sweep is ending, and the job is left for the next command."""


class Worker:
    """A process, started on first use and again after a crash."""

    segment_seconds = 10.0  # of training between checkpoints

    def __init__(self, gpu: str | None = None) -> None:
        self.environment = ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        self._executor: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self.stopped = False

    def call(
        self, seconds: float | None, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `job`, giving up after `seconds`."""
        with self._lock:
            if self.stopped:
                raise Stopped
            self._executor = self._executor or ProcessPoolExecutor(
                1, env=self.environment, initializer=_start_worker, initargs=(os.getpid(),)
            )
            executor = self._executor
        try:
            return executor.submit(job, *args, **kwargs).result(seconds)
        except Exception as error:
            if self.stopped:
                raise Stopped from None
            # Whatever went wrong, the process may still hold the failed job's memory.
            self._kill()
            if isinstance(error, TimeoutError):
                raise OutOfTime from None
            if isinstance(error, BrokenProcessPool):
                signals = [s.name for s in signal.Signals if f"{s.name}(" in str(error)]
                raise WorkerLost(", ".join(signals)) from None
            raise

    def stop(self) -> None:
        self.stopped = True
        self._kill()

    def _kill(self) -> None:
        with self._lock:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor = None


class DaskWorker(Worker):
    """Whichever of the cluster's workers is free."""

    segment_seconds = 45.0  # the next one may land on another worker, which must set up anew

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def call(
        self, seconds: float | None, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        from distributed import KilledWorker

        if self.stopped:
            raise Stopped
        started = time.monotonic()
        try:
            with parallel_config(backend=_dask_backend(self.client)):
                task = delayed(_on_cluster)(__version__, seconds, job, args, kwargs)
                return Parallel(n_jobs=2, batch_size=1)([task])[0]
        except KilledWorker:
            if seconds and time.monotonic() - started > seconds:
                raise OutOfTime from None
            raise WorkerLost from None
        except Exception:
            if self.stopped:
                raise Stopped from None
            raise


@contextmanager
def workers(count: int, scheduler: str | None, gpus: Sequence[str] = ()) -> Iterator[list[Worker]]:
    client = connect(scheduler) if scheduler else None
    pool = [
        DaskWorker(client) if client else Worker(gpu)
        for gpu in islice(cycle(gpus or [None]), count)
    ]
    try:
        yield pool
    finally:
        for worker in pool:
            worker.stopped = True
        for worker in pool:
            worker.stop()
        if client:
            client.close()


def connect(scheduler: str) -> Any:
    try:
        return importlib.import_module("distributed").Client(
            scheduler, timeout=10, set_as_default=False
        )
    except ImportError:
        raise InputError("--scheduler needs Dask: install disbench with its [dask] extra") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None


def cluster_size(scheduler: str) -> int:
    """How many workers the cluster has, once it has any."""
    with connect(scheduler) as client:
        client.wait_for_workers(1)
        return len(client.nthreads())


def supervise(pool: list[Worker], tasks: Iterable[Callable[[Worker], None]]) -> None:
    """Run each task in a thread that has a worker to itself, so that a crash names its job."""
    free: LifoQueue[Worker] = LifoQueue()
    for worker in reversed(pool):  # the first ones are the likeliest to be running already
        free.put(worker)

    def with_worker(task: Callable[[Worker], None]) -> None:
        worker = free.get()
        try:
            task(worker)
        except Stopped:
            pass
        finally:
            free.put(worker)

    parallel = Parallel(
        len(pool), backend="threading", batch_size=1, return_as="generator_unordered"
    )
    for _ in parallel(map(delayed(with_worker), tasks)):
        pass


def _dask_backend(client: Any) -> Any:
    from joblib._dask import DaskDistributedBackend

    class AlwaysRemote(DaskDistributedBackend):
        """joblib would run the job here, in the parent, whenever one worker is left."""

        def effective_n_jobs(self, n_jobs: int) -> int:
            return 2

    return AlwaysRemote(client=client, wait_for_workers_timeout=0)


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # loky takes a worker's growth for a leak and replaces it, which here would be mid-training.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # torch.fx uses tqdm, whose default lock is a semaphore that a killed worker would leak.
    tqdm.set_lock(threading.RLock())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    import_for_good("disbench.bench.runner.jobs")


def _on_cluster(
    version: str, seconds: float | None, job: Callable[..., T], args: Any, kwargs: Any
) -> T:
    if version != __version__:
        raise InputError(f"a worker has disbench {__version__}, and the sweep {version}")
    with _one_at_a_time:
        # Only ending the process stops a plug-in that hangs. Dask's nanny starts a new one.
        alarm = threading.Timer(seconds or threading.TIMEOUT_MAX, os._exit, [1])
        alarm.start()
        try:
            return job(*args, **kwargs)
        finally:
            alarm.cancel()
