"""Tells a model that is bad from one whose ids are not the log's."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.errors import InputError
from recevalspark.frames import count_if, has
from recevalspark.splits.folds import Training

_ENOUGH = 100


def check_ids(model: str, lists: DataFrame, truth: DataFrame, training: Training | None) -> None:
    """For a model with no hit at all: refuse it when it shares no user or no item with the log."""
    log = truth.select("item_id")
    if training:
        log = log.union(training.rows.select("item_id"))
    unit = "request_id" if has(lists, "request_id") else "user_id"
    listed = lists.select(F.explode("items").alias("item_id")) if has(lists, "items") else lists
    for name, ours, theirs in ((unit, lists, truth), ("item_id", listed, log)):
        sides = [frame.select(name).dropna().distinct() for frame in (ours, theirs)]
        both = (
            sides[0]
            .withColumn("a", F.lit(1))
            .join(sides[1].withColumn("b", F.lit(1)), name, "full")
        )
        a, b = F.col("a").isNotNull(), F.col("b").isNotNull()
        sizes = both.agg(*count_if(ours=a, theirs=b, common=a & b)).collect()[0]
        if min(sizes.ours, sizes.theirs) >= _ENOUGH and not sizes.common:
            shown = [[str(row[0]) for row in side.orderBy(name).take(3)] for side in sides]
            raise InputError(
                f"Model {model} shares no {name} with the log. Its lists have {shown[0]} and the "
                f"log has {shown[1]}. Ids match as text: map one side with an SQL expression "
                "under `columns`."
            )
