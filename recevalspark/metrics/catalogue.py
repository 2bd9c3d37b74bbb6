"""Beyond accuracy: what the top k of the lists are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from recevalspark.frames import collect_by_fold, position_in, present, quoted, require, types
from recevalspark.metrics.names import Metric, Registry
from recevalspark.metrics.segments import in_segments
from recevalspark.records import Score
from recevalspark.sources.ids import aligner, with_ids

PER_LIST = Registry()
"""Formulas over the slots of one list, given which slots are within k."""
EXPOSURE = Registry()
"""Formulas over the training items, each with the number of lists that showed it."""


@PER_LIST.define("novelty", "k", "train")
def novelty(top: Column, k: int) -> Column:
    """The mean of -log2(the item's share of training rows). An unknown item counts as one row."""
    return F.avg(F.when(top, F.log2(F.col("total") / F.coalesce("count", F.lit(1)))))


@PER_LIST.define("popularity", "k", "train", good=0)
def average_popularity(top: Column, k: int) -> Column:
    """The mean number of training rows of the listed items."""
    return F.avg(F.when(top, F.coalesce("count", F.lit(0))))


@PER_LIST.define("overlap", "k", "baseline", good=0)
def overlap(top: Column, k: int) -> Column:
    """The share of the list's top k that is in the baseline's top k for the same user."""
    return F.avg(F.when(top, F.col("baseline_position").between(1, k).cast("int")))


@PER_LIST.define("diversity", "k", "categories")
def diversity(top: Column, k: int) -> Column:
    """1 minus the mean cosine similarity of the categories of two listed items.

    With each item a unit vector, the similarities of all ordered pairs sum to |sum|^2 - n.
    """
    n = F.count(F.when(top, F.col("vector")))
    entries = F.sort_array(F.flatten(F.collect_list(F.when(top, F.col("vector")))))

    def add(state: Column, entry: Column) -> Column:
        before = F.when(state["category"] == entry["category"], state["run"]).otherwise(0.0)
        square = state["square"] + entry["weight"] * (entry["weight"] + 2 * before)
        return _state(entry["category"], before + entry["weight"], square)

    start = _state(F.lit(None).cast("string"), F.lit(0.0), F.lit(0.0))
    square = F.aggregate(entries, start, add)["square"]
    return F.when(n > 1, 1 - (square - n) / (n * (n - 1)))


def _state(category: Column, run: Column, square: Column) -> Column:
    return F.struct(category.alias("category"), run.alias("run"), square.alias("square"))


@EXPOSURE.define("coverage", "k", "train")
def coverage(shown: Column, items: Column, below: Column, catalogue: Column) -> Column:
    """The share of training items that stand in some list's top k."""
    return F.sum(items) / F.max(catalogue)


@EXPOSURE.define("gini", "k", "train", good=-1)
def gini(shown: Column, items: Column, below: Column, catalogue: Column) -> Column:
    """The sum of (2j - N - 1) x_j, over N times the sum of x: items ascending by exposure x."""
    weighted = F.sum(shown.cast("double") * items * (2 * below + items - catalogue))
    return F.try_divide(weighted, F.max(catalogue) * F.sum(shown.cast("double") * items))


@dataclass(frozen=True)
class Catalogue:
    keys: list[str]
    by: Sequence[str]
    counts: DataFrame | None
    """From `Training.item_counts`."""
    categories: DataFrame | None
    baseline: str | None

    def with_list_metrics(self, per_user: DataFrame, metrics: Sequence[Metric]) -> DataFrame:
        compares = any(metric.needs("baseline") for metric in metrics)
        slots = self._slots_beside_baseline(per_user) if compares else self._slots(per_user)
        if any(metric.needs("train") for metric in metrics):
            counts = self.counts
            assert counts is not None
            scope = present(counts, self.keys)
            totals = counts.groupBy(quoted(scope)).agg(F.sum("count").alias("total"))
            slots = slots.join(totals, scope, "left") if scope else slots.crossJoin(totals)
            slots = slots.join(counts, ["item_id", *scope], "left")
        if any(metric.needs("categories") for metric in metrics):
            vectors = self._vectors()
            align = aligner([slots, vectors])
            slots = align(slots).join(align(vectors), "item_id", "left")
        values = [
            metric.family.formula(F.col("position") <= F.lit(metric.k), metric.k).alias(
                metric.column
            )
            for metric in metrics
        ]
        row = [*self.keys, "model"]
        return per_user.join(slots.groupBy(quoted(row)).agg(*values), row, "left")

    def exposure(self, per_user: DataFrame, metrics: Sequence[Metric]) -> list[Score]:
        """A score for each fold and model, over everybody and within each `by` value."""
        fold, counts = present(per_user, ["fold"]), self.counts
        assert counts is not None
        scope = [*present(counts, ["fold"]), "segment"]
        items = in_segments(counts, self.by).select(*scope, "item_id")
        items = items.distinct() if self.by else items
        sizes = items.groupBy(scope).agg(F.count("*").alias("catalogue"))

        cutoffs = F.explode(F.array(*(F.lit(k) for k in {metric.k for metric in metrics})))
        group = [*fold, "segment", "model", "k"]
        nothing = in_segments(per_user, self.by).select(*fold, "segment", "model").distinct()
        histogram = (
            in_segments(self._slots(per_user), self.by)
            .withColumn("k", cutoffs)
            .where(F.col("position") <= F.col("k"))
            .groupBy(*group, "item_id")
            .agg(F.count("*").alias("shown"))
            .join(items, [*scope, "item_id"], "left_semi")
            .groupBy(*group, "shown")
            .agg(F.count("*").alias("items"))
            # A model that lists no training item covers 0, and must not go missing from a mean.
            .unionByName(nothing.withColumn("k", cutoffs).selectExpr("*", "0L shown", "0L items"))
            .join(sizes, scope, "inner")
        )
        at_least = F.sum("items").over(Window.partitionBy(group).orderBy(F.desc("shown")))
        ranked = histogram.withColumn("below", F.col("catalogue") - at_least)
        columns = [F.col(name) for name in ("shown", "items", "below", "catalogue")]
        values = [metric.family.formula(*columns).alias(metric.column) for metric in metrics]
        return [
            Score(row.fold, row.model, row.segment, m.label, row[m.column])
            for row in collect_by_fold(ranked.groupBy(group).agg(*values))
            for m in metrics
            if m.k == row.k
        ]

    def _slots(self, per_user: DataFrame, *more: Column) -> DataFrame:
        """A row for each distinct listed item, at its first position."""
        item, position = F.col("item_id"), F.col("_slot") + 1
        is_first = (F.col("repeats") == 0) | (position_in("items", item) == position)
        return (
            per_user.select("*", F.posexplode("items").alias("_slot", "item_id"))
            .where(item.isNotNull() & is_first)
            .select(*quoted(self.keys), "model", item, position.alias("position"), *more)
        )

    def _slots_beside_baseline(self, per_user: DataFrame) -> DataFrame:
        """Whole lists meet, which are far fewer than their slots. An unlisted item stands at 0."""
        baseline = per_user.where(F.col("model") == F.lit(self.baseline))
        theirs = baseline.select(*quoted(self.keys), F.col("items").alias("_theirs"))
        position = F.coalesce(position_in("_theirs", F.col("item_id")), F.lit(0))
        beside = per_user.join(theirs, self.keys, "left")
        return self._slots(beside, position.alias("baseline_position"))

    def _vectors(self) -> DataFrame:
        """Each item as a unit vector over its categories, which may come as arrays or as rows."""
        assert self.categories is not None
        require(self.categories, ["item_id", "categories"], "The items table")
        rows = with_ids(self.categories.select("item_id", "categories"), "the items table")
        if types(rows)["categories"].typeName() == "array":
            rows = rows.withColumn("categories", F.explode("categories"))
        names = F.collect_set(F.col("categories").cast("string"))
        items = rows.groupBy("item_id").agg(names.alias("names"))
        weight = (1 / F.sqrt(F.size("names"))).alias("weight")
        vector = F.transform("names", lambda name: F.struct(name.alias("category"), weight))
        return items.where(F.size("names") > 0).select("item_id", vector.alias("vector"))
