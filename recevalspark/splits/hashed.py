"""Random splits. Chance is a hash of the seed and a row's content, so every run agrees."""

from dataclasses import dataclass, replace
from typing import Literal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark import limits
from recevalspark.errors import InputError
from recevalspark.frames import col, present, require, types
from recevalspark.sources.ids import as_id, complain_about
from recevalspark.splits.folds import CELL, Folds, single_fold

type Key = Literal["pair", "user"]

_KEYS = {"pair": ("user_id", "item_id"), "user": ("user_id",)}
_RESOLUTION = 1 << 40
_BUCKETS = 4096


def chance(log: DataFrame, seed: int, names: tuple[str, ...] | list[str]) -> Column:
    """A hash of these columns' values, whichever types the file format gave them."""
    require(log, names, "The log")
    kinds = types(log)

    def content(name: str) -> Column:
        if name.endswith("_id"):
            return as_id(col(name), kinds[name], complain_about(name)).cast("string")
        return col(name).cast("double") if isinstance(kinds[name], T.NumericType) else col(name)

    return F.xxhash64(F.lit(str(seed)), *map(content, names))


def _key_chance(log: DataFrame, seed: int, key: Key) -> Column:
    if key not in _KEYS:
        raise InputError(f'key must be "pair" or "user", not {key!r}.')
    return chance(log, seed, _KEYS[key])


def row_chance(log: DataFrame, seed: int) -> Column:
    extras = present(log, ["timestamp"]) or present(log, ["day"])
    return chance(log, seed, ["user_id", "item_id", *extras, *present(log, ["relevance"])])


@dataclass(frozen=True)
class HoldOut:
    """Test on a share of the (user, item) pairs, or of the users."""

    test_fraction: float = 0.3
    seed: int = 0
    key: Key = "pair"

    def split(self, log: DataFrame) -> Folds:
        if not 0 < self.test_fraction < 1:
            raise InputError(f"test_fraction must be between 0 and 1, not {self.test_fraction}.")
        draw = F.pmod(_key_chance(log, self.seed, self.key), F.lit(_RESOLUTION))
        folds = single_fold(log, "holdout", draw < self.test_fraction * _RESOLUTION)
        return replace(folds, shares_pairs=False)


@dataclass(frozen=True)
class KFold:
    """Each (user, item) pair, or each user, is tested in one fold and trains the others."""

    folds: int = 5
    seed: int = 0
    key: Key = "pair"

    def split(self, log: DataFrame) -> Folds:
        names = _numbered("fold", self.folds, fewest=2)
        cell = F.pmod(_key_chance(log, self.seed, self.key), F.lit(self.folds)).cast("int")
        rows = log.withColumn(CELL, cell)
        return Folds(rows, names, lambda cell, fold: cell != fold, shares_pairs=False)


@dataclass(frozen=True)
class Bootstrap:
    """In each round, n draws with replacement from n rows train, and the rows never drawn test."""

    rounds: int = 1
    seed: int = 0

    def split(self, log: DataFrame) -> Folds:
        names = _numbered("round", self.rounds, fewest=1)
        require(log, _KEYS["pair"], "The log")
        n = max(log.count(), 1)
        round_ = F.expr(f"cast(id div {n} AS int)")
        drawn = F.pmod(F.xxhash64(F.lit(str(self.seed)), "id"), F.lit(n))
        draws = (
            log.sparkSession.range(n * self.rounds)
            .groupBy(round_.alias("_round"), drawn.alias("_index"))
            .agg(F.count("*").cast("int").alias("_draws"))
        )
        every_round = F.explode(F.sequence(F.lit(0), F.lit(self.rounds - 1)))
        rows = self._indexed(log).withColumn("_round", every_round)
        trained, tested = F.array_repeat(-1 - F.col("_round"), "_draws"), F.array("_round")
        cells = (
            rows.join(draws, ["_round", "_index"], "left")
            .withColumn(CELL, F.explode(F.coalesce(trained, tested)))
            .drop("_round", "_index", "_draws")
        )
        return Folds(
            cells,
            names,
            lambda cell, fold: cell == -1 - fold,
            shuffles=True,
            trained_fold=-1 - F.col(CELL),
        )

    def _indexed(self, log: DataFrame) -> DataFrame:
        """Number the rows 0 to n - 1 by content: within hash buckets, then bucket after bucket."""
        rows = log.withColumn("_hash", row_chance(log, self.seed))
        rows = rows.withColumn("_bucket", F.pmod("_hash", F.lit(_BUCKETS)))
        sizes = rows.groupBy("_bucket").count()
        earlier = Window.partitionBy(F.col("_bucket") < 0).orderBy("_bucket")
        starts = sizes.select(
            "_bucket", (F.sum("count").over(earlier) - F.col("count")).alias("_at")
        )
        whole_row = F.to_json(F.struct(*map(col, log.columns)))
        place = F.row_number().over(Window.partitionBy("_bucket").orderBy("_hash", whole_row))
        return (
            rows.join(F.broadcast(starts), "_bucket", "inner")
            .withColumn("_index", F.col("_at") + place - 1)
            .select(*map(col, log.columns), "_index")
        )


def _numbered(prefix: str, count: int, fewest: int) -> list[str]:
    if count < fewest:
        raise InputError(f"There must be at least {fewest} {prefix}s, not {count}.")
    limits.check(f"Number of {prefix}s", count, limits.FOLDS, "Use fewer.")
    return [f"{prefix}_{number}" for number in range(1, count + 1)]
