import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import NormalIndPower

from recevalspark.stats.effects import Design, arm_effects
from recevalspark.stats.inference import holm, sign_test
from recevalspark.stats.moments import Moments
from recevalspark.stats.sequential import ConfidenceSequence


def moments(*variables):
    return Moments(len(variables[0]), np.mean(variables, axis=1), np.cov(variables))


def effect(control, treated, planned=3000):
    samples = {
        arm: moments(*both, *np.ones((2, len(both[0]))))
        for arm, both in (("a", control), ("b", treated))
    }
    return arm_effects("m", "all", samples, "a", ["b"], Design(planned_users=planned))[0]


@settings(max_examples=20)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_equals_statsmodels(p_values):
    assert holm([*p_values, None]) == approx([*multipletests(p_values, method="holm")[1], None])


@given(st.integers(0, 200), st.integers(1, 200))
def test_the_sign_test_equals_scipy(wins, losses):
    assert sign_test(wins, losses) == approx(stats.binomtest(wins, wins + losses).pvalue)


@given(st.integers(0, 100), st.integers(2, 18))
def test_moments_add_and_shed_zeros(seed, cut):
    data = np.random.default_rng(seed).normal(5, 2, (2, 20))
    whole = np.cov(data)
    assert (moments(*data[:, :cut]) + moments(*data[:, cut:])).covariances == approx(whole)
    assert moments(*np.hstack([data, np.zeros((2, cut))])).without_zeros(cut).covariances == approx(
        whole
    )


@given(st.floats(0.01, 5), st.integers(2, 10**7))
def test_the_sequence_and_its_p_value_agree(value, n):
    sequence = ConfidenceSequence(1000)
    low, high = sequence.interval(value, 1.0, n)
    assert sequence.p_value((high - low) / 2, 1.0, n) == approx(0.05)
    assert (high - low) / 2 > 1.96


def test_users_needed_equals_a_power_calculation():
    rng = np.random.default_rng(0)
    control, treated = rng.normal(10, 2, (2, 5000))
    found = effect((control, np.ones(5000)), (treated, np.ones(5000)))
    spread = np.sqrt((control.var(ddof=1) + treated.var(ddof=1)) / 2)
    assert found.users_needed == approx(
        2 * NormalIndPower().solve_power(0.01 * control.mean() / spread, alpha=0.05, power=0.8),
        rel=1e-3,
    )


def clicks_and_views(rng, users, lift=0.0):
    """Users return for a skewed number of views, each with a click rate of their own."""
    views = 1 + rng.negative_binomial(1, 0.05, users)
    return np.array([rng.binomial(views, rng.beta(1, 9, users) * (1 + lift) / 1.2), views])


def test_a_a_tests_rarely_win_even_under_thirty_daily_looks():
    rng, final, peeking, default = np.random.default_rng(1), [], [], []
    for _ in range(400):
        a, b = clicks_and_views(rng, 3000), clicks_and_views(rng, 3000)
        looks = [effect(a[:, :n], b[:, :n]) for n in range(100, 3001, 100)]
        final.append(looks[-1].p_value < 0.05)
        peeking.append(any(look.p_value < 0.05 for look in looks))
        default.append(any(look.seq_p_value < 0.05 for look in looks))
    assert 0.025 < np.mean(final) < 0.075
    assert np.mean(default) <= 0.05 < 0.2 < np.mean(peeking)


def test_a_planted_lift_is_recovered():
    rng = np.random.default_rng(2)
    found = [
        effect(clicks_and_views(rng, 5000), clicks_and_views(rng, 5000, 0.2)) for _ in range(200)
    ]
    assert 0.91 < np.mean([each.lift_low < 0.2 < each.lift_high for each in found]) < 0.99
    assert np.mean([0 < each.seq_lift_low < 0.2 < each.seq_lift_high for each in found]) > 0.95
