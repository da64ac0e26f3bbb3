"""Change point detection in the residuals of a smooth fit."""

import numpy as np
import pytest

from hetreg.models.hetcqrnn.change_points import detect_change_points
from hetreg.models.validation import TrainingData


def test_detect_change_points_with_and_without_step():
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-1, 1, (1000, 5)), rng.normal(size=1000)
    smoothing_bias = 3 * (X[:, 2] > 0.3) - 1.5 * (1 + np.tanh(10 * (X[:, 2] - 0.3)))
    data = TrainingData(X, noise, np.ones(1000))
    change_point = detect_change_points(data, noise + smoothing_bias)[0]
    assert (change_point.column, change_point.start) == (2, pytest.approx(0.3, abs=0.01))
    assert detect_change_points(data, noise) == ()


def test_indicator_columns_do_not_hide_change_points():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (1000, 1)), rng.normal(size=1000)
    indicators = rng.integers(2, size=(1000, 200))
    detections = [
        [
            detect_change_points(
                TrainingData(X, noise, np.ones(1000)), noise + step * (x[:, 0] > 0)
            )
            for step in np.linspace(0, 1, 21)
        ]
        for X in (x, np.hstack([x, indicators]))
    ]
    assert detections[0][-1]
    assert not detections[0][0]
    assert detections[1] == detections[0]
