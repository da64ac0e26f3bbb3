"""Loss functions over one block of rows.

Each returns the weighted sum over the rows, writes the derivatives with respect to `outputs` to
`deltas`, and adds the gradient of `head_parameters` to `sums`, one SIMD vector per parameter.
"""

from typing import NamedTuple

import numpy as np

from hetreg.engine.jit import jit_inline
from hetreg.engine.simd import (
    LANE_COUNT,
    LOG2_E,
    Float32Vector,
    broadcast,
    broadcast_load,
    compute_exp_2x,
    compute_tanh_from_exp,
    exp2,
    load,
    reduce_sum,
    store,
)
from hetreg.utils.typing import Float32Array

SQUARED, COMPOSITE, SCALE, MONOTONE = range(4)  # Loss.kind
TARGET, WEIGHT, SMOOTHING, LOWER, UPPER = range(5)  # the rows of a block of `targets`
LEFT_SLOPE, RIGHT_SLOPE, NORMAL_SCORE = range(3)  # the rows of Loss.levels


class Loss(NamedTuple):
    """The type and the settings of a loss.

    `levels` has one column per quantile: the two slopes of the check loss, and Φ⁻¹(τ). The
    smoothing bandwidth of a row is `smoothing` times its SMOOTHING entry. If `censored`, predicted
    quantiles are clipped to the LOWER and UPPER entries of the row.
    """

    kind: int
    levels: Float32Array
    smoothing: float = 1.0
    censored: bool = False


@jit_inline
def _accumulate_gradient(sums: Float32Array, parameter: int, value: Float32Vector) -> None:
    store(sums, (parameter, 0), load(sums, (parameter, 0)) + value)


@jit_inline
def _evaluate_check_loss(
    loss: Loss,
    k: int,
    y: Float32Vector,
    quantile: Float32Vector,
    lower: Float32Vector,
    upper: Float32Vector,
) -> tuple[Float32Vector, Float32Vector]:
    """Return the smoothed check loss q(u − q/2), q = clip(u, τ − 1, τ), and its derivative in u.

    The arguments and the loss are in units of the smoothing bandwidth.
    """
    u = y - (np.minimum(np.maximum(quantile, lower), upper) if loss.censored else quantile)
    q = np.minimum(
        np.maximum(u, broadcast_load(loss.levels, (LEFT_SLOPE, k))),
        broadcast_load(loss.levels, (RIGHT_SLOPE, k)),
    )
    return q * (u - 0.5 * q), q * (quantile > lower) * (upper > quantile) if loss.censored else q


@jit_inline
def evaluate_squared_loss(
    targets: Float32Array, outputs: Float32Array, deltas: Float32Array, n_rows: int
) -> float:
    """Evaluate (y − f)²."""
    value = broadcast(0.0)
    for row in range(0, n_rows, LANE_COUNT):
        error = load(outputs, (0, row)) - load(targets, (TARGET, row))
        weighted_error = error * load(targets, (WEIGHT, row))
        value += weighted_error * error
        store(deltas, (0, row), 2.0 * weighted_error)
    return reduce_sum(value)


@jit_inline
def evaluate_composite_loss(
    loss: Loss,
    targets: Float32Array,
    outputs: Float32Array,
    deltas: Float32Array,
    head_parameters: Float32Array,
    sums: Float32Array,
    n_rows: int,
) -> float:
    """Evaluate Σₖ ρₖ(y − μ − s·bₖ), where bₖ are the head parameters.

    COMPOSITE has the output μ, and s = 1. SCALE has μ = 0 and the outputs (g, g₋, g₊), with
    s = exp(g + g₋) for the lower half of the quantiles and exp(g + g₊) for the upper half.
    """
    n_levels = loss.levels.shape[1]
    has_scale = loss.kind == SCALE
    split_index = n_levels // 2 if has_scale else n_levels
    value = broadcast(0.0)
    for row in range(0, n_rows, LANE_COUNT):
        weight = load(targets, (WEIGHT, row))
        bandwidth = load(targets, (SMOOTHING, row)) * loss.smoothing
        inverse_bandwidth = 1.0 / bandwidth
        location = broadcast(0.0) if has_scale else load(outputs, (0, row))
        y = (load(targets, (TARGET, row)) - location) * inverse_bandwidth
        lower = (load(targets, (LOWER, row)) - location) * inverse_bandwidth
        upper = (load(targets, (UPPER, row)) - location) * inverse_bandwidth
        row_loss = location_slope = common_delta = broadcast(0.0)
        for side in range(1 + has_scale):
            scale = broadcast(1.0)
            if has_scale:
                scale = exp2((load(outputs, (0, row)) + load(outputs, (1 + side, row))) * LOG2_E)
            relative_scale, gradient_factor = scale * inverse_bandwidth, -(weight * scale)
            scale_slope = broadcast(0.0)
            for k in range(side * split_index, n_levels if side else split_index):
                intercept = broadcast_load(head_parameters, k)
                level_loss, slope = _evaluate_check_loss(
                    loss, k, y, relative_scale * intercept, lower, upper
                )
                row_loss += level_loss
                location_slope += slope
                scale_slope += slope * intercept
                _accumulate_gradient(sums, k, gradient_factor * slope)
            if has_scale:
                store(deltas, (1 + side, row), gradient_factor * scale_slope)
                common_delta += gradient_factor * scale_slope
        store(deltas, (0, row), common_delta if has_scale else -(weight * location_slope))
        value += weight * bandwidth * row_loss
    return reduce_sum(value)


@jit_inline
def precompute_monotone_factors(
    loss: Loss, head_parameters: Float32Array, n_units: int, factors: Float32Array
) -> None:
    """Set factors[k, j] = exp(2 cⱼ zₖ), so a unit needs one exp per row for all quantiles."""
    for k in range(loss.levels.shape[1]):
        for unit in range(0, n_units, LANE_COUNT):
            shift = load(head_parameters, unit) * broadcast_load(loss.levels, (NORMAL_SCORE, k))
            store(factors, (k, unit), compute_exp_2x(shift))


@jit_inline
def evaluate_monotone_loss(
    loss: Loss,
    targets: Float32Array,
    outputs: Float32Array,
    deltas: Float32Array,
    head_parameters: Float32Array,
    sums: Float32Array,
    factors: Float32Array,
    n_rows: int,
) -> float:
    """Evaluate Σₖ ρₖ(y − Qₖ), with Qₖ = Σⱼ vⱼ tanh(aⱼ + cⱼzₖ) + d·zₖ + b.

    The outputs are a, and the head parameters are (c, v, d, b).
    """
    n_units, n_levels = len(outputs), loss.levels.shape[1]
    score_index, bias_index = 2 * n_units, 2 * n_units + 1
    # Rows of `sums` after the parameter gradients are scratch space.
    gradient_offset, tanh_offset = bias_index + 1, bias_index + 1 + n_levels
    value = broadcast(0.0)
    for row in range(0, n_rows, LANE_COUNT):
        weight = load(targets, (WEIGHT, row))
        bandwidth = load(targets, (SMOOTHING, row)) * loss.smoothing
        inverse_bandwidth = 1.0 / bandwidth
        y = load(targets, (TARGET, row)) * inverse_bandwidth
        lower = load(targets, (LOWER, row)) * inverse_bandwidth
        upper = load(targets, (UPPER, row)) * inverse_bandwidth
        for unit in range(n_units):
            store(outputs, (unit, row), compute_exp_2x(load(outputs, (unit, row))))

        row_loss = bias_gradient = score_gradient = broadcast(0.0)
        for k in range(n_levels):
            score = broadcast_load(loss.levels, (NORMAL_SCORE, k))
            quantile = (
                broadcast_load(head_parameters, bias_index)
                + broadcast_load(head_parameters, score_index) * score
            )
            for unit in range(n_units):
                tanh = compute_tanh_from_exp(
                    load(outputs, (unit, row)) * broadcast_load(factors, (k, unit))
                )
                store(sums, (tanh_offset + unit * n_levels + k, 0), tanh)
                quantile += tanh * broadcast_load(head_parameters, n_units + unit)
            level_loss, slope = _evaluate_check_loss(
                loss, k, y, quantile * inverse_bandwidth, lower, upper
            )
            gradient = -(weight * slope)
            store(sums, (gradient_offset + k, 0), gradient)
            row_loss += level_loss
            bias_gradient += gradient
            score_gradient += gradient * score
        _accumulate_gradient(sums, bias_index, bias_gradient)
        _accumulate_gradient(sums, score_index, score_gradient)
        value += weight * bandwidth * row_loss

        for unit in range(n_units):
            output_weight_gradient, input_gradient, shift_gradient = (
                broadcast(0.0),
                bias_gradient,
                score_gradient,
            )
            for k in range(n_levels):
                tanh = load(sums, (tanh_offset + unit * n_levels + k, 0))
                weighted_tanh = load(sums, (gradient_offset + k, 0)) * tanh
                output_weight_gradient += weighted_tanh
                input_gradient -= weighted_tanh * tanh
                shift_gradient -= (
                    weighted_tanh * tanh * broadcast_load(loss.levels, (NORMAL_SCORE, k))
                )
            output_weight = broadcast_load(head_parameters, n_units + unit)
            store(deltas, (unit, row), input_gradient * output_weight)
            _accumulate_gradient(sums, unit, shift_gradient * output_weight)
            _accumulate_gradient(sums, n_units + unit, output_weight_gradient)
    return reduce_sum(value)
