"""The three shapes of lists, each made into one `items` array a user, best first."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark import limits
from recevalspark.frames import has, is_whole, quoted, types
from recevalspark.sources.ids import tie_order

FAULTS = (
    "more than one items array. Keep one, or name what tells them apart: a day, generated_at or "
    "model column, or a key under `by`.",
    "a rank that is missing, below 1, not whole or absurdly high. Ranks start at 1: if yours "
    'start at 0, add 1, as in columns.rank = "position + 1".',
    "the same rank twice. Give each item its own rank, give scores instead, or name what tells "
    "the lists apart: a day, generated_at or model column, or a key under `by`.",
)
"""What is wrong with a list, by the number in its `fault` column."""

HAS_ITEM = "array_max(items) IS NOT NULL"

_COPIES, _BAD_RANK, _SAME_RANK = range(3)
_DEEPEST_PIVOT = 50


def is_bad(score: Column) -> Column:
    return score.isNull() | F.isnan(score)


def top(items: str, depth: int | None) -> Column:
    return F.expr(items if depth is None else f"slice({items}, 1, {depth})")


def count_distinct(items: str) -> str:
    return f"array_size(array_except({items}, array(NULL)))"


def listed_users(lists: DataFrame, keys: list[str]) -> DataFrame:
    """The keys of the lists that have an item, however far down."""
    has_item = HAS_ITEM if has(lists, "items") else "item_id IS NOT NULL"
    return lists.where(has_item).select(quoted(keys)).distinct()


def as_arrays(lists: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    """The keys, `items` down to `depth`, and `fault`. A slot with no item holds a null."""
    if has(lists, "items"):
        arrays = lists.select(*quoted(keys), top("items", depth).alias("items"))
        # Shuffling first spares a sort: there is nothing to merge before it.
        return (
            arrays.repartition(*quoted(keys))
            .groupBy(quoted(keys))
            .agg(
                F.any_value("items").alias("items"),
                F.when(F.count("*") > 1, _COPIES).alias("fault"),
            )
        )
    rows = lists.where(F.col("item_id").isNotNull())
    ranked = (
        _checked_ranks(rows, depth) if has(rows, "rank") else _ranks_by_score(rows, keys, depth)
    )
    if depth and depth <= _DEEPEST_PIVOT and isinstance(types(rows)["item_id"], T.IntegralType):
        return _pivoted(ranked, keys, depth)
    return _collected(ranked, keys)


def _ranks_by_score(rows: DataFrame, keys: list[str], depth: int | None) -> DataFrame:
    """Bad scores go last, and equal scores to the smaller id."""
    score = F.col("score").cast("double")
    # Ascending, NaN sorts after everything, minus infinity included.
    order = [
        F.coalesce(-score, F.lit(float("nan"))),
        *tie_order(rows),
    ]
    rank = F.row_number().over(Window.partitionBy(quoted(keys)).orderBy(*order))
    ranked = rows.select(*quoted(keys), "item_id", rank.alias("rank"))
    # A literal bound lets Spark keep only each user's best rows before it shuffles them.
    return ranked.where(F.col("rank") <= depth) if depth else ranked


def _checked_ranks(rows: DataFrame, depth: int | None) -> DataFrame:
    """A rank that is no rank becomes 0."""
    rank = F.col("rank")
    if depth:
        kept = rank.isNull() | (rank <= depth)
        rows = rows.where(
            kept if isinstance(types(rows)["rank"], T.IntegralType) else kept | F.isnan(rank)
        )
    is_valid = rank.between(1, limits.RANK) & is_whole(rank)
    return rows.withColumn("rank", F.when(is_valid, rank.cast("int")).otherwise(0))


def _pivoted(ranked: DataFrame, keys: list[str], depth: int) -> DataFrame:
    """A cell for each rank. Cells of fixed width aggregate in generated code, with no sort."""
    cells = ", ".join(f"max(item_id) FILTER (WHERE rank = {n})" for n in range(1, depth + 1))
    repeats = "bit_count(bit_or(shiftleft(1L, rank))) < count(*)"
    fault = f"CASE WHEN min(rank) = 0 THEN {_BAD_RANK} WHEN {repeats} THEN {_SAME_RANK} END"
    return ranked.groupBy(quoted(keys)).agg(
        F.expr(f"array({cells}) AS items"),
        F.expr(f"{fault} AS fault"),
    )


def _collected(ranked: DataFrame, keys: list[str]) -> DataFrame:
    """Rows mostly come in rank order, and then need no structs and no sort."""
    is_dense = F.col("ranks") == F.sequence(F.lit(1), F.size("ranks"))
    lists = (
        ranked.groupBy(quoted(keys))
        .agg(F.collect_list("rank").alias("ranks"), F.collect_list("item_id").alias("items"))
        .withColumn("_sorted", F.when(~is_dense, F.sort_array(F.arrays_zip("ranks", "items"))))
        .withColumns({name: F.coalesce(f"_sorted.{name}", name) for name in ("ranks", "items")})
    )
    gap = "array_repeat(NULL, get(ranks, i) - coalesce(get(ranks, i - 1), 0) - 1)"
    with_gaps = F.expr(f"flatten(transform(items, (item, i) -> concat({gap}, array(item))))")
    items = F.when(is_dense, F.col("items")).otherwise(with_gaps)
    fault = (
        F.when(is_dense, None)
        .when(F.get("ranks", 0) == 0, _BAD_RANK)
        .when(F.size(F.array_distinct("ranks")) < F.size("ranks"), _SAME_RANK)
    )
    return lists.select(*quoted(keys), items.alias("items"), fault.alias("fault"))
