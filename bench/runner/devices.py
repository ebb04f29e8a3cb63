"""What hardware there is, and which of it can be trusted."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import torch

from ..core.errors import InputError
from .in_worker.gpu import gpu_has_bf16, name_and_memory, prepare_gpu, require_cuda, workers_per_gpu
from .workers import JobFailed, OutOfTime, Worker, WorkerLost

log = logging.getLogger("disbench")

CHECK_SECONDS = 180.0


class Unusable(Exception):
    """The GPU failed its check. The message says how."""


class Checked(NamedTuple):
    workers: int  # that can pass the check on the GPU at one time, up to the number that is wanted
    has_bf16: bool


def visible_gpus(device: str) -> list[str]:
    """The GPUs that torch lists, as CUDA_VISIBLE_DEVICES names them."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device is auto, cpu or cuda, not {device!r}")
    if device == "cuda":
        require_cuda()
    count = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def gpus_for_workers(device: str) -> list[str]:
    """A GPU's name for each worker that may train on it, taking the GPUs in turn.

    Under "auto", a GPU that fails its check is left out. Under "cuda", one must be left.
    """
    gpus, admitted, faults = visible_gpus(device), {}, []
    with ThreadPoolExecutor(max(len(gpus), 1)) as threads:
        checks = {gpu: threads.submit(checked, gpu) for gpu in gpus}
    for gpu, check in checks.items():
        try:
            admitted[gpu] = check.result().workers
        except Unusable as reason:
            faults.append(f"GPU {gpu} cannot be used, because {reason}")
    if device == "cuda" and not admitted:
        raise InputError("\n".join(faults))
    for fault in faults:
        log.warning("%s. Training uses %s.", fault, "the other GPUs" if admitted else "the CPU")
    turns = range(max(admitted.values(), default=0))
    return [gpu for turn in turns for gpu in admitted if turn < admitted[gpu]]


@cache  # a failure is not kept, since the GPU may only have been busy
def checked(gpu: str) -> Checked:
    """The check is made in workers, since a fault spoils a process and some GPUs admit only one."""
    with ExitStack() as running:
        workers = [Worker(gpu) for _ in range(workers_per_gpu())]
        for worker in workers:
            running.callback(worker.stop)
        with ThreadPoolExecutor(len(workers)) as threads:
            faults = list(threads.map(_fault_of, workers))
        if all(faults):
            raise Unusable(faults[0])
        return Checked(faults.count(""), workers[faults.index("")].call(gpu_has_bf16))


def require_gpu_on(worker: Worker) -> None:
    """For a cluster, whose hardware only its workers know."""
    if fault := _fault_of(worker):
        raise InputError(f"the cluster's workers cannot use a GPU, because {fault}")


def describe_gpu(gpu: str) -> str:
    worker = Worker(gpu)
    try:
        return worker.call(name_and_memory)
    finally:
        worker.stop()


def _fault_of(worker: Worker) -> str:
    try:
        worker.call(prepare_gpu, CHECK_SECONDS)
    except JobFailed as error:
        return f"a few steps on it failed: {str(error).splitlines()[0].rstrip('.')}"
    except WorkerLost:
        return "a few steps on it crashed their process"
    except OutOfTime:
        return f"a few steps on it did not end within {CHECK_SECONDS:g} s"
    return ""


def has_native_bf16() -> bool:
    """Without the processor's support, bfloat16 is emulated and slower than float32."""
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") or cpu.get("amx_bf16"))
