from disbench import Metric, Sample, matched_mean, spearman


class MCC(Metric):
    """The mean Spearman correlation of factors with latents, matched one to one."""

    title = "MCC"
    citation = "Khemakhem et al. 2020"

    def score(self, sample: Sample) -> float:
        return matched_mean(spearman(sample.codes, sample.values))
