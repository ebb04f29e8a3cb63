"""A worker: a process of its own that runs one job at a time."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
import psutil

from .processes import Running, start_process

log = logging.getLogger("disbench")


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
        self.gpu = gpu
        self._running: Running | None = None
        self._lock = threading.Lock()
        self.stopped = False

    def persist[T](self, job: Callable[[], T]) -> T:
        """A worker may be killed through no fault of its job, so the job gets a second one."""
        deaths = Deaths()
        while True:
            try:
                return self.call(job)
            except WorkerLost as lost:
                deaths.note(lost)

    def start_afresh(self) -> None:
        """Say that the next job needs nothing that earlier ones left in the process."""

    def call[T](self, job: Callable[[], T], seconds: float | None = None) -> T:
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

    def _started(self) -> Running:
        with self._lock:
            if self.stopped:
                raise Stopped
            if self._running is None:
                self._running = start_process(self.gpu)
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


def _unpacked(reply: tuple[Any, str | None]) -> Any:
    result, error = reply
    if error is not None:
        raise JobFailed(error)
    return result
