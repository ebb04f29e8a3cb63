"""Where jobs run: a process of its own for each worker, or a Dask cluster."""

import importlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from queue import LifoQueue
from typing import Any, TypeVar

import cloudpickle
import psutil
from joblib import Parallel, delayed
from joblib.externals.loky.backend import get_context
from tqdm import tqdm

from ..core.errors import InputError, describe
from ..core.imports import import_for_good
from ..core.versions import __version__

T = TypeVar("T")
log = logging.getLogger("disbench")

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


class JobFailed(Exception):
    """The job raised, or killed its worker. The message is ready for a user."""


class WorkerLost(Exception):
    pass


class OutOfTime(Exception):
    pass


class Stopped(BaseException):
    """The sweep is ending, and the job is left for the next command."""


class Worker:
    """A process, started on first use and again after a crash.

    A pool would not do: a worker holds its model between calls, and must be stopped mid-call.
    """

    segment_seconds = 10.0  # of training between checkpoints
    keeps_its_process = True

    def __init__(self, gpu: str | None = None) -> None:
        self.environment = ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        self._running: tuple[Any, Connection] | None = None
        self._lock = threading.Lock()
        self.stopped = False

    def persist(
        self,
        job: Callable[[], T],
        seconds: float | None = None,
        before: Callable[[], None] | None = None,
    ) -> T:
        """A worker may be killed through no fault of its job, so the job gets a second one."""
        for _ in range(2):
            try:
                if before:
                    self.call(before)
                return self.call(job, seconds)
            except WorkerLost as lost:
                how = f" ({lost})" if str(lost) else ""
                log.warning("a worker died%s", how)
        raise JobFailed(f"its worker died twice{how}: a crash, or too little memory")

    def call(self, job: Callable[[], T], seconds: float | None = None) -> T:
        """Run `job`, giving up after `seconds`."""
        process, pipe = self._started()
        try:
            pipe.send_bytes(cloudpickle.dumps(job))
            # The process is watched too, since a child of its own may keep the pipe open.
            ready = wait([pipe, process.sentinel], seconds)
            if not ready:
                raise OutOfTime
            if pipe not in ready:
                raise EOFError
            return _unpacked(pipe.recv())
        except Exception as error:
            # Whatever went wrong, the process may still hold the failed job's memory.
            ending = self._kill(patience=1 if isinstance(error, EOFError | OSError) else 0)
            if self.stopped:
                raise Stopped from None
            if isinstance(error, EOFError | OSError):
                raise WorkerLost(ending) from None
            raise

    def stop(self) -> None:
        self.stopped = True
        self._kill()

    def _started(self) -> tuple[Any, Connection]:
        with self._lock:
            if self.stopped:
                raise Stopped
            if self._running is None:
                ours, theirs = Pipe()
                # Unlike multiprocessing's, loky's processes do not run the user's script again.
                process = get_context("loky").Process(
                    target=_serve, args=(theirs, os.getpid()), env=self.environment
                )
                process.start()
                theirs.close()
                self._running = process, ours
            return self._running

    def _kill(self, patience: float = 0) -> str:
        """End the process and its children. Returns the signal that had ended it, if one had."""
        with self._lock:
            if self._running is None:
                return ""
            (process, _), self._running = self._running, None
            process.join(patience)
            status = process.exitcode
            if status is None:
                with suppress(psutil.NoSuchProcess):
                    root = psutil.Process(process.pid)
                    for member in [root, *root.children(recursive=True)]:
                        member.kill()
                process.join()
            return signal.Signals(-status).name if status and status < 0 else ""


class DaskWorker(Worker):
    """Whichever of the cluster's workers is free."""

    segment_seconds = 45.0  # the next one may land on another worker, which must set up anew
    keeps_its_process = False

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def call(self, job: Callable[[], T], seconds: float | None = None) -> T:
        from distributed import KilledWorker

        if self.stopped:
            raise Stopped
        started = time.monotonic()
        try:
            reply = self.client.submit(_on_cluster, __version__, seconds, job, pure=False).result()
        except KilledWorker:
            if seconds and time.monotonic() - started > seconds:
                raise OutOfTime from None
            raise WorkerLost from None
        except Exception as error:
            if self.stopped:
                raise Stopped from None
            raise JobFailed(describe(error)) from None
        return _unpacked(reply)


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


def _reply_to(job: Callable[[], Any]) -> tuple[Any, str | None]:
    """The result, or the error as text: a plug-in's exception may not exist in the command."""
    try:
        return job(), None
    except (Exception, SystemExit) as error:
        return None, describe(error)


def _unpacked(reply: tuple[Any, str | None]) -> Any:
    result, error = reply
    if error is not None:
        raise JobFailed(error)
    return result


def _serve(pipe: Connection, parent: int) -> None:
    """A worker's life. It leaves Ctrl-C to the parent, and exits if that is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # torch.fx uses tqdm, whose default lock is a semaphore that a killed worker would leak.
    tqdm.set_lock(threading.RLock())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.breakpointhook = _pass_breakpoint
    threading.Thread(target=watch, daemon=True).start()
    import_for_good(f"{__package__}.in_worker.training")
    with suppress(EOFError, ConnectionError):
        while True:
            reply = _reply_to(pipe.recv())
            sys.stdout.flush()  # what a plug-in has printed, since a worker ends by being killed
            pipe.send(reply)


def _pass_breakpoint(*_: Any, **__: Any) -> None:
    """A worker has no terminal to stop in."""
    sys.breakpointhook = lambda *_, **__: None
    print(
        "warning: breakpoint() is passed over; `disbench run --debug` stops at it", file=sys.stderr
    )


def _on_cluster(
    version: str, seconds: float | None, job: Callable[[], Any]
) -> tuple[Any, str | None]:
    if version != __version__:
        raise InputError(f"a worker has disbench {__version__}, and the sweep {version}")
    with _one_at_a_time:
        # Only ending the process stops a plug-in that hangs. Dask's nanny starts a new one.
        alarm = threading.Timer(seconds or threading.TIMEOUT_MAX, os._exit, [1])
        alarm.start()
        try:
            return _reply_to(job)
        finally:
            alarm.cancel()
