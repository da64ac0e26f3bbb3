import numpy as np
import pandas as pd
import pytest

from hetreg.report.residuals import diagnose_residuals

N_SAMPLES, N_REPLICATIONS = 300, 20


def compute_detection_rates(sample_residuals):
    """Return the detection rates of heteroscedasticity, heavy tails and skewness."""
    detections = []
    for seed in range(N_REPLICATIONS):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.uniform(1, 10, N_SAMPLES), "other": rng.normal(size=N_SAMPLES)})
        X["kind"] = pd.Categorical(rng.choice(["a", "b", None], N_SAMPLES))
        diagnostics = diagnose_residuals(np.asarray(sample_residuals(rng, X)), X)
        detections.append(
            [diagnostics.is_heteroscedastic, diagnostics.is_heavy_tailed, diagnostics.is_skewed]
        )
    return np.mean(detections, axis=0)


@pytest.mark.parametrize(
    ("sample_residuals", "expected"),
    [
        (lambda rng, X: rng.normal(size=N_SAMPLES), [0, 0, 0]),
        (lambda rng, X: rng.normal(size=N_SAMPLES) * X["x"] ** 2, [1, 0, 0]),
        (lambda rng, X: rng.normal(size=N_SAMPLES) * np.where(X["kind"] == "a", 5, 1), [1, 0, 0]),
        (lambda rng, X: rng.standard_t(3, N_SAMPLES), [0, 1, 0]),
        (lambda rng, X: rng.standard_t(2, N_SAMPLES) * X["x"], [1, 1, 0]),
        (lambda rng, X: rng.exponential(size=N_SAMPLES), [0, 1, 1]),
    ],
    ids=["normal", "numeric_scale", "categorical_scale", "t3", "scaled_t2", "skewed"],
)
def test_detection_rates(sample_residuals, expected):
    # At a false positive rate of 5%, more than 4 detections in 20 have probability 0.3%.
    assert compute_detection_rates(sample_residuals) == pytest.approx(expected, abs=0.201)


def test_scale_covariate_and_ratio():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"irrelevant": rng.normal(size=4000), "relevant": np.arange(4000) % 2})
    diagnostics = diagnose_residuals(rng.normal(size=4000) * (1 + 2 * X["relevant"].to_numpy()), X)
    assert (diagnostics.scale_covariate, diagnostics.scale_ratio) == (
        "relevant",
        pytest.approx(3, rel=0.08),
    )


@pytest.mark.parametrize("residuals", [np.arange(10.0), np.zeros(100)], ids=["few", "constant"])
def test_degenerate_residuals(residuals):
    assert diagnose_residuals(residuals, pd.DataFrame({"x": range(len(residuals))})) is None
