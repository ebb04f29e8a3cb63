from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from disbench import FactorMean, Metric, Sample


class LinearR2(Metric):
    """The share of each factor's variance that least squares from all latents explains."""

    title = "Linear $R^2$"
    citation = "Zimmermann et al. 2021"

    def score(self, sample: Sample) -> float:
        codes, train, test = sample.standardized, sample.train, sample.test
        predicted = LinearRegression().fit(codes[train], sample.values[train]).predict(codes[test])
        shares = r2_score(sample.values[test], predicted, multioutput="raw_values")
        return FactorMean(shares.clip(min=0))
