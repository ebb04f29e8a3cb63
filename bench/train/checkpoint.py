"""A trainer's state as arrays and JSON."""

import json
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from .engines import Plain
from .method import load_weights
from .trainer import Trainer

PLAIN_TYPES = (bool, int, float, str)


class EarlierFailure(Exception):
    """A failure from before the checkpoint, of which the description remains."""


def to_bytes(tensors: dict[str, Tensor]) -> bytes:
    return save({name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()})


def save_state(trainer: Trainer, errors: dict[int, str]) -> bytes:
    tensors: dict[str, Tensor] = {}
    lanes = []
    for number, lane in enumerate(trainer.lanes):
        engine = lane.engine
        tensors[f"{number}/totals"] = lane.totals
        tensors |= {f"{number}/model/{name}": t for name, t in engine.tensors.items()}
        lanes.append(
            {
                "members": lane.members,
                "terms": engine.terms,
                "optimizers": [
                    _split(optimizer.state_dict()["state"], f"{number}/optimizer", tensors)
                    for optimizer in engine.optimizers
                ],
                # A method that runs plainly may keep counters or averages in attributes.
                "attributes": {
                    path: _split(_attributes(module), f"{number}/attribute", tensors)
                    for path, module in engine.models[0].named_modules()
                    if isinstance(engine, Plain)
                },
            }
        )
    text = json.dumps(
        {
            "step": trainer.step,
            "seconds": [trainer.seconds, trainer.core_seconds],
            "errors": errors,
            "lanes": lanes,
        }
    )
    tensors["json"] = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
    return to_bytes(tensors)


def restore_state(trainer: Trainer, state: bytes) -> None:
    tensors = load(state)
    saved = json.loads(tensors["json"].numpy().tobytes())
    trainer.step, (trainer.seconds, trainer.core_seconds) = saved["step"], saved["seconds"]
    trainer.errors = {int(m): EarlierFailure(text) for m, text in saved["errors"].items()}
    for number, (lane, fields) in enumerate(zip(trainer.lanes, saved["lanes"], strict=True)):
        engine, prefix = lane.engine, f"{number}/model/"
        lane.totals, engine.terms = tensors[f"{number}/totals"].to(trainer.device), fields["terms"]
        weights = {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}
        if isinstance(engine, Plain):
            load_weights(engine.models[0], {n: t.to(trainer.device) for n, t in weights.items()})
        else:
            for name, tensor in engine.tensors.items():
                tensor.copy_(weights[name])
        for path, attributes in fields["attributes"].items():
            vars(engine.models[0].get_submodule(path)).update(_join(attributes, tensors))
        for optimizer, held in zip(engine.optimizers, fields["optimizers"], strict=True):
            weights_in_order = [w for group in optimizer.param_groups for w in group["params"]]
            for index, values in _join(held, tensors).items():
                optimizer.state[weights_in_order[index]] = values


def _attributes(module: torch.nn.Module) -> dict[str, Any]:
    return {n: v for n, v in vars(module).items() if isinstance(v, (*PLAIN_TYPES, Tensor))}


def _split(value: Any, prefix: str, tensors: dict[str, Tensor]) -> Any:
    """`value` as JSON, with its tensors moved into `tensors`."""
    if isinstance(value, Tensor):
        name = f"{prefix}/{len(tensors)}"
        tensors[name] = value
        return {"tensor": name, "device": value.device.type}
    if isinstance(value, dict):
        return {"items": [[k, _split(v, prefix, tensors)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        return [_split(item, prefix, tensors) for item in value]
    return value


def _join(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, dict):
        if "tensor" in value:
            return tensors[value["tensor"]].to(value["device"], copy=True)
        return {key: _join(item, tensors) for key, item in value["items"]}
    return [_join(item, tensors) for item in value] if isinstance(value, list) else value
