"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
Lambdas are in SQL, so that Spark can reuse the code that it compiled for an earlier call.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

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

        if self.seen:
            users = self._seen_sets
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
            events = events.join(self._seen_rows, [*self.keys, "item_id"], "left_anti")
        # Every later step shares this shuffle. Where no join needs the fold, a user's folds stay
        # together, which makes pooling them cheap.
        shuffled_by = self.keys[:1] if all_shared and not self.seen else self.keys
        pairs = quoted([*self.keys, *present(events, ["_for"]), "item_id"])
        events = events.repartition(*quoted(shuffled_by))
        return events.groupBy(pairs).agg(F.max("grade").alias("grade"))

    @cached_property
    def _users(self) -> DataFrame:
        return self.events.select(quoted(self.keys)).distinct()

    @cached_property
    def _seen_rows(self) -> DataFrame:
        assert self.seen
        return self.seen.of(self._users)

    @property
    def _seen_sets(self) -> DataFrame:
        seen = self._seen_rows.groupBy(quoted(self.keys)).agg(
            F.collect_set("item_id").alias("seen")
        )
        return self._users.join(seen, self.keys, "left")

    def _beside(self, rows: DataFrame, lists: Lists, name: str) -> DataFrame:
        """Add each row's list as a struct, with what is counted about it. No list is a null."""
        depth, is_shared = self.hits.depth, isinstance(lists, SharedLists)
        cut = None if self.seen else depth
        if isinstance(lists, SharedLists):
            on = present(lists.frame, self.keys)
            columns = {"items": top("items", cut), "fault": F.lit(None).cast("int")}
            arrays = F.broadcast(lists.frame.withColumns(columns))
        else:
            on = present(lists, self.keys)
            if not has(lists, "items"):
                lists = probably_among(lists, self.events, on)
            if self.seen and has(lists, "score") and on == self.keys:
                lists, cut = lists.join(self._seen_rows, [*on, "item_id"], "left_anti"), depth
            arrays = as_arrays(lists, on, cut, self.heap)
        entry = F.struct("items", "fault", "length", "repeats").alias(name)
        if self.seen:
            unseen = _without_seen(rows.join(arrays, on, "left"), depth)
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


def _without_seen(users: DataFrame, depth: int | None) -> DataFrame:
    """Take the `seen` items out of `items`, close the list up, and cut it."""
    if depth:
        enough = f"slice(items, 1, {depth} + coalesce(array_size(seen), 0))"
        users = users.withColumn("items", F.expr(enough))
    unseen = "filter(items, item -> array_contains(gone, item) IS NOT TRUE)"
    users = users.withColumn("gone", F.array_intersect("items", "seen"))
    return users.withColumn("items", top(unseen, depth))
