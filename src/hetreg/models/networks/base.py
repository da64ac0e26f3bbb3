"""The base class of NN, QRNN, CQRNN and MCQRNN: standardization, selection and bagging."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from hetreg.calibration.folds import assign_folds
from hetreg.models.base import Regressor
from hetreg.models.networks import selection
from hetreg.models.networks.architecture import NetworkSpec, ShapeConstraints, build_network_spec
from hetreg.models.networks.cross_validation import (
    CrossValidationResult,
    cross_validate_network,
    is_overfitting_likely,
    refit_network,
)
from hetreg.models.networks.heads import OutputHead
from hetreg.models.networks.preprocessing import deduplicate_and_shuffle, fit_redundancy_basis
from hetreg.models.networks.selection import RegularizedHessian
from hetreg.models.networks.training import StandardizedData, TrainingResult, train_network
from hetreg.models.validation import TrainingData
from hetreg.stats.scaler import Scaler
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array

N_SELECTION_FOLDS = 5
# The values for NN, which has none of these parameters
UNCONSTRAINED_PARAMS = dict.fromkeys(
    ("lower", "upper", "monotonic_cst", "second_hidden", "n_bags")
) | {"additive": False}


@dataclass(frozen=True)
class Candidate:
    """A network trained with one `hidden` and `penalty`, and its cross-validation, if any."""

    hidden: int
    spec: NetworkSpec
    data: StandardizedData
    result: TrainingResult
    held_out: CrossValidationResult | None

    @cached_property
    def hessian(self) -> RegularizedHessian:
        return selection.compute_hessian(self.spec, self.data, self.result)

    @cached_property
    def df(self) -> float:
        return selection.compute_df(self.spec, self.data, self.result)


class NetworkRegressor(Regressor):
    """Base class of the single-architecture networks.

    A subclass calls `_fit_network` in `_fit`, and `_predict_outputs` to predict.
    """

    @property
    def candidates_(self) -> pd.DataFrame:
        """One row per candidate `hidden` and `penalty`. Empty if there was only one."""
        return pd.DataFrame(self.selection_)

    def _fit_network(self, rows: TrainingData, head: OutputHead) -> Candidate:
        """Train the network, set the fitted attributes and return the selected candidate."""
        params = SimpleNamespace(**(UNCONSTRAINED_PARAMS | vars(self._validate_parameters())))
        rng = np.random.default_rng(params.random_state)
        data = self._standardize_data(deduplicate_and_shuffle(rows, rng), head, params)
        seed = int(rng.integers(2**63))
        selected = self._select_candidate(data, head, params, seed)
        if params.residuals == "training":
            selected = replace(selected, held_out=None)
        elif selected.held_out is None:
            held_out = _cross_validate(selected.spec, data, selected.result.penalty, params, seed)
            selected = replace(selected, held_out=held_out)
        results = [selected.result]
        if params.n_bags:
            results = _train_bags(selected, data, params, rng)

        self.hidden_, self.penalty_ = selected.hidden, selected.result.penalty
        self.has_held_out_residuals_ = selected.held_out is not None
        self.layout_ = selected.spec.layout
        self.weights_ = np.array([result.weights for result in results])
        self.n_iter_ = max(result.n_iter for result in results)
        self.converged_ = all(result.converged for result in results)
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} did not converge within max_iter={params.max_iter} "
                "iterations. Increase max_iter or penalty",
                ConvergenceWarning,
                stacklevel=4,
            )
        return selected

    def _standardize_data(
        self, rows: TrainingData, head: OutputHead, params: SimpleNamespace
    ) -> StandardizedData:
        self._record_redundant_columns(fit_redundancy_basis(rows))
        sample_weight = rows.sample_weight
        weights = sample_weight if rows.noise_scale is None else sample_weight / rows.noise_scale**2
        self.x_scaler_ = Scaler.fit_features(rows.X, sample_weight)
        self.y_scaler_ = (Scaler.fit_robust if head.taus else Scaler.fit_standard)(
            rows.y, sample_weight
        )
        return StandardizedData(
            self.x_scaler_.transform(rows.X),
            self.y_scaler_.transform(rows.y),
            sample_weight,
            weights,
            self.y_scaler_.transform_bound(-np.inf if params.lower is None else params.lower),
            self.y_scaler_.transform_bound(np.inf if params.upper is None else params.upper),
        )

    def _select_candidate(
        self, data: StandardizedData, head: OutputHead, params: SimpleNamespace, seed: int
    ) -> Candidate:
        """Train every candidate and return the best. All share the same `seed` and folds."""
        constraints = ShapeConstraints.from_estimator(self, params)
        second_layer = (params.second_hidden,) if params.second_hidden else ()

        def train_candidate(
            spec: NetworkSpec,
            rows: StandardizedData,
            penalty: float | None,
        ) -> TrainingResult:
            starts = spec.draw_starts(params.n_starts, np.random.default_rng(seed))
            return train_network(spec, rows, penalty, starts, params.max_iter, params.n_jobs)

        def score_candidate(candidate: Candidate, loss: float) -> float:
            spec, penalty = candidate.spec, candidate.result.penalty
            if params.selection == "ebic":
                return selection.compute_extended_bic(spec, data, loss, candidate.df)
            folds = assign_folds(len(data.y), N_SELECTION_FOLDS, np.random.default_rng(seed))
            return selection.compute_cv_loss(
                spec, data, folds, lambda rows: train_candidate(spec, rows, penalty)
            )

        candidates = []
        for hidden, penalty in product(ensure_list(params.hidden), ensure_list(params.penalty)):
            spec = build_network_spec(head, constraints, (hidden, *second_layer))
            held_out = _cross_validate(spec, data, None, params, seed) if penalty is None else None
            if held_out is None:
                result = train_candidate(spec, data, penalty)
            else:
                starts = spec.draw_starts(params.n_starts, np.random.default_rng(seed))
                result = refit_network(spec, data, held_out, starts, params.max_iter, params.n_jobs)
            candidates.append(Candidate(hidden, spec, data, result, held_out))
        self.selection_: dict[str, np.ndarray] = {}
        if len(candidates) == 1:
            return candidates[0]

        losses = [selection.compute_mean_loss(c.spec, data, c.result.weights) for c in candidates]
        scores = np.array(list(map(score_candidate, candidates, losses)))
        df = np.array([candidate.df for candidate in candidates])
        # The BIC is invalid for a fit that nearly interpolates, since log(loss) tends to −∞.
        is_saturated = (df > data.sample_weight.sum() / 2) & (params.selection == "ebic")
        best = np.lexsort((scores, is_saturated))[0]
        self.selection_ = {
            "hidden": np.array([candidate.hidden for candidate in candidates]),
            "penalty": np.array([candidate.result.penalty for candidate in candidates]),
            "df": df,
            "loss": np.array(losses),
            params.selection: scores,
            "selected": np.arange(len(candidates)) == best,
        }
        return candidates[best]

    def _predict_outputs(self, Z: Float64Array) -> list[tuple[Float64Array, Float64Array]]:
        """Return each network's outputs for the standardized rows Z, and its head parameters."""
        layout = self.layout_
        return [
            (layout.predict_outputs(weights, Z), layout.split_weights(weights)[1])
            for weights in self.weights_
        ]

    def _predict_first_output(self, Z: Float64Array) -> Float64Array:
        """Return the first output for the standardized rows Z, averaged over the networks."""
        columns = [self.layout_.predict_outputs(weights, Z)[:, 0] for weights in self.weights_]
        return sum(columns[1:], columns[0]) / len(columns)


def ensure_list(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _cross_validate(
    spec: NetworkSpec,
    data: StandardizedData,
    penalty: float | None,
    params: SimpleNamespace,
    seed: int,
) -> CrossValidationResult | None:
    """Cross-validate `penalty` or search for one. Return None if there are enough rows without."""
    if not is_overfitting_likely(spec, data):
        return None
    return cross_validate_network(spec, data, penalty, params.max_iter, np.random.default_rng(seed))


def _train_bags(
    selected: Candidate, data: StandardizedData, params: SimpleNamespace, rng: np.random.Generator
) -> list[TrainingResult]:
    """Train the `selected` architecture on `params.n_bags` bootstrap resamples."""

    def train_bag(rng: np.random.Generator) -> TrainingResult:
        n_rows = data.sample_weight.sum()
        sample_weight = rng.multinomial(round(n_rows), data.sample_weight / n_rows)
        resample = data.resample_rows(sample_weight.astype(float))
        starts = selected.spec.draw_starts(params.n_starts, rng)
        return train_network(
            selected.spec, resample, selected.result.penalty, starts, params.max_iter
        )

    return map_in_threads(train_bag, rng.spawn(params.n_bags), params.n_jobs)
