"""What a model is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import col, quoted
from recevalspark.splits.folds import Folds


@dataclass(frozen=True)
class SharedLists:
    """One `items` array for everybody in a fold, with no gap and no repeat."""

    frame: DataFrame
    k: int
    """How many items a user gets. The array has more where seen items will leave it."""


type Lists = DataFrame | SharedLists


@dataclass(frozen=True)
class Part:
    """One fold of one surface, for a model that has to be fitted to each."""

    keys: dict[str, Column]
    train: DataFrame
    users: DataFrame


@dataclass(frozen=True)
class Task:
    folds: Folds
    k: int
    by: Sequence[str] = ()
    exclude_seen: bool = False
    keep: Callable[[DataFrame], DataFrame] = lambda rows: rows
    """Computes a frame once, for a step that several others read."""

    @property
    def scope(self) -> list[str]:
        """The columns within which a model learns."""
        return ["fold", *self.by]

    @cached_property
    def users(self) -> DataFrame:
        """Who needs a list in each fold, and how long it must be to leave k unseen items."""
        keys = quoted(["user_id", *self.scope])
        users = self.folds.test.select(keys).distinct()
        if not self.exclude_seen:
            return users.withColumn("length", F.lit(self.k))
        seen = (
            self.folds.training.of(users).groupBy(keys).agg(F.count_distinct("item_id").alias("_n"))
        )
        length = (F.coalesce("_n", F.lit(0)) + self.k).cast("int").alias("length")
        return self.keep(users.join(seen, ["user_id", *self.scope], "left").select(*keys, length))

    def parts(self) -> Iterator[Part]:
        """The parts that have somebody to serve."""
        scopes = self.folds.test.select(quoted(self.scope)).distinct().collect()
        for values in sorted(scopes):
            keys = {name: F.lit(value) for name, value in zip(self.scope, values, strict=True)}
            train, users = self.folds[values[0]].train, self.users
            for name, value in keys.items():
                users = users.where(col(name) == value)
                train = train if name == "fold" else train.where(col(name) == value)
            yield Part(keys, train, users.select("user_id", "length"))

    def no_lists(self) -> DataFrame:
        return self.folds.test.select(
            "user_id", *quoted(self.scope), F.array("item_id").alias("items")
        ).limit(0)
