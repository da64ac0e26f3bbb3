# my_method.py
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.neighbors import NearestNeighbors


class NeighbourMedian(RegressorMixin, BaseEstimator):
    """The median response of the k nearest training rows."""

    target_taus = (0.5,)  # rmse_true then compares with the true median, not the mean

    def __init__(self, k=15):
        self.k = k

    def fit(self, X, y):
        self.index_ = NearestNeighbors(n_neighbors=self.k).fit(X)
        self.y_ = np.asarray(y)
        return self

    def predict(self, X):
        return np.median(self.y_[self.index_.kneighbors(X, return_distance=False)], axis=1)
