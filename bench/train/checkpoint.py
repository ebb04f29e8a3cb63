"""A trainer's state, saved so that training goes on exactly or not at all."""

from .arrays import Tensors, from_group, in_group, json_tensor, json_value
from .state.capturing import State, StateLost
from .trainer import Trainer


def save_trainer(trainer: Trainer) -> Tensors:
    """If the state cannot be saved whole, the checkpoint holds the reason instead."""
    try:
        state = trainer.engine.state()
        state.require_complete()
    except StateLost as reason:
        return {"about": json_tensor({"lost": str(reason)})}
    about = {
        "step": trainer.step,
        "steps": trainer.steps,
        "terms": trainer.engine.terms,
        "errors": [*trainer.errors.items()],
    }
    own = {"about": json_tensor(about), "totals": trainer.curves.totals}
    return own | in_group("state", state.tensors())


def restore_trainer(trainer: Trainer, saved: Tensors) -> None:
    """Bring a new trainer to the saved step. After StateLost, the trainer must not be used."""
    about = json_value(saved["about"])
    if "lost" in about:
        raise StateLost(about["lost"])
    if place := trainer.engine.restore(State.from_tensors(from_group("state", saved))):
        raise StateLost(f"{place} cannot be put back as it was")
    trainer.step, trainer.errors = about["step"], dict(about["errors"])
    trainer.engine.terms = about["terms"]
    trainer.curves.take_over(saved["totals"], about.get("steps", trainer.steps), trainer.step)
