import math
import sys
from collections import Counter, defaultdict
from random import Random

import pytest
from pytest import approx

import recevalspark as rs
from recevalspark.models.als import als
from recevalspark.models.item_knn import item_knn
from recevalspark.models.popular import random
from recevalspark.models.task import Task
from recevalspark.splits.folds import single_fold
from tests import reference
from tests.support import POPULAR, at, frame, march


def task(spark, train, test, k=2):
    rows = [(*row, False) for row in train] + [(*row, True) for row in test]
    log = frame(spark, "user_id string, item_id string, held boolean", rows)
    return Task(single_fold(log, "only", log.held), k)


def test_item_knn_equals_cosine_by_hand(spark):
    histories = {"u": "ab", "v": "abc", "w": "ac", "x": "cd", "y": "b", "z": "bd"}
    train = [(user, item) for user, items in histories.items() for item in items]
    users = defaultdict(set)
    for user, item in train:
        users[item].add(user)

    def cosine(one, other):
        return len(users[one] & users[other]) / math.sqrt(len(users[one]) * len(users[other]))

    scores = [(item, sum(cosine(item, own) for own in "cd" if own != item)) for item in "abcd"]
    lists = item_knn(task(spark, train, [("x", "a"), ("cold", "a")], k=3)).orderBy("rank").collect()
    assert [(row.user_id, row.item_id) for row in lists] == [
        ("x", i) for i in reference.by_score(scores)[:3]
    ]


def test_item_knn_equals_a_full_sort_on_generated_histories(spark):
    rng = Random(0)
    histories = {f"u{user}": rng.sample("abcdefghijklmn", rng.randint(1, 4)) for user in range(40)}
    train = [(user, item) for user, items in histories.items() for item in items]
    users = {item: {user for user, own in train if own == item} for _, item in train}

    def neighbours(source):
        cosines = {
            item: both / math.sqrt(len(own) * len(users[source]))
            for item, own in users.items()
            if item != source and (both := len(own & users[source]))
        }
        return {
            item: round(cosines[item] * 1e7) for item in reference.by_score(cosines.items())[:5]
        }

    expected = []
    for user, items in histories.items():
        scores = sum((Counter(neighbours(item)) for item in items), Counter())
        best = reference.by_score(scores.items())[:3]
        expected += [(user, item, rank) for rank, item in enumerate(best, 1)]
    lists = item_knn(task(spark, train, train, k=3), neighbours=5).drop("fold")
    assert sorted(map(tuple, lists.collect())) == sorted(expected)


def test_item_knn_caps_a_heavy_user(spark):
    train = [("heavy", str(item)) for item in range(3000)]
    assert item_knn(task(spark, train, [("heavy", "1")], k=100), max_history=5).count() == 5


def test_item_knn_keeps_the_latest_days_of_a_history(spark):
    """Only b and c are left of the ten days, whatever the log's own `age` column says."""
    rows = [("u", item, march(day), 0) for day, item in enumerate("defghijkbc", 1)]
    log = frame(
        spark,
        "user_id string, item_id string, day date, age int",
        [*rows, ("u", "z", march(20), 0)],
    )
    latest = Task(single_fold(log, "only", log.item_id == "z"), k=9, by=["age"])
    assert {row.item_id for row in item_knn(latest, max_history=2).collect()} == {"b", "c"}


def test_als_learns_two_tastes_from_text_ids(spark, tmp_path):
    train = [
        (f"{t}{u}", f"{t}-{i}") for t in "ab" for u in range(8) for i in range(4) if (u + i) % 4
    ]
    test = [("a0", "a-0"), ("b1", "b-3"), ("cold", "a-0")]
    lists = als(task(spark, train, test, k=4), str(tmp_path), rank=2, maxIter=15, seed=0).collect()
    assert spark.sparkContext.getCheckpointDir() is None
    assert (
        sorted((row.user_id, row.item_id[0]) for row in lists)
        == [("a0", "a")] * 4 + [("b1", "b")] * 4
    )


def test_random_lists_are_distinct_items_and_spread_evenly(spark):
    train, test = (
        [("u", str(item)) for item in range(10)],
        [(str(user), "0") for user in range(1000)],
    )
    lists = [row["items"] for row in random(task(spark, train, test, k=3)).collect()]
    assert {len(set(items)) for items in lists} == {3}
    assert [sum(str(i) in items for items in lists) for i in range(10)] == approx(
        [300] * 10, abs=50
    )


def test_a_model_lists_k_unseen_items_however_much_others_have_seen(project):
    """User 1 has seen 1 to 4, so `popular` holds five items. User 2 gets only the first."""
    train = [(1, item, at(1)) for item in (1, 2, 3, 4)] + [(2, 5, at(1)), (3, 9, at(1))]
    project.log([*train, *((2, item, at(2)) for item in (1, 2, 3)), (2, 1, at(3))])
    changes = ["ranking={metrics=['recall@3'], exclude_seen=true}"]
    changes += ["models={popular={kind='popular', k=1}, random={kind='random', k=1}}"]
    project.run("replay", POPULAR, march(2), set=changes)
    found = {row["model"]: row for row in project.table("replay", "per_user")}
    assert [row["list_length"] for row in found.values()] == [1, 1]
    assert found["popular"]["recall_at_3"] == approx(1 / 3)


def test_no_row_from_the_test_day_or_later_reaches_a_model(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    project.log(
        [
            (1, item, at(day, hour))
            for day in range(1, 7)
            for item, hour in ((0, 0), (1, 23.999), (9, 5))
        ]
    )
    project.text(
        "spy.py",
        "seen = []\n"
        "def recommend(train, users, k):\n"
        "    rows = train.selectExpr('unix_seconds(timestamp)', 'item_id').collect()\n"
        "    seen.append((min(rows)[0], max(rows)[0], {row[1] for row in rows}, users.columns, k))\n"
        "    return users.selectExpr('user_id', 'array(7, 1) AS items')\n",
    )
    model = [
        "models.popular={kind='python', function='spy:recommend'}",
        "interactions.train_where=item_id < 9",
    ]
    outcome = project.run("replay", POPULAR, start=march(4), end=march(5), set=model)
    expected = [
        (at(d - 2, 0).timestamp(), int(at(d - 1, 23.999).timestamp()), {0, 1}, ["user_id"], 2)
        for d in (4, 5)
    ]
    assert sys.modules.pop("spy").seen == expected
    assert [score.value for score in outcome.scores] == approx(
        [1, (1 / math.log2(3)) / (1 + 1 / math.log2(3))]
    )


def test_a_function_that_cannot_be_imported_is_an_input_error(project):
    project.log()
    with pytest.raises(rs.InputError, match="Cannot load nowhere:f"):
        project.run("replay", POPULAR, set=["models.popular={kind='python', function='nowhere:f'}"])
