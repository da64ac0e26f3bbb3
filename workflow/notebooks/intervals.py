# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    coverage,
    design,
    fit_plots,
    measures,
    methods,
    overview,
    rankings,
    scenario_tables,
    scenarios,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "intervals"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]

# %%
page.display_sections(design.render_study_title(study))

# %%
page.display_sections(rankings.summarize_result(study, "interval_score"))

# %% [markdown]
# ## Aims
#
# To learn which intervals are calibrated, marginally and conditionally on x, and which of those are
# the narrowest.
#
# > **From the papers:** the weighted least-squares interval (the first) and CQRNN (the second).
# > **Ours:** the whole design, the bootstrap and conformal intervals, and HetCQRNN, a stacked
# > ensemble of quantile networks. This study extends the papers and replicates neither.

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(scenarios.describe_mechanism(study), design.describe_factors(study))

# %% [markdown]
# ## Estimands
#
# The central interval for a new y at each x: the two quantiles of its true conditional
# distribution.
#
# ## Methods

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures
#
# Coverage and scores are expectations under the true distribution at each test point, so they have
# no test noise. An interval can have correct marginal coverage and still be miscalibrated at every
# x, so we also report coverage conditional on x₁.

# %%
page.display_sections(
    measures.tabulate_measures(
        study, "interval_score", "interval_score_excess", "coverage", "width", "pinball", "crps"
    )
)

# %% [markdown]
# ## Results
#
# ### Interval score

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "interval_score"),
    overview.plot_metric(study, "interval_score_excess"),
    scenario_tables.tabulate_metric(study, "interval_score"),
)

# %% [markdown]
# ### Coverage

# %%
page.display_sections(
    overview.plot_metric(study, "coverage"),
    coverage.plot_conditional_coverage(study, "spread"),
    scenario_tables.tabulate_metric(study, "coverage", collapsed=True),
)

# %% [markdown]
# ### Bands

# %%
page.display_sections(
    fit_plots.plot_intervals(
        study, {"mean": ["nonlinear"], "spread": ["uneven"], "errors": ["chi2"]}
    ),
    scenario_tables.tabulate_metric(study, "width", collapsed=True),
)

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    rankings.tabulate_relative_scores(study),
    scenario_tables.tabulate_paired_differences(study, "interval_score"),
    scenario_tables.tabulate_all_metrics(study),
)
