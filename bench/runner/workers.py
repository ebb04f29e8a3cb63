"""A worker: a process of its own that runs one job at a time."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context
from tqdm import tqdm

from ..core.errors import describe
from ..core.imports import import_for_good

T = TypeVar("T")
log = logging.getLogger("disbench")

ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # glibc otherwise returns each large activation to the system and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # without which a GPU's products need not repeat
}


class JobFailed(Exception):
    """The job raised, or killed its worker. The message is ready for a user."""


class WorkerLost(Exception):
    pass


class OutOfTime(Exception):
    pass


class Stopped(BaseException):
    """The sweep is ending, and the job is left for the next command."""


class Deaths:
    """Those of a job's workers. The second in a row fails the job."""

    def __init__(self) -> None:
        self.count = 0

    def note(self, lost: WorkerLost) -> None:
        self.count += 1
        how = f" ({lost})" if str(lost) else ""
        log.warning("a worker died%s", how)
        if self.count > 1:
            raise JobFailed(f"its worker died twice{how}: a crash, or too little memory")


class Worker:
    """A process, started on first use and again after a crash.

    A pool would not do: a worker holds its model between calls, and must be stopped mid-call.
    """

    segment_seconds = 10.0  # of training between two reports
    keeps_its_process = True

    def __init__(self, gpu: str = "") -> None:
        # A worker that only saw a GPU would still take memory on it, or be turned away by it.
        self.environment = ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": gpu}
        self._running: tuple[Any, Connection] | None = None
        self._lock = threading.Lock()
        self.stopped = False

    def persist(self, job: Callable[[], T]) -> T:
        """A worker may be killed through no fault of its job, so the job gets a second one."""
        deaths = Deaths()
        while True:
            try:
                return self.call(job)
            except WorkerLost as lost:
                deaths.note(lost)

    def start_afresh(self) -> None:
        """Say that the next job needs nothing that earlier ones left in the process."""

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
            ending = self.kill(patience=1 if isinstance(error, EOFError | OSError) else 0)
            if self.stopped:
                raise Stopped from None
            if isinstance(error, EOFError | OSError):
                raise WorkerLost(ending) from None
            raise

    def stop(self) -> None:
        self.stopped = True
        self.kill()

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

    def kill(self, patience: float = 0) -> str:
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
        # Not by this process's parent id, which on Windows stays the same when the parent dies.
        with suppress(psutil.NoSuchProcess):
            command = psutil.Process(parent)
            while command.is_running() and command.status() != psutil.STATUS_ZOMBIE:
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
