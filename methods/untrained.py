from disbench import Method


class Untrained(Method):
    """The shared networks at their initial weights."""

    citation = "A control"
    control = True
