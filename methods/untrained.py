from disbench import Method


class Untrained(Method):
    """The shared networks at their initial weights."""

    title = "Untrained"
    citation = "A control"
    control = True
