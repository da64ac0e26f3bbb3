"""The successive elimination of base learners."""

import numpy as np

from hetreg.models.hetcqrnn.base_learners import BaseLearnerSpec
from hetreg.models.hetcqrnn.config import FitConfig
from hetreg.models.hetcqrnn.location_stack import cross_fit_with_elimination
from hetreg.models.hetcqrnn.regularization_path import CVSplit
from hetreg.models.hetcqrnn.transforms import FeatureTransformer, ShiftedLogTransform
from hetreg.models.networks.architecture import ShapeConstraints
from hetreg.models.validation import TrainingData


def fit_learners(X, y):
    """Fit a linear model, a network whose last step is constant, and a constant network."""
    rng, data = np.random.default_rng(0), TrainingData(X, y, np.ones(len(y)))
    config = FitConfig(
        ShapeConstraints((0, 0), (0, 0)), (-np.inf, np.inf), 6, [8], None, None, 5, None, None
    )
    transformers = FeatureTransformer.fit(X, data.sample_weight), ShiftedLogTransform()
    paths = {(): (1, 10), (8,): (1, 1e7), (4,): (1e7,)}
    specs = [BaseLearnerSpec(*transformers, hidden, path) for hidden, path in paths.items()]
    cv_split = CVSplit.assign_folds(data, 5, rng)
    return cross_fit_with_elimination(specs, [], data, cv_split, None, config, rng)


def test_elimination_keeps_useful_steps_on_every_fold():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 2))
    mean = 4 * X[:, 0] * X[:, 1]
    y = mean + 0.1 * rng.normal(size=2000)
    linear, network = fit_learners(X, y)
    assert (linear.layout.hidden, network.layout.hidden) == ((), (8,))
    assert linear.path.weights.shape[:2] == network.path.weights.shape[:2] == (1, 5)
    assert np.abs(network.predict_out_of_fold()[0] - mean).max() < 0.5  # the mean spans ±4

    assert [len(each.path.outputs) for each in fit_learners(X[:300], y[:300])] == [2, 2, 1]
