"""Loss curves hold one mean for each span of steps."""

import math

MOST_SPANS = 100


def span_ends(steps: int) -> list[int]:
    spans = min(MOST_SPANS, steps)
    return [math.ceil(span * steps / spans) for span in range(1, spans + 1)]
