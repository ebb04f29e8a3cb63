"""Time and memory at large sizes: python speed/scale.py [data score plan report]"""

import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import torch
import yaml
from timing import DISBENCH, Timed, timed

import disbench
from disbench.bench.api.running import plan_file, sweep_file
from disbench.bench.store.store import Store
from disbench.datasets.rooms import Rooms

OPEN = """
from disbench.bench.data.opened import OpenDataset, DataSpec
from disbench.bench.plugins.finding import find
data = OpenDataset(DataSpec(find("datasets", "shapes3d"), {{"path": "{path}"}}))
"""
DRAW = """
import time
from disbench.bench.plugins.options import values_of
from disbench.bench.runner.devices import has_native_bf16
from disbench.bench.train import fast
from disbench.bench.train.instance import Member, Recipe, on_its_network
from disbench.bench.train.settings import TrainSettings
from disbench.bench.train.trainer import Trainer
from disbench.bench.data.feed import Feed
data = Feed(data)
drawing, batches = [], data.batches
def timed(*arguments):
    started = time.perf_counter()
    x = batches(*arguments)
    drawing.append(time.perf_counter() - started)
    return x
data.batches = timed
train = values_of(TrainSettings((3, 64, 64)))
method = on_its_network(find("methods", "beta_vae"), train)
recipe = Recipe(method, train, data.shape, has_native_bf16())
trainer = Trainer(fast.stack(recipe, [Member({}, 0)], data), data)
drawing, started = [], time.perf_counter()
trainer.advance(steps=150)
print(f"{sum(drawing) / (time.perf_counter() - started):.1%}")
"""
PLAN = """
from pathlib import Path
from disbench.bench.api.running import plan_file, sweep_file
from disbench.bench.runner.execution import Execution
from disbench.bench.store.store import Store
planned, store = plan_file(sweep_file("{folder}/s.yaml")), Store(Path("{folder}"))
store.write(store.path("sweeps", "s"), planned.manifest)
assert len(Execution(planned, store, 2).backlog().untrained) == 100_000
"""


def show(what: str, result: Timed) -> None:
    print(f"{what}: {result.seconds:.1f} s, {result.megabytes:.0f} MB", flush=True)


def data(folder: Path) -> None:
    """A file with 3DShapes' size, chunks and compression."""
    from disbench.bench.runner.processes import ENVIRONMENT

    values = disbench.grid_values(Rooms().factors())
    with h5py.File(path := folder / "3dshapes.h5", "w") as file:
        file["labels"] = values * [0.1, 0.1, 0.1, 0.5 / 7, 1, 60 / 14] + [0, 0, 0, 0.75, 0, -30]
        images = file.create_dataset(
            "images",
            (len(values), 64, 64, 3),
            np.uint8,
            chunks=(15000, 4, 4, 1),
            compression="gzip",
        )
        parts = torch.tensor(values[:15000]).float().split(500)
        images[:15000] = np.concatenate(
            [(Rooms().render(p) * 255).byte().permute(0, 2, 3, 1) for p in parts]
        )
        # The other slabs repeat the first one's compressed chunks, which is far quicker to write.
        for row, column, channel in np.ndindex(16, 16, 3):
            _, chunk = images.id.read_direct_chunk((0, 4 * row, 4 * column, channel))
            for start in range(15000, len(values), 15000):
                images.id.write_direct_chunk((start, 4 * row, 4 * column, channel), chunk)
    opening, variables = OPEN.format(path=path), ENVIRONMENT | {"DISBENCH_HOME": str(folder)}
    show("converting 3DShapes' size", timed(sys.executable, "-c", opening, **variables))
    print(
        "drawing batches:",
        timed(sys.executable, "-c", opening + DRAW, **variables).output.strip(),
        "of a step",
    )


def score(folder: Path) -> None:
    rng = np.random.default_rng(0)
    factors = rng.integers(0, (10, 10, 10, 8, 4, 15), (150_000, 6))
    codes = rng.normal(size=(150_000, 100)).astype(np.float32)
    codes[:, :6] += factors
    np.savez(folder / "large.npz", codes=codes, factors=factors)
    np.savez(folder / "small.npz", codes=codes[:1000, :10], factors=factors[:1000])
    show(
        "scoring 1,000 x 10 with mig",
        timed(*DISBENCH, "score", folder / "small.npz", "--metrics", "mig"),
    )
    show(
        "scoring 150,000 x 100 with the default metrics",
        timed(*DISBENCH, "score", folder / "large.npz"),
    )


def plan(folder: Path) -> None:
    for seeds, betas in ((50, 2000), (1, 2000)):
        rates = [n / 1e4 for n in range(1, 1 + 50 // seeds)]
        sweep = {"seeds": seeds, "datasets": "sector", "metrics": "mig", "train": {"lr": rates}}
        (folder / "s.yaml").write_text(
            yaml.safe_dump(sweep | {"methods": {"beta_vae": {"beta": list(range(betas))}}})
        )
        show(
            f"planning 100,000 runs of {seeds} seeds",
            timed(sys.executable, "-c", PLAN.format(folder=folder)),
        )


def report(folder: Path) -> None:
    """One brief run of each method, with random scores, stands in for all of its runs."""
    datasets = {
        "sector": {},
        "box": {"dim": 3},
        "cylinder": {},
        "hues": {},
        "sprites": {"size": 16, "vary": ["x", "y"]},
    }
    methods = ["beta_vae", "grae", "beta_tcvae", "annealed_vae", "dip_vae", "gdrae", "qlae"]
    sweep = {
        "datasets": datasets,
        "methods": methods,
        "metrics": ["mig", "mcc", "identifiability", "sap"],
        "train": {"steps": 2, "width": 16, "network": "mlp"},
    }
    seen = disbench.run(sweep | {"seeds": 1}, folder, report=False, quiet=True).runs.set_index(
        ["dataset", "method"]
    )["run"]
    manifest, store = (
        plan_file(sweep_file(sweep | {"seeds": 48, "tune": True})).manifest,
        Store(folder),
    )
    # Every setting of the default grids gets every seed, as if the sweep had listed them.
    for setting in manifest.settings:
        setting.seeds, setting.search_seeds = manifest.seeds, []
    rng = np.random.default_rng(0)
    for setting in manifest.settings:
        run = store.run(source := seen[setting.dataset, setting.method])
        for key in {setting.run_key(seed) for seed in setting.seeds} - {source}:
            run.scores = {
                k: {name: rng.random() for name in found} for k, found in run.scores.items()
            }
            store.path("runs", key).parent.mkdir(exist_ok=True)
            store.path("runs", key).write_text(run.model_dump_json())
            store.arrays_path(key).hardlink_to(store.arrays_path(source))
    store.write(store.path("sweeps", "sweep"), manifest)
    time.sleep(3)  # lets the disk settle
    show(
        f"reporting on {48 * len(manifest.settings):,} runs",
        timed(*DISBENCH, "report", folder, cores=2),
    )
    print(f"its page: {(folder / 'sweep/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (data, score, plan, report)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
