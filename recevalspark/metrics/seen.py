"""Takes the items that a user has seen out of a finished list, and counts what the truth lost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import fold_as_text, quoted, union
from recevalspark.metrics.arrays import count_distinct, top
from recevalspark.metrics.summaries import Tally
from recevalspark.records import Count
from recevalspark.splits.folds import Training

SEEN_CHECKS = ("users_with_only_seen_truth", "relevant_items_seen")


def seen_sets(training: Training, events: DataFrame, keys: list[str]) -> DataFrame:
    """A row for each user of `events`, with the set of their `seen` items."""
    users = events.select(quoted(keys)).distinct()
    seen = training.of(users).groupBy(quoted(keys)).agg(F.collect_set("item_id").alias("seen"))
    return users.join(seen, keys, "left").withColumn("seen", F.expr("coalesce(seen, array())"))


def only_listed(training: Training, shared: Iterable[DataFrame]) -> Training:
    """The training rows whose item is in one of these shared lists. No other can leave them."""
    items = union(lists.select(F.explode("items").alias("item_id")) for lists in shared)
    rows = training.rows.join(F.broadcast(items.distinct()), "item_id", "left_semi")
    return replace(training, rows=rows, counted=None)


def without_seen(users: DataFrame, depth: int | None, is_shared: bool) -> DataFrame:
    """`items` are right down to `depth`. Gaps and repeats keep their slots."""
    # Without gaps or repeats, no item beyond this start can move up far enough.
    start = f"slice(items, 1, {depth} + size(seen))" if depth else "items"
    closed = f"array_except({start}, seen)"
    if is_shared:
        return users.withColumn("items", F.expr(closed))
    is_plain = F.expr(f"{count_distinct(start)} = array_size({start})")
    unseen = F.when(~is_plain, top("array_except(items, concat(seen, array(NULL)))", depth))
    # Named only once, `_unseen` would be moved into the lambda and computed for every item.
    slots = "filter(items, item -> item IS NULL OR array_contains(_unseen, item))"
    items = F.expr(f"if(_unseen IS NULL, {closed}, {slots})")
    return users.withColumn("_unseen", unseen).withColumn("items", items)


def lost_to_seen(
    pairs: DataFrame, keys: list[str], models: Sequence[str], tally: Tally
) -> Iterator[Count]:
    """The users and relevant items of `pairs`, less those that each model was scored on."""
    users = pairs.groupBy(quoted(keys)).count()
    totals = users.groupBy(fold_as_text(users)).agg(F.count("*"), F.sum("count")).collect()
    scored = {(row.fold, row.model): (row.users, row.relevant) for row in tally.overall}
    for name, *before in totals:
        for model in models:
            after = scored.get((name, model), (0, 0))
            for check, had, has_left in zip(SEEN_CHECKS, before, after, strict=True):
                yield Count(name, model, check, had - has_left)
