"""Folds of any protocol in one frame, so that one plan serves them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import col, has, present, quoted
from recevalspark.sources.days import Span
from recevalspark.sources.events import LEARNABLE

CELL = "_cell"
"""A row whose cell is 0, 1, 2 ... is tested in that fold. A row with a negative cell never is."""

TEST, TRAIN = 0, -1

type Trains = Callable[[Column, Column], Column]
"""Given a cell and a fold's number, whether the rows of that cell train that fold."""


@dataclass(frozen=True)
class Fold:
    name: str
    train: DataFrame
    test: DataFrame


@dataclass(frozen=True)
class Training:
    """What models may learn from. A row is kept once, however many folds it trains."""

    rows: DataFrame
    folds: int = 0
    trains: Trains | None = None
    """None where rows state their own fold."""
    shares_pairs: bool = True
    """As in `Folds`."""
    counted: DataFrame | None = None
    """As in `Folds`."""

    def changed(self, change: Callable[[DataFrame], DataFrame]) -> Training:
        counted = None if self.counted is None else change(self.counted)
        return replace(self, rows=change(self.rows), counted=counted)

    def by_fold(self) -> DataFrame:
        """A copy of each row for each fold that it trains."""
        if self.trains is None:
            return self.rows
        every = F.explode(F.sequence(F.lit(0), F.lit(self.folds - 1)))
        return self._trained(self.rows.withColumn("fold", every))

    def _trained(self, rows: DataFrame) -> DataFrame:
        if self.trains is None:
            return rows
        return rows.where(self.trains(F.col(CELL), F.col("fold"))).drop(CELL)

    def _shared(self, keys: Sequence[str]) -> list[str]:
        """The keys to join on. What a user has seen holds for all their requests."""
        return present(self.rows, [key for key in keys if key != "request_id"])

    def of(self, users: DataFrame) -> DataFrame:
        """The items that each row of `users` trained on in its fold, repeats included."""
        on = self._shared(users.columns)
        rows = self.rows.select(*quoted(present(self.rows, [*on, "item_id", CELL])))
        return self._trained(users.join(rows, on, "inner"))

    def unseen(self, rows: DataFrame, keys: Sequence[str]) -> DataFrame:
        """The rows whose item did not train its user in its fold.

        Each row may meet all the training rows of its pair, so `rows` should seldom repeat one.
        """
        on = self._shared([*keys, "item_id"])
        renamed = [col(name).alias(f"_seen_{name}") for name in on]
        seen = self.rows.select(*renamed, *present(self.rows, [CELL]))
        same = [col(name) == col(f"_seen_{name}") for name in on]
        trained = [self.trains(F.col(CELL), F.col("fold"))] if self.trains else []
        return rows.join(seen, same + trained, "left_anti")

    def with_known(self, rows: DataFrame, keys: Sequence[str], name: str) -> DataFrame:
        """Add whether anything trained each row's user in its fold."""
        on, trains = self._shared(keys), self.trains
        if trains is None:
            users = self.rows.select(quoted(on)).distinct().withColumn(name, F.lit(True))
            known = col(name)
        else:
            users = self.rows.groupBy(quoted(on)).agg(F.collect_set(CELL).alias(name))
            known = F.exists(col(name), lambda cell: trains(cell, F.col("fold")))
        return rows.join(users, on, "left").withColumn(name, F.coalesce(known, F.lit(False)))

    def item_counts(self, by: Sequence[str]) -> DataFrame:
        """Training rows for each fold and item. An item's folds are summed side by side."""
        if self.counted is not None:
            return self.counted
        if self.trains is None or self.folds == 1:
            rows = self.by_fold()
            return rows.groupBy(quoted(present(rows, ["fold", *by, "item_id"]))).count()
        keys = quoted(present(self.rows, [CELL, *by, "item_id"]))
        counts, count = self.rows.groupBy(keys).count(), F.col("count")
        trained = (self.trains(F.col(CELL), F.lit(fold)) for fold in range(self.folds))
        sums = [F.sum(F.when(trains, count)) for trains in trained]
        items = counts.groupBy(keys[1:]).agg(F.array(*sums).alias("_counts"))
        by_fold = items.select(*keys[1:], F.posexplode("_counts").alias("fold", "count"))
        return by_fold.where(count.isNotNull())

    @cached_property
    def longest_history(self) -> int:
        """No user has seen more items than this, in any fold."""
        lengths = self.rows.groupBy(present(self.rows, ["user_id", "fold"])).count()
        return int(lengths.agg(F.max("count")).collect()[0][0] or 0)


@dataclass(frozen=True)
class Folds:
    """What `split` returns. Iterate over it for each fold's own frames."""

    rows: DataFrame
    names: Sequence[str]
    trains: Trains
    tested_days: Sequence[Span] = ()
    counter: Callable[[DataFrame], dict[str, int]] = lambda rows: {}
    """Gives `counts`. It is handed `rows`, since a job may have stored them by then."""
    shuffles: bool = False
    """Whether `rows` take a shuffle of the whole log, and are best computed only once."""
    trained_fold: Column | None = None
    """Where no row trains two folds: the one that it trains, which joins can then use as a key."""
    shares_pairs: bool = True
    """Whether a (user, item) pair may train a fold that tests it."""
    may_be_tested: Column | None = None
    """A filter that every test row passes, to spare reading the others. Spark finds its columns
    also where `rows` have dropped them, as long as those were not written or merged since."""
    counted: DataFrame | None = None
    """The training rows' `item_counts` under a job's own `by`, stored for several readers."""

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Fold]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Fold:
        index = range(len(self))[index]
        train = self._learnable.where(self.trains(F.col(CELL), F.lit(index)))
        test = self.test.where(F.col("fold") == index)
        return Fold(self.names[index], train.drop(CELL), test.drop("fold"))

    @property
    def tested_span(self) -> Span:
        return Span(self.tested_days[0].first, self.tested_days[-1].last)

    @cached_property
    def test(self) -> DataFrame:
        """Every fold's test rows, with the fold's number."""
        rows = self.rows if self.may_be_tested is None else self.rows.where(self.may_be_tested)
        rows = rows.where(F.col(CELL) >= 0).drop("fold", LEARNABLE)
        return rows.withColumnRenamed(CELL, "fold")

    @cached_property
    def training(self) -> Training:
        if self.trained_fold is None:
            rows, folds = self._learnable, len(self)
            return Training(rows, folds, self.trains, self.shares_pairs, self.counted)
        rows = self._learnable.withColumn("fold", self.trained_fold)
        return Training(rows.where(F.col("fold") >= 0).drop(CELL), counted=self.counted)

    @property
    def _learnable(self) -> DataFrame:
        rows = self.rows.where(LEARNABLE) if has(self.rows, LEARNABLE) else self.rows
        return rows.drop("fold", LEARNABLE)

    def counts(self) -> dict[str, int]:
        """What a user of this protocol should know, such as ties."""
        return self.counter(self.rows)

    def name_of(self, number: Column) -> Column:
        return F.array(*map(F.lit, self.names))[number]


def single_fold(
    rows: DataFrame, name: str, is_test: Column, tested_days: Sequence[Span] = ()
) -> Folds:
    cells = rows.withColumn(CELL, F.when(is_test, TEST).otherwise(TRAIN))
    return Folds(cells, [name], lambda cell, _: cell == TRAIN, tested_days)
