"""Finding an activation at the end of a decoder, which would otherwise spoil a run silently."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from ..core.errors import InputError

# As autograd names its nodes, without their "Backward0".
ACTIVATIONS = {"Sigmoid", "Hardsigmoid", "Tanh", "Relu"}
REARRANGEMENTS = {
    *("View", "UnsafeView", "ReshapeAlias", "Squeeze", "Unsqueeze"),
    *("Permute", "Transpose", "Slice", "Clone", "ToCopy"),
}


def final_activation(output: object) -> str | None:
    """The activation that last changed these values, as far as their gradient shows."""
    if torch.compiler.is_compiling() or not isinstance(output, Tensor):
        return None
    node = output.grad_fn
    while node is not None:
        operation = node.name().partition("Backward")[0]
        if operation not in REARRANGEMENTS:
            return operation.lower() if operation in ACTIVATIONS else None
        node = node.next_functions[0][0]
    return None


def requiring_logits(method: nn.Module) -> AbstractContextManager:
    """Watch the calls that the author's code makes, since one of our own could change its state."""

    def refuse_activation(module: nn.Module, inputs: object, output: object) -> None:
        if activation := final_activation(output):
            raise InputError(
                f"the decoder ends in a {activation}, but decode() takes its output for logits "
                "and applies a sigmoid. Remove that activation, or override mean(output) to "
                "say which pictures the output stands for."
            )

    decoder = getattr(method, "decoder", None)
    if isinstance(decoder, nn.Module) and not isinstance(decoder, torch.jit.ScriptModule):
        return decoder.register_forward_hook(refuse_activation)
    return nullcontext()
