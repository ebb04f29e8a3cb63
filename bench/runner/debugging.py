"""One plain run in this process, with nothing caught and nothing stored."""

from ..core.errors import InputError
from ..core.noise import seed_global_generators
from ..core.spans import span_ends
from ..data.feed import Feed
from ..data.opened import OpenDataset
from ..scoring.metric import evaluate
from ..store.records import Setting, Stack
from ..sweep.plan import Plan
from ..train.instance import Instance
from ..train.plain import Plain
from ..train.trainer import Diverged, Trainer
from .devices import gpus_for_workers, visible_gpus
from .dispatch import job_of
from .in_worker.finishing import codes_of, decoder_of, sample_of
from .scorer import OF_ONE_RUN
from .stacks import Stacker

SPANS_PER_LINE = 10


def debug(plan: Plan, device: str) -> None:
    """The first run of the user's own first method, or else the sweep's first run."""
    settings = plan.manifest.settings
    if not settings:
        raise InputError("the sweep has no method of its own to debug")
    setting = min(settings, key=lambda one: plan.trained_by(one).shipped)
    seed, stack = setting.seeds[0], _stack_of(setting, plan, device)
    job = job_of(stack, plan, Stacker(plan.manifest))
    print(f"Debugging {setting.method} on {setting.dataset}, seed {seed}: {setting.params}")
    print(f"It trains on {stack.device}, in {'bfloat16' if stack.bf16 else 'float32'}.")
    data = OpenDataset(job.data)
    trainer = Trainer(Plain(Instance(job.recipe, job.runs[0])), Feed(data, job.sees, stack.device))
    while not trainer.finished:
        ends = [end for end in span_ends(trainer.steps) if end > trainer.step]
        trainer.advance(steps=ends[:SPANS_PER_LINE][-1] - trainer.step)
        latest = zip(
            trainer.engine.terms, trainer.curves.means(0, trainer.step)[:, -1], strict=True
        )
        print(f"step {trainer.step}:", ", ".join(f"{name} {value:.4g}" for name, value in latest))
    if trainer.errors:
        raise Diverged(trainer.errors[0].removeprefix("Diverged: "))
    instance = trainer.fit(0)
    codes = codes_of(instance, data)
    decoder = decoder_of(instance, data, codes)
    sample = sample_of(codes, data, decoder)
    for name, spec in plan.applicable(setting.dataset, *OF_ONE_RUN).items():
        metric = spec.metric()
        if (decoder or metric.needs != "decoder") and codes.shape[1] >= metric.fewest_latents:
            seed_global_generators(0)
            for score, value in evaluate(name, metric, sample).items():
                print(f"{score} {value:.4f}")


def _stack_of(setting: Setting, plan: Plan, device: str) -> Stack:
    """Its first run, on the device and in the precision that the sweep would give it."""
    visible, stacker = visible_gpus(device), Stacker(plan.manifest, device)
    wants_gpu = visible and stacker.device_of(setting) != "cpu"
    usable = gpus_for_workers(device) if wants_gpu else []
    stacker.use_gpus(usable)
    return Stack(
        runs=[setting.run_key(setting.seeds[0])],
        threads=1,
        bf16=stacker.uses_bf16(setting),
        device=f"cuda:{visible.index(usable[0])}" if usable else "cpu",
    )
