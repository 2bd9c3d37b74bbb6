import pytest

from recevalspark.metrics.gates import Evidence, Gate, blocked
from recevalspark.records import Count, Score


def score(value, metric="hr@1", n=100, **more):
    return Score(None, "new", "all", metric, value, n=n, **more)


def against(low, high, metric="hr@1"):
    diff = (low + high) / 2
    return score(0.5 + diff, metric, baseline_value=0.5, diff=diff, diff_low=low, diff_high=high)


@pytest.mark.parametrize(
    ("rule", "today", "earlier", "status"),
    [
        ({"min": 0.5}, score(0.5), [], "pass"),
        ({"min": 0.5}, score(0.49), [], "fail"),
        ({"max": 0.5}, score(0.51), [], "fail"),
        ({"max": 0.5}, score(None, n=0), [], "fail"),
        ({"max": 0.5, "segment": "shop=1"}, score(0.1), [], "fail"),
        ({"min": 0.1}, score(0.9, n=29), [], "undecided"),
        ({"max_loss": 0.1}, against(-0.2, -0.04), [], "pass"),
        ({"max_loss": 0.1}, against(-0.2, -0.06), [], "fail"),
        ({"max_loss": 0.1}, against(-0.2, -0.06, "logloss"), [], "pass"),
        ({"max_loss": 0.1}, against(0.06, 0.2, "logloss"), [], "fail"),
        ({"max_loss": 0.1}, score(0.5), [], "fail"),
        ({"max_fall": 0.1}, score(0.4, ci_low=0.34, ci_high=0.46), [0.4, 0.6], "pass"),
        ({"max_fall": 0.1}, score(0.4, ci_low=0.36, ci_high=0.44), [0.4, None, 0.6], "fail"),
        ({"max_fall": 0.1, "trailing_days": 1}, score(0.4), [0.4, 0.9], "pass"),
        ({"max_fall": 0.1}, score(0.4), [], "waiting"),
    ],
)
def test_a_metric_gate(rule, today, earlier, status):
    days = [[score(value)] for value in earlier]
    evidence = Evidence("replay", [today], [], days, {"hr@1": 1, "logloss": -1}, "old")
    verdicts = evidence.judge([Gate(metric=today.metric, **rule)])
    assert [verdict.status for verdict in verdicts] == [status]
    assert blocked(verdicts) == (status in ("fail", "undecided"))


def test_a_quality_gate_takes_the_worst_fold_and_a_missing_count_fails():
    counts = [Count("1", "new", "short_lists", 0), Count("2", "new", "short_lists", 9)]
    gates = [
        Gate(check="short_lists", max=9),
        Gate(check="short_lists", max=8),
        Gate(check="typo", max=1),
    ]
    elsewhere = Gate(check="short_lists", max=0, tiers=["offline"])
    verdicts = Evidence("replay", [], counts, [], {}, None).judge([*gates, elsewhere])
    assert [verdict.status for verdict in verdicts] == ["pass", "fail", "fail"]
    assert not Evidence("predictions", [], [], [], {}, None).judge(gates[:2])
