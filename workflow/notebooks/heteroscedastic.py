# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    coverage,
    design,
    findings,
    fit_plots,
    interactions,
    measures,
    methods,
    overview,
    rankings,
    scenario_tables,
    scenarios,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "heteroscedastic"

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
# To compare how well neural networks and regression predict, and how well their intervals cover,
# when the noise variance depends on the predictors.
#
# > **From Paliwal and Kumar (2011):** the question, the linear model with noise h·u, weighted least
# > squares with a known h and its interval (equations 2 to 10), the four factors, and the
# > comparison of intervals in plots. **Our reconstruction:** the patterns of h and every factor's
# > levels, the networks' settings, the scoring, and the details of the ANOVA. WLS with an estimated
# > h and CQRNN are our additions.

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(scenarios.describe_mechanism(study), design.describe_factors(study))

# %% [markdown]
# ## Estimands
#
# The mean of y at new predictors, and an interval for a new y there. The true mean is linear, so
# regression is correctly specified, while a network has to learn it.
#
# ## Methods
#
# A tuned method selects its settings on the training rows of each replication. All use the same
# five folds, the same search and the same criterion, the composite check loss.

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures
#
# Coverage is the true probability between the bounds at each test point, so it has no test noise.

# %%
page.display_sections(
    measures.tabulate_measures(
        study, "rmse_true", "rmse", "mae", "crps", "coverage", "width", "interval_score", "pinball"
    )
)

# %% [markdown]
# ## Results
#
# ### Accuracy

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "rmse_true"),
    overview.plot_nested_loop(study, "rmse_true"),
    scenario_tables.tabulate_metric(study, "rmse_true", collapsed=True),
    rankings.tabulate_ranking(study, "rmse"),
)

# %% [markdown]
# ### Interactions with the method

# %%
page.display_sections(
    interactions.tabulate_anova(study, "rmse_true"),
    interactions.plot_interactions(study, "rmse_true"),
)

# %% [markdown]
# ### Intervals

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "interval_score"),
    fit_plots.plot_intervals_by_factor(study, "pattern", {"n": ["200"], "p": ["2"], "r2": ["0.6"]}),
    coverage.plot_conditional_coverage(study, "pattern"),
    overview.plot_nested_loop(study, "coverage"),
    scenario_tables.tabulate_metric(study, "coverage", collapsed=True),
)

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    rankings.tabulate_relative_scores(study),
    scenario_tables.tabulate_paired_differences(study, "rmse_true"),
    scenario_tables.tabulate_paired_differences(study, "interval_score"),
    scenario_tables.tabulate_all_metrics(study),
)
