"""What the benchmarks share. They pin cores and read peak memory, so they need Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PATH = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
DISBENCH = [sys.executable, "-m", "disbench"]


class Timed(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str


def timed(*command: object, cores: int = 1, status: int = 0, **variables: str) -> Timed:
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONPATH": PATH} | variables,
            preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        if process.returncode != status:
            sys.exit(f"{command} failed:\n{output.read()}")
        return Timed(seconds, usage.ru_maxrss / 1024, output.read())
