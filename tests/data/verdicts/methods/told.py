import torch

from disbench import Method


class Told(Method):
    """Its second latent is its first times its seed's entry of `scores`. An "x" there raises."""

    scores: str = "0.5"

    def build(self):
        self.register_buffer("score", torch.zeros(1))

    def fit(self, x):
        entries = self.scores.split()
        self.score += float(entries[self.setup.seed % len(entries)])

    def encode(self, x):
        return x[:, :1] * torch.cat([torch.ones(1), self.score])
