import pytest

from hetreg.report.labels import assign_labels


def make_config(model, *steps, label=None):
    return {"model": model, "steps": [{"model": step} for step in steps], "label": label}


@pytest.mark.parametrize(
    ("method", "config", "expected"),
    [
        ("hetcqrnn", make_config("HetCQRNN"), "HetCQRNN"),
        ("nn_conformal", make_config("NN"), "NN conformal"),
        ("pca_cqrnn", make_config("CQRNN", "sklearn.decomposition.PCA"), "PCA CQRNN"),
        ("my_lasso", make_config("mine.Shrinker"), "My lasso"),
        ("ols", make_config("OLS", label="<b>my_own $fit$"), "<b>my_own $fit$"),
    ],
)
def test_label(method, config, expected):
    assert assign_labels({method: config}) == {method: expected}


def test_duplicate_labels():
    labels = assign_labels({"ols": make_config("OLS"), "other": make_config("WLS", label="OLS")})
    assert labels == {"ols": "OLS (ols)", "other": "OLS (other)"}
