import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin


class HuberRegression(RegressorMixin, BaseEstimator):
    """Huber's M-estimator by iteratively reweighted least squares, with sandwich errors."""

    def __init__(self, threshold=1.345):
        self.threshold = threshold

    def fit(self, X, y):
        design = np.column_stack([np.ones(len(X)), X])
        weights = np.ones(len(X))
        for _ in range(1000):
            self.beta_ = np.linalg.solve(design.T * weights @ design, design.T @ (weights * y))
            residuals = y - design @ self.beta_
            cutoff = self.threshold * np.median(abs(residuals)) / 0.6745
            previous, weights = weights, cutoff / np.maximum(abs(residuals), cutoff)
            if abs(weights - previous).max() < 1e-6:
                break
        hessian = design.T * (weights == 1) @ design
        influences = np.linalg.solve(hessian, design.T * weights * residuals)
        self.std_errors_ = np.linalg.norm(influences, axis=1)
        return self

    def predict(self, X):
        return self.beta_[0] + X @ self.beta_[1:]

    def coefficient_table(self, level):
        names = ["intercept", *(f"x{index}" for index in range(len(self.beta_) - 1))]
        return pd.DataFrame({"estimate": self.beta_, "std_error": self.std_errors_}, names)
