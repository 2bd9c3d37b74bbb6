"""Users who had the same hits, as one row with their number in `weight`.

Most users share their hits with thousands, so formulas, means and counts need far fewer rows than
there are users.
"""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import present, quoted
from recevalspark.metrics.accuracy import ACCURACY
from recevalspark.metrics.heap import UNSETTLED
from recevalspark.metrics.names import Metric
from recevalspark.metrics.runner import with_accuracy

_HITS = ("n_relevant", "positions", "gains", "grades")
"""All that an accuracy metric can depend on."""


def hit_patterns(
    outcomes: DataFrame, metrics: Sequence[Metric], segments: Sequence[str], depth: int | None
) -> DataFrame:
    """By fold, model and segment values: the accuracy metrics, and counts about the lists."""
    keys = present(outcomes, ["fold", "model", *segments, *_HITS])
    counts = [
        "count(*) AS weight",
        "sum(repeats) AS repeats",
        "max(fault) AS fault",
        f"count_if(fault = {UNSETTLED}) AS users_unsettled",
        "count_if(list_length = 0) AS users_without_list",
        "count_if(fell_back) AS users_with_fallback",
        f"count_if(list_length > 0 AND list_length < {depth or 1}) AS short_lists",
    ]
    patterns = outcomes.groupBy(quoted(keys)).agg(*map(F.expr, counts))
    return with_accuracy(patterns, metrics, keys)


def with_values(outcomes: DataFrame, patterns: DataFrame, metrics: Sequence[Metric]) -> DataFrame:
    """Give each user the accuracy metrics of their pattern."""
    hits = present(outcomes, _HITS)
    names = [metric.column for metric in metrics if metric.family.name in ACCURACY]
    return outcomes.join(patterns.select(*hits, *names).dropDuplicates(hits), hits, "inner")
