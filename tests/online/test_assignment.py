from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F
from pytest import approx
from scipy.stats import chi2_contingency

import recevalspark as rs
from recevalspark.online.assignment import audit
from tests.serving.test_serving import VECTORS
from tests.support import frame, march

LAYERS = """
[layers.ranking.deep]
buckets = [0, 4000]
arms = { control = 2, "新" = 1, third = 0.5 }
[layers.ranking.wide]
buckets = [5000, 10000]
arms = { control = 1, new = 1 }
[layers.ui.big]
buckets = [0, 10000]
arms = { control = 1, new = 1 }
"""


def test_published_vectors_in_spark(spark):
    row = (
        spark.range(1)
        .select(*(rs.bucket_column(salt, F.lit(unit)) for salt, unit, _ in VECTORS))
        .first()
    )
    assert list(row) == [expected for *_, expected in VECTORS]


@settings(max_examples=6)
@given(
    st.lists(st.text(min_size=1), min_size=20, max_size=40)
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=20, max_size=40),
    st.text(min_size=1),
    st.lists(st.floats(0.1, 9), min_size=1, max_size=4),
    st.integers(1, 9999),
)
def test_spark_and_python_assign_alike(spark, units, salt, weights, cut):
    arms = {f"arm {index}": weight for index, weight in enumerate(weights)}
    layer = rs.Layer(
        salt, [rs.Experiment("low", (0, cut), arms), rs.Experiment("high", (cut, 10_000), arms)]
    )
    users = frame(spark, f"user_id {'string' if isinstance(units[0], str) else 'long'}", zip(units))
    assigned = rs.assign_users(users, [layer])
    assert "Python" not in assigned._jdf.queryExecution().executedPlan().toString()
    assert [(row.experiment, row.arm) for row in assigned.collect()] == [
        layer.assign(unit) for unit in units
    ]


def test_the_job_publishes_what_a_server_would_assign_with_an_audit(project):
    project.parquet(
        "users.parquet", "user_id", [(user % 3000,) for user in range(3100)] + [(None,)]
    )
    outcome = project.run("assign", '[users]\npath = "users.parquet"' + LAYERS, march(1))
    layers = rs.load_layers("nightly.toml")
    served = {user: rs.assign(layers, user) for user in range(3000)}
    rows = project.table("assign", "assignments")
    assert len(rows) == 6000
    for row in rows:
        assert served[int(row["user_id"])].get(row["layer"], (None, None)) == (
            row["experiment"],
            row["arm"],
        )
    assert Counter((check.check, check.passed) for check in outcome.checks) == {
        ("sample_ratio", True): 3, ("exclusion", True): 2, ("independence", True): 1,
    }  # fmt: skip
    joint = Counter((own.get("ranking"), own["ui"].arm) for own in served.values())
    table = [
        [joint[cell, arm] for arm in ("control", "new")] for cell in {cell for cell, _ in joint}
    ]
    assert outcome.checks[-1].p_value == approx(chi2_contingency(table).pvalue)


def test_the_audit_finds_each_kind_of_fault(spark):
    layers = [rs.Layer(name, [rs.Experiment("e", (0, 10_000), {"0": 1, "1": 1})]) for name in "PQ"]
    rows = spark.range(301).selectExpr(
        "id % 300 user_id",
        "explode(array('P', 'Q')) layer",
        "'e' experiment",
        "string(int(id % 3 = 0)) arm",
    )
    assert not any(check.passed for check in audit(rows, layers))


def test_tables_are_blended_as_a_server_would(spark):
    scored = frame(
        spark, "user_id int, item_id int, score double", [(1, 1, 0.1), (1, 2, 0.9), (2, 5, 0.5)]
    )
    arrays = frame(spark, "user_id int, items array<int>", [(1, [3, 4, 1])])
    rows = (
        rs.blend_lists({"a": scored, "b": arrays}, "day 1", 3).orderBy("user_id", "rank").collect()
    )
    expected = rs.team_draft({"a": [2, 1], "b": [3, 4, 1]}, "day 1:1", 3)
    assert [(row.item_id, row.team) for row in rows] == [*expected, (5, None)]
