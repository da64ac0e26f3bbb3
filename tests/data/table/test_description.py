"""Tests of point mass detection."""

import numpy as np
import pytest

from hetreg.data.table.description import find_point_masses


def test_censored_target():
    y = np.random.default_rng(0).normal(size=1000).clip(-1, 1.5).round(2)
    assert find_point_masses(y) == pytest.approx({-1: np.mean(y == -1), 1.5: np.mean(y == 1.5)})


def test_counts_have_no_point_mass():
    assert find_point_masses(np.random.default_rng(0).poisson(3, 1000)) == {}
