from dataclasses import replace

from hetreg.data.sample import add_noise


def draw_linear_sample(rng, n, errors, outlier_rate):
    """y = 1 + 2·x0 + 0·x1 + ε. Where x0 > 0, y is 10 too high with probability `outlier_rate`."""
    X = rng.normal(size=(n, 2))
    sample = add_noise(rng, X, 1 + 2 * X[:, 0], 1.0, errors, parameters={"x0": 2.0, "x1": 0.0})
    is_outlier = (X[:, 0] > 0) & (rng.random(n) < outlier_rate)
    return replace(sample, y=sample.y + 10 * is_outlier)
