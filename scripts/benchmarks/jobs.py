"""Every job, split and model, small and large, through Python and through the command."""

from collections.abc import Callable
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import recevalspark as rs
from benchmarks import data
from benchmarks.harness import Bench, command
from recevalspark.simulate.demo import write_demo

_SIZES = {"small": (20_000, 500), "large": (1_000_000, 25_000)}
"""Events in the log of the splits and models, and users in the demo's shop for the other jobs."""

type Case = tuple[str, ...]
"""A job, its config, and any overrides."""


def latest_items(train: DataFrame, users: DataFrame, k: int) -> DataFrame:
    """A model of a user's own, which scores each user's items by their time."""
    return train.select("user_id", "item_id", F.unix_seconds("timestamp").alias("score"))


def _on_a_log(bench: Bench, events: int) -> dict[str, Case]:
    log = bench.data(
        f"log-{events}", lambda: data.events(bench.spark, events, 31, events // 20).drop("dt")
    )
    bench.spark.read.parquet(log).write.mode("ignore").csv(f"{log}.csv", header=True)
    config = bench.config(
        f"log-{events}", f'[interactions]\npath = "{log}"\n[split]\n[models.a]\nkind = "popular"'
    )
    with_text = bench.data(
        f"text-log-{events}",
        lambda: data.with_ids(bench.spark.read.parquet(log), "md5(string({}))"),
    )
    with_text_times = bench.data(
        f"iso-log-{events}",
        lambda: bench.spark.read.parquet(log).withColumn("timestamp", F.expr("string(timestamp)")),
    )
    early, late = (f"{{path='{log}', where='day(timestamp) {sign} 26'}}" for sign in ("<", ">="))
    overrides = {
        "from CSV": f"interactions={{path='{log}.csv', format='csv'}}",
        "UUID-like ids": f"interactions.path='{with_text}'",
        "times as text": f"interactions.path='{with_text_times}'",
        "in a time zone": "timezone=America/New_York",
        "given": f"split={{method='given', train={early}, test={late}}}",
        "python": "models.a={kind='python', function='benchmarks.jobs:latest_items'}",
    }
    for method in ("holdout", "kfold", "bootstrap", "leave_last_out"):
        overrides[method] = f"split.method={method}"
    for kind in ("random", "item_knn", "als"):
        overrides[kind] = f"models.a.kind={kind}"
    cases: dict[str, Case] = {job: (job, config) for job in ("offline", "split")}
    return cases | {f"offline, {name}": ("offline", config, key) for name, key in overrides.items()}


def _on_the_shop(bench: Bench, users: int) -> dict[str, Case]:
    config = bench.folder / f"shop-{users}" / "demo.toml"
    if not (config.parent / "data/visits.parquet").exists():
        write_demo(config.parent, users)
    names = ("replay", "predictions", "assign", "interleaving", "abtest", "funnel")
    return {job: (job, str(config)) for job in names}


def _time(bench: Bench, how: str, run: Callable[..., None], warm_ups: int) -> None:
    for size, (events, users) in _SIZES.items():
        cases = _on_a_log(bench, bench.size(events))
        cases |= _on_the_shop(bench, max(bench.size(users), 100))
        sides = {name: partial(run, *case) for name, case in cases.items()}
        # The small inputs warm the session up for the large ones.
        bench.race(f"Jobs {how}, {size}", sides, warm_ups if size == "small" else 0)


def jobs(bench: Bench) -> None:
    def run(job: str, config: str, *keys: str) -> None:
        rs.run(job, config, set=keys)

    _time(bench, "through rs.run", run, warm_ups=1)


def commands(bench: Bench) -> None:
    def run(job: str, config: str, *keys: str) -> None:
        overrides = [f"--set={key}" for key in keys]
        command("recevalspark", job, "--config", config, "--defer-gates", *overrides)

    _time(bench, "as whole commands", run, warm_ups=0)
