"""A tag's limits for `compare`."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from swallowtail.config.values import Section


class Ceiling(Section):
    per_hour: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """Failures an hour, across the fleet."""
    ratio: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Failures as a share of the tag's events and those of its `healed_by` tag."""
    rise: Annotated[float, Field(ge=1, allow_inf_nan=False)] | None = None
    """The candidate's rate as a multiple of the baseline's."""
    min_failures: PositiveInt = 5
    """With fewer, `per_hour` and `ratio` fail a gate only when chance cannot explain them."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.per_hour is None and self.ratio is None and self.rise is None:
            raise ValueError('sets no limit. Add "per_hour", "ratio" or "rise".')
        return self
