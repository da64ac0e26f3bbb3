# my_metrics.py
import numpy as np


def estimate_step_height(model, train, test):
    """The difference between the predictions at x = 0.25 and x = -0.25."""
    left, right = model.predict(np.array([[-0.25], [0.25]]))
    return right - left
