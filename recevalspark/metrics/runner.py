"""Evaluates any number of ranking formulas with one window and one aggregate."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.frames import has, quoted
from recevalspark.metrics.accuracy import ACCURACY, Hits
from recevalspark.metrics.names import Metric


def with_accuracy(outcomes: DataFrame, metrics: Sequence[Metric], keys: Sequence[str]) -> DataFrame:
    """Add a column for each accuracy metric. `keys` tell one row of `outcomes` from another."""
    graded = has(outcomes, "gains")
    at = {k: Hits(k, graded) for k in {metric.k for metric in metrics}}
    values = [
        metric.family.formula(at[metric.k]).alias(metric.column)
        for metric in metrics
        if metric.family.name in ACCURACY
    ]
    if not values:
        return outcomes
    hits = outcomes.select("*", F.posexplode_outer("positions").alias("_hit", "position"))
    nth = F.row_number().over(Window.partitionBy(quoted(keys)).orderBy("position"))
    grade = F.get("gains", "_hit") if graded else F.lit(1.0)
    numbered = hits.withColumns({"nth": nth, "grade": grade})
    return numbered.groupBy(quoted(outcomes.columns)).agg(*values)
