# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    coverage,
    design,
    fit_plots,
    interactions,
    measures,
    methods,
    overview,
    performance,
    rankings,
    scenario_tables,
    summary,
    tuning,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "mine"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]

# %%
page.display_sections(design.render_study_title(study))

# %% [markdown]
# ## Summary

# %%
page.display_sections(summary.summarize_study(study))

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(design.describe_factors(study))

# %% [markdown]
# ## Estimands

# %%
page.display_sections(design.describe_estimands(study))

# %% [markdown]
# ## Methods

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures

# %%
page.display_sections(
    measures.tabulate_measures(
        study, "rmse_true", "rmse", "mae", "crps", "coverage", "width", "interval_score", "pinball"
    )
)

# %% [markdown]
# ## Results

# %%
page.display_sections(performance.describe_performance(study))

# %% [markdown]
# ### Accuracy

# %%
page.display_sections(
    rankings.tabulate_ranking(study, study.accuracy_metric),
    overview.plot_metric(study, study.accuracy_metric),
    scenario_tables.tabulate_metric(study, study.accuracy_metric),
    fit_plots.plot_fitted_functions(study, None, {}),
)

# %% [markdown]
# ### Interactions with the method

# %%
page.display_sections(
    interactions.tabulate_anova(study, study.accuracy_metric),
    interactions.plot_interactions(study, study.accuracy_metric),
)

# %% [markdown]
# ### Prediction intervals

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "interval_score"),
    fit_plots.plot_intervals(study, {}),
    overview.plot_metric(study, "coverage"),
    coverage.plot_conditional_coverage(study),
)

# %% [markdown]
# ### Tuning curves

# %%
page.display_sections(tuning.plot_tuning_curves(study))

# %% [markdown]
# ### The study's own metrics

# %%
page.display_sections(scenario_tables.tabulate_user_metrics(study))

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    rankings.tabulate_relative_scores(study),
    scenario_tables.tabulate_paired_differences(study, study.accuracy_metric),
    scenario_tables.tabulate_paired_differences(study, "interval_score"),
    scenario_tables.tabulate_all_metrics(study),
)
