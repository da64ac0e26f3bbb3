"""Wide networks that predict many quantiles, so that the shape of the distribution follows x."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hetreg.calibration.folds import assign_folds
from hetreg.engine.wide import propagation, solver
from hetreg.engine.wide.adamw import MinibatchProblem
from hetreg.engine.wide.propagation import MEDIAN, N_QUANTILES, ROW_TILE
from hetreg.models.hetcqrnn.base_learners import TargetTransformer
from hetreg.models.hetcqrnn.conditional import KNOT_SCORES, Hurdle
from hetreg.models.hetcqrnn.config import KNOT_TAUS, TUNING
from hetreg.models.hetcqrnn.transforms import (
    BATCH_SIZE,
    SUBSAMPLE_SIZE,
    FeatureTransformer,
    iterate_batches,
)
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import compute_check_loss
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

# Between equal weights, as in the CRPS, and weights that give each level the same expected loss
KNOT_WEIGHTS = np.exp(KNOT_SCORES**2 / 4) / np.exp(KNOT_SCORES**2 / 4).sum()
STRETCH_CANDIDATES = np.geomspace(0.7, 4, 19)
SUBFOLDS_PER_FOLD = 4


def compute_knot_losses(knots: Float64Array, y: Float64Array) -> Float64Array:
    """Return each row's weighted mean check loss."""
    return compute_check_loss(y[:, None] - knots, KNOT_TAUS) @ KNOT_WEIGHTS


class OverlappingFolds(NamedTuple):
    """Network k holds out fold k, and also some rows of the previous fold.

    Those rows get two out-of-fold predictions, which show how much averaging networks gains.
    `second` is −1 for the other rows.
    """

    first: Int64Array
    second: Int64Array

    @classmethod
    def assign_folds(cls, data: TrainingData, rng: np.random.Generator) -> Self:
        n_folds = TUNING.min_folds
        subfolds = assign_folds(len(data), SUBFOLDS_PER_FOLD * n_folds, rng, data.groups)
        first = subfolds % n_folds
        return cls(first, np.where(subfolds < n_folds, (first + 1) % n_folds, -1))


@dataclass(frozen=True)
class WideEnsemble:
    """The mean of one network per fold. `stretch` widens its quantiles about the median."""

    feature_transformer: FeatureTransformer
    input_means: Float64Array
    target_transformer: TargetTransformer
    networks: Float32Array
    stretch: float = 1.0

    def build_inputs(self, X: Float64Array) -> Float32Array:
        batches = map(self.feature_transformer.transform, iterate_batches(X))
        return np.concatenate([solver.pad_inputs(batch - self.input_means) for batch in batches])

    def predict_hurdle(self, X: Float64Array, thresholds: tuple[float, float]) -> Hurdle:
        outputs = solver.predict_outputs(self.build_inputs(X), self.networks)
        return self.convert_outputs(outputs, thresholds)

    def convert_outputs(self, outputs: Float64Array, thresholds: tuple[float, float]) -> Hurdle:
        knots = _stretch_knots(outputs, self.stretch)[..., None]
        masses = expit(outputs[:, N_QUANTILES:]) * np.isfinite(thresholds)
        masses[:, 1] *= 1 - masses[:, 0]
        return Hurdle(self.target_transformer.inverse_transform(knots).clip(*thresholds), masses)


def _stretch_knots(outputs: Float64Array, factor: float) -> Float64Array:
    median = outputs[:, [MEDIAN]]
    return median + factor * (outputs[:, :N_QUANTILES] - median)


class WideLearner:
    """Cross-fits one `WideEnsemble`, a fold at a time, so that a poor one can be abandoned."""

    def __init__(
        self,
        data: TrainingData,
        feature_transformer: FeatureTransformer,
        target_transformer: TargetTransformer,
        thresholds: tuple[float, float],
        folds: OverlappingFolds,
        rng: np.random.Generator,
    ) -> None:
        input_means = feature_transformer.transform(data.X[:SUBSAMPLE_SIZE]).mean(axis=0)
        self._template = WideEnsemble(
            feature_transformer, input_means, target_transformer, np.empty(0, np.float32)
        )
        self._thresholds = thresholds
        self._folds, self._rngs = folds, rng.spawn(TUNING.min_folds)
        self._networks: dict[int, Float32Array] = {}
        self._stretches: dict[int, float] = {}  # by the number of fitted folds
        self._outputs = np.zeros((2, len(data), propagation.N_OUTPUTS))
        """The out-of-fold outputs of each row's first and second network."""

        batch_size = int(np.clip(len(data) ** 0.5, *TUNING.wide_batch_sizes))
        self._batch_size = batch_size // ROW_TILE * ROW_TILE
        n_steps = TUNING.wide_epochs * np.count_nonzero(folds.first) // self._batch_size
        self._n_steps = int(np.clip(n_steps, *TUNING.wide_step_range))
        self._learning_rate = TUNING.wide_learning_rates[bool(feature_transformer.ramps)]
        inputs = self._template.build_inputs(data.X)
        # A column's spline basis shares one gate, apart from that of the column itself.
        gates = np.array(feature_transformer.source_columns)
        gates[data.X.shape[1] :] += data.X.shape[1]
        gates = np.pad(gates, (0, inputs.shape[1] - len(gates)), constant_values=gates.max() + 1)
        self._problem = MinibatchProblem(
            inputs,
            _build_targets(data, target_transformer, thresholds),
            solver.pack_levels(KNOT_TAUS, KNOT_WEIGHTS),
            gates,
            weight_decay=TUNING.wide_weight_decay / self._learning_rate / len(data) ** 0.5,
            gate_penalty=self._batch_size * TUNING.wide_gate_penalty / len(data) ** 0.5,
        )

    def fit_fold(self, fold: int) -> None:
        """Train with a cosine schedule, and keep the checkpoint with the least held-out loss."""
        is_held_out, rng = np.equal(self._folds, fold), self._rngs[fold]
        training_rows = np.flatnonzero(~is_held_out.any(axis=0))
        validation_rows = np.flatnonzero(is_held_out[0])[:BATCH_SIZE]
        n_checkpoints = TUNING.n_wide_checkpoints
        progress = np.linspace(0, 1, self._n_steps, endpoint=False)
        warm_up = np.minimum(1, (progress + progress[1]) * 2 * n_checkpoints)
        rates = self._learning_rate * warm_up * (1 + np.cos(np.pi * progress)) / 2
        problem = self._problem
        state = solver.initialize_state(problem, TUNING.n_wide_layers, self._batch_size, rng)
        checkpoints = solver.iterate_checkpoints(
            problem, state, training_rows, rates, n_checkpoints, rng
        )
        inputs, targets = problem.inputs[validation_rows], problem.targets[validation_rows]
        losses = []
        for index, weights in enumerate(checkpoints):
            losses.append(_compute_loss(solver.predict_outputs(inputs, weights[None]), targets))
            best_index = np.argmin(losses)
            if best_index == index:
                self._networks[fold] = weights
            elif index - best_index >= n_checkpoints // 3:
                break
        if fold == 0:  # the other folds get a schedule with the best checkpoint at its middle
            self._n_steps = int(self._n_steps * min(2 * (best_index + 1) / n_checkpoints, 1))
        for outputs, mask in zip(self._outputs, is_held_out, strict=True):
            outputs[mask] = solver.predict_outputs(problem.inputs[mask], self._networks[fold][None])

    def build_member(self) -> WideEnsemble:
        networks = np.stack([self._networks[fold] for fold in sorted(self._networks)])
        return replace(self._template, networks=networks, stretch=self._fit_stretch())

    def predict_held_out(self, rows: Int64Array, copy: int = 0) -> Hurdle:
        """Return the predictions of the first (`copy` 0) or second network that held out `rows`."""
        member = replace(self._template, stretch=self._fit_stretch())
        return member.convert_outputs(self._outputs[copy, rows], self._thresholds)

    def _fit_stretch(self) -> float:
        """Training residuals are smaller than held-out ones, so raw quantiles are too narrow."""
        n_folds = len(self._networks)
        if n_folds not in self._stretches:
            rows = np.flatnonzero(np.isin(self._folds.first, list(self._networks)))[:SUBSAMPLE_SIZE]
            losses = partial(_compute_loss, self._outputs[0, rows], self._problem.targets[rows])
            self._stretches[n_folds] = float(min(STRETCH_CANDIDATES, key=losses))
        return self._stretches[n_folds]


def _build_targets(
    data: TrainingData, target_transformer: TargetTransformer, thresholds: tuple[float, float]
) -> Float32Array:
    is_below, is_above = data.y <= thresholds[0], data.y >= thresholds[1]
    weights = data.sample_weight
    label_weights = TUNING.point_mass_loss_weight * np.isfinite(thresholds) * weights[:, None]
    label_weights[is_below, 1] = 0
    quantile_weights = weights * ~(is_below | is_above)
    y = target_transformer.transform(data.y)
    return np.column_stack([y, quantile_weights, is_below, is_above, label_weights]).astype("f4")


def _compute_loss(outputs: Float64Array, targets: Float32Array, stretch: float = 1.0) -> float:
    """Return the training loss, without penalties."""
    y, quantile_weights = targets[:, [propagation.Y, propagation.QUANTILE_WEIGHT]].T.astype(float)
    labels, label_weights = np.hsplit(targets[:, propagation.LABELS :], 2)
    logits = outputs[:, N_QUANTILES:]
    log_loss = (label_weights * (np.logaddexp(0, logits) - labels * logits)).sum()
    return quantile_weights @ compute_knot_losses(_stretch_knots(outputs, stretch), y) + log_loss
