"""The one plan that meets every model's lists with every fold's truth.

It finds where each user's hits stand. Metrics depend on nothing else, so their number and their
cut-offs add no pass over the inputs.
Lambdas are in SQL, so that Spark can reuse the code that it compiled for an earlier call.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.frames import has, position_in, present, quoted, types, union
from recevalspark.metrics.arrays import HAS_ITEM, as_arrays, count_distinct, listed_users, top
from recevalspark.metrics.heap import Layout, best_by_heap
from recevalspark.metrics.hits import BASELINE_HITS, HitColumns
from recevalspark.metrics.seen import only_listed, seen_sets, without_seen
from recevalspark.metrics.slots import probably_among
from recevalspark.models.task import Lists, SharedLists
from recevalspark.splits.folds import Training

_HASH = "if(item_id IS NULL, NULL, xxhash64(item_id))"
"""Numbers are gathered into lists far more quickly than text. A hash is compared only with those of
one user's list, and matches another item's by a chance of 1 in 10^19."""


@dataclass(frozen=True)
class _Source:
    """A model's own lists, or its fallback."""

    name: str
    """The column that carries each user's list."""
    frame: DataFrame
    depth: int | None
    has_fallback: bool
    is_shared: bool = False
    item: str = "item_id"
    """SQL for what stands for an item in these lists."""


@dataclass(frozen=True)
class OutcomePlan:
    events: DataFrame
    """Relevant test events."""
    keys: list[str]
    """What makes one row: the user, and any request, fold and `by` columns."""
    hits: HitColumns
    seen: Training | None
    keep_items: bool
    baseline: str | None
    allows_heap: bool = True
    own_events: Callable[[DataFrame, str], DataFrame] | None = None
    """Where models do not share one truth: picks the events that count for the named model."""

    def run(
        self,
        models: Mapping[str, Lists],
        fallbacks: Mapping[str, Lists],
        lengths: Mapping[str, int],
    ) -> DataFrame:
        """A row for each model and user with truth."""
        if self.own_events:
            return union(
                self.of(model).run({model: lists}, fallbacks, lengths)
                for model, lists in models.items()
            )
        own = {
            model: self._source(f"_own{i}", lists, lengths.get(model), model in fallbacks)
            for i, (model, lists) in enumerate(models.items())
        }
        spare = {
            model: self._source(f"_spare{i}", fallbacks[model])
            for i, model in enumerate(models)
            if model in fallbacks
        }
        sources = [*own.values(), *spare.values()]
        rows = self.relevant(by_user=all(source.is_shared for source in sources))

        if self.seen and (closing := list(filter(self._closes_up, sources))):
            # A list is closed up once for its user, before it meets each of their items.
            seen = self.seen
            if all(source.is_shared for source in closing):
                seen = only_listed(seen, [source.frame for source in closing])
            users = seen_sets(seen, self.events, self.keys)
            for source in sources:
                users = self._beside(users, source)
            rows = self._located(rows.join(users.drop("seen"), self.keys, "inner"), sources)
        else:
            for source in sources:
                rows = self._located(self._beside(rows, source), [source])

        served = [self._served(model, own[model], spare.get(model)) for model in models]
        users = rows.groupBy(quoted(self.keys)).agg(F.array(*served).alias("_served"))
        if self.baseline and len(models) > 1:
            theirs = F.col("_served")[list(models).index(self.baseline)]
            users = users.withColumn(BASELINE_HITS, theirs["_hits"])
        return users.select("*", F.inline("_served")).drop("_served")

    def of(self, model: str) -> OutcomePlan:
        if not self.own_events:
            return self
        return replace(self, events=self.own_events(self.events, model), own_events=None)

    def _source(
        self, name: str, lists: Lists, length: int | None = None, has_fallback: bool = False
    ) -> _Source:
        if isinstance(lists, SharedLists):
            shared = self._source(name, lists.frame, min(lists.k, length or lists.k), has_fallback)
            return replace(shared, is_shared=True)
        depth = min(filter(None, [self.hits.depth, length]), default=None)
        source = _Source(name, lists, depth, has_fallback)
        is_ranked_text = has(lists, "rank") and types(lists)["item_id"] == T.StringType()
        if is_ranked_text and not (self.keep_items or self.seen):
            return replace(source, frame=lists.withColumn("item_id", F.expr(_HASH)), item=_HASH)
        return source

    def _shuffled(self, by_user: bool = False) -> DataFrame:
        """The events, shuffled once for every later step."""
        events = self.events.select(*quoted(self.keys), "item_id", "grade")
        if self.seen and self.seen.shares_pairs:
            return events.repartition("user_id", "item_id")
        # Where no join needs the fold, a user's folds stay together, which makes pooling cheap.
        keys = self.keys[:1] if by_user and not self.seen else self.keys
        return events.repartition(*quoted(keys))

    def relevant(self, by_user: bool) -> DataFrame:
        """A row for each user's distinct relevant items that they have not seen."""
        pairs = self._shuffled(by_user).groupBy(*quoted(self.keys), "item_id")
        rows = pairs.agg(F.max("grade").alias("grade"))
        return self.seen.unseen(rows, self.keys) if self.seen and self.seen.shares_pairs else rows

    def _closes_up(self, source: _Source) -> bool:
        """Whether seen items must leave the finished list. Scored rows can lose them before."""
        can_lose = has(source.frame, "score") and present(source.frame, self.keys) == self.keys
        return bool(self.seen) and not can_lose

    def _beside(self, rows: DataFrame, source: _Source) -> DataFrame:
        """Add each row's list as a struct, with what is counted about it."""
        on = present(source.frame, self.keys)
        if not self._closes_up(source):
            lists = _described(self._cut_arrays(source, on), source)
            return rows.join(lists.select(*quoted(on), source.name), on, "left")
        users = rows.join(self._arrays(source, on, depth=None), on, "left")
        users = without_seen(users, source.depth, source.is_shared)
        users = _described(users.withColumn("_listed", F.expr(HAS_ITEM)), source)
        return users.select(*quoted(rows.columns), source.name)

    def _cut_arrays(self, source: _Source, on: list[str]) -> DataFrame:
        """A cut list may be empty while its user is `_listed`, and so needs no fallback."""
        arrays = self._arrays(source, on, source.depth)
        if source.has_fallback and not (source.is_shared or has(source.frame, "score")):
            listed = listed_users(source.frame, on).withColumn("_listed", F.lit(True))
            return arrays.join(listed, on, "full")
        return arrays.withColumn("_listed", F.lit(True))

    def _arrays(self, source: _Source, on: list[str], depth: int | None) -> DataFrame:
        lists = source.frame
        if source.is_shared:
            return F.broadcast(lists.withColumn("fault", F.lit(None).cast("int")))
        if not has(lists, "items"):
            lists = probably_among(lists, self._shuffled(), on)
        seen = None if self._closes_up(source) else self.seen
        if seen:
            lists = seen.unseen(lists, on)
        layout = Layout.of(source.frame, on, bool(seen)) if depth and self.allows_heap else Layout()
        if layout.is_scattered:
            # Otherwise each task would build and pass on a list for nearly every row.
            lists = lists.repartition(*quoted(on))
        if depth and layout.suits_heap:
            return best_by_heap(lists, on, depth)
        return as_arrays(lists, on, depth)

    def _located(self, rows: DataFrame, sources: Iterable[_Source]) -> DataFrame:
        """Give these lists the `position` of the row's item. Their items need travel no further."""

        def located(source: _Source) -> Column:
            position = position_in(f"{source.name}.items", F.expr(source.item))
            entry = F.col(source.name).withField("position", position)
            return entry if self.keep_items else entry.dropFields("items")

        return rows.withColumns({source.name: located(source) for source in sources})

    def _served(self, model: str, own: _Source, spare: _Source | None) -> Column:
        """The aggregate of what a model served a user, and where that list has its hits."""
        fell_back, used, fault = "false", own.name, f"{own.name}.fault"
        if spare:
            fell_back = f"({own.name}.is_listed IS NOT TRUE AND {spare.name}.length IS NOT NULL)"
            used = f"if({fell_back}, {spare.name}, {own.name})"
            fault = f"greatest({fault}, {used}.fault)"
        fields = [
            *self.hits.aggregates(f"{used}.position"),
            f"coalesce(max({used}.length), 0) AS list_length",
            f"coalesce(max({used}.repeats), 0) AS repeats",
            f"max({fault}) AS fault",
            f"max({fell_back}) AS fell_back",
            *[f"any_value({used}.items) AS items"] * self.keep_items,
        ]
        return F.struct(F.lit(model).alias("model"), *map(F.expr, fields))


def _described(arrays: DataFrame, source: _Source) -> DataFrame:
    """Add the list's struct: `items` down to the depth, their `length` without gaps, `repeats`."""
    size = "array_size(items)"
    length = f"if(_distinct = {size}, {size}, array_size(array_compact(items)))"
    entry = "struct(items, fault, _listed AS is_listed, length, length - _distinct AS repeats)"
    return (
        arrays.withColumn("items", top("items", source.depth))
        .withColumn("_distinct", F.expr(size if source.is_shared else count_distinct("items")))
        .withColumn("length", F.expr(length))
        .withColumn(source.name, F.expr(entry))
    )
