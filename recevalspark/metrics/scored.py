"""Rows with scores in, each user's best items out. This is the dearest step of most runs."""

import sys

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.frames import col, quoted, types
from recevalspark.metrics.slots import probably_among
from recevalspark.sources.ids import tie_order

_SPARE = 2


def is_bad(score: Column) -> Column:
    return score.isNull() | F.isnan(score)


def top_by_score(rows: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    """The keys and `items`. Bad scores go last, and equal scores to the smaller id."""
    score = F.col("score").cast("double")
    usable = F.when(is_bad(score), float("-inf")).otherwise(
        F.greatest(score, F.lit(-sys.float_info.max))
    )
    rows = rows.select(*quoted(keys), "item_id", usable.alias("score"))
    version = tuple(map(int, rows.sparkSession.version.split(".")[:2]))
    if depth is None or version < (4, 2):
        return _by_window(rows, keys, depth)

    # A heap for each user is quicker than a sort, but it breaks ties by chance. A few spare
    # entries show whose ties run past the cut, and only those users are sorted.
    size = depth + _SPARE
    best = rows.groupBy(quoted(keys)).agg(
        F.expr(f"max_by(item_id, score, {size}) AS items"),
        F.expr(f"max_by(score, score, {size}) AS scores"),
    )
    unsettled = F.coalesce(F.get("scores", depth - 1) == F.get("scores", size - 1), F.lit(False))
    items = _ties_in_order(types(rows)["item_id"])
    # Spark runs the aggregate once only while both branches read it alike. That takes fresh key
    # columns in the first branch of a union, and a use of `items` in the second.
    fresh = [col(key).alias(key) for key in keys]
    settled = best.where(~unsettled).select(*fresh, items.alias("items"))
    tied = best.where(unsettled & (F.size("items") > 0)).select(quoted(keys))
    resorted = _by_window(probably_among(rows, tied, keys), keys, depth)
    return settled.unionByName(resorted.join(tied, keys, "left_semi"))


def _by_window(rows: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    order = [F.desc("score"), *tie_order(F.col("item_id"), types(rows)["item_id"])]
    rank = F.row_number().over(Window.partitionBy(quoted(keys)).orderBy(*order))
    ranked = rows.withColumn("rank", rank)
    if depth is not None:
        ranked = ranked.where(F.col("rank") <= depth)
    entries = F.sort_array(F.collect_list(F.struct("rank", "item_id")))
    return ranked.groupBy(quoted(keys)).agg(entries["item_id"].alias("items"))


def _ties_in_order(kind: T.DataType) -> Column:
    def entry(item: Column, score: Column) -> Column:
        return F.struct(-score, *tie_order(item, kind), item.alias("item"))

    has_ties = F.size(F.array_distinct("scores")) < F.size("scores")
    resorted = F.sort_array(F.zip_with("items", "scores", entry))["item"]
    return F.when(has_ties, resorted).otherwise(F.col("items"))
