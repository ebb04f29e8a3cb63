"""The optional recorder, which trains a stack of models as one graph."""
