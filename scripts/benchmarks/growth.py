"""Our side alone: ten times the rows, skew and long backfills."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

from pyspark.sql import functions as F

import recevalspark as rs
from benchmarks import data
from benchmarks.data import FIRST
from benchmarks.harness import Bench
from benchmarks.races import our_areas, ours, ranking_inputs
from benchmarks.replays import long_log, replay_config


def _alone(
    bench: Bench, title: str, sides: dict[str, Callable[[], object]], warm_ups: int = 5
) -> None:
    """The first side warms the session up. Each has its own input, so no values are compared."""

    def quietly(work: Callable[[], object]) -> None:
        work()

    for _ in range(warm_ups):
        next(iter(sides.values()))()
    bench.race(title, {name: partial(quietly, work) for name, work in sides.items()}, warm_ups=0)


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
    even = bench.spark.read.parquet(log)
    draw = F.expr(data.chance("user_id", "timestamp"))
    hot_user = even.union(even.where(draw < 0.25).withColumn("user_id", F.lit(0)))
    hot_item = even.withColumn("item_id", F.when(draw < 0.5, 0).otherwise(F.col("item_id")))
    logs = {
        "even": log,
        "one user adds 5 million": bench.data("hot-user", lambda: hot_user, "dt"),
        "one item has half": bench.data("one-item_id", lambda: hot_item, "dt"),
    }
    sides = {name: _popular(bench, path, 30, 30) for name, path in logs.items()}
    _alone(bench, "Replay of popular over 20 million events", sides, warm_ups=1)

    def offline(path: str, method: str) -> Callable[[], object]:
        body = f'[interactions]\npath = "{path}"\n[split]\nmethod = "{method}"\n'
        config = bench.config(Path(path).name, f'{body}[models.model]\nkind = "popular"')
        return lambda: rs.run("offline", config)

    for method in ("holdout", "leave_last_out"):
        sides = {name: offline(path, method) for name, path in logs.items()}
        _alone(bench, f"The same log, split by {method}, without seen items", sides, warm_ups=1)


def backfill(bench: Bench) -> None:
    log = bench.data(
        "year", lambda: data.events(bench.spark, bench.size(4_000_000), 395, 20_000), "dt"
    )
    sides = {f"{days} days": _popular(bench, log, 30, days) for days in (30, 365)}
    _alone(bench, "Backfill of 10,000 events a day", sides)
    sides = {f"{days} days": _predictions(bench, log, days) for days in (30, 365)}
    _alone(bench, "Backfill of 10,000 predictions a day", sides)


def _predictions(bench: Bench, log: str, days: int) -> Callable[[], object]:
    body = f"""
    [predictions]
    path = "{log}"
    partition = {{ column = "dt" }}
    columns.score = "{data.chance("user_id", "timestamp")}"
    columns.label = "item_id % 10 = 0"
    start = {FIRST}
    end = {FIRST + timedelta(days - 1)}
    """
    return partial(rs.run, "predictions", bench.config(f"predictions-{days}", body))
