from hetreg.report.results import Results
from hetreg.report.sections.recommendations import recommend_methods


def get_best_method(results):
    """Return the recommendation for heteroscedastic noise of known form."""
    (table,) = recommend_methods(results)
    methods = {label: method for method, label in results.method_labels.items()}
    return methods[table.formatted["Best"].iloc[1].text]


def test_recommendation_with_original_scores(quick_run):
    assert get_best_method(Results(quick_run)) in {"wls_known", "wls"}


def test_recommendation_with_modified_scores(quick_run):
    results = Results(quick_run)
    fits = results.studies["heteroscedastic"].fits
    fits.loc[fits["method"] == "ols", "rmse_true"] /= 10
    assert get_best_method(results) == "ols"
