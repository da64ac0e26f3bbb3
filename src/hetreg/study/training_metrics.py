"""Functions that a study can name under `metrics`."""

from typing import Any

import numpy as np

from hetreg.data.sample import Sample


def compute_training_scores(model: Any, train: Sample, test: Sample) -> dict[str, float]:
    """Return the in-sample goodness of fit.

    Parameters
    ----------
    model : estimator
        The fitted model.
    train, test : Sample
        The rows of one replication. Only `train` is used.

    Returns
    -------
    dict of str to float
        `r2`, `rmse` and `mae` of the predictions at the training rows.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import OLS
    >>> from hetreg.data.sample import Sample
    >>> from hetreg.study.training_metrics import compute_training_scores
    >>> train = Sample(np.arange(4.0)[:, None], np.array([0.0, 2.0, 1.0, 3.0]))
    >>> round(compute_training_scores(OLS().fit(train.X, train.y), train, train)["r2"], 2)
    0.64
    """
    weights = train.sample_weight
    residuals = train.y - np.ravel(model.predict(train.X))
    mse = np.average(residuals**2, weights=weights)
    variance = np.average((train.y - np.average(train.y, weights=weights)) ** 2, weights=weights)
    return {
        "r2": float(1 - mse / variance),
        "rmse": float(np.sqrt(mse)),
        "mae": float(np.average(np.abs(residuals), weights=weights)),
    }
