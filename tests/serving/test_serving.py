import subprocess
import sys
import zlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import chi2_contingency

import recevalspark as rs

VECTORS = [
    ("exp1", "user42", 3818),
    ("ranking", 42, 9862),
    ("ranking", "42", 9862),
    ("ui", 42, 7958),
    ("ranking", "用户7", 7552),
]


@pytest.mark.parametrize(("salt", "unit", "expected"), VECTORS)
def test_published_vectors(salt, unit, expected):
    assert rs.bucket(salt, unit) == expected


@pytest.mark.parametrize("unit", [None, 42.0, True])
def test_a_unit_with_no_single_spelling_is_refused(unit):
    with pytest.raises(rs.InputError, match="text or an integer"):
        rs.bucket("salt", unit)


def test_serving_imports_nothing_heavy():
    script = (
        "import sys, recevalspark as rs; rs.bucket('a', 1); rs.team_draft({'a': [1], 'b': [2]}, 'k');"
        "print({'pyspark', 'pydantic', 'numpy', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_layers_are_independent_where_crc32_is_not():
    def p_value(half):
        joint = Counter((half("L1", user), half("L2", user)) for user in range(10_000, 30_000))
        return chi2_contingency([[joint[a, b] for b in (0, 1)] for a in (0, 1)]).pvalue

    assert p_value(lambda salt, user: rs.bucket(salt, user) % 2) > 0.01
    assert p_value(lambda salt, user: zlib.crc32(f"{salt}:{user}".encode()) % 2) < 1e-9


def test_a_ramp_moves_nobody_and_weights_hold():
    narrow, wide = (
        rs.Layer("L", [rs.Experiment("e", (0, end), {"a": 3, "b": 1})]) for end in (4000, 10_000)
    )
    inside = [user for user in range(10_000) if narrow.assign(user)]
    assert len(inside) == approx(4000, abs=150)
    assert all(narrow.assign(user) == wide.assign(user) for user in inside)
    assert sum(wide.assign(user).arm == "b" for user in range(10_000)) == approx(2500, abs=130)


def test_overlapping_ranges_are_refused():
    with pytest.raises(rs.InputError, match="overlap"):
        rs.Layer(
            "L",
            [rs.Experiment("e", (0, 5001), {"a": 1}), rs.Experiment("f", (5000, 6000), {"a": 1})],
        )


def test_uneven_lists_credit_only_whole_rounds():
    blends = [rs.team_draft({"A": "ab", "B": "cdef"}, key, 6) for key in range(2000)]
    assert {tuple(blend[4:]) for blend in blends} == {(("e", None), ("f", None))}
    for slot in range(4):
        assert Counter(blend[slot][1] for blend in blends) == approx({"A": 1000, "B": 1000}, abs=80)


def test_a_shared_prefix_has_no_team():
    assert rs.team_draft({"A": "ab", "B": "ab"}, "key") == [("a", None), ("b", None)]
    assert sorted(rs.team_draft({"A": "ab", "B": "ac"}, "key")) == [
        ("a", None),
        ("b", "A"),
        ("c", "B"),
    ]


@given(
    st.dictionaries(st.sampled_from("ABC"), st.lists(st.integers(0, 9)), min_size=2),
    st.text(),
    st.integers(0, 12),
)
def test_a_draft_is_fair_complete_and_reproducible(lists, key, length):
    blend = rs.team_draft(lists, key)
    items = [item for item, _ in blend]
    assert sorted(items) == sorted({item for own in lists.values() for item in own})
    assert len({sum(team == name for _, team in blend) for name in lists}) == 1
    for place, (item, team) in enumerate(blend):
        assert team is None or item == next(i for i in lists[team] if i not in items[:place])
    assert rs.team_draft(dict(reversed(lists.items())), key, length) == blend[:length]
