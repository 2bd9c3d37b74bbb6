"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import has, position_in, present, quoted
from recevalspark.metrics.arrays import as_arrays
from recevalspark.metrics.slots import probably_among
from recevalspark.metrics.truth import relevant_items
from recevalspark.models.task import Lists, SharedLists
from recevalspark.splits.folds import Training


@dataclass(frozen=True)
class OutcomePlan:
    events: DataFrame
    """Relevant test events. With a `model` column, each counts for that model alone."""
    keys: list[str]
    """What makes one row: the user, and any request, fold and `by` columns."""
    depth: int | None
    """How far down the lists any metric looks; None for all the way."""
    graded: bool
    seen: Training | None
    keep_items: bool
    heap: bool

    def run(self, models: Mapping[str, Lists], fallbacks: Mapping[str, Lists]) -> DataFrame:
        """Every model's lists are joined beside the truth before they become rows."""
        users = self._users()
        own = users.columns
        entries = []
        for index, (name, lists) in enumerate(models.items()):
            users = self._join(users, lists, f"_own{index}")
            spare = F.col(f"_own{index}.items")
            if name in fallbacks:
                users = self._join(users, fallbacks[name], f"_spare{index}")
                spare = F.col(f"_spare{index}.items")
            fields = [
                F.lit(name).alias("model"),
                *(F.col(f"_own{index}.{x}") for x in ("items", "fault")),
            ]
            if fallbacks:
                fields.append(F.when(F.lit(name in fallbacks), spare).alias("spare"))
            entries.append(F.struct(*fields))
        served = users.select(*quoted(own), F.inline(F.array(*entries)))
        if has(served, "_for"):
            served = served.where(F.col("_for") == F.col("model"))
        served = self._closed_up(served, "items")
        if not fallbacks:
            return self._outcome(served.withColumn("fell_back", F.lit(False)))
        fell_back = (_length(F.col("items")) == 0) & F.col("spare").isNotNull()
        items = F.when(fell_back, F.col("spare")).otherwise(F.col("items"))
        served = self._closed_up(served, "spare")
        return self._outcome(served.withColumns({"fell_back": fell_back, "items": items}))

    @cached_property
    def _seen_rows(self) -> DataFrame:
        assert self.seen
        return self.seen.of(self.events.select(quoted(self.keys)).distinct())

    def _users(self) -> DataFrame:
        """A row for each user with truth: what is relevant, and what they have seen."""
        events = self.events.withColumnRenamed("model", "_for")
        keys = [*self.keys, *present(events, ["_for"])]
        if not self.seen:
            return relevant_items(events, keys, self.graded)
        unseen = events.join(self._seen_rows, [*self.keys, "item_id"], "left_anti")
        seen = self._seen_rows.groupBy(quoted(self.keys)).agg(
            F.collect_set("item_id").alias("seen")
        )
        return relevant_items(unseen, keys, self.graded).join(seen, self.keys, "left")

    def _join(self, users: DataFrame, lists: Lists, name: str) -> DataFrame:
        """Add a struct of `items` and `fault`, with enough items to fill the list once seen go."""
        if isinstance(lists, SharedLists):
            on = present(lists.frame, self.keys)
            arrays = F.broadcast(lists.frame.withColumn("fault", F.lit(None).cast("int")))
        else:
            on = present(lists, self.keys)
            rows = lists if has(lists, "items") else probably_among(lists, self.events, on)
            depth = None if self.seen else self.depth
            if self.seen and has(rows, "score") and on == self.keys:
                rows, depth = rows.join(self._seen_rows, [*on, "item_id"], "left_anti"), self.depth
            arrays = as_arrays(rows, on, depth, self.heap)
        items = F.col("items")
        if self.seen and self.depth:
            items = F.slice(items, 1, self.depth + F.coalesce(F.array_size("seen"), F.lit(0)))
        entry = F.struct(items.alias("items"), "fault").alias(name)
        return users.join(arrays, on, "left").select(*quoted(users.columns), entry)

    def _closed_up(self, served: DataFrame, name: str) -> DataFrame:
        """Take the seen items out of a list, then cut it."""

        def is_new(item: Column) -> Column:
            return ~F.coalesce(F.array_contains("gone", item), F.lit(False))

        if self.seen:
            served = served.withColumn("gone", F.array_intersect(name, "seen"))
            served = served.withColumn(name, F.filter(name, is_new))
        return served.withColumn(name, F.slice(name, 1, self.depth)) if self.depth else served

    def _outcome(self, served: DataFrame) -> DataFrame:
        """`positions` holds each hit's place in the list; `gains` its relevance, where graded."""
        items, length = F.col("items"), F.col("list_length")
        place = F.transform("relevant", lambda item: position_in(items, item))
        users = served.withColumns({"places": place, "list_length": _length(items)})
        positions = F.filter("places", lambda place: place > 0)
        extras = [items.cast("array<string>").alias("items")] if self.keep_items else []
        if self.graded:
            gains = F.filter("grades", lambda _, index: F.get("places", index) > 0)
            ideal = F.slice("grades", 1, self.depth or F.size("grades"))
            extras += [gains.alias("gains"), ideal.alias("grades")]
        gap = (length < F.array_size(items)).cast("int")
        repeats = F.coalesce(length + gap - F.array_size(F.array_distinct(items)), F.lit(0))
        return users.select(
            *quoted(self.keys),
            "model",
            F.size("relevant").alias("n_relevant"),
            length,
            repeats.alias("repeats"),
            "fault",
            "fell_back",
            (positions if self.graded else F.sort_array(positions)).alias("positions"),
            *extras,
        )


def _length(items: Column) -> Column:
    return F.coalesce(F.array_size(F.array_compact(items)), F.lit(0))
