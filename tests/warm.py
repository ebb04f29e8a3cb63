"""Real processes, forked from a server that has made its slow imports once for all tests.

They are for tests that end or interrupt a process, and are not about how it starts.
"""

import multiprocessing
import os
import sys

from disbench.bench.cli import main
from disbench.bench.runner import processes
from disbench.bench.runner.workers import Worker

SLOW_IMPORTS = [
    processes.WORKERS_CODE,
    "disbench.bench.api.running",
    "torch._dynamo",
    "scipy.stats",
]
SEGMENT_SECONDS = 2  # so that tests need not wait long for a checkpoint


def server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS)
    return context


def start_worker(gpu):
    return processes._started(server(), processes._serve_after_fork)


class Command:
    """The command in the background, with one local worker ready."""

    def __init__(self, *arguments, cwd):
        given = (list(map(str, arguments)), cwd, dict(os.environ))
        self.process = server().Process(target=_run_command, args=given)
        self.process.start()
        self.kill, self.terminate = self.process.kill, self.process.terminate

    def wait(self, seconds):
        """Its exit status."""
        self.process.join(seconds)
        if self.process.is_alive():
            self.kill()
            raise TimeoutError("the command is still running")
        return self.process.exitcode


def _run_command(arguments, cwd, environment):
    os.chdir(cwd)
    os.environ.update(environment)
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(silence, stream.fileno())
    Worker.segment_seconds = SEGMENT_SECONDS
    # The command forks none itself once torch is imported.
    worker = processes._started(multiprocessing.get_context("fork"), processes._serve_after_fork)
    processes._forked.put(worker)
    sys.exit(main(arguments))
