"""Users who had the same hits, as one row with their number in `weight`.

Most users share their hits with thousands, so formulas, means and counts need far fewer rows than
there are users.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import present, quoted
from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.metrics.estimates import BASELINE_VALUES
from recevalspark.metrics.heap import UNSETTLED
from recevalspark.metrics.hits import BASELINE_HITS, HitColumns
from recevalspark.metrics.names import Metric
from recevalspark.metrics.runner import with_accuracy


def hit_patterns(
    outcomes: DataFrame, metrics: Sequence[Metric], segments: Sequence[str], hits: HitColumns
) -> DataFrame:
    """By fold, model and segment values: the accuracy metrics, and counts about the lists."""
    keys = present(outcomes, ["fold", "model", *segments, *hits.names])
    counts = [
        "count(*) AS weight",
        "sum(repeats) AS repeats",
        "max(fault) AS fault",
        f"count_if(fault = {UNSETTLED}) AS users_unsettled",
        "count_if(list_length = 0) AS users_without_list",
        "count_if(fell_back) AS users_with_fallback",
        f"count_if(list_length > 0 AND list_length < {hits.depth or 1}) AS short_lists",
    ]
    patterns = outcomes.groupBy(quoted(keys)).agg(*map(F.expr, counts))
    return with_accuracy(hits.unpacked(patterns), metrics, keys)


def with_values(
    outcomes: DataFrame, patterns: DataFrame, metrics: Sequence[Metric], hits: HitColumns
) -> DataFrame:
    """Give each user the first hit and the accuracy metrics of their pattern."""
    return outcomes.join(_values(patterns, metrics, hits), hits.names, "inner")


def paired_patterns(
    outcomes: DataFrame,
    patterns: DataFrame,
    metrics: Sequence[Metric],
    segments: Sequence[str],
    hits: HitColumns,
) -> DataFrame:
    """Users who also had the same hits under the baseline, with both models' values."""
    keys = present(outcomes, ["fold", "model", *segments, *hits.names, BASELINE_HITS])
    pairs = outcomes.groupBy(quoted(keys)).agg(F.count("*").alias("weight"))
    values = _values(patterns, metrics, hits)
    theirs = values.select(*hits.names, F.struct("*").alias(BASELINE_VALUES))
    theirs = theirs.withColumnRenamed("_hits", BASELINE_HITS)
    on = [BASELINE_HITS if name == "_hits" else name for name in hits.names]
    return pairs.join(values, hits.names, "inner").join(theirs, on, "inner")


def _values(patterns: DataFrame, metrics: Sequence[Metric], hits: HitColumns) -> DataFrame:
    names = [metric.column for metric in metrics if metric.family.name in ACCURACY]
    values = patterns.selectExpr(*hits.names, "get(positions, 0) AS first_hit", *quoted(names))
    return values.dropDuplicates(hits.names)
