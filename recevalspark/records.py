"""Rows of the small result tables. They are few, so they live on the driver."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Any, get_args, get_type_hints

EVERYBODY = "all"

PASS, FAIL, UNDECIDED, WAITING = "pass", "fail", "undecided", "waiting"


@dataclass
class Score:
    """One metric of one model, in one fold or pooled over several, and against the baseline."""

    fold: str | None
    model: str
    segment: str
    metric: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    n: int = 0
    n_unserved: int | None = None
    baseline: str | None = None
    baseline_value: float | None = None
    diff: float | None = None
    diff_low: float | None = None
    diff_high: float | None = None
    lift: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    start: date | None = None
    folds: int | None = None
    fold_mean: float | None = None
    fold_std: float | None = None


SUMMARY_COLUMNS = ("model", "segment", "metric", "value", "ci_low", "ci_high", "n")
DIFFERENCE_COLUMNS = (
    "baseline", "baseline_value", "diff", "diff_low", "diff_high", "lift", "p_value", "p_adjusted",
)  # fmt: skip
COMPARISON_COLUMNS = ("model", "segment", "metric", "value", "n", *DIFFERENCE_COLUMNS)


@dataclass
class Point:
    fold: str | None
    model: str
    curve: str
    point: int
    threshold: float | None
    x: float
    y: float


@dataclass
class Count:
    """How often a check applied to an input or a model."""

    fold: str | None
    subject: str
    check: str
    count: int


@dataclass
class Effect:
    """One metric of one arm against the control. `seq_*` stay valid under daily looks."""

    metric: str
    arm: str
    control: str
    segment: str = EVERYBODY
    n: int = 0
    control_n: int = 0
    control_value: float | None = None
    value: float | None = None
    diff: float | None = None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None
    seq_low: float | None = None
    seq_high: float | None = None
    seq_lift_low: float | None = None
    seq_lift_high: float | None = None
    seq_p_value: float | None = None
    seq_p_adjusted: float | None = None
    mde: float | None = None
    users_needed: int | None = None


@dataclass
class Check:
    """A test of an experiment's mechanics."""

    subject: str
    check: str
    statistic: float | None
    p_value: float | None
    passed: bool
    detail: str


@dataclass
class Verdict:
    tier: str
    model: str
    status: str
    evidence: str


@dataclass
class RunRecord:
    name: str
    job: str
    config: str
    fingerprint: str
    format_version: int
    recevalspark_version: str
    spark_version: str
    python_version: str
    started_at: datetime
    seconds: float
    timings: str
    assumed_complete: bool


@cache
def field_types(record: type) -> dict[str, Any]:
    """Each field's Python type, without its `| None`."""
    return {name: (get_args(hint) or [hint])[0] for name, hint in get_type_hints(record).items()}
