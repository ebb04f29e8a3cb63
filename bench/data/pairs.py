"""Drawing pairs of training examples."""

import math

import numpy as np

from ..core.errors import InputError
from ..core.supervision import Neighbours, Pairs
from .opened import OpenDataset
from .partners import Groups, Moves, Times

TRIAL_PROPOSALS = 20_000
LEAST_ACCEPTANCE = 1 / 500  # below it, the data holds too few pairs to learn from


class PairSampler:
    """Raises InputError if the data cannot give such pairs."""

    def __init__(self, data: OpenDataset, sees: Pairs | Neighbours) -> None:
        self.data, dataset = data, data.dataset
        self.partners: Groups | Times | Moves
        if isinstance(sees, Pairs) and dataset.groups:
            self.partners = Groups(data, dataset.groups)
        elif isinstance(sees, Neighbours) and dataset.times:
            self.partners = Times(data, dataset.times)
        else:
            self.partners = Moves(data, sees)
        self.renders = self.partners.renders
        accepted = self._accepted(np.random.default_rng(0), TRIAL_PROPOSALS)
        self.acceptance = len(accepted) / TRIAL_PROPOSALS
        if self.acceptance < LEAST_ACCEPTANCE:
            raise InputError(
                f"fewer than 1 in {1 / LEAST_ACCEPTANCE:.0f} of the partners that its rows would "
                "need are among the training rows"
            )

    def draw(self, seed: int, count: int) -> np.ndarray:
        """(count, 2) rows, or (count, 2, F) factor values where partners must be rendered."""
        rng, found, missing = np.random.default_rng(seed), [], count
        while missing > 0:
            found.append(self._accepted(rng, math.ceil(1.1 * missing / self.acceptance)))
            missing -= len(found[-1])
        return np.concatenate(found)[:count]

    def _accepted(self, rng: np.random.Generator, proposals: int) -> np.ndarray:
        data = self.data
        anchors = data.training_rows_at(rng.random(proposals))
        rows, values, valid = self.partners.propose(rng, anchors)
        if data.correlation:
            # Metropolis's rule, under which both members of a pair have the same distribution.
            log_weights = data.correlation.log_weights
            log_ratio = log_weights(values) - log_weights(data.values[anchors])
            valid = valid & (rng.random(proposals) < np.exp(log_ratio.clip(max=0)))
        members = (data.values[anchors], values) if self.renders else (anchors, rows)
        return np.stack(members, axis=1)[valid]
