"""Our side alone: ten times the rows, skew, long backfills, and shapes that nobody tuned for."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import recevalspark as rs
from benchmarks import data
from benchmarks.harness import Bench, Work
from benchmarks.races import FIRST, long_log, our_areas, ours, ranking_inputs, replay_config


def _quiet(work: Callable[[], object]) -> Work:
    """These sides have different inputs, so their values are not compared."""

    def run() -> None:
        work()

    return run


def _alone(bench: Bench, title: str, sides: dict[str, Callable[[], object]]) -> None:
    """The first side warms the session up. With one repeat, the others' first runs are timed."""
    next(iter(sides.values()))()
    bench.race(title, {name: _quiet(work) for name, work in sides.items()}, warm_ups=0)


def tenfold(bench: Bench) -> None:
    read = bench.spark.read.parquet
    small, large = ranking_inputs(bench), ranking_inputs(bench, users=2_000_000)
    sides = {
        "20 million": lambda: ours(*map(read, small)),
        "200 million": lambda: ours(*map(read, large)),
    }
    _alone(bench, "Scored rows", sides)
    few, many = (
        bench.data(name, lambda rows=rows: data.predictions(bench.spark, bench.size(rows)))
        for name, rows in (("predictions", 10_000_000), ("predictions-large", 100_000_000))
    )
    sides = {
        "10 million": lambda: our_areas(read(few)),
        "100 million": lambda: our_areas(read(many)),
    }
    _alone(bench, "Predictions", sides)


def _popular(bench: Bench, log: str, history: int, days: int) -> Callable[[], object]:
    first = FIRST + timedelta(history)
    body = replay_config(log, first, days, 'kind = "popular"', 'partition = { column = "dt" }')
    config = bench.config(f"{log.rsplit('/', 1)[1]}-{days}", body)
    return lambda: rs.run("replay", config)


def skew(bench: Bench) -> None:
    log = long_log(bench)

    def bent(column: str, share: float) -> str:
        value = F.expr(f"if({data.chance('user_id', 'timestamp')} < {share}, 0, {column})")
        return bench.data(
            f"one-{column}", lambda: bench.spark.read.parquet(log).withColumn(column, value), "dt"
        )

    logs = {
        "even": log,
        "one user has 5 million": bent("user_id", 0.25),
        "one item has half": bent("item_id", 0.5),
    }
    sides = {name: _popular(bench, path, 30, 30) for name, path in logs.items()}
    _alone(bench, "Replay of popular over 20 million events", sides)

    def offline(path: str) -> Callable[[], object]:
        body = f'[interactions]\npath = "{path}"\n[split]\ntest_days = 30\n'
        config = bench.config(Path(path).name, f'{body}[models.model]\nkind = "popular"')
        return lambda: rs.run("offline", config)

    _alone(bench, "The same in one fold", {name: offline(path) for name, path in logs.items()})


def backfill(bench: Bench) -> None:
    log = bench.data(
        "year", lambda: data.events(bench.spark, bench.size(4_000_000), 395, 20_000), "dt"
    )
    sides = {f"{days} days": _popular(bench, log, 30, days) for days in (30, 365)}
    _alone(bench, "Backfill of 10,000 events a day", sides)


def wide(bench: Bench) -> None:
    read = bench.spark.read.parquet
    lists, truth = ranking_inputs(bench, users=50_000)

    def variant(name: str, change: Callable[[DataFrame], DataFrame]) -> Callable[[], object]:
        paths = [
            bench.data(f"{name}-{i}", lambda p=p: change(read(p)))
            for i, p in enumerate((lists, truth))
        ]
        return lambda: ours(*map(read, paths))

    def ids(sql: str) -> Callable[[DataFrame], DataFrame]:
        return lambda rows: rows.withColumns(
            {c: F.expr(sql.format(c)) for c in ("user_id", "item_id")}
        )

    def rounded(rows: DataFrame) -> DataFrame:
        return rows.withColumn("score", F.round("score", 1)) if "score" in rows.columns else rows

    long_lists = bench.data("long-lists", lambda: data.scored(bench.spark, bench.size(5_000), 1000))
    segmented = read(truth).withColumn("shop", F.col("user_id") % 100)
    sides = {
        "integer ids": lambda: ours(read(lists), read(truth)),
        "text ids": variant("text", ids("concat('id', {})")),
        "UUID-like ids": variant("uuid", ids("md5(string({}))")),
        "shuffled rows": variant("shuffled", lambda rows: rows.orderBy(F.xxhash64(*rows.columns))),
        "scores of one decimal": variant("ties", rounded),
        "1,000 small files": variant(
            "files", lambda rows: rows.repartitionByRange(1000, "user_id")
        ),
        "k = 1000": lambda: ours(read(long_lists), read(truth), ["ndcg@1000", "map@1000"]),
        "100 segments": lambda: ours(read(lists), segmented, segments=["shop"]),
        "10 models, compared": lambda: ours(
            {
                str(i): read(lists).withColumn("score", (F.col("score") * (i + 1)) % 1)
                for i in range(10)
            },
            read(truth),
            baseline="0",
        ),
    }
    _alone(bench, "5 million scored rows in other shapes", sides)
