# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    design,
    findings,
    fit_plots,
    goodness_of_fit,
    measures,
    methods,
    overview,
    rankings,
    scenario_tables,
    scenarios,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "composite"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]

# %%
page.display_sections(design.render_study_title(study))

# %%
page.display_sections(
    findings.summarize_comparisons(page.results, study),
    rankings.summarize_result(study, "rmse_true"),
)

# %% [markdown]
# ## Aims
#
# To learn whether fitting many quantiles at once gives a more accurate curve than least squares, a
# single quantile or a conventional smoother, and how that depends on the error distribution.
#
# > **From Xu, Deng, Jiang, Sun and Huang (2017):** CQRNN, its smoothed check loss, selection by an
# > extended BIC, the names of its rivals, and that there are three simulations. **Our
# > reconstruction:** the examples, the finite-variance errors and the fixed networks' sizes, taken
# > from accounts of Cannon's 2018 rerun, and the formula of the extended BIC. The tuning is ours.

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(scenarios.describe_mechanism(study), design.describe_factors(study))

# %% [markdown]
# ## Estimands
#
# Each method has its own target: the mean for least squares, the median for a single quantile, and
# the average of its quantiles for a composite loss. We score each method against its own target as
# well as against observed y.
#
# ## Methods
#
# A tuned method selects its settings on the training rows of each replication. All use the same
# five folds, the same search and the same criterion, the composite check loss.

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures

# %%
page.display_sections(
    measures.tabulate_measures(
        study, "rmse_true", "rmse", "mae", "mae_excess", "crps_excess", "coverage"
    )
)

# %% [markdown]
# ## Results
#
# ### Accuracy against the truth

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "rmse_true"),
    overview.plot_metric(study, "rmse_true"),
    scenario_tables.tabulate_metric(study, "rmse_true"),
)

# %% [markdown]
# ### Accuracy against observed y

# %%
page.display_sections(
    scenario_tables.tabulate_metric(study, "rmse"),
    scenario_tables.tabulate_metric(study, "mae_excess", collapsed=True),
)

# %% [markdown]
# ### Goodness of fit on the training rows

# %%
page.display_sections(goodness_of_fit.compare_fit_with_prediction(study))

# %% [markdown]
# ### Fitted curves and surfaces

# %%
page.display_sections(fit_plots.plot_fitted_functions(study, "example", {"errors": ["t3"]}))

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    rankings.tabulate_relative_scores(study),
    scenario_tables.tabulate_paired_differences(study, "rmse_true"),
    scenario_tables.tabulate_all_metrics(study),
)
