"""Grouping runs into stacks, and sharing the cores among them."""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import psutil
import torch

from ..store.records import Manifest, Setting, Stack
from .devices import has_native_bf16

MOST_MODELS = 32
# Measured: a stack gets no faster per model once its activations are this many times the L2 cache.
CACHE_MULTIPLE = 12
MEMORY_SHARE = 0.25
PLAIN_SLOWDOWN, PLAIN_CONV_SLOWDOWN = 5, 2
# Multiply-adds per example of the usual convolutions, for each pixel of a picture's side.
CONV_WORK = 2.5e5


@dataclass(frozen=True, slots=True)
class PlannedRun:
    setting: Setting
    seed: int

    @property
    def follows_search(self) -> bool:
        return bool(self.setting.search_seeds) and self.seed not in self.setting.search_seeds


class Stacker:
    """Knows every run of a sweep, and which of them can train together."""

    def __init__(self, manifest: Manifest, device: str = "cpu") -> None:
        self.device = device
        self.shapes = {info.label: info.shape for info in manifest.datasets}
        self.networks = manifest.networks
        self.stepping = {info.label for info in manifest.methods if info.takes_steps}
        self.stackable = {info.label for info in manifest.methods if info.stackable}
        # Two labels for the same settings share their runs.
        self.runs = {
            setting.run_key(seed): PlannedRun(setting, seed)
            for setting in manifest.settings
            for seed in setting.seeds
        }

    def stacks(self, keys: Collection[str], jobs: int) -> list[Stack]:
        """The stacks that train these runs, longest first."""
        groups: dict[str, list[str]] = defaultdict(list)
        names: dict[str, str] = {}
        for key in keys:
            setting = self.runs[key].setting
            if setting.key not in names:
                # Only float hyperparameters can differ within a stack.
                fixed = {k: v for k, v in setting.options.items() if not isinstance(v, float)}
                names[setting.key] = json.dumps(
                    [setting.dataset, setting.method, setting.train, setting.sees, fixed]
                )
            groups[names[setting.key]].append(key)
        parts = [
            part
            for group in groups.values()
            for part in _split(
                group, math.ceil(len(group) / self._size(self.runs[group[0]].setting, jobs))
            )
        ]
        parts.sort(key=self.cost, reverse=True)
        # Halve any stack that would keep one core busy long after the others have finished.
        fair_share = 1.25 * sum(map(self.cost, parts)) / jobs
        while parts and len(parts[0]) > 1 and self.cost(parts[0]) > fair_share:
            parts = sorted(parts[1:] + _split(parts[0], 2), key=self.cost, reverse=True)
        training = sum(self.runs[part[0]].setting.method in self.stepping for part in parts)
        threads = max(jobs // max(training, 1), 1)
        return [self._stack(part, threads) for part in parts]

    def cost(self, keys: list[str]) -> float:
        """In multiply-adds, roughly. It only orders stacks and weighs progress."""
        setting = self.runs[keys[0]].setting
        train, shape = setting.train, self.shapes[setting.dataset]
        if setting.method not in self.stepping:
            return 1e7 * len(keys)
        if self._is_convolutional(setting):
            # Convolutions run nearer the processor's peak than small matrix products do.
            work, slowdown = CONV_WORK * math.sqrt(shape[1] * shape[2]) / 3, PLAIN_CONV_SLOWDOWN
        else:
            work = 2 * train["width"] * (math.prod(shape) + train["width"] * train["depth"])
            slowdown = PLAIN_SLOWDOWN
        work *= self.networks[train["network"]].relative_cost
        work *= 1 if self._is_recorded(setting) else slowdown
        return work * train["batch_size"] * train["steps"] * train["restarts"] * len(keys)

    def _is_recorded(self, setting: Setting) -> bool:
        network = self.networks[setting.train["network"]]
        may_stack = setting.method in self.stackable and network.stackable
        return may_stack and setting.train["engine"] == "auto"

    def _is_convolutional(self, setting: Setting) -> bool:
        return self.networks[setting.train["network"]].convolutional

    def _stack(self, keys: list[str], threads: int) -> Stack:
        setting = self.runs[keys[0]].setting
        train = setting.train
        wanted = train["precision"] == "bf16" or (
            train["precision"] == "auto" and has_native_bf16()
        )
        steps, recorded = setting.method in self.stepping, self._is_recorded(setting)
        if steps and self.device != "cpu":
            # bfloat16 is not known to leave scores alone on a GPU, so it must be asked for.
            bf16 = train["precision"] == "bf16" and self._is_convolutional(setting)
            return Stack(runs=keys, threads=1, bf16=bf16, device=self.device, recorded=recorded)
        bf16 = wanted and steps and self._is_convolutional(setting)
        return Stack(runs=keys, threads=threads if steps else 1, bf16=bf16, recorded=recorded)

    def _size(self, setting: Setting, jobs: int) -> int:
        train = setting.train
        # Stacked convolutions are grouped ones, which a CPU runs slower than one model at a time.
        is_convolutional_on_cpu = self._is_convolutional(setting) and self.device == "cpu"
        if is_convolutional_on_cpu or not self._is_recorded(setting):
            return 1
        if self.device != "cpu":
            return max(MOST_MODELS // train["restarts"], 1)  # halved if memory runs out
        values = math.prod(self.shapes[setting.dataset])
        activations = 4 * train["batch_size"] * 4 * (values + train["width"] * train["depth"])
        weights = 4 * 4 * 2 * train["width"] * (values + train["width"] * train["depth"])
        cache = torch.cpu.get_capabilities().get("l2_cache_size") or 2**20
        memory = MEMORY_SHARE * psutil.virtual_memory().total / jobs
        models = min(
            CACHE_MULTIPLE * cache / activations, memory / (weights + activations), MOST_MODELS
        )
        return max(int(models) // train["restarts"], 1)


def _split(keys: list[str], parts: int) -> list[list[str]]:
    return [keys[len(keys) * n // parts : len(keys) * (n + 1) // parts] for n in range(parts)]
