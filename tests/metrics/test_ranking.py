import math
import random
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from pyspark.sql import functions as F
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import recevalspark as rs
from recevalspark.metrics import heap
from recevalspark.metrics.accuracy import ACCURACY
from tests import reference
from tests.support import frame, values

FAMILIES = [
    "hr",
    "precision",
    "recall",
    "f1",
    "map",
    "map_trec",
    "ndcg",
    "ndcg_graded",
    "ndcg_exp",
    "mrr",
]
POOL = [*map(str, range(8, 14)), "-3", "007", "7", "a", "B", "é", "12345678901234567890"]


@pytest.mark.parametrize(
    "labels",
    [
        [f"{name}@{k}" for name in FAMILIES for k in (1, 4)],
        ["map", "map_trec", "ndcg", "ndcg_exp", "mrr"],
        [f"{name}@{k}" for name in ("map", "ndcg", "mrr", "recall") for k in (1, 4)],
    ],
)
def test_every_shape_equals_the_reference_on_generated_cases(spark, labels, monkeypatch):
    """Shuffled scores are sorted. The others go through the heap, here despite their ties."""
    monkeypatch.setattr(heap, "_FEW_TIES", math.inf)
    rng = random.Random(1)
    scores = [0.0, -0.0, 0.5, 0.5, 1.0, None, math.nan]
    scored, ranked, truth, lists = [], [], [], defaultdict(dict)
    for user in range(300):
        entries = [
            (rng.choice(POOL), rng.choice(scores) if user % 2 else rng.random())
            for _ in range(rng.randrange(12))
        ]
        scored += [(user, *entry) for entry in entries]
        for model in ("score", "heap", "array"):
            lists[model][user] = reference.by_score(entries)
        lists["rank"][user] = [
            item if rng.random() < 0.8 else None for item in lists["score"][user]
        ]
        ranked += [
            (user, item, place + 1) for place, item in enumerate(lists["rank"][user]) if item
        ]
        truth += [(user, rng.choice(POOL), rng.randrange(4)) for _ in range(rng.randrange(7))]
    rng.shuffle(scored)
    grades = defaultdict(dict)
    for user, item, grade in truth:
        if grade:
            grades[user][item] = max(grade, grades[user].get(item, 0))
    by_score = frame(spark, "user_id int, item_id string, score double", scored)
    models = {
        "score": by_score.repartition(3),
        "heap": by_score,
        "rank": frame(spark, "user_id int, item_id string, rank int", ranked),
        "array": frame(spark, "user_id long, items array<string>", lists["array"].items()),
    }
    events = frame(spark, "user_id int, item_id string, relevance int", truth)
    with rs.evaluate_ranking(models, events, labels) as ranking:
        rows = ranking.per_user.collect()
        assert len(rows) == 4 * len(grades)
        expected = defaultdict(list)
        for row in rows:
            for label in labels:
                value = reference.ranking_metric(
                    label, lists[row.model][row.user_id], grades[row.user_id]
                )
                assert row[label.replace("@", "_at_")] == approx(value, abs=1e-12), (label, row)
                expected[row.model, label].append(value)
        for score in ranking.scores:
            sample = expected[score.model, score.metric]
            bounds = stats.ttest_1samp(sample, 0).confidence_interval()
            if score.metric.startswith("hr"):
                bounds = proportion_confint(sum(sample), len(sample), method="wilson")
            assert (score.value, score.ci_low, score.ci_high) == approx(
                (np.mean(sample), *bounds), abs=1e-9
            )


@pytest.mark.parametrize(
    ("output", "judgements", "run", "level"),
    [
        ("out.test.aq", "qrels.test", "results.test", 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 2),
    ],
)
def test_per_user_values_equal_trec_eval(spark, real_data, output, judgements, run, level):
    def lines(name):
        return [line.split() for line in (real_data / "trec_eval" / name).read_text().splitlines()]

    documents = defaultdict(list)
    for query, _, document, _, score, *_ in lines(run):
        documents[query].append((float(score), document))
    lists = frame(
        spark,
        "user_id string, item_id string, rank int",
        [
            (q, d, i + 1)
            for q, found in documents.items()
            for i, (_, d) in enumerate(sorted(found, reverse=True))
        ],
    )
    truth = frame(
        spark,
        "user_id string, item_id string, relevance int",
        [(q, d, int(g)) for q, _, d, g in lines(judgements)],
    )
    published = {(name, query): value for name, query, value in lines(output)}
    binary = {
        "map_trec": "map",
        "mrr": "recip_rank",
        "precision@10": "P_10",
        "recall@100": "recall_100",
    }
    binary |= {"hr@5": "success_5", "map_trec@20": "map_cut_20"}
    for names, minimum in (
        (binary, level),
        ({"ndcg_graded": "ndcg", "ndcg_graded@10": "ndcg_cut_10"}, None),
    ):
        with rs.evaluate_ranking(lists, truth, names, min_relevance=minimum) as ranking:
            rows = ranking.per_user.collect()
        assert len(rows) >= 2
        for row in rows:
            for label, name in names.items():
                theirs = float(published.get((name, row.user_id), 0))
                assert row[label.replace("@", "_at_")] == approx(theirs, abs=5.1e-5)


@pytest.mark.parametrize("shapes", [["score"], ["score", "array"]])
def test_seen_items_leave_generated_lists_with_gaps_and_repeats(spark, shapes):
    rng = random.Random(3)
    lists = {user: rng.choices([None, *range(9)], k=rng.randrange(12)) for user in range(200)}
    seen, truth = ({u: rng.sample(range(9), rng.randrange(5)) for u in lists} for _ in range(2))
    scored = [(u, item, -place) for u in lists for place, item in enumerate(lists[u])]
    models = {
        "score": frame(spark, "user_id int, item_id int, score double", scored),
        "array": frame(spark, "user_id int, items array<int>", lists.items()),
    }
    train, test = (
        frame(spark, "user_id int, item_id int", [(u, item) for u in own for item in own[u]])
        for own in (seen, truth)
    )
    chosen = {shape: models[shape] for shape in shapes}
    with rs.evaluate_ranking(chosen, test, "map@4", train=train, exclude_seen=True) as ranking:
        found = {(r.model, r.user_id): (r.list_length, r[-1]) for r in ranking.per_user.collect()}
        counts = {count.check: count.count for count in ranking.counts}
    lost = [set(truth[user]) & set(seen[user]) for user in lists]
    assert counts["relevant_items_seen"] == sum(map(len, lost))
    assert counts["users_with_only_seen_truth"] == sum(
        0 < len(items) == len(truth[user]) for user, items in enumerate(lost)
    )
    expected = {}
    for shape, user in product(shapes, lists):
        gone = [*seen[user], *[None] * (shape == "score")]
        top = [item for item in lists[user] if item not in gone][:4]
        if relevant := dict.fromkeys(set(truth[user]) - set(gone), 1):
            value = reference.ranking_metric("map@4", top, relevant)
            expected[shape, user] = len(top) - top.count(None), approx(value)
    assert found == expected


@pytest.mark.parametrize("k", [63, 64])
def test_a_hit_counts_at_every_position_down_to_k(spark, k):
    lists = spark.range(1, 70).selectExpr("id user_id", "sequence(1L, 69L) items")
    truth = spark.range(1, 70).selectExpr("id user_id", "id item_id")
    with rs.evaluate_ranking(lists, truth, f"mrr@{k}") as ranking:
        found = {row.user_id: (row.first_hit, row[-1]) for row in ranking.per_user.collect()}
    assert found == {p: (p, approx(1 / p)) if p <= k else (None, 0) for p in range(1, 70)}


def test_copies_of_many_models_lists_are_refused_before_they_multiply(spark):
    """Joined as they are, these would be 100 ** 6 rows."""
    lists = spark.range(100).selectExpr("1 user_id", "array(id) items")
    truth = spark.range(1).selectExpr("1 user_id", "id item_id")
    with pytest.raises(rs.InputError, match="more than one items array"):
        rs.evaluate_ranking(dict.fromkeys("abcdef", lists), truth, "hr@1")


def test_whole_number_ids_are_found_down_to_the_deepest_pivot(spark):
    lists = spark.range(60 * 60).selectExpr("id div 60 user_id", "id % 60 item_id")
    truth = spark.range(60).selectExpr("id user_id", "id item_id")
    with rs.evaluate_ranking(lists.selectExpr("*", "item_id + 1 rank"), truth, "mrr@50") as ranking:
        assert values(ranking) == approx({"mrr@50": sum(1 / n for n in range(1, 51)) / 60})


def reciprocal_ranks(spark, places):
    """Lists that put item 0 at the given place, for rows of (user, fold, place)."""
    return frame(spark, "user_id int, fold int, rank int", places).withColumn("item_id", F.lit(0))


def test_comparisons_equal_scipy_and_pooled_errors_are_clustered(spark):
    rng = random.Random(2)
    active = [(user, fold) for user in range(60) for fold in range(3) if rng.random() < 0.7]
    places = {
        m: {key: rng.randint(1, top) for key in active} for m, top in (("a", 5), ("b", 4), ("c", 3))
    }
    models = {
        m: reciprocal_ranks(spark, [(*key, p) for key, p in own.items()])
        for m, own in places.items()
    }
    truth = frame(spark, "user_id int, fold int, item_id int", [(*key, 0) for key in active])
    with rs.evaluate_ranking(models, truth, "mrr", baseline="a") as ranking:
        first = {score.model: score for score in ranking.fold_scores if score.fold == "0"}
        pooled = {row.model: row for row in ranking.comparisons.collect()}
        overall = ranking.scores[0]
    sample = {m: [1 / p for (_, fold), p in own.items() if fold == 0] for m, own in places.items()}
    tests = [stats.ttest_rel(sample[m], sample["a"]) for m in "bc"]
    adjusted = multipletests([test.pvalue for test in tests], method="holm")[1]
    for model, test, p in zip("bc", tests, adjusted, strict=True):
        score = first[model]
        assert (score.p_value, score.p_adjusted) == approx((test.pvalue, p), rel=1e-8)
        assert (score.diff_low, score.diff_high) == approx(tuple(test.confidence_interval()))
        assert score.lift == approx(np.mean(sample[model]) / np.mean(sample["a"]) - 1)

    mean, error, users = reference.clustered([(u, 1 / p) for (u, _), p in places["a"].items()])
    assert (overall.value, overall.ci_high) == approx(
        (mean, mean + stats.t.ppf(0.975, users - 1) * error)
    )
    mean, error, users = reference.clustered(
        [(k[0], 1 / places["c"][k] - 1 / places["a"][k]) for k in active]
    )
    assert (pooled["c"].diff, pooled["c"].p_value) == approx(
        (mean, 2 * stats.t.sf(abs(mean) / error, users - 1))
    )


@pytest.mark.parametrize("label", ["map@5", "ndcg_graded@5"])
def test_comparisons_pair_each_user_with_their_own_baseline_hits(spark, label):
    """The baseline is the second model, and each model leaves some users without a list."""
    rng, users = random.Random(5), range(150)
    grades = {
        u: {item: rng.randint(1, 3) for item in rng.sample(range(8), 1 + u % 3)} for u in users
    }
    lists = {m: {u: rng.sample(range(8), 5) for u in rng.sample(users, 130)} for m in "ab"}
    models = {m: frame(spark, "user_id int, items array<int>", lists[m].items()) for m in lists}
    rows = [(user, *entry, user % 2) for user in users for entry in grades[user].items()]
    truth = frame(spark, "user_id int, item_id int, relevance int, odd int", rows)
    with rs.evaluate_ranking(models, truth, label, baseline="b", segments=["odd"]) as ranking:
        found = {score.segment: score for score in ranking.scores if score.model == "a"}
    for segment, members in {"all": users, "odd=1": users[1::2]}.items():
        own, base = (
            [reference.ranking_metric(label, lists[m].get(u, []), grades[u]) for u in members]
            for m in "ab"
        )
        score, test = found[segment], stats.ttest_rel(own, base)
        assert (score.n, score.value) == (len(members), approx(np.mean(own)))
        assert (score.diff_low, score.diff_high) == approx(tuple(test.confidence_interval()))


def test_equally_good_models_differ_one_time_in_twenty(spark):
    """600 worlds as segments. A user suits one model on all four days, which fools a naive test."""
    days = spark.range(600 * 60 * 4).selectExpr(
        "id div 4 AS user_id", "int(id % 4) AS fold", "id div 240 AS world", "0 AS item_id"
    )

    def model(seed):
        skill = F.pmod(F.xxhash64(F.lit(seed), "user_id"), F.lit(2)) * 800 + 100
        hits = F.pmod(F.xxhash64(F.lit(seed), "user_id", "fold"), F.lit(1000)) < skill
        return days.select("user_id", "fold", F.array((~hits).cast("int")).alias("items"))

    with rs.evaluate_ranking(
        {"a": model(1), "b": model(2)}, days, "hr@1", baseline="a", segments=["world"]
    ) as r:
        for scores in ([s for s in r.fold_scores if s.fold == "0"], r.scores):
            own = [s for s in scores if s.model == "b" and s.segment != "all"]
            assert len(own) == 600
            assert 0.025 < np.mean([s.p_value < 0.05 for s in own]) < 0.075
            assert 0.925 < np.mean([s.ci_low < 0.5 < s.ci_high for s in own]) < 0.975
            assert 0.925 < np.mean([s.diff_low < 0 < s.diff_high for s in own]) < 0.975


def test_beyond_accuracy_by_hand(spark):
    arrays, pairs = "user_id int, items array<string>", "user_id int, item_id string"
    models = {
        "base": frame(spark, arrays, [(1, list("ab")), (2, list("ab"))]),
        "new": frame(spark, arrays, [(1, list("acd")), (2, list("bz"))]),
    }
    train = frame(spark, pairs, [(9, item) for item in "aaaabbcd"])
    kinds = frame(
        spark,
        "item_id string, categories array<string>",
        [("a", ["x"]), ("b", ["x"]), ("c", ["x", "y"])],
    )
    labels = [
        f"{name}@2"
        for name in ("coverage", "novelty", "popularity", "gini", "diversity", "overlap")
    ]
    truth = frame(spark, pairs, [(1, "a"), (2, "c"), (3, "a")])
    with rs.evaluate_ranking(
        models, truth, labels, train=train, categories=kinds, baseline="base"
    ) as r:
        assert list(values(r, model="base").values()) == approx([2 / 4, 1.5, 3, 0.5, 0, 1])
        assert list(values(r, model="new").values()) == approx(
            [3 / 4, (1 + 3 + 2 + 3) / 4, (4 + 1 + 2 + 0) / 4, 0.25, 1 - math.sqrt(0.5), 0.5]
        )


def test_beyond_accuracy_counts_an_item_once_at_its_first_slot(spark):
    """The lists have gaps and repeats, and only the items table has its ids as text."""
    rng = random.Random(4)
    lists = {
        model: {user: rng.choices([None, *range(7)], k=rng.randrange(7)) for user in range(100)}
        for model in "ab"
    }
    models = {m: frame(spark, "user_id int, items array<int>", lists[m].items()) for m in lists}
    truth = spark.range(100).selectExpr("id user_id", "0 item_id")
    train = spark.range(7).selectExpr("explode(sequence(0L, id)) user_id", "id item_id")
    kinds = spark.range(7).selectExpr("string(id) item_id", "array(id % 2) categories")
    labels = ["popularity@3", "overlap@3", "diversity@3", "hr@6"]
    with rs.evaluate_ranking(
        models, truth, labels, train=train, categories=kinds, baseline="a"
    ) as r:
        rows = r.per_user.collect()
    assert len(rows) == 200
    for row in rows:
        top, base = ({*lists[model][row.user_id][:3]} - {None} for model in (row.model, "a"))
        samples = (
            [item + 1 for item in top],
            [item in base for item in top],
            [(one - other) % 2 for one, other in combinations(top, 2)],
        )
        assert row[-4:-1] == approx([np.mean(x) if x else None for x in samples]), row


def test_a_fold_with_no_training_item_listed_covers_nothing(spark):
    lists = frame(spark, "fold int, user_id int, items array<int>", [(0, 1, [1, 2]), (1, 1, [9])])
    truth = spark.range(2).selectExpr("int(id) fold", "1 user_id", "1 item_id")
    train = spark.range(1, 3).selectExpr("1 user_id", "id item_id")
    with rs.evaluate_ranking(lists, truth, ["coverage@2", "gini@2"], train=train) as ranking:
        assert [score.value for score in ranking.fold_scores] == [1, 0, 0, None]
        assert values(ranking)["coverage@2"] == 0.5


def test_a_segment_is_the_value_on_the_users_first_day(spark):
    rows = [(1, 1, "2026-03-01", "mobile"), (1, 2, "2026-03-02", "desktop")]
    truth = frame(spark, "user_id int, item_id int, day date, device string", rows)
    lists = frame(spark, "user_id int, items array<int>", [(1, [1])])
    with rs.evaluate_ranking(lists, truth, "hr@1", segments=["device"]) as ranking:
        assert ranking.per_user.first().device == "mobile"


def test_precision_against_recall_by_k(spark):
    lists = frame(spark, "user_id int, items array<int>", [(1, [1, 0, 2]), (2, [0, 0, 0])])
    truth = frame(spark, "user_id int, item_id int", [(1, 1), (1, 2), (2, 1)])
    with rs.evaluate_ranking(lists, truth, "hr@3") as ranking:
        points = [(row.point, row.x, row.y) for row in ranking.curves.collect()]
    assert points == [(1, 1 / 4, 1 / 2), (2, 1 / 4, 1 / 4), (3, 1 / 2, approx(1 / 3))]


def test_a_users_metric_is_one_definition(spark, monkeypatch):
    monkeypatch.setitem(ACCURACY, "rbp", None)
    rs.ranking_metric("rbp")(lambda hits: hits.sum(0.5 * F.pow(0.5, hits.position - 1)))
    lists = frame(spark, "user_id int, model string, items array<int>", [(1, "m", [1, 0, 2])])
    with rs.evaluate_ranking(
        lists, frame(spark, "user_id int, item_id int", [(1, 1), (1, 2)]), "rbp@3"
    ) as r:
        assert values(r, model="m") == {"rbp@3": 0.5 + 0.125}


def test_a_segment_with_too_many_values_is_refused(spark):
    truth = spark.range(5000).selectExpr("id user_id", "id item_id", "id email")
    with pytest.raises(rs.InputError, match=r"Values of email.*over the limit"):
        rs.evaluate_ranking(
            truth.selectExpr("user_id", "array(1) items"), truth, "hr@1", segments=["email"]
        )


def test_calls_leave_the_session_as_they_found_it(spark):
    def state():
        return sorted(
            spark.sql("SET").collect()
        ), spark._jsparkSession.sharedState().cacheManager().isEmpty()

    spark.catalog.clearCache()
    before = state()
    rows = spark.range(20).selectExpr(
        "id % 4 user_id", "id item_id", "id / 20 score", "id % 2 label"
    )
    with rs.evaluate_ranking(rows, rows, ["hr@1", "novelty@1"], train=rows):
        assert not state()[1]
    rs.evaluate_predictions(rows, ["roc_auc", "mrr"]).close()
    rs.compare_arms(rows.drop("user_id"), {"m": rs.Mean("score")}, arm="label", control="0")
    with pytest.raises(rs.InputError):
        rs.evaluate_ranking(rows.withColumn("rank", F.lit(1)), rows, "hr@1")
    assert state() == before
