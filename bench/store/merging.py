"""Pooling sweeps from several output folders."""

from dataclasses import replace

from ..core import files
from ..core.errors import InputError
from .records import Manifest, Setting, Yardsticks, keyed
from .store import Store


def merged_manifest(sources: list[tuple[Store, Manifest]], name: str) -> Manifest:
    """The union of the sweeps. Whatever they share by name must be the same thing."""
    protocols: dict[str, tuple[Store, dict[str, object]]] = {}
    settings: dict[tuple[str, str, str], Setting] = {}

    def require_same(what: str, store: Store, **protocol: object) -> None:
        first, known = protocols.setdefault(what, (store, protocol))
        if differing := [k.replace("_", " ") for k in protocol if protocol[k] != known.get(k)]:
            raise InputError(
                f"cannot pool {first.out} and {store.out}: their protocols differ in "
                f"{what} ({', '.join(differing)})"
            )

    for store, manifest in sources:
        metrics = sorted(metric.name for metric in manifest.metrics)
        require_same(
            "the sweep", store, metrics=metrics, rank_by=manifest.rank_by, select=manifest.select
        )
        require_same("the benchmark", store, shipped_results=manifest.benchmark)
        for metric in manifest.metrics:
            require_same(f"metric {metric.name}", store, code=metric.code, options=metric.options)
        for d in manifest.datasets:
            require_same(
                f"data set {d.label}",
                store,
                data_or_code=d.identity,
                factors=d.factors,
                **keyed(d.train),
            )
        for method in manifest.methods:
            require_same(f"method {method.label}", store, code=(method.plugin, method.code))
        for network, info in manifest.networks.items():
            require_same(f"network {network}", store, code=info.code)
        for setting in manifest.settings:
            place = (setting.dataset, setting.method, setting.key)
            seeds = sorted({*setting.seeds, *settings.get(place, setting).seeds})
            settings[place] = replace(setting, seeds=seeds)
            require_same(
                f"method {setting.method} on {setting.dataset}",
                store,
                train_overrides=setting.shown,
                search_seeds=setting.search_seeds,
            )
            described = f"method {setting.method} {setting.params} on {setting.dataset}"
            require_same(described, store, files=setting.files)
    manifests = [manifest for _, manifest in sources]
    union = {
        "name": name,
        "source": [],
        "seeds": sorted({seed for manifest in manifests for seed in manifest.seeds}),
        "datasets": list({d.label: d for m in manifests for d in m.datasets}.values()),
        "methods": list({info.label: info for m in manifests for info in m.methods}.values()),
        "networks": {name: info for m in manifests for name, info in m.networks.items()},
        "settings": list(settings.values()),
    }
    return Manifest(**{**{k: getattr(manifests[0], k) for k in Manifest.model_fields}, **union})


def copy_runs(source: Store, manifest: Manifest, target: Store) -> None:
    """Copy the runs that `target` lacks. A finished run replaces a failed or a shorter one."""
    for key in manifest.run_keys:
        run, present = source.run(key), target.intact_run(key)
        if run is None:
            continue
        is_wanted = present is None or (run.status == "ok" and run.step > present.step)
        if is_wanted and (run.status == "failed" or source.intact_run(key)):
            target.save_run(
                key, run, source.arrays_path(key).read_bytes() if run.status == "ok" else None
            )
        elif present and present.arrays_sha256 == run.arrays_sha256:
            with target.editing(target.path("runs", key), present) as stored:
                stored.scores, stored.peers = run.scores | stored.scores, run.peers | stored.peers
                stored.factor_scores = run.factor_scores | stored.factor_scores
    for info in manifest.datasets:
        path, copy = (store.path("datasets", info.yardstick_key) for store in (source, target))
        if found := source.read(path, Yardsticks):
            files.write(
                copy.with_suffix(".safetensors"), path.with_suffix(".safetensors").read_bytes()
            )
            with target.editing(copy, Yardsticks()) as kept:
                kept.ceiling, kept.chance = kept.ceiling | found.ceiling, kept.chance | found.chance
