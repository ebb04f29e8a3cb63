"""What a stack costs beside its steps: python speed/stacks.py [checkpoints memory]"""

import ctypes
import sys
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import psutil

from disbench.bench.api.running import plan_file, sweep_file
from disbench.bench.runner import segments
from disbench.bench.runner.dispatch import job_of
from disbench.bench.runner.in_worker.jobs import TrainingJob
from disbench.bench.runner.in_worker.process import open_data, prepare, training_data
from disbench.bench.runner.stacks import Stacker
from disbench.bench.runner.workers import Worker
from disbench.bench.store.records import Stack
from disbench.bench.store.store import Store
from disbench.bench.train import fast
from disbench.bench.train.instance import Instance
from disbench.bench.train.plain import Plain
from disbench.bench.train.trainer import Trainer

ROOMS = {"rooms": {"vary": ["floor_hue", "wall_hue", "object_hue"]}}


def job(method: str, datasets: object, seeds: int, **train: object) -> TrainingJob:
    """All the seeds in one stack, as on a GPU."""
    sweep = {"seeds": seeds, "datasets": datasets, "methods": method, "metrics": "mig"}
    plan = plan_file(sweep_file(sweep | {"train": train}))
    stacker = Stacker(plan.manifest)
    stack = Stack(runs=list(stacker.runs), threads=1, bf16=False, recorded="engine" not in train)
    return job_of(stack, plan, stacker)


def checkpoints() -> None:
    """A checkpoint's cost, through a real worker, and how far apart that puts them."""
    most_unsaved, Worker.segment_seconds = segments.MOST_UNSAVED_SECONDS, 0
    segments.MOST_UNSAVED_SECONDS = 0
    for width in (64, 1024, 4680):
        worker = Worker()
        with tempfile.TemporaryDirectory() as out:
            one = job("ae", "sector", 1, width=width, depth=4, batch_size=2, engine="plain")
            training = segments.Segments(one, worker, Store(Path(out)), None)
            costs = [segment.weight_bytes / training.pace.rate for segment in islice(training, 3)]
            size = sum(path.stat().st_size for path in Path(out).rglob("*.bin"))
        worker.stop()
        cost = median(costs)
        apart = min(max(cost / segments.CHECKPOINT_SHARE, 10), most_unsaved)
        print(f"{size / 1e6:.1f} MB: {cost:.3f} s, every {apart:.0f} s, {cost / apart:.2%}")


def added_megabytes(job: TrainingJob, recorded: bool) -> float:
    """How far a few steps raise a new worker's peak."""
    prepare(job.data, "cpu")
    data = training_data(open_data(job.data), job.sees, "cpu")
    ctypes.CDLL(None).malloc_trim(0)  # or the steps would reuse what opening the data has freed
    before = psutil.Process().memory_info().rss
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    engine = (
        fast.stack(job.recipe, job.runs, data)
        if recorded
        else Plain(Instance(job.recipe, job.runs[0]))
    )
    Trainer(engine, data).advance(steps=2)
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return (1024 * int(status["VmHWM"].split()[0]) - before) / 1e6


def memory() -> None:
    """A model's memory in a stack of four, while it is recorded and tried, beside a plain one's."""
    for method in ("beta_vae", "factor_vae", "gdrae", "gdrae_flow"):
        found = []
        for recorded in (False, True):
            worker = Worker()
            found.append(worker.call(partial(added_megabytes, job(method, ROOMS, 4), recorded)))
            worker.stop()
        plain, stacked = found[0], found[1] / 4
        print(f"{method}: plain {plain:.0f} MB, stacked {stacked:.0f} MB ({stacked / plain:.1f}x)")


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (checkpoints, memory)}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
