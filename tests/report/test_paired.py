import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from hetreg.report.paired import (
    Estimate,
    adjust_holm,
    compute_scenario_means,
    paired_differences,
    replications_needed,
    summarize_pairwise_tests,
)
from hetreg.report.ranking import rank_methods


def make_scores(n_scenarios, n_replications, shifts, seed=0):
    """Return scores with mean `shifts` and a large dataset effect common to all methods."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [[f"s{index}" for index in range(n_scenarios)], range(n_replications)],
        names=["scenario", "replication"],
    )
    dataset_effect = 10 * rng.normal(size=(len(index), 1))
    values = dataset_effect + rng.normal(size=(len(index), len(shifts))) + shifts
    return pd.DataFrame(values, index=index, columns=list("abcdef"[: len(shifts)]))


def test_paired_differences_match_scipy_with_missing_score():
    scores = make_scores(2, 12, [0, 0.5, 1])
    scores.iloc[3, 1] = np.nan
    table = paired_differences(scores)
    assert len(table) == 6
    for row in table.itertuples():
        pairs = scores.loc[row.scenario, [row.first, row.second]].dropna()
        reference = stats.ttest_rel(pairs[row.first], pairs[row.second])
        assert (row.n, row.p) == (len(pairs), pytest.approx(reference.pvalue))
        assert row.difference / row.se == pytest.approx(reference.statistic)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_matches_statsmodels_with_nan(p_values):
    adjusted = adjust_holm(np.array([np.nan, *p_values]))
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_pairwise_tests_with_equal_methods():
    scores = make_scores(200, 10, [0, 0, 0])
    assert (paired_differences(scores)["p"] < 0.05).sum() > 15
    assert not summarize_pairwise_tests(scores)[["is_winner", "is_dominated"]].to_numpy().any()


def test_pairwise_tests_with_distinct_and_tied_methods():
    distinct = (
        summarize_pairwise_tests(make_scores(3, 40, [0, 2, 4]))
        .groupby("method")[["is_winner", "is_dominated"]]
        .sum()
    )
    assert distinct.to_numpy().tolist() == [[3, 0], [0, 3], [0, 3]]
    tied = (
        summarize_pairwise_tests(make_scores(3, 40, [0, 0, 4]))
        .groupby("method")[["is_winner", "is_dominated"]]
        .sum()
    )
    assert tied.to_numpy().tolist() == [[0, 0], [0, 0], [0, 3]]


def test_pairwise_tests_without_competitor():
    table = summarize_pairwise_tests(make_scores(1, 9, [0, 5]).assign(a=np.nan))
    assert table[["method", "is_winner", "is_dominated"]].to_numpy().tolist() == [
        ["b", False, False]
    ]
    assert not summarize_pairwise_tests(make_scores(1, 9, [0]))["is_winner"].any()


def test_overlap_correction_for_repeated_splits():
    rng = np.random.default_rng(1)
    datasets = rng.normal(size=(2000, 1, 80))
    test_means = rng.permuted(datasets.repeat(15, axis=1), axis=2)[:, :, :20].mean(axis=2)
    values = pd.DataFrame(test_means).rename_axis("scenario").stack()
    corrected, naive = compute_scenario_means(values, 20 / 60), compute_scenario_means(values)
    empirical_sd = corrected["mean"].std()
    assert np.sqrt((corrected["se"] ** 2).mean()) == pytest.approx(empirical_sd, rel=0.05)
    assert naive["se"].mean() < 0.5 * empirical_sd


def test_pooled_estimate_matches_welch_test():
    values = make_scores(2, 8, [0])["a"].iloc[:-3]
    pooled = Estimate.from_replications(values)
    reference = stats.ttest_ind(values["s0"], -values["s1"], equal_var=False)
    assert pooled.df == pytest.approx(reference.df)
    assert pooled.compute_confidence_interval() == pytest.approx(
        np.array(reference.confidence_interval()) / 2
    )


def test_replications_needed():
    # Coverage near 95% with a standard error of 0.005: 0.95 · 0.05 / 0.005² = 1,900.
    assert replications_needed(np.sqrt(0.95 * 0.05), 0.005) == pytest.approx(1900, abs=1)
    assert replications_needed(np.array([1.0, 2.0]), 0.75, overlap=0.25).tolist() == [4, np.inf]


def test_ranking_with_unequal_replications():
    scores = make_scores(2, 60, [1, 0, 3, -9])
    scores.loc[scores["c"] > scores["c"].quantile(0.3), "c"] = np.nan  # keep only low scores
    scores.loc["s1", "d"] = np.nan
    ranking = rank_methods(scores)
    assert ranking["is_significantly_worse"].to_dict() == {"b": False, "a": True, "c": True}
    assert [log_ratio.value for log_ratio in ranking["log_ratio"]] == pytest.approx(
        [0, 1, 3], abs=0.6
    )


def test_ranking_type_one_error_rate():
    is_flagged = [
        rank_methods(make_scores(1, 10, [0, 0, 0], seed))["is_significantly_worse"]["a"]
        for seed in range(60)
    ]
    assert sum(is_flagged) <= 8  # 5% of 60, plus three standard deviations


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 19), st.integers(2, 4))
def test_failures_raise_the_ratio_of_a_method(seed, failure_count, method_count):
    scores = make_scores(2, 10, [0.3, 0, 0.6, 1][:method_count], seed)
    # Method "a" fails where it would have scored worst, as least squares does on outliers.
    failing = scores.copy()
    failing.loc[(scores["a"] - scores["b"]).nlargest(failure_count).index, "a"] = np.inf
    ranking = rank_methods(failing)
    assert ranking.at["a", "failure_rate"] == pytest.approx(failure_count / 20)
    log_ratio = ranking.at["a", "log_ratio"].value - ranking.at["b", "log_ratio"].value
    assert log_ratio > (scores["a"] - scores["b"]).mean()


@pytest.mark.parametrize(("failure_count", "expected"), [(1, "ab"), (50, "ba")])
def test_failed_fit_counts_as_twice_the_worst_score(failure_count, expected):
    scores = make_scores(1, 100, [0, 0]).assign(a=1.0, b=np.linspace(1.2, 1.6, 100))
    failing = scores.copy()
    failing.iloc[:failure_count, 0], scores.iloc[:failure_count, 0] = np.inf, 3.2
    ranking = rank_methods(np.log(failing))
    assert ranking["status"].to_dict() == dict(zip(expected, ["best", "worse"], strict=True))
    (test,) = paired_differences(np.log(failing)).itertuples()
    reference = stats.ttest_rel(np.log(scores["a"]), np.log(scores["b"]))
    assert test.p == pytest.approx(reference.pvalue)
    assert (test.better, test.first_failures, test.second_failures) == (
        expected[0],
        failure_count,
        0,
    )


def test_failures_shared_by_all_methods():
    scores = make_scores(1, 30, [0, 2])
    failing = scores.copy()
    failing.iloc[:5] = np.inf
    pd.testing.assert_frame_equal(rank_methods(failing), rank_methods(scores.iloc[5:]))
    pd.testing.assert_frame_equal(paired_differences(failing), paired_differences(scores.iloc[5:]))


def test_status_requires_evidence_of_equivalence():
    scores = make_scores(1, 2, [0])
    noise = np.array([1, -1])
    scores["close"] = scores["a"] + 0.001 + 0.001 * noise
    scores["far"] = scores["a"] + np.log(47) + 2 * noise
    scores["behind"] = scores["a"] + 1 + 0.001 * noise
    expected = {"a": "best", "close": "equivalent", "behind": "worse", "far": "undecided"}
    assert rank_methods(scores)["status"].to_dict() == expected
    assert set(rank_methods(scores.iloc[:1])["status"]) == {"best", "undecided"}


def test_ranking_with_cyclic_pairs():
    # On their own pairs, a beats b, b beats c and c beats a.
    scores = make_scores(1, 4, [0, 0, 0])
    scores[:] = [[1, 0, 0.5], [1, 0, 0.5], [0, 5, np.nan], [0, 5, np.nan]]
    ranking = rank_methods(scores)
    log_ratios = {method: estimate.value for method, estimate in ranking["log_ratio"].items()}
    assert log_ratios == {"b": 0, "c": 0.5, "a": 1}
