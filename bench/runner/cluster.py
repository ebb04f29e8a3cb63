"""Running jobs on a Dask cluster.

Each Dask worker hands its jobs to a process of its own. Dask's threads draw from Python's random
generator, which would disturb a run's, and only a separate process can be stopped mid-job.
"""

import getpass
import importlib
import multiprocessing.util
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock, Timeout

from ..core.errors import InputError, describe
from ..core.files import digest
from ..core.versions import __version__
from .workers import JobFailed, OutOfTime, Stopped, Worker, WorkerLost

CONNECTING_SECONDS = 10
ASKING_SECONDS = 5  # between two questions to the scheduler, while a job runs
SILENT_SECONDS = 30  # without an answer, after which the scheduler is taken to be gone

_one_at_a_time: dict[str, threading.Lock] = {}  # by Dask worker, whose threads share one process
_claims: list[FileLock] = []  # kept for as long as this process lives


class ClusterLost(ConnectionError):
    """No run is to blame, so none is stored as failed."""


class DaskWorker(Worker):
    """Whichever of the cluster's workers is free, and then the same one for as long as it lives."""

    segment_seconds = 45.0  # each ends in a checkpoint, since the next may land on another worker
    keeps_its_process = False

    def __init__(self, client: Any, with_gpu: bool) -> None:
        super().__init__()
        self.client, self.with_gpu = client, with_gpu
        self._address: str | None = None

    def start_afresh(self) -> None:
        self._address = None

    def call[T](self, job: Callable[[], T], seconds: float | None = None) -> T:
        from distributed import KilledWorker

        if self.stopped:
            raise Stopped
        task = partial(_on_cluster, __version__, self.with_gpu, seconds)
        where = {"workers": [self._address], "allow_other_workers": True} if self._address else {}
        try:
            future = self.client.submit(task, cloudpickle.dumps(job), pure=False, **where)
            self._address, reply = self._awaited(future)
        except JobFailed, WorkerLost, OutOfTime:
            raise
        except KilledWorker:
            raise WorkerLost from None
        except Exception as error:
            if self.stopped:
                raise Stopped from None
            if isinstance(error, ClusterLost):
                raise
            self._require_scheduler()
            raise JobFailed(describe(error)) from None
        return pickle.loads(reply)

    def _awaited(self, future: Any) -> tuple[str, bytes]:
        while True:
            try:
                future.exception(ASKING_SECONDS)  # unlike `result`, it does not time the transfer
            except TimeoutError:
                self._require_scheduler()
            else:
                return future.result()

    def _require_scheduler(self) -> None:
        client = self.client
        try:
            client.sync(client.scheduler.identity, callback_timeout=SILENT_SECONDS)
        except Exception:  # a closing client fails in many ways
            raise ClusterLost("the Dask scheduler has stopped answering") from None


def connect(scheduler: str) -> Any:
    try:
        return importlib.import_module("distributed").Client(
            scheduler, timeout=CONNECTING_SECONDS, set_as_default=False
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


def claim_gpu(gpus: list[str]) -> str:
    """The GPU that the fewest of this machine's Dask workers have claimed."""
    folder = Path(tempfile.gettempdir(), f"disbench-{digest(getpass.getuser())}")
    claims = (
        (gpu, FileLock(folder / f"{digest(gpu)}-{turn}.lock", thread_local=False))
        for turn in count()
        for gpu in gpus
    )
    return next(gpu for gpu, claim in claims if _is_granted(claim))


def _is_granted(claim: FileLock) -> bool:
    try:
        claim.acquire(blocking=False)
    except Timeout:
        return False
    _claims.append(claim)
    return True


def _on_cluster(
    version: str, with_gpu: bool, seconds: float | None, job: bytes
) -> tuple[str, bytes]:
    """The Dask worker's address, and the job's result."""
    from distributed import get_worker

    if version != __version__:
        raise JobFailed(f"a worker has disbench {__version__}, and the sweep {version}")
    own = get_worker()
    with _one_at_a_time.setdefault(own.address, threading.Lock()):
        process = _process_of(own.address, with_gpu)
        with _killed_if_cancelled(process, own.state.tasks[own.get_current_task()]):
            return own.address, process.call(partial(_done, job), seconds)


@contextmanager
def _killed_if_cancelled(process: Worker, task: Any) -> Iterator[None]:
    """Dask only marks a running task whose command has gone, which would train on for minutes."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            if task.state == "cancelled":
                process.kill()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


@cache
def _process_of(address: str, with_gpu: bool) -> Worker:
    # Dask's nanny forbids its workers to have children, lest they be orphaned. Ours never are.
    multiprocessing.current_process().daemon = False
    gpu = ""
    if with_gpu:
        from .devices import visible_gpus

        gpus = visible_gpus("auto")  # a worker without any can still score
        gpu = claim_gpu(gpus) if gpus else ""
    worker = Worker(gpu)
    multiprocessing.util.Finalize(None, worker.stop, exitpriority=0)
    return worker


def _done(job: bytes) -> bytes:
    """Pickled here, so that Dask's own process need not import torch to pass it on."""
    return pickle.dumps(pickle.loads(job)())
