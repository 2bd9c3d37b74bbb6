"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
Lambdas are in SQL, so that Spark can reuse the code that it compiled for an earlier call.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import has, position_in, present, quoted
from recevalspark.metrics.arrays import as_arrays, top
from recevalspark.metrics.hits import HitColumns
from recevalspark.metrics.slots import probably_among
from recevalspark.models.task import Lists, SharedLists
from recevalspark.splits.folds import Training


@dataclass(frozen=True)
class OutcomePlan:
    events: DataFrame
    """Relevant test events. With a `model` column, each counts for that model alone."""
    keys: list[str]
    """What makes one row: the user, and any request, fold and `by` columns."""
    hits: HitColumns
    seen: Training | None
    keep_items: bool
    heap: bool

    def run(self, models: Mapping[str, Lists], fallbacks: Mapping[str, Lists]) -> DataFrame:
        """A row for each model and user with truth."""
        every = {f"_own{i}": lists for i, lists in enumerate(models.values())}
        every |= {f"_spare{i}": fallbacks[m] for i, m in enumerate(models) if m in fallbacks}
        rows = self._relevant(all(isinstance(x, SharedLists) for x in every.values()))

        if self.seen and any(map(self._closes_up, every.values())):
            # A list is closed up once for its user, before it meets each of their items.
            users = self._seen_sets(self.seen)
            for name, lists in every.items():
                users = self._beside(users, lists, name)
            rows = self._located(rows.join(users.drop("seen"), self.keys, "inner"), every)
        else:
            for name, lists in every.items():
                rows = self._located(self._beside(rows, lists, name), [name])

        served = [self._served(m, i, m in fallbacks) for i, m in enumerate(models)]
        keys = quoted([*self.keys, *present(rows, ["_for"])])
        users = rows.groupBy(keys).agg(F.array(*served).alias("_served"))
        users = users.select(*keys, F.inline("_served"))
        if has(users, "_for"):
            return users.where(F.col("_for") == F.col("model")).drop("_for")
        return users

    def _relevant(self, all_shared: bool) -> DataFrame:
        """A row for each user's distinct relevant items that they have not seen."""
        events = self.events.withColumnRenamed("model", "_for")
        if self.seen:
            events = self.seen.unseen(events, self.keys)
        # Every later step shares this shuffle. Where no join needs the fold, a user's folds stay
        # together, which makes pooling them cheap.
        shuffled_by = self.keys[:1] if all_shared and not self.seen else self.keys
        pairs = quoted([*self.keys, *present(events, ["_for"]), "item_id"])
        events = events.repartition(*quoted(shuffled_by))
        return events.groupBy(pairs).agg(F.max("grade").alias("grade"))

    def _seen_sets(self, training: Training) -> DataFrame:
        """A row for each user, with the set of their `seen` items."""
        keys = quoted(self.keys)
        users = self.events.select(keys).distinct()
        seen = training.of(users).groupBy(keys).agg(F.collect_set("item_id").alias("seen"))
        return users.join(seen, self.keys, "left")

    def _closes_up(self, lists: Lists) -> bool:
        """Whether seen items must leave the finished list. Scored rows can lose them before."""
        if isinstance(lists, SharedLists) or not has(lists, "score"):
            return bool(self.seen)
        return bool(self.seen) and present(lists, self.keys) != self.keys

    def _beside(self, rows: DataFrame, lists: Lists, name: str) -> DataFrame:
        """Add each row's list as a struct, with what is counted about it."""
        depth, is_shared = self.hits.depth, isinstance(lists, SharedLists)
        closes_up = self._closes_up(lists)
        cut = None if closes_up else depth
        if isinstance(lists, SharedLists):
            on = present(lists.frame, self.keys)
            columns = {"items": top("items", cut), "fault": F.lit(None).cast("int")}
            arrays = F.broadcast(lists.frame.withColumns(columns))
        else:
            on = present(lists, self.keys)
            if not has(lists, "items"):
                lists = probably_among(lists, self.events, on)
            if self.seen and not closes_up:
                lists = self.seen.unseen(lists, on)
            arrays = as_arrays(lists, on, cut, self.heap)
        entry = F.struct("items", "fault", "length", "repeats").alias(name)
        if closes_up:
            unseen = _without_seen(rows.join(arrays, on, "left"), depth, is_shared)
            return _with_counts(unseen, is_shared).select(*quoted(rows.columns), entry)
        return rows.join(_with_counts(arrays, is_shared).select(*quoted(on), entry), on, "left")

    def _located(self, rows: DataFrame, names: Iterable[str]) -> DataFrame:
        """Give these lists the `position` of the row's item. Their items need travel no further."""

        def located(name: str) -> Column:
            position = position_in(f"{name}.items", F.col("item_id"))
            entry = F.col(name).withField("position", position)
            return entry if self.keep_items else entry.dropFields("items")

        return rows.withColumns({name: located(name) for name in names})

    def _served(self, model: str, index: int, has_fallback: bool) -> Column:
        """The aggregate of what a model served a user, and where that list has its hits."""
        own, spare = f"_own{index}", f"_spare{index}"
        fell_back, used = "false", own
        if has_fallback:
            fell_back = f"(coalesce({own}.length, 0) = 0 AND {spare}.length IS NOT NULL)"
            used = f"if({fell_back}, {spare}, {own})"
        fields = [
            *self.hits.aggregates(f"{used}.position"),
            f"coalesce(max({used}.length), 0) AS list_length",
            f"coalesce(max({used}.repeats), 0) AS repeats",
            f"max({own}.fault) AS fault",
            f"max({fell_back}) AS fell_back",
            *[f"cast(any_value({used}.items) AS array<string>) AS items"] * self.keep_items,
        ]
        return F.struct(F.lit(model).alias("model"), *map(F.expr, fields))


def _with_counts(arrays: DataFrame, is_shared: bool) -> DataFrame:
    """Add each list's `length` without gaps, and its `repeats`. A shared list has neither."""
    size = F.array_size("items")
    distinct = size if is_shared else F.expr("array_size(array_except(items, array(NULL)))")
    length = F.when(F.col("_distinct") == size, size).otherwise(
        F.array_size(F.array_compact("items"))
    )
    return (
        arrays.withColumn("_distinct", distinct)
        .withColumn("length", length)
        .withColumn("repeats", F.col("length") - F.col("_distinct"))
    )


def _without_seen(users: DataFrame, depth: int | None, is_shared: bool) -> DataFrame:
    """Take the `seen` items out of `items`, close the list up, and cut it. Repeats keep a slot."""
    users = users.withColumn("seen", F.expr("coalesce(seen, array())"))
    if depth and is_shared:
        # It is long enough for the user who has seen most, and has no repeats.
        users = users.withColumn("items", F.expr(f"slice(items, 1, {depth} + size(seen))"))
    users = users.withColumn("_unseen", top("array_except(items, seen)", depth))
    # Named only once, `_unseen` would be moved into the lambda and computed for every item.
    slots = "filter(items, item -> item IS NULL OR array_contains(_unseen, item))"
    return users.withColumn("items", top(f"if(_unseen = items, items, {slots})", depth))
