"""Each loss term's mean over consecutive spans of steps."""

import math

import torch
from torch import Tensor

MOST_SPANS = 100
FINAL_SHARE = 1 / 20


class Curves:
    def __init__(self, steps: int, models: int, device: str) -> None:
        self.steps, self.spans = steps, min(MOST_SPANS, steps)
        self.totals = torch.zeros(self.spans, models, 0, dtype=torch.float32, device=device)

    def add(self, step: int, losses: Tensor) -> None:
        """`losses` is (models, terms). A loss may bring in new terms at any step."""
        if new_terms := losses.shape[1] - self.totals.shape[2]:
            self.totals = torch.nn.functional.pad(self.totals, (0, new_terms))
        self.totals[self._span_of(step)].add_(losses)

    def not_finite(self, step: int) -> list[list[int]]:
        """[model, term] pairs. Only the end of a span is looked at, since looking stalls a GPU."""
        span = self._span_of(step)
        if span == self._span_of(step + 1):
            return []
        return (~self.totals[span].isfinite()).nonzero().tolist()

    def means(self, model: int) -> Tensor:
        """(terms, spans)."""
        edges = [math.ceil(span * self.steps / self.spans) for span in range(1, self.spans + 1)]
        lengths = torch.tensor([0, *edges]).diff()
        return self.totals[:, model].cpu().T / lengths

    def final_loss(self, model: int) -> float:
        """The mean loss over the last twentieth of training."""
        spans = max(int(self.spans * FINAL_SHARE), 1)
        return float(self.means(model)[:, -spans:].mean(1).sum())

    def _span_of(self, step: int) -> int:
        return step * self.spans // self.steps
