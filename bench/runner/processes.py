"""Starting a worker's process, and the life that it leads."""

import ctypes
import logging
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..core.errors import describe
from ..core.imports import import_for_good

WORKERS_CODE = f"{__package__}.in_worker.training"
# glibc otherwise returns each large activation to the system and faults it in again.
KEPT_BYTES = 2**28
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(KEPT_BYTES),
    "MALLOC_TRIM_THRESHOLD_": str(KEPT_BYTES),
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # without which a GPU's products need not repeat
}
MOST_FORKED = 16  # a sweep that turns out to need none pays for them all the same

Running = tuple[Any, Connection]  # a process, and the pipe to it
_forked: SimpleQueue[Running] = SimpleQueue()


def start_process(gpu: str) -> Running:
    """One that sees this GPU, or none."""
    if not gpu:
        with suppress(Empty):
            return _forked.get_nowait()
    # Unlike multiprocessing's, loky's processes do not run the user's script again.
    return _started(get_context("loky"), _serve, env=_environment(gpu))


@contextmanager
def forked_ahead(count: int) -> Iterator[None]:
    """Have processes ready that share this one's import of torch, which takes each a second.

    That is safe only while no thread, GPU or plug-in has been used, so torch must be unloaded yet.
    """
    try:
        if platform.libc_ver()[0] == "glibc" and "torch" not in sys.modules:
            import_for_good(WORKERS_CODE)
            for _ in range(min(count, MOST_FORKED)):
                _forked.put(_started(multiprocessing.get_context("fork"), _serve_after_fork))
        yield
    finally:
        while not _forked.empty():
            _forked.get()[0].kill()


def reply_to(job: Callable[[], Any]) -> tuple[Any, str | None]:
    """The result, or the error as text: a plug-in's exception may not exist in the command."""
    try:
        return job(), None
    except (Exception, SystemExit) as error:
        return None, describe(error)


def _environment(gpu: str) -> dict[str, str]:
    # A worker that only saw a GPU would still take memory on it, or be turned away by it.
    return ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": gpu}


def _started(context: Any, life: Callable[[Connection, int], None], **options: Any) -> Running:
    ours, theirs = multiprocessing.Pipe()
    process = context.Process(target=life, args=(theirs, os.getpid()), **options)
    process.start()
    theirs.close()
    return process, ours


def _serve_after_fork(pipe: Connection, parent: int) -> None:
    """Become what a new process would be, though the libraries have read their settings."""
    import torch

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    logging.root.handlers.clear()
    os.environ.update(_environment(gpu=""))
    threadpool_limits(1)
    torch.set_num_threads(1)
    for threshold in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(threshold, KEPT_BYTES)
    _serve(pipe, parent)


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
    # A DataLoader's workers would otherwise be started as this one was, which fails under loky.
    # Only a forked one can use a plug-in's classes, since their module cannot be imported by name.
    multiprocessing.set_start_method("fork" if sys.platform == "linux" else None, force=True)
    sys.breakpointhook = _pass_breakpoint
    threading.Thread(target=watch, daemon=True).start()
    import_for_good(WORKERS_CODE)
    with suppress(EOFError, ConnectionError):
        while True:
            reply = reply_to(pipe.recv())
            sys.stdout.flush()  # what a plug-in has printed, since a worker ends by being killed
            pipe.send(reply)


def _pass_breakpoint(*_: Any, **__: Any) -> None:
    """A worker has no terminal to stop in."""
    sys.breakpointhook = lambda *_, **__: None
    print(
        "warning: breakpoint() is passed over; `disbench run --debug` stops at it", file=sys.stderr
    )
