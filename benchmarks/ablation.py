"""The effect of disabling each component of HetCQRNN.

Each row disables one component and gives the geometric mean ratio of the resulting error to the
full model's, on the same samples with the same seeds. Above 1, the component helps. Most components
serve one kind of data, so the note also names the case that loses most. The cases were chosen to
include each kind. They have two replications each, so a ratio within a few percent of 1 on the
simulations is inconclusive.
"""

import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import islice
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.interval_score.evaluation import LEVEL, compute_error, generate_samples
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow
from hetreg import HetCQRNN
from hetreg.engine import warm_up
from hetreg.models.hetcqrnn import stack_fit, stacking
from hetreg.models.hetcqrnn.config import TUNING

N_REPLICATIONS = 2
LOCATION_SCALE_CASES = {
    "simulations": [
        "plane_60",
        "plane_100",
        "plane_heavy_200",
        "wave_50",
        "bump_150",
        "steps_300",
        "boxes_1000",
        "stairs_1000",
        "ridges_1000",
        "small_effects_100",
    ],
    "data sets": ["mcycle", "cpus", "prestige", "rail_trail", "glass", "meats", "quakes"],
}
STACK_CASES = {
    "simulations": ["arm_1500", "ripples_1500"],
    "data sets": ["concrete", "teaching", "hawks"],
}


def replace_attribute(name: str, value: Any) -> AbstractContextManager:
    return patch(f"hetreg.models.hetcqrnn.{name}", value)


def keep_wide_networks(has_splines: bool) -> AbstractContextManager:
    generate = stack_fit._generate_feature_transformers
    return replace_attribute(
        "stack_fit._generate_feature_transformers",
        lambda data: [each for each in generate(data) if bool(each.ramps) == has_splines],
    )


# Component -> the patch that disables it
LOCATION_SCALE_PATCHES = {
    "prior for linear models": replace_attribute(
        "location_stack.compute_simplicity_odds", lambda *_: -50
    ),
    "prior for a constant scale": replace_attribute(
        "scale_fit.compute_simplicity_odds", lambda *_: 0
    ),
    "bagging of posteriors": patch.object(stacking.average_by_posterior, "__defaults__", (False,)),
    "spline base learners": replace_attribute(
        "location._build_relevant_spline_basis", lambda *_: ()
    ),
    "ridge base learner": patch.object(TUNING, "ridge_penalty_path", ()),
    "change points": replace_attribute("thresholds.detect_change_points", lambda *_: ()),
    "rule ensemble": replace_attribute("thresholds._fit_and_compare_rules", lambda *_: False),
    "scale feature selection": replace_attribute("scale_fit.select_scale_features", lambda *_: ()),
    "leverage": patch.object(TUNING, "leverage_variance_multiplier", 1e-9),
    "soft bounds": replace_attribute("scale.SoftBounds.fit", lambda *_: None),
    "normality test": replace_attribute("residuals.shrink_to_normal", lambda values, _: values),
    "degrees of freedom of stacking": replace_attribute(
        "residuals.compute_stacking_inflation", lambda *_: 1
    ),
    "preconditioner": replace_attribute("curvature.MAX_BLOCK_INPUTS", 0),
    "input screening": patch.object(TUNING, "max_network_features", 1000),
}
STACK_PATCHES = {
    "wide network on raw features": keep_wide_networks(has_splines=True),
    "wide network on spline features": keep_wide_networks(has_splines=False),
    "nearest neighbors": replace_attribute("stack_fit._build_neighbor_learners", lambda *_: []),
    "correction for averaging": replace_attribute("averaging._compute_factor", lambda *_: 1),
}


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    with patch.object(TUNING, "min_wide_samples", np.inf):
        yield from compare_patches(
            "location-scale model", LOCATION_SCALE_CASES, LOCATION_SCALE_PATCHES
        )
    yield from compare_patches("stack", STACK_CASES, STACK_PATCHES)


def compare_patches(
    model: str, groups: dict[str, list[str]], patches: dict[str, AbstractContextManager]
) -> Iterator[ResultRow]:
    samples = {
        case: list(islice(generate_samples(case), N_REPLICATIONS))
        for cases in groups.values()
        for case in cases
    }
    full_errors, seconds = compute_errors(samples)
    yield ResultRow(f"**{model}**", Measurement("HetCQRNN", seconds))
    for component, disabling_patch in patches.items():
        with disabling_patch:
            errors, seconds = compute_errors(samples)
        ratios = errors / full_errors
        notes = [f"{group} {geometric_mean(ratios[cases]):.3f}" for group, cases in groups.items()]
        notes.append(f"largest {ratios.idxmax()} {ratios.max():.2f}")
        yield ResultRow(f"no {component}", Measurement("HetCQRNN", seconds), notes)


def compute_errors(samples: dict[str, list]) -> tuple[pd.Series, float]:
    """Return the mean error of each case, and the total time."""
    warnings.simplefilter("ignore")
    start, errors = time.process_time(), {}
    for case, replications in samples.items():
        errors[case] = np.mean(
            [
                compute_error(
                    HetCQRNN(random_state=seed).fit(X, y).predict_interval(X_test, LEVEL), truth
                )
                for seed, (X, X_test, y, truth) in enumerate(replications)
            ]
        )
    return pd.Series(errors), time.process_time() - start
