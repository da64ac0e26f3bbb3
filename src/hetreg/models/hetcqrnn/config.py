"""HetCQRNN's tuned constants, and the validated parameters that every fitting stage receives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.models.networks.architecture import ShapeConstraints

# The levels of the wide networks' outputs. Part of the meaning of a stored model.
KNOT_TAUS = np.array([0.015, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.985])
SUBSAMPLE_SIZE = 5000
CONSTANT_SCALE_PENALTY = 1e4  # large enough to make the fitted scale constant


@dataclass
class TuningConfig:
    """Every value that was chosen by benchmark. Only fitting reads them."""

    # Model selection
    # Of a simpler model against one with another component. Every test and every average uses it.
    log_prior_odds: float = 2.5
    min_stacking_weight: float = 0.03
    elimination_weight: float = 1 / 8  # a model with less on the first folds is dropped
    min_elimination_samples: int = 2000  # with fewer, one fold cannot rank the base learners
    prior_sample_size: float = 5.0  # the ridge penalty of the stacking weights and of the leverage
    min_samples: int = 30  # for an empirical distribution
    max_terms: int = 16  # of a spline basis, and of each search for thresholds or features
    min_folds: int = 5
    fold_sample_budget: int = 8_000  # on n_samples · n_folds, for more than `min_folds`

    # Preprocessing
    max_join_mismatch: float = 0.1  # the fraction of repeated features with another target
    # A weight, distance, precision or variance is limited to this multiple of its reference.
    max_influence_ratio: float = 5.0
    max_standardized_value: float = 30.0

    # Transforms
    # Candidate offsets, in multiples of mean − data_min
    relative_log_offsets: tuple[float, ...] = (2, 0.7, 0.25, 0.08)
    # In standard deviations; a transformed feature grows logarithmically beyond it
    asinh_scale: float = 6.0
    spline_basis_scale: float = 0.4

    # Small networks
    max_network_features: int = 64
    # The tolerance is divided by √n_samples.
    stopping_criterion: StoppingCriterion = StoppingCriterion(
        max_iter=180, tolerance=0.045, objective_cap=1.0, window=10
    )
    curvature_damping: float = 0.1  # added to the variance of each input in the preconditioner
    # Keeps the penalty finite, so that a deselected input can re-enter
    min_relative_norm: float = 0.1
    bias_decay: float = 0.01  # relative to that of the weights
    # Bandwidths of the smoothed check loss, relative to the noise scale. A later stage estimates
    # the quantiles about the location, so a large bandwidth adds no bias there without censoring.
    location_smoothing: float = 1.5
    quantile_smoothing: float = 0.25
    default_noise_scale: float = 0.4  # relative to the scale of the target
    # The penalty first increases, for feature selection, and then decreases, to reduce the bias.
    selection_penalty_path: tuple[float, ...] = (0.5, 2, 8, 3, 1, 0.3, 0.1, 0.03)
    penalty_multipliers: tuple[float, ...] = (3, 1, 0.4, 0.15)  # of the best screening penalty
    # For few samples and many small effects, where feature selection is unreliable.
    ridge_penalty_path: tuple[float, ...] = (100, 30, 10)
    scale_penalty_path: tuple[float, ...] = (0.1, 0.3, 1, 3, 10, 50)
    asymmetry_decay: float = 300.0  # shrinks the lower and upper scales toward each other
    # The prediction error of a linear model has variance ∝ 1 + h. A network has more parameters, so
    # the variance is taken as ∝ 1 + leverage_variance_multiplier · h.
    leverage_variance_multiplier: float = 2.0

    # Wide networks
    min_wide_samples: int = 200
    n_wide_layers: int = 3
    wide_epochs: int = 100
    wide_step_range: tuple[int, int] = (800, 20_000)
    wide_batch_sizes: tuple[int, int] = (64, 128)
    n_wide_checkpoints: int = 18
    wide_learning_rates: tuple[float, float] = (0.012, 0.025)  # on raw and on spline features
    wide_weight_decay: float = 0.033  # per step at the peak learning rate, times √n_samples
    wide_gate_penalty: float = 0.015  # times √n_samples
    point_mass_loss_weight: float = 0.3  # of the log loss, relative to the check loss

    # Nearest neighbors
    n_neighbors: int = 60
    # Of the inverse covariance and of the feature importances; 0 gives the Euclidean distance
    metric_exponent: float = 1 / 3


TUNING = TuningConfig()


def compute_chi2_threshold(n_candidates: float = 1) -> float:
    """Return twice the log-likelihood gain at which the best of `n_candidates` is accepted.

    The candidates share the prior probability of the larger model equally.
    """
    return 2 * (np.log(n_candidates) + TUNING.log_prior_odds)


class FitConfig(NamedTuple):
    """`thresholds` are the standardized censoring bounds, or ∓∞. `penalties` is decreasing."""

    constraints: ShapeConstraints
    thresholds: tuple[float, float]
    n_quantiles: int
    hidden: list[int]
    second_hidden: int | None
    penalties: list[float] | None
    n_folds: int
    n_bags: int | None
    n_jobs: int | None

    @property
    def is_censored(self) -> bool:
        return bool(np.isfinite(self.thresholds).any())

    @property
    def is_constrained(self) -> bool:
        """Whether a feature is monotone or the model is additive."""
        return any(self.constraints.directions + self.constraints.terms)
