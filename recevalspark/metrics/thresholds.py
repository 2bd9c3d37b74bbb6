"""Two ways to find the true and false positives, `tp` and `fp`, at the scores of a cell.

A window sums any weights. Rows that each weigh 1 need only be counted, which a search in sorted
arrays does faster. The sum of `margin` is the concordant less the discordant pairs.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

WINDOW_MARGIN = "neg * tp - pos * fp"
"""A tie is in both terms, so it cancels."""


def with_classes(rows: DataFrame) -> DataFrame:
    return rows.selectExpr("*", "weight * label AS pos", "weight * (1 - label) AS neg")


def class_totals() -> list[Column]:
    return [F.sum("pos").alias("pos"), F.sum("neg").alias("neg")]


def with_running_totals(rows: DataFrame, cell: Sequence[str]) -> DataFrame:
    at_or_above = (
        Window.partitionBy(*cell)
        .orderBy(F.desc("score"))
        .rangeBetween(Window.unboundedPreceding, Window.currentRow)
    )
    tp, fp = (F.sum(name).over(at_or_above) for name in ("pos", "neg"))
    return with_classes(rows).withColumns({"tp": tp, "fp": fp})


def sorted_classes(rows: DataFrame, cell: Sequence[str]) -> DataFrame:
    """The costs of each cell's `positives` and `negatives`. Spark sorts quickly only upwards."""
    costs = "sort_array(collect_list(0 - score) FILTER (WHERE label = {})) AS {}".format
    return rows.groupBy(*cell).agg(F.expr(costs(1, "positives")), F.expr(costs(0, "negatives")))


def searched(cells: DataFrame, marks: Column) -> DataFrame:
    """A row for each positive of `sorted_classes` with offsets, and for a few negatives.

    Those only shape the curves: about `marks` of a group, evenly spaced up from its lowest.
    """
    bits = "length(bin(greatest(size(positives), size(negatives))))"
    cells = cells.withColumns(
        {
            "steps": F.expr(f"transform(sequence({bits} - 1, 0), n -> shiftleft(1, n))"),
            "stride": F.greatest(F.floor(F.col("all_neg") / marks), F.lit(1)),
        }
    )
    lowest = "size(negatives) - 1 - pmod(size(negatives) + fp_above - all_neg, stride)"
    marked = f"""array_compact(transform(
        sequence(0, size(negatives) div stride), n -> get(negatives, int({lowest} - n * stride))
    ))"""
    is_last_of_tie = "i < size(positives) AND get(positives, i + 1) IS DISTINCT FROM cost"
    fp_before = f"if(get(negatives, fp - 1) = cost, {_count('negatives', '<')}, fp)"
    row = f"""struct(
        0 - cost AS score,
        double(i < size(positives)) AS pos,
        tp_above + if({is_last_of_tie}, i + 1, {_count("positives", "<=")}) AS tp,
        fp_above + fp AS fp,
        if(i < size(positives), all_neg - 2 * fp_above - fp - {fp_before}, 0) AS margin
    )"""
    found = _count("negatives", "<=", then=f"fp -> {row}")
    rows = F.expr(f"inline(transform(concat(positives, {marked}), (cost, i) -> {found}))")
    return cells.select("*", rows)


def _count(costs: str, test: str, then: str = "n -> n") -> str:
    """SQL for a binary search: how many of the sorted `costs` pass the test against `cost`.

    It is a lambda because a projection outside generated code would copy the array for each row.
    """
    step = f"(n, step) -> if(get({costs}, n + step - 1) {test} cost, n + step, n)"
    return f"aggregate(steps, 0, {step}, {then})"
