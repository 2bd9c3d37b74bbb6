"""The sections of the jobs that assign users and read experiments."""

from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from recevalspark.config.offline import Segments
from recevalspark.errors import suggestion
from recevalspark.online.outcomes import OnlineMetric
from recevalspark.sources.spec import Source
from recevalspark.spec import Dated, Spec
from recevalspark.stats.effects import Design


class Experiment(Spec):
    buckets: tuple[int, int]
    arms: dict[str, PositiveFloat]


class _Online(Dated):
    control: str | None = None
    """By default, the baseline of `[ranking]`."""
    window_days: int = Field(default=7, ge=1, le=366)
    alpha: float = Field(default=Design.alpha, gt=0, lt=0.5)
    planned_users: int = Field(default=Design.planned_users, ge=2)
    min_users: int = Field(default=100, ge=2)
    detect: float = Field(default=Design.detect, gt=0)

    @property
    def design(self) -> Design:
        return Design(self.alpha, self.planned_users, self.detect)


class Interleaving(_Online):
    impressions: Source
    clicks: Source | None = None
    credit: str | None = None


class AbTest(_Online):
    experiment: str | None = None
    arms: dict[str, PositiveFloat] | None = None
    exposures: Source | None = None
    events: Source | None = None
    users: Source | None = None
    metrics: dict[str, OnlineMetric] = Field(min_length=1)
    primary: str | None = None
    before_days: int = Field(default=14, ge=1, le=366)
    segments: Segments = []

    @property
    def primary_metric(self) -> str:
        return self.primary or next(iter(self.metrics))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if [bool(self.exposures), bool(self.events)] != [not self.users] * 2:
            raise ValueError(
                "give [abtest.exposures] and [abtest.events], or a ready [abtest.users]"
            )
        if self.primary is None and len(self.metrics) > 1:
            raise ValueError("name the metric that decides with primary")
        if self.primary_metric not in self.metrics:
            hint = suggestion(self.primary_metric, self.metrics)
            raise ValueError(f"primary {self.primary!r} is not under [abtest.metrics]. {hint}")
        for name, metric in self.metrics.items():
            if self.users:
                _check_ready_metric(name, metric)
            elif metric.covariate:
                raise ValueError(
                    f"metrics.{name}: covariate is for a ready table. Use cuped = true."
                )
            elif metric.kind == "retention" and not metric.day:
                raise ValueError(f"metrics.{name}: retention needs a day, such as day = 7")
        return self


def _check_ready_metric(name: str, metric: OnlineMetric) -> None:
    if metric.cuped and not metric.covariate:
        raise ValueError(f"metrics.{name}: a ready table has no past. Name a covariate column.")
    if metric.where or metric.window_days or metric.day:
        raise ValueError(f"metrics.{name}: where, window_days and day need event logs")
    if metric.kind == "ratio" and metric.covariate:
        raise ValueError(f"metrics.{name}: CUPED on a ratio needs event logs")
    if metric.kind != "ratio" and "value" not in metric.model_fields_set:
        raise ValueError(f"metrics.{name}: name its column with value")
