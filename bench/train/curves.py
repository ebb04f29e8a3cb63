"""Each loss term's mean over consecutive spans of steps."""

import torch
from torch import Tensor

from ..core.spans import MOST_SPANS, span_ends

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

    def means(self, model: int, step: int | None = None) -> Tensor:
        """(terms, spans). With `step`, only as far as that, which may cut the last span short."""
        edges = torch.tensor([0, *span_ends(self.steps)]).clamp(
            max=self.steps if step is None else step
        )
        lengths = edges.diff()
        return (self.totals[:, model].cpu().T / lengths)[:, lengths > 0]

    def final_loss(self, model: int, step: int | None = None) -> float:
        """The mean loss over the last twentieth of training."""
        spans = max(int(self.spans * FINAL_SHARE), 1)
        return float(self.means(model, step)[:, -spans:].mean(1).sum())

    def take_over(self, totals: Tensor, steps: int, step: int) -> None:
        """From a run of `steps` that had come to `step`, sharing out its spans among these."""
        totals = totals.to(self.totals.device, copy=True)
        if steps == self.steps:
            self.totals = totals
            return
        old, new = (torch.tensor([0, *span_ends(n)]).clamp(max=step) for n in (steps, self.steps))
        overlaps = new[1:, None].minimum(old[1:]) - new[:-1, None].maximum(old[:-1])
        shares = overlaps.clamp(min=0) / old.diff().clamp(min=1)
        self.totals = torch.tensordot(shares.to(totals), totals, dims=1)

    def _span_of(self, step: int) -> int:
        return step * self.spans // self.steps
