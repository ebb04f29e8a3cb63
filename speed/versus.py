"""disbench beside its peers and a plain loop: same networks, data, batch, core and allocator.

python speed/versus.py PEERS_PYTHON [--repeats 3] [--steps N] [--work NAME...]

The work is any key of WORK, or jobs, or start. `gpu` runs only when it is named, and gives each
tool one GPU and every core.
"""

import argparse
import math
import os
import shutil
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml
from timing import DISBENCH, ROOT, timed

from disbench.bench.data.opened import DataSpec, OpenDataset
from disbench.bench.plugins.finding import find
from disbench.bench.runner.in_worker.gpu import workers_per_gpu
from disbench.bench.runner.processes import ENVIRONMENT
from disbench.bench.store.store import Store


class Work(NamedTuple):
    dataset: str
    options: dict
    seeds: int
    steps: int
    batch: int
    peers: tuple[str, ...]
    metrics: tuple[str, ...] = ("active_latents",)
    gpu: bool = False
    methods: tuple[str, ...] = ("beta_vae", "own_vae")
    # A peer trains one seed after the other, so the rest can be counted as its fastest of these.
    peer_seeds: int | None = None


def pictures(size: int, steps: int, batch: int = 64) -> Work:
    options = {"size": size, "vary": ["floor_hue", "wall_hue", "object_hue"]}
    return Work("rooms", options, 1, steps, batch, ("disent",))


ROOMS, SHIPPED = ("rooms", {"fix": {"orientation": 7}}), ("beta_vae",)
WORK = {
    "mlp": Work("sector", {}, 10, 2000, 256, ("pythae", "eager")),
    "16": pictures(16, 600),
    "32": pictures(32, 400),
    "64": pictures(64, 200),
    # Nothing was tuned to these two.
    "mlp-odd": Work("box", {"dim": 2, "embed": 20}, 7, 1000, 100, ("pythae",)),
    "48-odd": pictures(48, 300, batch=24),
    "grey": Work("sprites", {"vary": ["scale", "x", "y"]}, 1, 200, 64, ("disent", "eager")),
    "sweep": Work(*ROOMS, 1, 1000, 64, ("disent",), ("mig", "dci"), methods=SHIPPED),
    "gpu": Work(*ROOMS, 10, 1000, 64, ("disent",), gpu=True, peer_seeds=2),
}
CORES = len(os.sched_getaffinity(0))
FIRST_GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def hardware(work: Work) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": FIRST_GPU if work.gpu else ""}


def write_data(work: Work, path: Path) -> None:
    data = OpenDataset(DataSpec(find("datasets", work.dataset), work.options))
    parts = [
        x.permute(0, 2, 3, 1).mul(255).round().byte() if data.images else x
        for x in data.examples(data.rows)
    ]
    np.savez(path, x=np.concatenate(parts), factors=data.values[data.rows][:, data.varying])


def run_disbench(
    work: Work, folder: Path, jobs: int = 1, method: str = "beta_vae"
) -> tuple[float, float]:
    """Seconds of the whole command, and of its training."""
    sweep = {
        "seeds": work.seeds,
        # Without `size`, pictures of 48 pixels would be enlarged to 64.
        "datasets": {"arrays": {"path": "data.npz", "size": work.options.get("size")}},
        "methods": {method: {"beta": 1}},
        "metrics": list(work.metrics),
        "train": {"steps": work.steps, "batch_size": work.batch, "lr": 1e-3},
    }
    (folder / "s.yaml").write_text(yaml.safe_dump(sweep))
    shutil.copytree(ROOT / "speed/methods", folder / "methods", dirs_exist_ok=True)
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--jobs", jobs, "--no-report"]
        options += ["--device", "cuda" if work.gpu else "cpu"]
        variables = hardware(work) | {"DISBENCH_HOME": str(folder)}
        whole = timed(*DISBENCH, "run", folder / "s.yaml", *options, cores=jobs, **variables)
        runs = pd.read_csv(Path(out) / "s_runs.csv")
        if not work.gpu:
            return whole.seconds, runs["seconds"].sum()
        # A GPU's workers train their stacks at the same time, in as many rounds as that takes.
        sizes = [Store(Path(out)).run(key).stack for key in runs["run"]]
        stacks = round(sum(1 / size for size in sizes))
        rounds = math.ceil(stacks / min(jobs // 2, workers_per_gpu()))
        return whole.seconds, rounds * runs["seconds"].sum() / stacks


def run_quick_start(jobs: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--jobs", jobs, "--device", "cpu"]
        return timed(*DISBENCH, "run", ROOT / "sweep.yaml", *options, cores=jobs).seconds


def run_peer(tool: str, work: Work, folder: Path, python: str) -> tuple[float, float]:
    scoring = ["score"] if "dci" in work.metrics else []
    seeds = work.peer_seeds or work.seeds
    arguments = [tool, folder / "data.npz", seeds, work.steps, work.batch, *scoring]
    cores, variables = CORES if work.gpu else 1, ENVIRONMENT | hardware(work)
    whole = timed(python, ROOT / "speed/peers.py", *arguments, cores=cores, **variables)
    each = [float(seconds) for seconds in whole.output.splitlines()[-1].split()]
    others = (work.seeds - seeds) * min(each)
    print(f"{tool} trained its seeds in {', '.join(f'{seconds:.1f}' for seconds in each)} s")
    return whole.seconds + others, sum(each) + others


def compare(name: str, folder: Path, python: str, repeats: int, steps: int | None) -> None:
    work = WORK[name]._replace(steps=steps or WORK[name].steps)
    write_data(work, folder / "data.npz")
    rounds = [
        [
            *(run_disbench(work, folder, CORES if work.gpu else 1, m) for m in work.methods),
            *(run_peer(tool, work, folder, python) for tool in work.peers),
        ]
        for _ in range(repeats)
    ]
    medians = dict(zip([*work.methods, *work.peers], np.median(rounds, axis=0), strict=True))
    for method, peer in product(work.methods, work.peers):
        (whole, training), (whole_gain, gain) = medians[method], medians[peer] / medians[method]
        print(
            f"{name:8}{method:9}{work.seeds * work.steps / training:7.1f} steps/s, {whole:5.1f} s "
            f"in all. Against {peer}: training {gain:.2f}x, command {whole_gain:.2f}x",
            flush=True,
        )


def compare_cores(folder: Path, repeats: int) -> None:
    def report(name: str, run: Callable[[int], float]) -> None:
        one, two = np.median([[run(jobs) for jobs in (1, 2)] for _ in range(repeats)], axis=0)
        print(f"{name}: --jobs 1 {one:.1f} s, --jobs 2 {two:.1f} s ({one / two:.2f}x)", flush=True)

    report("quick start", run_quick_start)
    for name, work in {
        "32 MLP seeds": WORK["mlp"]._replace(seeds=32, steps=6000),
        "128 MLP seeds": WORK["mlp"]._replace(seeds=128, steps=6000),
        "one 64x64 run": WORK["grey"]._replace(steps=2000),
    }.items():
        write_data(work, folder / "data.npz")
        report(name, lambda jobs, work=work: run_disbench(work, folder, jobs)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment with disent and pythae")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--steps", type=int, help="of each run; a multiple of 200, pythae's epoch")
    usual = [name for name, work in WORK.items() if not work.gpu]
    parser.add_argument("--work", nargs="+", default=[*usual, "jobs", "start"])
    options = parser.parse_args()
    for name in options.work:
        with tempfile.TemporaryDirectory() as scratch:
            folder, repeats = Path(scratch), range(options.repeats)
            if name == "jobs":
                compare_cores(folder, options.repeats)
            elif name == "start":
                (folder / "bad.yaml").write_text("methods: [")
                helping = median(timed(*DISBENCH, "--help").seconds for _ in repeats)
                failing = median(
                    timed(*DISBENCH, "run", folder / "bad.yaml", status=2).seconds for _ in repeats
                )
                print(f"--help {helping:.2f} s, a syntax error {failing:.2f} s")
            else:
                compare(name, folder, options.python, options.repeats, options.steps)


if __name__ == "__main__":
    main()
