import csv
import re
import shutil
from collections import Counter
from datetime import timedelta

import pytest
from pytest import approx
from scipy import stats

import recevalspark as rs
from recevalspark.frames import settings
from tests import reference
from tests.support import POPULAR, ROOT, at, events, march, rounded


@pytest.mark.parametrize("exclude_seen", ["false", "true"])
def test_movietweetings_equals_the_reference(project, real_data, exclude_seen):
    (project.root / "data").symlink_to(real_data)
    rs.run(
        "replay",
        ROOT / "conf/movietweetings-replay.toml",
        set=["output=out", f"ranking.exclude_seen={exclude_seen}"],
    )
    found = {(str(row["day"]), row["metric"]): row for row in project.table("replay", "metrics")}
    with (real_data / "movietweetings/expected-replay.csv").open() as file:
        expected = [row for row in csv.DictReader(file) if row["exclude_seen"] == exclude_seen]
    assert len(found) == 4 * len(expected) == 120
    for row in expected:
        for metric in ("hr@10", "map@10", "ndcg@10", "mrr@10"):
            own = found[row["day"], metric]
            assert (own["value"], own["n"]) == approx(
                (float(row[metric]), int(row["n"])), abs=1e-9, rel=0
            )


def test_online_retail_replays_as_it_lies(project, real_data):
    (project.root / "data").symlink_to(real_data)
    rs.run("replay", ROOT / "conf/online-retail.toml", set=["output=out"])
    days = project.table("replay", "metrics", "metric = 'hr@10' AND segment = 'all'")
    assert len(days) == 27
    for day in days:
        file = real_data / f"online-retail/{day['day']}.csv"
        lines = list(csv.DictReader(file.read_text().splitlines())) if file.exists() else []
        buyers = {
            line["CustomerID"] for line in lines if line["CustomerID"] and int(line["Quantity"]) > 0
        }
        assert (day["n"], day["value"] is None) == (len(buyers), not buyers)
        [lost] = project.table(
            "replay",
            "quality",
            f"day = '{day['day']}' AND \"check\" = 'rows_without_user' AND subject = 'interactions'",
        )
        assert lost["count"] == sum(not line["CustomerID"] for line in lines)


def test_a_small_day_of_users_is_one_file(project, spark):
    project.log(events(days=7))
    with settings(spark, {"spark.sql.adaptive.coalescePartitions.enabled": "false"}):
        project.run("replay", POPULAR, start=march(4), end=march(6))
    days = sorted(project.root.glob("*/replay/per_user/day=*"))
    assert [len(list(day.glob("*.parquet"))) for day in days] == [1, 1, 1]


def test_a_backfill_in_batches_equals_nightly_runs_and_the_reference(project):
    log = [row for row in events(days=7) if row[2].day != 5]
    project.log(log)
    keys = ["ranking.exclude_seen=true", "ranking.segments=['history']"]
    outcome = project.run(
        "replay", POPULAR, start=march(4), end=march(6), set=[*keys, "replay.batch_days=2"]
    )
    for day in (4, 5, 6):
        project.run("replay", POPULAR, march(day), set=[*keys, "output=nightly"])
    for table in ("metrics", "per_user", "quality", "curves"):
        assert rounded(project.table("replay", table)) == rounded(
            project.table("replay", table, output="nightly")
        )

    expected = {day: reference.replay_popular(log, day, 2, "ndcg@2", True) for day in (4, 6)}
    for row in project.table("replay", "per_user"):
        user, day = int(row["user_id"]), row["day"].day
        assert row["ndcg_at_2"] == approx(expected[day][user])
        returns = any(u == user and day - 2 <= time.day < day for u, _, time in log)
        assert row["history"] == ("returning" if returns else "new")
    assert [
        (r["n"], r["value"]) for r in project.table("replay", "metrics", f"day = '{march(5)}'")
    ] == [(0, None)] * 2

    mean, error, users = reference.clustered(
        [pair for day in expected.values() for pair in day.items()]
    )
    [period] = project.table("replay", "periods", "metric = 'ndcg@2' AND segment = 'all'")
    assert (period["value"], period["ci_low"]) == approx(
        (mean, mean - stats.t.ppf(0.975, users - 1) * error)
    )
    assert (str(period["start"]), period["day"], period["folds"]) == (
        march(4),
        outcome.days.last,
        2,
    )


def test_models_and_metrics_share_each_days_item_counts(project):
    """The lists of `logged` have text ids, so the stored counts must become text too."""
    log = events()
    project.log(log)
    project.parquet("lists.parquet", "user_id items", [(user, ["0", "x"]) for user in range(25)])
    keys = [
        "ranking.metrics=['popularity@2']",
        "models.logged={kind='snapshots', path='lists.parquet'}",
    ]
    project.run("replay", POPULAR, start=march(3), end=march(5), set=keys)
    expected = []
    for day in (3, 4, 5):
        counts = Counter(item for _, item, time in log if day - 2 <= time.day < day)
        expected += [counts[0] / 2, sum(count for _, count in counts.most_common(2)) / 2]
    found = project.table("replay", "metrics", columns="day, model, value")
    assert [row["value"] for row in found] == approx(expected)


def test_resume_skips_only_days_finished_under_the_same_config(project):
    def run_ids(*keys):
        project.run("replay", POPULAR, start=march(3), end=march(5), resume=True, set=keys)
        return [row["run_id"] for row in project.table("replay", "runs", columns="day, run_id")]

    project.log()
    first = run_ids()
    period = rounded(project.table("replay", "periods"))
    (project.root / f"out/replay/quality/day={march(4)}/data.parquet").unlink()
    assert [old == new for old, new in zip(first, run_ids(), strict=True)] == [True, False, False]
    assert rounded(project.table("replay", "periods")) == period
    assert not {*first} & {*run_ids("replay.train_days=1")}


def test_half_a_day_is_not_published_as_a_whole_one(project):
    project.log([(1, 1, at(1)), (1, 1, at(2, 12.83)), (2, 1, at(99_999))])
    with pytest.raises(rs.NotReady, match="assume_complete"):
        project.run("replay", POPULAR, march(2))
    with pytest.raises(rs.InputError, match="Check the year"):
        project.run("replay", POPULAR, start="2025-03-01", end=march(1))
    outcome = project.run("replay", POPULAR, set=["interactions.assume_complete=true"])
    assert (str(outcome.days), outcome.scores[0].value) == (march(2), 1)


def partitioned(project, rows, delay=lambda row: 0):
    shutil.rmtree(project.root / "parts", ignore_errors=True)
    arrival = {row: (row[2] + timedelta(delay(row))).strftime("%Y%m%d") for row in rows}
    for name in set(arrival.values()):
        project.parquet(
            f"parts/dt={name}/a.parquet",
            "user_id item_id timestamp",
            [r for r in rows if arrival[r] == name],
        )
    return [
        "interactions.path=parts",
        "interactions.partition={column='dt', format='yyyyMMdd', timezone='UTC'}",
    ]


def test_partitions_by_arrival_limit_what_is_read_and_change_nothing(project):
    log, zone = events(days=8), "timezone=Asia/Shanghai"
    project.log(log)
    project.run("replay", POPULAR, march(6), set=[zone, "output=whole"])
    keys = partitioned(project, log)
    for unneeded in ("01", "02", "07", "08"):
        project.text(f"parts/dt=202603{unneeded}/a.parquet", "not Parquet")
    project.run("replay", POPULAR, march(6), set=[zone, *keys])
    assert project.table("replay", "per_user") == project.table(
        "replay", "per_user", output="whole"
    )

    shutil.rmtree(project.root / "parts/dt=20260304")
    with pytest.raises(rs.NotReady, match=r"no partition dt for 2026-03-04.*allow_gaps"):
        project.run("replay", POPULAR, march(6), set=[zone, *keys])
    assert (
        project.run(
            "replay", POPULAR, march(6), set=[zone, *keys, "interactions.partition.allow_gaps=true"]
        )
        .scores[0]
        .n
    )


def test_a_future_partition_makes_no_day_ready_and_a_null_one_is_read(project):
    keys = partitioned(project, [(1, 1, at(day)) for day in (1, 2, 3, 40_000)])
    project.parquet(
        "parts/dt=__HIVE_DEFAULT_PARTITION__/a.parquet",
        "user_id item_id timestamp",
        [(2, 1, at(2)), (3, 1, None)],
    )
    outcome = project.run("replay", POPULAR, set=keys)
    assert (str(outcome.days), outcome.scores[0].n) == (march(2), 2)
    assert project.quality("replay", "interactions")["rows_without_time"] == 1


def test_a_test_event_stored_among_the_training_days_still_counts(project):
    early = (2, 1, at(3, 0))
    keys = partitioned(
        project, [*((1, 1, at(d)) for d in range(1, 5)), early], lambda r: -2 * (r == early)
    )
    assert project.run("replay", POPULAR, march(3), set=keys).scores[0].n == 2


def test_the_truth_is_read_with_a_filter_that_skips_the_files_of_other_days(project, monkeypatch):
    plans = []

    def evaluate(lists, truth, *arguments, **options):
        plans.append(truth._jdf.queryExecution().optimizedPlan().toString())
        return rs.evaluate_ranking(lists, truth, *arguments, **options)

    monkeypatch.setattr("recevalspark.pipelines.scoring.evaluate_ranking", evaluate)
    project.log()
    project.run("replay", POPULAR, march(4))
    assert re.search(r"timestamp#\d+ >= 2026-03-03 21:00", plans[0])
    assert re.search(r"timestamp#\d+ <= 2026-03-05 03:00", plans[0])


def test_a_nightly_run_reopens_the_days_that_late_events_can_change(project):
    def users():
        return [
            (r["day"].day, r["n"]) for r in project.table("replay", "metrics", "metric = 'hr@2'")
        ]

    log, late = [(1, 1, at(day)) for day in range(1, 6)], (2, 1, at(3))
    keys = [*partitioned(project, log[:4]), "interactions.partition.late_days=1"]
    project.run("replay", POPULAR, set=keys)
    assert users() == [(3, 1)]
    partitioned(project, [*log, late], delay=lambda row: row == late)
    outcome = project.run("replay", POPULAR, set=keys, resume=True)
    assert users() == [(3, 2), (4, 1)]
    assert [row["n"] for row in project.table("replay", "periods", "metric = 'hr@2'")] == [2, 1]
    assert (str(outcome.days), outcome.scores[0].n) == (march(4), 1)


def test_surfaces_are_evaluated_apart(project):
    logs = {"首页": events(seed=1), "cart.v2": [(u, 7 - i, t) for u, i, t in events(seed=2)]}
    project.parquet(
        "log.parquet",
        "user_id item_id timestamp the.surface",
        [(*r, s) for s, own in logs.items() for r in own],
    )
    project.parquet(
        "users.parquet",
        "user_id plan",
        [(user, "free" if user % 2 else None) for user in range(25)],
    )
    keys = ["ranking.by=['the.surface']", "ranking.segments=['plan']", "users.path=users.parquet"]
    outcome = project.run("replay", POPULAR, march(4), set=keys)
    found = {score.segment: score for score in outcome.scores if score.metric == "ndcg@2"}
    expected = {
        surface: reference.replay_popular(log, 4, 2, "ndcg@2") for surface, log in logs.items()
    }
    for surface, users in expected.items():
        assert found[f"the.surface={surface}"].value == approx(sum(users.values()) / len(users))
    assert found["plan=free"].n == sum(user % 2 for users in expected.values() for user in users)
    assert found["plan=(none)"].n + found["plan=free"].n == found["all"].n


def test_each_model_is_scored_on_the_requests_it_served(project):
    served = [
        ("r1", "a", at(2, 23.9)),
        ("r2", "a", at(2)),
        ("r3", "a", at(2)),
        ("r4", "b", at(2)),
        ("r5", "b", at(2)),
        ("r6", "b", at(3)),
    ]
    project.parquet(
        "lists.parquet", "request_id model timestamp items", [(*row, [1, 2]) for row in served]
    )
    clicks = [
        (1, 1, at(3, 0.1), "r1"),
        (1, 9, at(2), "r2"),
        (2, 1, at(2), "r3"),
        (2, 9, at(2), "r4"),
        (2, 1, at(3), "r6"),
        (3, 1, at(2), "lost"),
    ]
    project.parquet("log.parquet", "user_id item_id timestamp request_id", clicks)
    keys = [
        "models={live={kind='snapshots', path='lists.parquet'}}",
        "ranking.unit=request_id",
        "ranking.baseline=a",
    ]
    outcome = project.run("replay", POPULAR, march(2), set=keys)
    a, b = (score for score in outcome.scores if score.metric == "hr@2")
    _, error, _ = reference.clustered([(1, 1), (1, 0), (2, 1)])
    assert (a.value, a.n, a.ci_high) == approx((2 / 3, 3, 2 / 3 + stats.t.ppf(0.975, 1) * error))
    assert (b.value, b.n, b.diff) == approx((0, 1, -2 / 3))
    counts = project.quality("replay", "interactions")
    assert (counts["requests"], counts["rows_of_no_request_that_day"]) == (5, 1)


def test_a_time_split_credits_a_click_until_the_end_of_the_next_day(project):
    served = [(request, at(2), [1]) for request in ("soon", "late")]
    project.parquet("lists.parquet", "request_id timestamp items", served)
    clicks = [(1, 1, at(3), "soon"), (2, 1, at(4), "late"), (3, 1, at(5), "after")]
    project.parquet("log.parquet", "user_id item_id timestamp request_id", clicks)
    keys = ["models={live={kind='snapshots', path='lists.parquet'}}", "ranking.unit=request_id"]
    project.run("offline", POPULAR, march(4), set=[*keys, "split={test_days=3}"])
    assert [row["request_id"] for row in project.table("offline", "per_user")] == ["soon"]
    counts = project.quality("offline", "interactions")
    assert (counts["requests"], counts["rows_of_no_request_that_day"]) == (2, 1)


def test_rows_kept_from_training_are_counted_and_a_clean_log_passes_its_gate(project):
    rows = [(1, item, 1, at(day)) for day, item in ((1, 1), (1, 8), (1, 9), (2, 9), (3, 1))]
    project.parquet("log.parquet", "user_id item_id relevance timestamp", rows)
    keys = [
        "interactions.train_where=item_id < 8",
        "gates=[{check='rows_without_relevance', max=0}]",
    ]
    assert not project.run("replay", POPULAR, march(2), set=keys).gate_failed
    assert project.quality("replay", "interactions")["train_rows_filtered"] == 2
