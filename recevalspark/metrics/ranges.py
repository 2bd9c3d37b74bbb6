"""Cuts scores into ranges of about equal size, so that no step has to sort them all."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.frames import doubles
from recevalspark.metrics.thresholds import class_totals

ROWS_IN_RANGE = 800_000

_FEWEST_LEVELS, _MOST_LEVELS = 4, 14
_SAMPLE_FOR_RANGE, _SMALLEST_SAMPLE = 16, 20_000


def range_cuts(rows: DataFrame, size: int) -> tuple[list[float], bool]:
    """2^n - 1 quantiles of a sample, and whether most scores tie or one fills a whole range.

    Both shape the plan and cannot change a value.
    """
    levels = min(max((size // ROWS_IN_RANGE).bit_length(), _FEWEST_LEVELS), _MOST_LEVELS)
    ranges = 2**levels
    wanted = max(ranges * _SAMPLE_FOR_RANGE, _SMALLEST_SAMPLE)
    sample = rows.select("score").sample(min(1.0, wanted / size), 0)
    scores = sample.agg(F.sort_array(F.collect_list("score")).alias("scores"))
    picks = f"i -> coalesce(get(scores, int(i * size(scores) / {ranges})), 0)"
    cuts, mostly_ties = scores.selectExpr(
        f"transform(sequence(1L, {ranges - 1}), {picks})",
        "2 * size(array_distinct(scores)) < size(scores)",
    ).collect()[0]
    return cuts, mostly_ties or len(set(cuts)) < len(cuts)


def with_range(rows: DataFrame, cuts: list[float]) -> DataFrame:
    """Number each row's range by a binary search, one projection for each step."""
    rows = rows.withColumn("range", F.lit(0))
    step = (len(cuts) + 1) // 2
    while step:
        higher = F.col("score") >= doubles(cuts[step - 1 :: 2 * step])[F.col("range")]
        rows = rows.withColumn("range", 2 * F.col("range") + higher.cast("int"))
        step //= 2
    return rows


def with_offsets(
    cells: DataFrame, rows: DataFrame, groups: Sequence[str], has_null: bool
) -> DataFrame:
    """Give `cells` the totals of the `pos` and `neg` of `rows`: above their range, and in all.

    `has_null` says whether a group is null. Allowing for that costs a second shuffle.
    """
    cell = ["range", *groups]
    totals = rows.groupBy(cell).agg(*class_totals())
    # There may be no group. The first key spares Spark's warning about a window with no partition,
    # which does not apply to so few totals.
    group = Window.partitionBy(F.col("range") < 0, *groups).orderBy(F.desc("range"))
    above = group.rowsBetween(Window.unboundedPreceding, -1)
    whole = group.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    offsets = totals.select(
        *(F.col(name).alias(f"_{name}") for name in cell),
        F.coalesce(F.sum("pos").over(above), F.lit(0.0)).alias("tp_above"),
        F.coalesce(F.sum("neg").over(above), F.lit(0.0)).alias("fp_above"),
        F.sum("pos").over(whole).alias("all_pos"),
        F.sum("neg").over(whole).alias("all_neg"),
    )
    same_cell = [F.expr(f"{name} {'<=>' if has_null else '='} _{name}") for name in cell]
    # An inner join would test `range` for null at the scan, with its search spelled out 2^n times.
    return cells.join(offsets, same_cell, "left")
