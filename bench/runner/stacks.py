"""Grouping runs into stacks, and sharing the cores among them."""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import torch

from ..store.records import Manifest, Setting, Stack
from .devices import checked, has_native_bf16

MOST_MODELS = 32
# Measured: a stack gets no faster per model once its activations are this many times the L2 cache.
CACHE_MULTIPLE = 12
PLAIN_SLOWDOWN, PLAIN_CONV_SLOWDOWN = 5, 2
# Multiply-adds per example of the usual convolutions, for each pixel of a picture's side.
CONV_WORK = 2.5e5
# Multiply-adds of a step. Below this, starting a GPU's kernels takes about as long as a core does.
WORTH_A_GPU = 1e8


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
        self.device = device  # "auto" leaves small networks to the CPU
        self.gpus_have_bf16 = False  # until they have been checked
        self.external = {info.label for info in manifest.methods if info.external}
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

    def use_gpus(self, usable: list[str]) -> None:
        """Those that have passed their check. Without any, everything trains on the CPU."""
        if not usable:
            self.device = "cpu"
        self.gpus_have_bf16 = all(checked(gpu).has_bf16 for gpu in usable)

    def device_of(self, setting: Setting) -> str:
        if self.device == "cpu" or setting.method not in self.stepping:
            return "cpu"
        is_large = self.is_convolutional(setting) or self._step_work(setting) >= WORTH_A_GPU
        return "cuda" if is_large or self.device == "cuda" else "cpu"

    def wants_gpu(self, key: str) -> bool:
        """Whether the run's worker should see one. A model from elsewhere may use it itself."""
        setting = self.runs[key].setting
        is_external = setting.method in self.external and self.device != "cpu"
        return is_external or self.device_of(setting) != "cpu"

    def can_train(self, stack: Stack) -> bool:
        """Whether a stack that an earlier command made finds its device now."""
        return stack.device in ("cpu", self.device_of(self.runs[stack.runs[0]].setting))

    def stacks(self, keys: Collection[str], jobs: int, gpu_workers: int = 0) -> list[Stack]:
        """The stacks that train these runs, longest first on each device."""
        for_gpu = dict.fromkeys(key for key in keys if self.wants_gpu(key))
        cores = max(jobs - gpu_workers, 1) if for_gpu else jobs
        parts = self._shared_out([key for key in keys if key not in for_gpu], cores)
        training = sum(self.runs[part[0]].setting.method in self.stepping for part in parts)
        stacks = [self._stack(part, max(cores // max(training, 1), 1)) for part in parts]
        workers = gpu_workers or jobs  # on a cluster, each has a GPU
        # A stack fills a GPU, so halving it gains only what its workers do on their cores.
        on_gpus = self._shared_out(for_gpu, math.ceil(gpu_workers / 2) or jobs)
        return [self._stack(part, jobs // workers) for part in on_gpus] + stacks

    def _shared_out(self, keys: Collection[str], jobs: int) -> list[list[str]]:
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
            for part in split(
                group, math.ceil(len(group) / self._size(self.runs[group[0]].setting))
            )
        ]
        parts.sort(key=self.cost, reverse=True)
        # Halve any stack that would keep one core busy long after the others have finished.
        fair_share = 1.25 * sum(map(self.cost, parts)) / jobs
        while parts and len(parts[0]) > 1 and self.cost(parts[0]) > fair_share:
            parts = sorted(parts[1:] + split(parts[0], 2), key=self.cost, reverse=True)
        return parts

    def cost(self, keys: list[str]) -> float:
        """In multiply-adds, roughly. It only orders stacks and weighs progress."""
        setting = self.runs[keys[0]].setting
        if setting.method not in self.stepping:
            return 1e7 * len(keys)
        work = self._step_work(setting)
        if not self._is_recorded(setting):
            work *= PLAIN_CONV_SLOWDOWN if self.is_convolutional(setting) else PLAIN_SLOWDOWN
        return work * setting.train["steps"] * setting.train["restarts"] * len(keys)

    def _step_work(self, setting: Setting) -> float:
        train, shape = setting.train, self.shapes[setting.dataset]
        if self.is_convolutional(setting):
            # Convolutions run nearer the processor's peak than small matrix products do.
            work = CONV_WORK * math.sqrt(shape[1] * shape[2]) / 3
        else:
            work = 2 * train["width"] * (math.prod(shape) + train["width"] * train["depth"])
        return work * self.networks[train["network"]].relative_cost * train["batch_size"]

    def _is_recorded(self, setting: Setting) -> bool:
        network = self.networks[setting.train["network"]]
        may_stack = setting.method in self.stackable and network.stackable
        return may_stack and setting.train["engine"] == "auto"

    def is_convolutional(self, setting: Setting) -> bool:
        return self.networks[setting.train["network"]].convolutional

    def uses_bf16(self, setting: Setting) -> bool:
        precision = setting.train["precision"]
        is_native = has_native_bf16() if self.device_of(setting) == "cpu" else self.gpus_have_bf16
        wanted = precision == "bf16" or (precision == "auto" and is_native)
        return wanted and setting.method in self.stepping and self.is_convolutional(setting)

    def _stack(self, keys: list[str], threads: int) -> Stack:
        setting = self.runs[keys[0]].setting
        return Stack(
            runs=keys,
            threads=threads if setting.method in self.stepping else 1,
            bf16=self.uses_bf16(setting),
            device=self.device_of(setting),
            recorded=self._is_recorded(setting),
        )

    def _size(self, setting: Setting) -> int:
        """The most runs that are worth stacking. A worker may measure that fewer fit."""
        train, on_cpu = setting.train, self.device_of(setting) == "cpu"
        # Stacked convolutions are grouped ones, which a CPU runs slower than one model at a time.
        if (self.is_convolutional(setting) and on_cpu) or not self._is_recorded(setting):
            return 1
        models = MOST_MODELS
        if on_cpu:
            values = math.prod(self.shapes[setting.dataset])
            activations = 4 * train["batch_size"] * 4 * (values + train["width"] * train["depth"])
            cache = torch.cpu.get_capabilities().get("l2_cache_size") or 2**20
            models = min(CACHE_MULTIPLE * cache // activations, MOST_MODELS)
        return max(models // train["restarts"], 1)


def split(keys: list[str], parts: int) -> list[list[str]]:
    return [keys[len(keys) * n // parts : len(keys) * (n + 1) // parts] for n in range(parts)]
