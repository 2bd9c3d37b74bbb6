"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
Lambdas are in SQL, so that Spark can reuse the code that it compiled for an earlier call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import has, present, quoted
from recevalspark.metrics.arrays import as_arrays, top
from recevalspark.metrics.slots import probably_among
from recevalspark.metrics.truth import relevant_items
from recevalspark.models.task import Lists, SharedLists
from recevalspark.splits.folds import Training

_LENGTH = "coalesce(array_size(array_compact(items)), 0)"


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
        users = self._users([*models.values(), *fallbacks.values()])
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
                F.lit(isinstance(lists, SharedLists)).alias("_shared"),
                F.col(f"_own{index}.*"),
            ]
            if fallbacks:
                fields.append(F.when(F.lit(name in fallbacks), spare).alias("spare"))
            entries.append(F.struct(*fields))
        served = users.select(*quoted(own), F.inline(F.array(*entries)))
        if has(served, "_for"):
            served = served.where(F.col("_for") == F.col("model"))
        served = self._closed_up(served, "items")
        if fallbacks:
            fell_back = F.expr(f"{_LENGTH} = 0 AND spare IS NOT NULL")
            items = F.when(fell_back, F.col("spare")).otherwise(F.col("items"))
            served = self._closed_up(served, "spare")
            served = served.withColumns({"fell_back": fell_back, "items": items})
        else:
            served = served.withColumn("fell_back", F.lit(False))
        return self._outcome(served)

    @cached_property
    def _seen_rows(self) -> DataFrame:
        assert self.seen
        return self.seen.of(self.events.select(quoted(self.keys)).distinct())

    def _users(self, lists: Sequence[Lists]) -> DataFrame:
        """A row for each user with truth: what is relevant, and what they have seen."""
        events = self.events.withColumnRenamed("model", "_for")
        keys = [*self.keys, *present(events, ["_for"])]
        if self.seen:
            events = events.join(self._seen_rows, [*self.keys, "item_id"], "left_anti")
        # A user has few events, so they are shuffled as they are and collected once. Where no join
        # needs the fold, a user's folds stay together, which makes pooling them cheap.
        joins = self.seen or not all(isinstance(each, SharedLists) for each in lists)
        events = events.repartition(*quoted(self.keys if joins else self.keys[:1]))
        users = relevant_items(events, keys, self.graded)
        if not self.seen:
            return users
        seen = self._seen_rows.groupBy(quoted(self.keys)).agg(
            F.collect_set("item_id").alias("seen")
        )
        return users.join(seen, self.keys, "left")

    def _join(self, users: DataFrame, lists: Lists, name: str) -> DataFrame:
        """Add a struct of `items` and `fault`, with enough items to fill the list once seen go."""
        depth = None if self.seen else self.depth
        if isinstance(lists, SharedLists):
            on = present(lists.frame, self.keys)
            columns = {"items": top("items", depth), "fault": F.lit(None).cast("int")}
            arrays = F.broadcast(lists.frame.withColumns(columns))
        else:
            on = present(lists, self.keys)
            rows = lists if has(lists, "items") else probably_among(lists, self.events, on)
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
        if not self.seen:
            return served
        unseen = f"filter({name}, item -> array_contains(gone, item) IS NOT TRUE)"
        served = served.withColumn("gone", F.array_intersect(name, "seen"))
        return served.withColumn(name, top(unseen, self.depth))

    def _outcome(self, served: DataFrame) -> DataFrame:
        """`positions` holds each hit's place in the list; `gains` its relevance, where graded."""
        is_whole = "_shared AND NOT fell_back AND items IS NOT NULL"
        users = served.selectExpr(
            "*",
            "transform(relevant, item -> int(array_position(items, item))) AS places",
            f"if({is_whole}, size(items), {_LENGTH}) AS list_length",
        )
        positions = "filter(places, place -> place > 0)"
        extras = ["cast(items AS array<string>) AS items"] if self.keep_items else []
        if self.graded:
            extras += [
                "filter(grades, (grade, i) -> get(places, i) > 0) AS gains",
                f"slice(grades, 1, {self.depth or 'size(grades)'}) AS grades",
            ]
        gap = "int(list_length < array_size(items))"
        repeats = f"coalesce(list_length + {gap} - array_size(array_distinct(items)), 0)"
        return users.selectExpr(
            *quoted(self.keys),
            *("model", "size(relevant) AS n_relevant", "list_length", "fault", "fell_back"),
            f"if({is_whole}, 0, {repeats}) AS repeats",
            f"{positions if self.graded else f'sort_array({positions})'} AS positions",
            *extras,
        )
