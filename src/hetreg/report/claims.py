"""The claims that the report evaluates, each with a function that builds its hypotheses."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from hetreg.report import paper_methods as roles
from hetreg.report.efficiency import get_efficiencies, select_largest_n
from hetreg.report.hypotheses import (
    FIRST_DECILE,
    LAST_DECILE,
    check_coverage,
    compare_methods,
    compare_scores,
    exclude_levels,
    has_failed_fits,
    iterate_levels,
    select_public_datasets,
)
from hetreg.report.paired import Estimate
from hetreg.report.results import ScenarioFilter, StudyResults
from hetreg.report.verdicts import Claim, Hypothesis

PALIWAL_2011 = "Paliwal and Kumar (2011)"
XU_2017 = "Xu, Deng, Jiang, Sun and Huang (2017)"
CANNON_2018 = "The second paper's study, as known from accounts of Cannon's 2018 rerun"
THEORY = "Theory, as a check on this pipeline"
EXTENSION = "Our extension, the ensemble HetCQRNN"

NORMAL_ERRORS: ScenarioFilter = {"errors": ["normal"]}
INCREASING_SCALE: ScenarioFilter = {"pattern": ["sqrt", "linear"]}
TRAINING_RMSE = "train.rmse"
QUANTILE_NETWORKS = (roles.FIXED_QRNN, roles.FIXED_CQRNN, roles.FIXED_MCQRNN)
NETWORK_ARMS = (
    (roles.FIXED_CQRNN, roles.FIXED_NN),
    (roles.FIXED_CQRNN, roles.PENALIZED_NN),
    (roles.TUNED_CQRNN, roles.TUNED_NN),
)

Hypotheses = Iterator[Hypothesis]


def compare_wls_with_ols(study: StudyResults, metric: str) -> Hypotheses:
    heteroscedastic = exclude_levels(study, "pattern", "constant")
    yield compare_scores(study, metric, roles.KNOWN_SCALE_WLS, roles.OLS, heteroscedastic)


def compare_nn_with_ols(study: StudyResults, metric: str) -> Hypotheses:
    heteroscedastic = exclude_levels(study, "pattern", "constant")
    for role, (where, label) in product(
        (roles.FIXED_NN, roles.TUNED_NN), iterate_levels(study, "n")
    ):
        hypothesis = compare_scores(study, metric, role, roles.OLS, heteroscedastic | where, label)
        yield replace(hypothesis, lower=0.95, upper=1.05)


def check_ols_miscalibration(study: StudyResults) -> Hypotheses:
    check_decile = partial(check_coverage, study, roles.OLS, INCREASING_SCALE)
    yield replace(check_decile(decile=FIRST_DECILE), lower=study.level, upper=np.inf)
    yield replace(check_decile(decile=LAST_DECILE), lower=-np.inf, upper=study.level)


def check_wls_coverage(study: StudyResults) -> Hypotheses:
    yield check_coverage(study, roles.KNOWN_SCALE_WLS, exclude_levels(study, "pattern", "constant"))
    for decile in (FIRST_DECILE, LAST_DECILE):
        yield check_coverage(study, roles.KNOWN_SCALE_WLS, INCREASING_SCALE, decile=decile)


def select_finite_variance(study: StudyResults) -> ScenarioFilter:
    return exclude_levels(study, "errors", "cauchy") if "errors" in study.factors else {}


def compare_cqrnn_with_qrnn(study: StudyResults) -> Hypotheses:
    compare = partial(compare_scores, study, "rmse_true")
    for errors in ("normal", "t3", "chi2"):
        yield compare(roles.FIXED_CQRNN, roles.FIXED_QRNN, {"errors": [errors]}, errors)
    yield compare(roles.TUNED_CQRNN, roles.TUNED_QRNN, select_finite_variance(study))


def compare_cqrnn_with_baselines(study: StudyResults, metric: str) -> Hypotheses:
    where = select_finite_variance(study) if study.is_simulation else select_public_datasets(study)
    for baseline in roles.CONVENTIONAL_METHODS:
        yield compare_scores(study, metric, roles.TUNED_CQRNN, baseline, where)


def compare_cqrnn_with_best_baselines(study: StudyResults) -> Hypotheses:
    for example in ("1", "2", "3"):
        where = select_finite_variance(study) | {"example": [example]}
        label = f"example {example}"
        hypotheses = [
            compare_scores(study, "rmse_true", roles.TUNED_CQRNN, baseline, where, label)
            for baseline in roles.CONVENTIONAL_METHODS
        ]
        # The best rival is unknown if any rival was not run.
        worst = max(hypotheses, key=lambda part: (not part.has_estimate, part.estimate.value))
        worst = replace(worst, omits_failed_fits=any(part.omits_failed_fits for part in hypotheses))
        yield worst if worst.has_estimate else replace(worst, label=label)


def compare_cqrnn_with_nn(study: StudyResults, errors: list[str]) -> Hypotheses:
    for (cqrnn, nn), level in product(NETWORK_ARMS, errors):
        yield compare_scores(study, "rmse_true", cqrnn, nn, {"errors": [level]}, level)


def compare_pca_with_all_predictors(study: StudyResults) -> Hypotheses:
    pca_methods = (
        method
        for method, config in study.method_configs.items()
        if config["model"] == "CQRNN"
        and any(step["model"] == "sklearn.decomposition.PCA" for step in config["steps"])
    )
    yield compare_methods(
        study,
        "rmse_true",
        next(pca_methods, None),
        roles.TUNED_CQRNN.find_method(study),
        {"structure": ["correlated"]},
        f"PCA + CQRNN ÷ {roles.TUNED_CQRNN.label}",
    )


def compare_structured_models_with_cqrnn(study: StudyResults) -> Hypotheses:
    for structure, role in {
        "single_index": roles.SINGLE_INDEX_CQR,
        "additive": roles.SPLINE_CQR,
        "varying_coefficient": roles.VARYING_COEFFICIENT_CQR,
    }.items():
        where: ScenarioFilter = {"structure": [structure]}
        yield compare_scores(study, "rmse_true", role, roles.TUNED_CQRNN, where)


def check_cqr_efficiency(study: StudyResults) -> Hypotheses:
    cqr = roles.CQR.find_method(study)
    for where, label in iterate_levels(study, "errors", "normal"):
        selected = where | select_largest_n(study)
        estimate = Estimate.from_means(get_efficiencies(study, cqr, selected))
        has_failed = has_failed_fits(study, cqr, selected)
        yield Hypothesis(label, estimate, lower=1, scale="linear", omits_failed_fits=has_failed)


def compare_weighted_with_unweighted_cqr(study: StudyResults) -> Hypotheses:
    for role in (roles.WEIGHTED_CQR, roles.AVERAGED_QR):
        yield compare_scores(study, "slope_mse", role, roles.CQR, select_largest_n(study))


def compare_nn_under_normal_errors(study: StudyResults) -> Hypotheses:
    for role in QUANTILE_NETWORKS:
        yield compare_scores(study, "rmse_true", roles.FIXED_NN, role, NORMAL_ERRORS)


def compare_quantile_networks_under_normal_errors(study: StudyResults) -> Hypotheses:
    for role in QUANTILE_NETWORKS:
        hypothesis = compare_scores(study, "rmse_true", role, roles.FIXED_NN, NORMAL_ERRORS)
        yield replace(hypothesis, upper=1.1)


def compare_composite_networks_under_nonnormal_errors(study: StudyResults) -> Hypotheses:
    for role, baseline, errors in product(
        (roles.FIXED_CQRNN, roles.FIXED_MCQRNN), (roles.FIXED_NN, roles.FIXED_QRNN), ("t3", "chi2")
    ):
        yield compare_scores(study, "rmse_true", role, baseline, {"errors": [errors]}, errors)


def check_ols_coverage(study: StudyResults) -> Hypotheses:
    yield check_coverage(study, roles.OLS, {"pattern": ["constant"]})


def compare_cqr_efficiency_with_theory(study: StudyResults) -> Hypotheses:
    cqr, where = roles.CQR.find_method(study), select_largest_n(study)
    efficiencies = get_efficiencies(study, cqr, where)
    efficiencies = efficiencies[np.isfinite(efficiencies["theory"])]
    theory = efficiencies["theory"]
    ratios = efficiencies.assign(mean=efficiencies["mean"] / theory, se=efficiencies["se"] / theory)
    hypothesis = Hypothesis("measured ÷ theory", Estimate.from_means(ratios), 0.9, 1.1, "linear")
    yield replace(hypothesis, omits_failed_fits=has_failed_fits(study, cqr, where))


def compare_hetcqrnn_on_real_data(study: StudyResults) -> Hypotheses:
    hetcqrnn, where = roles.HETCQRNN.find_method(study), select_public_datasets(study)
    for baseline, config in study.method_configs.items():
        if baseline != hetcqrnn and config["interval"] != "none":
            label = f"{roles.HETCQRNN.label} ÷ {study.get_label(baseline)}"
            yield compare_methods(study, "interval_score", hetcqrnn, baseline, where, label)


def check_hetcqrnn_coverage(study: StudyResults) -> Hypotheses:
    for errors in ("normal", "t3", "chi2"):
        hypothesis = check_coverage(study, roles.HETCQRNN, {"errors": [errors]}, tolerance=0.02)
        yield replace(hypothesis, label=f"{hypothesis.label}, {errors}")


def _build_claims_by_measure(
    statement: str, criterion: str, build_hypotheses: Callable[..., Hypotheses]
) -> list[Claim]:
    """Return one claim of the first paper for each measure of accuracy."""
    return [
        Claim(
            PALIWAL_2011,
            "heteroscedastic",
            f"{statement}, judged against {target}.",
            f"RMSE against {target}: {criterion}",
            partial(build_hypotheses, metric=metric),
        )
        for metric, target in {"rmse": "observed y", "rmse_true": "the truth"}.items()
    ]


WLS_BEATS_OLS = _build_claims_by_measure(
    "Weighting by the known noise scale outperforms OLS", "ratio below 1.", compare_wls_with_ols
)
NN_EQUALS_OLS = _build_claims_by_measure(
    "Networks and regression predict about equally well",
    "ratio within 5% of 1. The paper cites this from Gaudart et al.; we lack its own answer.",
    compare_nn_with_ols,
)
OLS_IS_MISCALIBRATED = Claim(
    PALIWAL_2011,
    "heteroscedastic",
    "The OLS interval is too wide where the noise is small, and too narrow where it is large.",
    "Coverage where the scale increases with x₁: above the level, then below it.",
    check_ols_miscalibration,
)
WLS_IS_CALIBRATED = Claim(
    PALIWAL_2011,
    "heteroscedastic",
    "The weighted interval of its equation 10 is calibrated under heteroscedastic noise.",
    "Coverage within 1 point of the level, also at both ends of an increasing scale.",
    check_wls_coverage,
)
CQRNN_WINS_IN_SIMULATIONS = Claim(
    XU_2017,
    "composite",
    "In simulations, CQRNN predicts better than conventional methods on average.",
    "RMSE against the truth, under errors of finite variance: ratio below 1 for each rival.",
    partial(compare_cqrnn_with_baselines, metric="rmse_true"),
)
CQRNN_WINS_ON_EACH_EXAMPLE = Claim(
    XU_2017,
    "composite",
    "On each example, CQRNN predicts better than the best conventional method.",
    "RMSE against the truth: ratio below 1 for the rival with the lowest error on that example.",
    compare_cqrnn_with_best_baselines,
)
CQRNN_WINS_ON_REAL_DATA = Claim(
    XU_2017,
    "real",
    "On real data, CQRNN predicts better than conventional methods.",
    "RMSE on held-out rows of our tables, which are not the paper's: ratio below 1 for each rival.",
    partial(compare_cqrnn_with_baselines, metric="rmse"),
)
CQRNN_BEATS_NN = Claim(
    XU_2017,
    "composite",
    "The composite loss makes a network more accurate under heavy-tailed or skewed errors.",
    "RMSE against the truth: ratio below 1, with and without a penalty or tuning.",
    partial(compare_cqrnn_with_nn, errors=["t3", "chi2"]),
)
HETCQRNN_WINS = Claim(
    EXTENSION,
    "real",
    "On the real tables that influenced its design, HetCQRNN's intervals score best.",
    "Interval score on held-out rows: ratio below 1 for each method with an interval.",
    compare_hetcqrnn_on_real_data,
)

CLAIMS = [
    *WLS_BEATS_OLS,
    *NN_EQUALS_OLS,
    OLS_IS_MISCALIBRATED,
    WLS_IS_CALIBRATED,
    CQRNN_WINS_IN_SIMULATIONS,
    CQRNN_WINS_ON_EACH_EXAMPLE,
    CQRNN_WINS_ON_REAL_DATA,
    *(
        Claim(
            XU_2017,
            design,
            f"{setting}, CQRNN fits the training rows better than conventional methods.",
            "In-sample RMSE, which also rewards overfitting: ratio below 1 for each rival.",
            partial(compare_cqrnn_with_baselines, metric=TRAINING_RMSE),
        )
        for design, setting in {"composite": "In simulations", "real": "On real data"}.items()
    ),
    Claim(
        XU_2017,
        "composite",
        "CQRNN is more efficient than the single-quantile network.",
        "RMSE against the truth: ratio below 1, fixed and tuned.",
        compare_cqrnn_with_qrnn,
    ),
    CQRNN_BEATS_NN,
    Claim(
        XU_2017,
        "composite",
        "The composite loss is robust where least squares fails: errors of infinite variance.",
        "RMSE against the truth: ratio below 1.",
        partial(compare_cqrnn_with_nn, errors=["cauchy"]),
    ),
    Claim(
        XU_2017,
        "structured",
        "Extracting features first can make CQRNN more accurate.",
        "RMSE against the truth, with many correlated predictors: ratio below 1.",
        compare_pca_with_all_predictors,
    ),
    Claim(
        XU_2017,
        "efficiency",
        "Linear CQR is more efficient than OLS, unless the errors are normal.",
        "After Zou and Yuan. Slope efficiency at the largest n: above 1 for each distribution.",
        check_cqr_efficiency,
    ),
    Claim(
        XU_2017,
        "efficiency",
        "Data-driven weights for the quantile levels improve on equal weights.",
        "Slope MSE at the largest n: ratio below 1. Averaged QR stands in for Zhao and Lian's.",
        compare_weighted_with_unweighted_cqr,
    ),
    Claim(
        CANNON_2018,
        "composite",
        "Under normal errors the least-squares network is the most accurate.",
        "RMSE against the truth: ratio below 1.",
        compare_nn_under_normal_errors,
    ),
    Claim(
        CANNON_2018,
        "composite",
        "Under normal errors the quantile networks lose no more than 10%.",
        "RMSE against the truth: ratio below 1.1.",
        compare_quantile_networks_under_normal_errors,
    ),
    Claim(
        CANNON_2018,
        "composite",
        "Under heavy-tailed or skewed errors the multi-quantile networks are the most accurate.",
        "RMSE against the truth: ratio below 1.",
        compare_composite_networks_under_nonnormal_errors,
    ),
    Claim(
        THEORY,
        "heteroscedastic",
        "Under homoscedastic noise the OLS interval is calibrated.",
        "Coverage within 1 point of the level.",
        check_ols_coverage,
    ),
    Claim(
        THEORY,
        "efficiency",
        "The efficiency of CQR approaches its asymptotic value.",
        "Measured ÷ theory at the largest n, averaged over the distributions: within 10% of 1.",
        compare_cqr_efficiency_with_theory,
    ),
    Claim(
        THEORY,
        "structured",
        "A semiparametric model outperforms CQRNN on the structure that it assumes.",
        "RMSE against the truth: ratio below 1 for each model.",
        compare_structured_models_with_cqrnn,
    ),
    HETCQRNN_WINS,
    Claim(
        EXTENSION,
        "intervals",
        "HetCQRNN's intervals are calibrated under normal, heavy-tailed and skewed errors.",
        "Coverage within 2 points of the level for each distribution.",
        check_hetcqrnn_coverage,
    ),
]
