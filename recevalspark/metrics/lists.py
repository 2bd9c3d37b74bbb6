"""The three shapes of lists, each made into one `items` array a user, best first."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark import limits
from recevalspark.errors import InputError
from recevalspark.frames import col, has, present, quoted, require, types
from recevalspark.metrics.scored import is_bad, top_by_score
from recevalspark.sources.ids import complain_about, with_ids
from recevalspark.sources.values import number

SHAPES = ("items", "rank", "score")

FAULTS = (
    "more than one items array. Keep one, or name what tells them apart: a day, generated_at or "
    "model column, or a key under `by`.",
    "a rank that is missing, below 1, not whole or absurdly high. Ranks start at 1: if yours "
    'start at 0, add 1, as in columns.rank = "position + 1".',
    "the same rank twice. Give each item its own rank, give scores instead, or name what tells "
    "the lists apart: a day, generated_at or model column, or a key under `by`.",
)
"""What is wrong with a list, by the number in its `fault` column."""


def standard_lists(frame: DataFrame, keys: Sequence[str], what: str) -> DataFrame:
    """Only the keys that the frame has and the columns of its shape, in their standard types."""
    shape = next(iter(present(frame, SHAPES)), None)
    if shape is None:
        raise InputError(
            f"{what} needs an items array, or item_id with rank or score. Its columns are: "
            f"{', '.join(frame.columns)}."
        )
    names = [*present(frame, keys), *([shape] if shape == "items" else ["item_id", shape])]
    require(frame, [name for name in [*keys, *names] if name != "fold"], what)
    lists = with_ids(frame.select([col(name).alias(name) for name in names]), what)
    kind = types(lists)[shape]
    if shape == "items" or isinstance(kind, T.NumericType):
        return lists
    return lists.withColumn(shape, number(shape, kind, complain_about(f"{shape} of {what}")))


def row_checks(lists: DataFrame) -> dict[str, Column]:
    """The rows that are dropped, or that go last."""
    unit = "request" if has(lists, "request_id") else "user"
    nobody = F.col(f"{unit}_id").isNull()
    checks = {f"rows_without_{unit}": nobody}
    if has(lists, "item_id"):
        checks["rows_without_item"] = ~nobody & F.col("item_id").isNull()
    if has(lists, "score"):
        checks["bad_scores"] = is_bad(F.col("score"))
    return checks


def defects(model: str, lists: DataFrame) -> DataFrame:
    """How many rows each check finds, with the columns of a `Count`."""
    checks = row_checks(lists)
    fold = F.col("fold") if has(lists, "fold") else F.lit(None)
    names = F.array_compact(F.array(*(F.when(test, name) for name, test in checks.items())))
    return (
        lists.where(reduce(or_, checks.values()))
        .select(fold.cast("string").alias("fold"), F.explode(names).alias("check"))
        .groupBy("fold", F.lit(model).alias("subject"), "check")
        .count()
    )


def as_arrays(lists: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    """The keys, `items` down to at least `depth`, and `fault`. A gap in the ranks is a null."""
    if has(lists, "items"):
        copies = F.count("*").over(Window.partitionBy(quoted(keys)))
        items = F.col("items") if depth is None else F.slice("items", 1, depth)
        arrays = lists.select(*quoted(keys), items.alias("items"))
        return arrays.withColumn("fault", F.when(copies > 1, 0))
    rows = lists.where(" AND ".join(f"{name} IS NOT NULL" for name in quoted([*keys, "item_id"])))
    if has(lists, "rank"):
        return _by_rank(rows, keys, depth)
    return top_by_score(rows, keys, depth).withColumn("fault", F.lit(None).cast("int"))


def _by_rank(rows: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    rank = F.col("rank")
    if depth is not None:
        ranked_too_low = rank > depth
        if not isinstance(types(rows)["rank"], T.IntegralType):
            ranked_too_low &= ~F.isnan(rank)
        rows = rows.where(rank.isNull() | ~ranked_too_low)
    valid = F.when(rank.between(1, limits.RANK) & (rank % 1 == 0), rank.cast("int")).otherwise(0)
    entries = F.sort_array(F.collect_list(F.struct(valid.alias("rank"), "item_id")))
    lists = rows.groupBy(quoted(keys)).agg(entries.alias("entries"))
    lists = lists.select(
        *quoted(keys), F.col("entries.rank").alias("ranks"), F.col("entries.item_id").alias("items")
    )

    def after_its_gap(item: Column, index: Column) -> Column:
        gap = F.get("ranks", index) - F.coalesce(F.get("ranks", index - 1), F.lit(0)) - 1
        return F.concat(F.array_repeat(F.lit(None), gap), F.array(item))

    is_dense = F.col("ranks") == F.sequence(F.lit(1), F.size("ranks"))
    spaced = F.flatten(F.transform("items", after_its_gap))
    fault = (
        F.when(is_dense, None)
        .when(F.get("ranks", 0) == 0, 1)
        .when(F.size(F.array_distinct("ranks")) < F.size("ranks"), 2)
    )
    items = F.when(is_dense, F.col("items")).otherwise(spaced)
    return lists.select(*quoted(keys), items.alias("items"), fault.alias("fault"))
