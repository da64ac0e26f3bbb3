"""Find the keyword through which a per-row argument reaches an estimator."""

from typing import Any

from sklearn import get_config
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter


def is_search(estimator: Any) -> bool:
    return isinstance(estimator, BaseSearchCV)


def is_routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def find_fit_keyword(estimator: Any, name: str) -> str | None:
    """Return the keyword of `estimator.fit` for `sample_weight` or `groups`, or None if unused."""
    is_pipeline = isinstance(estimator, Pipeline)
    if not is_pipeline and has_fit_parameter(estimator, name):
        return name
    if is_routing_enabled():
        return name if get_routing_for_object(estimator).consumes("fit", [name]) else None
    if is_pipeline:
        step_name, step = estimator.steps[-1]
        keyword = find_fit_keyword(step, name)
        # IntervalPipeline.fit names `sample_weight`, and routes it and `groups` itself.
        if keyword is None or has_fit_parameter(estimator, "sample_weight"):
            return keyword and name
        return f"{step_name}__{keyword}"
    if not is_search(estimator):
        return None
    if name == "groups":  # a search passes them to its splitter, and an integer `cv` has no use
        return name if hasattr(estimator.cv, "split") else None
    return find_fit_keyword(estimator.estimator, name)
