"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import has, present, quoted, union
from recevalspark.metrics.lists import as_arrays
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

    def run(self, models: Mapping[str, Lists], fallbacks: Mapping[str, Lists]) -> DataFrame:
        return union(
            self._outcome(name, self._served(name, lists, fallbacks.get(name)))
            for name, lists in models.items()
        )

    @cached_property
    def _seen_rows(self) -> DataFrame:
        assert self.seen
        return self.seen.of(self.events.select(quoted(self.keys)).distinct())

    def _users(self, model: str) -> DataFrame:
        """A row for each user with truth: what is relevant, and what they have seen."""
        events = self.events
        if has(events, "model"):
            events = events.where(F.col("model") == model)
        if not self.seen:
            return relevant_items(events, self.keys, self.graded)
        unseen = events.join(self._seen_rows, [*self.keys, "item_id"], "left_anti")
        seen = self._seen_rows.groupBy(quoted(self.keys)).agg(
            F.collect_set("item_id").alias("seen")
        )
        return relevant_items(unseen, self.keys, self.graded).join(seen, self.keys, "left")

    def _join(self, users: DataFrame, lists: Lists) -> DataFrame:
        if isinstance(lists, SharedLists):
            shared = F.broadcast(lists.frame.withColumn("fault", F.lit(None).cast("int")))
            return users.join(shared, present(lists.frame, self.keys), "left")
        on = present(lists, self.keys)
        rows = lists if has(lists, "items") else probably_among(lists, self.events, on)
        depth = self.depth
        if self.seen and has(rows, "score") and on == self.keys:
            rows = rows.join(self._seen_rows, [*on, "item_id"], "left_anti")
        elif self.seen:
            depth = None
        return users.join(as_arrays(rows, on, depth), on, "left")

    def _served(self, model: str, lists: Lists, fallback: Lists | None) -> DataFrame:
        """Each user with the `items` that they would have been shown."""
        served = self._closed_up(self._join(self._users(model), lists))
        if fallback is None:
            return served.withColumn("fell_back", F.lit(False))
        own = served.withColumnsRenamed({"items": "own", "fault": "own_fault"})
        fell_back = _length(F.col("own")) == 0
        return self._closed_up(self._join(own, fallback)).withColumns(
            {
                "items": F.when(fell_back, F.col("items")).otherwise(F.col("own")),
                "fault": F.col("own_fault"),
                "fell_back": fell_back,
            }
        )

    def _closed_up(self, served: DataFrame) -> DataFrame:
        """Take out the seen items, then cut the list."""
        items = F.col("items")
        if self.seen:
            if self.depth:
                reach = self.depth + F.coalesce(F.array_size("seen"), F.lit(0))
                served = served.withColumn("items", F.slice(items, 1, reach))

            def is_new(item: Column) -> Column:
                return ~F.coalesce(F.array_contains("gone", item), F.lit(False))

            served = served.withColumn("gone", F.array_intersect(items, "seen"))
            served = served.withColumn("items", F.filter(items, is_new))
        return served.withColumn("items", F.slice(items, 1, self.depth)) if self.depth else served

    def _outcome(self, model: str, served: DataFrame) -> DataFrame:
        """`positions` holds each hit's place in the list; `gains` its relevance, where graded."""
        items, length = F.col("items"), F.col("list_length")
        place = F.transform("relevant", lambda item: F.array_position(items, item).cast("int"))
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
            F.lit(model).alias("model"),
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
