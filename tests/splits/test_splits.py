import math
import random
from collections import Counter
from dataclasses import replace
from datetime import date

import pytest
from chispa import assert_df_equality
from pytest import approx

import recevalspark as rs
from tests.support import at, frame

PAIRS = "user_id int, item_id int"
ROWS = [(user, item % 17) for user in range(60) for item in range(user, user + 20)]


def sides(fold):
    return [
        Counter((int(r.user_id), int(r.item_id)) for r in s.collect())
        for s in (fold.train, fold.test)
    ]


@pytest.mark.parametrize(
    "protocol", [rs.HoldOut(), rs.KFold(2, seed=1), rs.Bootstrap(), rs.LeaveLastOut()]
)
def test_folds_depend_on_content_alone(spark, protocol):
    shuffled = [(str(user), float(item)) for user, item in random.Random(0).sample(ROWS, len(ROWS))]
    other = frame(spark, "user_id string, item_id double", shuffled).repartition(7)
    assert sides(protocol.split(frame(spark, PAIRS, ROWS))[-1]) == sides(protocol.split(other)[-1])


def test_hold_out_keeps_a_repeated_pair_on_one_side(spark):
    log = frame(spark, PAIRS, ROWS)
    train, test = sides(rs.HoldOut(0.3).split(log)[0])
    assert train + test == Counter(ROWS)
    assert not train & test
    assert test.total() / len(ROWS) == approx(0.3, abs=0.04)
    assert sides(rs.HoldOut(0.3, seed=1).split(log)[0])[1] != test


def test_k_fold_tests_each_user_once(spark):
    folds = rs.KFold(3, key="user").split(frame(spark, PAIRS, ROWS))
    assert [fold.name for fold in folds] == ["fold_1", "fold_2", "fold_3"]
    tested = Counter()
    for train, test in map(sides, folds):
        assert train + test == Counter(ROWS)
        assert not {user for user, _ in train} & {user for user, _ in test}
        tested += test
    assert tested == Counter(ROWS)


def test_bootstrap_draws_exactly_n_and_tests_the_rest(spark):
    folds = rs.Bootstrap(rounds=2).split(spark.range(4000).selectExpr("id user_id", "id item_id"))
    rounds = [sides(fold) for fold in folds]
    for train, test in rounds:
        assert train.total() == len(train) + test.total() == 4000
        assert not train & test
        assert test.total() / 4000 == approx(1 / math.e, abs=0.02)
    assert rounds[0] != rounds[1]
    assert "SinglePartition" not in folds.rows._jdf.queryExecution().executedPlan().toString()


def test_leave_last_out_breaks_and_counts_ties(spark):
    rows = [(1, 1, 1, "1"), (1, 2, 2, "1"), (2, 1, 3, "1"), (2, 2, 4, "10"), (2, 3, 4, "9")]
    folds = rs.LeaveLastOut(tie_break="line").split(
        frame(spark, f"{PAIRS}, timestamp int, line string", rows)
    )
    expected = frame(spark, f"{PAIRS}, timestamp int, line string", [rows[1], rows[3]])
    assert_df_equality(folds[0].test, expected, ignore_row_order=True, ignore_nullable=True)
    assert folds.counts() == {"users_tied_for_last": 1, "train_rows_from_the_future": 2}
    stored = replace(folds, rows=folds.rows.where("user_id = 1"))
    assert set(stored.counts().values()) == {0}


def test_the_last_event_is_found_by_time_not_by_spelling(spark):
    def last(*times):
        rows = [(1, item, time) for item, time in enumerate(times)]
        log = frame(spark, "user_id int, item_id int, timestamp string", rows)
        return rs.LeaveLastOut().split(log)[0].test.first().item_id

    assert last("999999999", "1000000000") == last("2026-3-9", "2026-03-10 08:00") == 1
    with pytest.raises(Exception, match="neither a number nor an ISO time"):
        last("09/03/2026", "01/04/2026")


def test_the_row_at_the_cut_is_tested(spark):
    midnight = int(at(10, 0).timestamp())
    log = frame(spark, "timestamp long", [(midnight + step,) for step in (-1, 0, 0, 1)] + [(None,)])
    folds = rs.TimeSplit(1, 1, "2026-03-10", time_format="seconds").split(log)
    assert (folds[0].train.count(), folds[0].test.count()) == (1, 3)
    assert folds.counts() == {"rows_without_time": 1}


def test_a_time_split_leaves_out_the_last_day_of_the_log(spark):
    [fold] = rs.TimeSplit(3, 2).split(
        frame(spark, "timestamp timestamp", [(at(d),) for d in range(1, 10)])
    )
    assert [[row.day.day for row in side.collect()] for side in (fold.train, fold.test)] == [
        [4, 5, 6],
        [7, 8],
    ]


@pytest.mark.parametrize(
    ("train_days", "trained"), [(2, [[2, 3], [3, 4]]), ("all", [[1, 2, 3], [1, 2, 3, 4]])]
)
def test_replay_trains_on_the_days_before(spark, train_days, trained):
    log = frame(spark, "day date", [(date(2026, 3, day),) for day in range(1, 7)])
    folds = rs.Replay("2026-03-04", "2026-03-05", train_days).split(log)
    assert [[row.day.day for row in fold.train.collect()] for fold in folds] == trained
    assert [[row.day.day for row in fold.test.collect()] for fold in folds] == [[4], [5]]


@pytest.mark.parametrize(
    ("kind", "text", "options", "day"),
    [
        ("timestamp", "2026-03-01T23:30:00Z", {}, 1),
        ("timestamp", "2026-03-01T23:30:00Z", {"timezone": "Asia/Tokyo"}, 2),
        ("timestamp", "2026-03-09T04:30:00Z", {"timezone": "America/New_York"}, 9),
        ("timestamp", "2026-03-02T02:59:59Z", {"day_starts_at": "03:00"}, 1),
        ("timestamp_ntz", "2026-03-01T23:30:00", {"timezone": "Asia/Tokyo"}, 1),
        ("string", "2026-03-01 23:30", {"timezone": "Asia/Tokyo"}, 1),
        ("string", "2026-03-01T23:30Z", {"timezone": "Asia/Tokyo"}, 2),
        ("string", "2026-03-01T23:30:00.123456789-05:00", {}, 2),
        ("string", "2026-03-02", {"day_starts_at": "03:00"}, 2),
        ("string", "02/03/2026 23:30", {"time_format": "dd/MM/yyyy HH:mm"}, 2),
        ("int", 20260302, {"time_format": "yyyyMMdd"}, 2),
        ("long", 1772366400000, {"time_format": "millis"}, 1),
    ],
)
def test_the_calendar_decides_the_day_and_the_session_does_not(spark, kind, text, options, day):
    folds = rs.Replay("2026-03-01", "2026-03-10", **options).split(
        frame(spark, f"timestamp {kind}", [(text,)])
    )
    assert [row.day for row in folds.test.select("day").collect()] == [date(2026, 3, day)]


def test_a_day_that_has_begun_stays_begun_when_the_clock_is_put_back(spark):
    """New York's clocks showed 01:15 at 05:15 and again at 06:15 UTC, and 01:30 between them."""
    times = ["05:15", "05:30", "06:15", "06:45"]
    log = frame(spark, "timestamp timestamp", [(f"2025-11-02T{time}:00Z",) for time in times])
    options = {"timezone": "America/New_York", "day_starts_at": "01:30"}
    [fold] = rs.Replay("2025-11-02", "2025-11-02", **options).split(log)
    assert (fold.train.count(), fold.test.count()) == (1, 3)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (rs.KFold(1), "at least 2"),
        (rs.KFold(100_000), "over the limit"),
        (rs.HoldOut(30), "between 0 and 1"),
        (rs.Replay("2006-03-01", "2026-03-05"), "Check the years"),
        (rs.Replay("2026-03-01", "2026-03-05", 0), "train_days"),
    ],
)
def test_senseless_protocols_are_refused(spark, protocol, message):
    with pytest.raises(rs.InputError, match=message):
        protocol.split(frame(spark, f"{PAIRS}, day date", []))
