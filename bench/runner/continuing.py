"""Training stored runs for longer, where that gives what training afresh would."""

from collections import defaultdict
from collections.abc import Collection

from ..store.records import Ending, Run, Stack
from ..store.store import Store
from .stacks import PlannedRun, Stacker

# Restarts are compared on the last twentieth of their steps, which must all be new ones.
LEAST_GROWTH_WITH_RESTARTS = 1.1


def keep_ending(
    store: Store, stacker: Stacker, stack: Stack, runs: list[Run], checkpoint: bytes
) -> None:
    """Keep a stack's last checkpoint if there is one, and otherwise drop the one before it."""
    path, finished = store.path("endings", stack.key), [r for r in runs if r.status == "ok"]
    if not checkpoint or not finished:
        path.unlink(missing_ok=True)
        store.save_checkpoint(stack.key, None)
        return
    store.save_checkpoint(stack.key, checkpoint)
    ending = Ending(
        stack=stack,
        lineages=[_lineage(stacker.runs[key]) for key in stack.runs],
        steps=finished[0].train["steps"],
        score_every=finished[0].train["score_every"],
        stopped=any(run.stopped_at is not None for run in finished),
    )
    store.write(path, ending)


def continuations(store: Store, stacker: Stacker, untrained: Collection[str]) -> list[Stack]:
    """Stacks that go on from kept checkpoints. A stack goes on whole or not at all."""
    wanted: dict[int, dict[str, str]] = defaultdict(dict)  # run keys, by steps and by lineage
    for key in untrained:
        wanted[stacker.runs[key].setting.train["steps"]][_lineage(stacker.runs[key])] = key
    endings = store.documents("endings", Ending) if untrained else []
    stacks = []
    for ending in sorted(endings, key=lambda e: (e.steps, not e.stopped), reverse=True):
        for keys in wanted.values():
            runs = [keys[lineage] for lineage in ending.lineages if lineage in keys]
            if len(runs) == len(ending.lineages) and _can_go_on(ending, runs[0], store, stacker):
                changed = {"runs": runs, "continues": ending.stack.key}
                stacks.append(ending.stack.model_copy(update=changed))
                for lineage in ending.lineages:
                    del keys[lineage]
    return stacks


def _can_go_on(ending: Ending, key: str, store: Store, stacker: Stacker) -> bool:
    train, earlier = stacker.runs[key].setting.train, store.run(ending.stack.runs[0])
    least_steps = ending.steps * (LEAST_GROWTH_WITH_RESTARTS if train["restarts"] > 1 else 1)
    is_longer = train["steps"] > least_steps
    was_stopped = ending.stopped and train["steps"] == ending.steps
    # Code that a run imports by a computed name has not been read for its use of the steps.
    is_understood = earlier is not None and not earlier.other_code
    return (
        (was_stopped or (is_longer and is_understood))
        and train["score_every"] in (None, ending.score_every)
        and ending.stack.device in ("cpu", stacker.device_of(stacker.runs[key].setting))
    )


def _lineage(run: PlannedRun) -> str:
    return f"{run.setting.lineage or run.setting.key}-{run.seed}"
