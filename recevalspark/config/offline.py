"""The sections of the jobs that score logged data."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from recevalspark import limits
from recevalspark.metrics.names import Metric, parse
from recevalspark.metrics.predictions import parse_prediction_metrics
from recevalspark.metrics.ranking import RANKING
from recevalspark.metrics.segments import check_names
from recevalspark.sources.spec import Source
from recevalspark.spec import Dated, Spec
from recevalspark.splits.temporal import history


def _train_days(days: Any) -> Any:
    limits.check("train_days", history(days) or 0, 10 * limits.DAYS, 'Use "all".')
    return days


def _segments(names: list[str]) -> list[str]:
    check_names(names)
    return list(dict.fromkeys(names))


TrainDays = Annotated[int | Literal["all"], PlainValidator(_train_days)]
Segments = Annotated[list[str], AfterValidator(_segments)]
Unit = Literal["user_id", "request_id"]


class Interactions(Source):
    train_where: str | None = None


class Days(Dated):
    batch_days: int = Field(default=31, ge=1, le=limits.FOLDS)

    @model_validator(mode="after")
    def _has_both_ends(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("give both start and end, or neither")
        return self


class Replay(Days):
    train_days: TrainDays = 30


class Split(Spec):
    method: Literal["time", "holdout", "kfold", "bootstrap", "leave_last_out", "given"] = "time"
    train_days: TrainDays = 25
    test_days: int = Field(default=5, ge=1, le=limits.DAYS)
    test_fraction: float = Field(default=0.3, gt=0, lt=1)
    folds: int = Field(default=5, ge=2, le=limits.FOLDS)
    rounds: int = Field(default=1, ge=1, le=limits.FOLDS)
    key: Literal["pair", "user"] = "pair"
    seed: int = 0
    tie_break: str | None = None
    train: Interactions | None = None
    test: Source | None = None

    @model_validator(mode="after")
    def _given_has_both_sides(self) -> Self:
        if self.method == "given" and not (self.train and self.test):
            raise ValueError('the method "given" needs [split.train] and [split.test]')
        if self.method != "given" and (self.train or self.test):
            raise ValueError('[split.train] and [split.test] need method = "given"')
        return self


class Ranking(Spec):
    metrics: Annotated[
        list[str], AfterValidator(lambda labels: [m.label for m in parse(labels, RANKING)])
    ] = ["hr@10", "map@10", "ndcg@10", "mrr@10"]
    min_relevance: float | None = None
    exclude_seen: bool | None = None
    baseline: str | None = None
    by: Segments = []
    segments: Segments = []
    unit: Unit = "user_id"

    @property
    def parsed(self) -> list[Metric]:
        return parse(self.metrics, RANKING)


class Predictions(Source, Days):
    metrics: Annotated[
        list[str],
        AfterValidator(lambda labels: [m.label for m in parse_prediction_metrics(labels)]),
    ] = ["roc_auc", "pr_auc", "logloss", "calibration"]
    scores: list[str] | dict[str, str] = []
    threshold: float = 0.5
    baseline: str | None = None
    segments: Segments = []
    unit: Unit = "user_id"
    min_relevance: float | None = None
    curve_points: int = Field(default=200, ge=2, le=limits.CURVE_POINTS)

    @property
    def parsed(self) -> list[Metric]:
        return parse_prediction_metrics(self.metrics)

    @property
    def score_columns(self) -> dict[str, str]:
        return (
            self.scores if isinstance(self.scores, dict) else {name: name for name in self.scores}
        )
