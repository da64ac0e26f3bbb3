"""Fit a network along a regularization path, with automatic relevance determination."""

from typing import NamedTuple

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.solver import build_problem, minimize_from_starts
from hetreg.models.hetcqrnn.config import SUBSAMPLE_SIZE, TUNING
from hetreg.models.hetcqrnn.curvature import InputCurvature
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.models.networks.training import MAX_ABS_TARGET, impute_censored_targets
from hetreg.utils.typing import Float32Array, Float64Array

MAX_INTERMEDIATE_SAMPLES = 100_000  # only the last step of a path trains on more


class PathTargets(NamedTuple):
    """The values of each row. Losses are relative to `noise_scale`, and `y` is censored."""

    y: Float64Array
    sample_weight: Float64Array
    noise_scale: Float64Array
    lower: Float64Array
    upper: Float64Array


class PathConfig(NamedTuple):
    """The weight decay at step i is penalties[i] / n_samples.

    `skip_decay` multiplies it for the skip connections, and `output_decay` for each output.
    """

    penalties: tuple[float, ...]
    smoothing: float
    skip_decay: float = 0.3
    output_decay: tuple[float, ...] = (1.0,)
    bootstrap: bool = False
    update_relevance: bool = True


def fit_path(
    spec: NetworkSpec,
    blocks: Float32Array,
    data: PathTargets,
    config: PathConfig,
    relevance: Float64Array,
    rng: np.random.Generator,
) -> tuple[Float64Array, Float64Array]:
    """Fit each penalty with a warm start. Returns the weights and the relevance at each step."""
    sample_weight = data.sample_weight
    layout, head, total_weight = spec.layout, spec.head, sample_weight.sum()
    loss_weights = sample_weight / (data.noise_scale * total_weight * len(head.taus))
    curvature = head.compute_curvature(1.0) * (sample_weight @ data.noise_scale**-2) / total_weight
    constraints = (spec.free, spec.sign, spec.decay_mask)
    is_censored = bool(np.isfinite(data.lower).any() or np.isfinite(data.upper).any())
    y = data.y.clip(-MAX_ABS_TARGET, MAX_ABS_TARGET)
    problem = build_problem(
        layout, blocks, y, loss_weights, constraints, data.noise_scale, data.lower, data.upper
    )
    loss = Loss(head.loss_type, head.levels, config.smoothing, is_censored)
    # More samples determine the weights more precisely, so they repay a smaller tolerance.
    criterion = TUNING.stopping_criterion
    criterion = criterion._replace(
        tolerance=criterion.tolerance / min(len(y), SUBSAMPLE_SIZE) ** 0.5
    )
    warm_start, weights = spec.initial_mean.copy(), np.zeros(layout.size)
    input_curvature = InputCurvature(layout, blocks, len(y))
    scales = spec.free / np.sqrt(input_curvature.diagonal)
    path_weights, path_relevance = [], []
    for step, penalty in enumerate(config.penalties, start=1):
        _reinitialize_dead_units(layout, warm_start, weights, relevance, rng)
        decay = penalty / total_weight * _compute_decay_multipliers(layout, config, relevance)
        # Without preconditioning, strongly penalized weights would limit the L-BFGS step size.
        # Weights whose penalty increased start shrunken: otherwise the decrease of the penalty
        # term would let the line search accept a step that increases the loss.
        previous_scales = scales
        scales = spec.free / np.sqrt(input_curvature.diagonal + 2 * decay / curvature)
        start_scale = np.maximum(scales, previous_scales)
        start = (warm_start / np.where(scales > 0, start_scale, 1)).astype(np.float32)
        constraints = (scales, spec.sign, decay)
        preconditioner = input_curvature.build_preconditioner(scales)
        problem.rules[:, : layout.size] = constraints
        if is_censored and step == 1:
            y_imputed = impute_censored_targets(y, data.lower, data.noise_scale, data.upper)
            imputed_problem = build_problem(
                layout, blocks, y_imputed, loss_weights, constraints, data.noise_scale
            )
            (result,) = minimize_from_starts(
                imputed_problem, loss, criterion, [start], preconditioner
            )
            start = result.theta
        max_samples = problem.n_rows if step == len(config.penalties) else MAX_INTERMEDIATE_SAMPLES
        step_problem = problem._replace(n_rows=min(max_samples, problem.n_rows))
        (result,) = minimize_from_starts(step_problem, loss, criterion, [start], preconditioner)
        weights = result.weights
        warm_start = np.where(scales > 0, weights, result.theta)
        if config.update_relevance:
            relevance = _compute_relevance(layout, weights)
        path_weights.append(head.normalize_weights(layout, weights))
        path_relevance.append(relevance)
    return np.array(path_weights), np.array(path_relevance)


def _compute_decay_multipliers(
    layout: ParameterLayout, config: PathConfig, relevance: Float64Array
) -> Float64Array:
    """Return each parameter's relative decay: 1 / `relevance` for an input's outgoing weights."""
    multipliers = np.ones(layout.size)
    matrices, head_multipliers = layout.split_weights(multipliers)
    for matrix in matrices:
        matrix[-1] = TUNING.bias_decay
    if layout.hidden:
        matrices[0][:-1] /= relevance[: len(matrices[0]) - 1, None]
    matrices[-1][: layout.n_inputs] *= config.skip_decay / relevance[:, None]
    matrices[-1] *= config.output_decay
    head_multipliers[:] = 0
    return multipliers


def _compute_relevance(layout: ParameterLayout, weights: Float64Array) -> Float64Array:
    """Return the squared norm of each input's outgoing weights, relative to the dominant inputs."""
    matrices, _ = layout.split_weights(weights * weights)
    squared_norms = matrices[-1][: layout.n_inputs].sum(axis=1) + 1e-20
    if layout.hidden:
        squared_norms[: len(matrices[0]) - 1] += matrices[0][:-1].sum(axis=1)
    norms = np.sqrt(squared_norms)
    return (norms * (norms.sum() / squared_norms.sum()) + TUNING.min_relative_norm) ** 2


def _reinitialize_dead_units(
    layout: ParameterLayout,
    warm_start: Float64Array,
    weights: Float64Array,
    relevance: Float64Array,
    rng: np.random.Generator,
) -> None:
    """Redraw, in `warm_start`, the units whose `weights` decayed to the local minimum at zero."""
    magnitudes = layout.split_weights(np.abs(weights))[0]
    matrices = layout.split_weights(warm_start)[0]
    for layer, n_units in enumerate(layout.hidden):
        unit_rows = slice(-1 - n_units, -1)
        incoming, outgoing = matrices[layer], matrices[layer + 1][unit_rows]
        incoming_norms = magnitudes[layer][:-1].sum(axis=0)
        outgoing_norms = magnitudes[layer + 1][unit_rows].sum(axis=1)
        dead_units = np.flatnonzero(incoming_norms * outgoing_norms < TUNING.min_relative_norm**2)
        if n_dead := len(dead_units):
            fan_in = len(incoming) - 1
            variances = relevance[:fan_in] if layer == 0 else np.ones(fan_in)
            std = np.append(np.sqrt(variances / variances.sum()), 0.7)
            incoming[:, dead_units] = std[:, None] * rng.standard_normal((len(std), n_dead))
            gain = 0.02 if layer == len(layout.hidden) - 1 else 0.2
            outgoing[dead_units] = gain * rng.standard_normal((n_dead, outgoing.shape[1]))
