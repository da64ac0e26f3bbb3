"""Run a method that is written in R as a scikit-learn estimator."""

from hetreg.study.r_method.estimator import RMethod
from hetreg.study.r_method.worker import RError, RWarning, get_r_cpu_seconds

__all__ = ["RError", "RMethod", "RWarning", "get_r_cpu_seconds"]
