"""For the scores that depend on how many rows they are given."""

from typing import Annotated

from pydantic import Field

from disbench import Metric


class SubsetMetric(Metric):
    most_rows: Annotated[int, Field(ge=1000)] | None = None  # disentanglement_lib takes 10,000
