"""A sweep that can be slowed down and watched, for tests that interrupt it."""

import pandas as pd
import psutil
from helpers import write, write_method

# The schedule runs in Python at every step, so it can pace and log a run that is still stacked.
PACED = """
stackable = True

def lr_factor(self, progress, schedule):
    is_trial = progress in (0, 0.4, 0.9)
    if self.setup.seed == 0 and not is_trial:
        with open("steps.log", "a") as log:
            print(os.getpid(), progress, file=log)
        time.sleep(0.02 * os.path.exists("slowly"))
    return 1 - progress
"""
SWEEP = (
    "{name: s, seeds: 2, datasets: box, methods: mine, metrics: mcc, train: {steps: 700, width: 8}}"
)
RUN = ("run", "s.yaml", "--jobs", "1", "--no-report")


def paced_sweep(folder, slowly=True, method=PACED):
    write_method(folder, extra=method)
    write(folder / "s.yaml", SWEEP)
    if slowly:
        (folder / "slowly").touch()
    return folder


def scores(folder):
    return pd.read_csv(folder / "results/s_runs.csv")[["status", "engine", "mcc"]]


def logged(folder):
    path = folder / "steps.log"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [(int(pid), float(progress)) for pid, progress in map(str.split, lines)]


def has_checkpoint(folder):
    return any(folder.glob("results/store/checkpoints/*.bin"))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
