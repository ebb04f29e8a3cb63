"""A stack's losses so far, and its scores every `score_every` steps."""

import math
from typing import Any

from ...core.errors import describe
from ...store.records import Point, Progress
from ...train.trainer import Trainer
from .finishing import Attempt, codes_of, decoder_of, sample_of
from .jobs import TrainingJob
from .process import open_data, use_threads
from .scoring import score_sample


class Watch:
    def __init__(self, job: TrainingJob) -> None:
        self.job, self.every = job, job.recipe.train.get("score_every")
        self.points: list[tuple[dict[str, Any], Point]] = []  # with each model's hyperparameters
        self.warning = ""

    def steps_until_due(self, trainer: Trainer) -> float:
        return self.every - trainer.step % self.every if self.every else math.inf

    def score_if_due(self, trainer: Trainer) -> None:
        """The last step is left to the run's own scores, unless the run may go on from there."""
        is_due = self.every and trainer.step and trainer.step % self.every == 0
        if not is_due or (trainer.finished and not self.job.may_go_on):
            return
        use_threads(1)
        for row, instance in enumerate(trainer.engine.instances):
            if row in trainer.errors:
                continue
            try:
                scores = self._scores(trainer, row)
            except Exception as error:  # which must not cost the run itself
                problem = describe(error, trainer.recipe.plugin.files)
                self.warning = f"it cannot be scored along the way: {problem}"
                continue
            point = Point(step=trainer.step, model_seed=instance.member.seed, scores=scores)
            self.points.append((instance.member.options, point))
        use_threads(self.job.stack.threads)

    def progress_of(self, attempt: Attempt) -> Progress:
        trainer = attempt.trainer
        if trainer is None:
            return Progress(step=0, curves={}, along=[])
        member = trainer.engine.instances[attempt.row].member
        own = (member.options, member.seed)
        along = [point for options, point in self.points if (options, point.model_seed) == own]
        means = trainer.curves.means(attempt.row, trainer.step).tolist()
        curves = dict(zip(trainer.engine.terms, means, strict=False))
        return Progress(step=trainer.step, curves=curves, along=along)

    def _scores(self, trainer: Trainer, row: int) -> dict[str, float]:
        data, instance = open_data(self.job.data), trainer.fitted_copy(row)
        codes = codes_of(instance, data)
        decoder = decoder_of(instance, data, codes)
        sample = sample_of(codes, data, decoder)
        found = score_sample(sample, self.job.metrics).scores.values()
        return {name: value for scores in found for name, value in scores.items()}
