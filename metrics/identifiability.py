from disbench import Metric, Sample, explained_by_one_latent, matched_mean


class Identifiability(Metric):
    """How much of each factor one latent of its own explains, on held-out rows."""

    citation = "After Pan, Niu and Zhang 2023, Definition 1"

    def score(self, sample: Sample) -> float:
        fitted, held_out = explained_by_one_latent(sample)
        return matched_mean(held_out, by=fitted)
