"""Exact areas under the ROC and PR curves, with no global sort.

Scores are cut into ranges of about equal size. The rows inside a range, plus the totals of the
ranges above it, give the true and false positives at each score.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from recevalspark.frames import collect_by_fold
from recevalspark.metrics.names import Registry
from recevalspark.metrics.ranges import ROWS_IN_RANGE, range_cuts, with_offsets, with_range
from recevalspark.metrics.thresholds import (
    WINDOW_MARGIN,
    class_totals,
    searched,
    sorted_classes,
    with_classes,
    with_running_totals,
)
from recevalspark.records import EVERYBODY

AREAS = Registry()
GROUPED = Registry()

_MARKS_FOR_POINT = 4


@dataclass(frozen=True)
class Sweep:
    """One group's scores from the highest down, as sums over stretches of its curves."""

    stretches: Sequence[Row]

    @property
    def positives(self) -> float:
        return float(self.stretches[-1].tp)

    @property
    def negatives(self) -> float:
        return float(self.stretches[-1].fp)

    def total(self, name: str) -> float:
        return float(sum(stretch[name] or 0.0 for stretch in self.stretches))


@AREAS.define("roc_auc", "classes")
def roc_auc(sweep: Sweep) -> float | None:
    """The chance that a positive outscores a negative, with a tie as half."""
    pairs = sweep.positives * sweep.negatives
    return 0.5 + sweep.total("margin") / (2 * pairs) if pairs else None


@AREAS.define("pr_auc", "classes")
def pr_auc(sweep: Sweep) -> float | None:
    """The mean, over positives, of the precision at their score."""
    return sweep.total("precision") / sweep.positives if sweep.positives else None


@GROUPED.define("gauc", "classes", "users")
def user_auc(rows: DataFrame, groups: Sequence[str]) -> DataFrame:
    """Each user's AUC and weight, for the users with both classes."""
    user = ["user_id", *groups]
    known = rows.where(F.col("user_id").isNotNull())
    margin = F.expr(f"sum({WINDOW_MARGIN}) AS margin")
    sums = with_running_totals(known, user).groupBy(user).agg(margin, *class_totals())
    pairs = F.col("pos") * F.col("neg")
    auc = 0.5 + F.col("margin") / (2 * pairs)
    return sums.where(pairs > 0).select(*user, auc.alias("auc"), F.expr("pos + neg AS weight"))


def sweeps(
    rows: DataFrame, groups: Sequence[str], census: Sequence[Row], points: int
) -> dict[tuple[str, ...], Sweep]:
    """`rows` have the groups, `score`, `label` and `weight`. Only everybody gets curves."""
    has_curve = F.col("segment") == EVERYBODY if "segment" in groups else F.lit(True)
    marks = F.when(has_curve, points * _MARKS_FOR_POINT).otherwise(1)
    tp, fp = F.col("tp"), F.col("fp")
    along = F.coalesce(F.try_divide(tp, "all_pos") + F.try_divide(fp, "all_neg"), F.lit(0.0))
    stretch = F.when(has_curve, F.ceil(along * (points / 2))).otherwise(0)
    sums = (
        _swept(rows, groups, census, marks)
        .groupBy(stretch.alias("stretch"), *groups)
        .agg(
            F.sum("margin").alias("margin"),
            F.sum(F.col("pos") * F.try_divide(tp, tp + fp)).alias("precision"),
            F.min("score").alias("threshold"),
            F.max(tp).alias("tp"),
            F.max(fp).alias("fp"),
        )
    )
    found = defaultdict(list)
    for row in sorted(collect_by_fold(sums), key=lambda row: row.stretch):
        found[tuple(row[name] for name in groups)].append(row)
    return {group: Sweep(stretches) for group, stretches in found.items()}


def _swept(
    rows: DataFrame, groups: Sequence[str], census: Sequence[Row], marks: Column
) -> DataFrame:
    size, cell = sum(row.rows for row in census), ["range", *groups]
    cuts, has_many_ties = range_cuts(rows, size)
    if has_many_ties:
        # Merged first, equal rows are few to shuffle and cannot fill a task.
        rows = rows.groupBy(*groups, "score", "label").agg(F.sum("weight").alias("weight"))
    rows = with_range(rows, cuts)
    has_null = any(row[name] is None for row in census for name in groups)
    offset = partial(with_offsets, rows=with_classes(rows), groups=groups, has_null=has_null)
    if not (has_many_ties or any(row.weighted for row in census)):
        # Arrays cannot spill, so each task gets only a few ranges.
        spread = rows.repartition(size // ROWS_IN_RANGE + 1, *cell)
        return searched(offset(sorted_classes(spread, cell)), marks)
    # One key is sorted by radix. The window's own slow sort then finds each cell in order.
    in_order = rows.repartition(*cell).sortWithinPartitions(F.desc("score"))
    return (
        offset(with_running_totals(in_order, cell))
        .withColumns({name: F.expr(f"{name} + {name}_above") for name in ("tp", "fp")})
        .withColumn("margin", F.expr(WINDOW_MARGIN))
    )
