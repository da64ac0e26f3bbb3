# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    coverage,
    design,
    findings,
    goodness_of_fit,
    held_out,
    heteroscedasticity,
    measures,
    methods,
    overview,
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

# %% [markdown] tags=["user_design"]
# ## Summary

# %% tags=["user_design"]
page.display_sections(summary.summarize_study(study))

# %% tags=["paper_design"]
page.display_sections(findings.summarize_comparisons(page.results, study))

# %% [markdown] tags=["paper_design"]
# ## Which intervals are the best?

# %% tags=["paper_design"]
page.display_sections(
    findings.describe_hetcqrnn(study), rankings.summarize_result(study, "interval_score")
)

# %% [markdown] tags=["paper_design"]
# ## Aims
#
# To learn whether what holds in simulations also holds on real datasets, where neither the mean nor
# the noise has a known form.
#
# > **From the papers:** the idea. The first analyses two real data sets and the second three, none
# > of which we have. **Ours:** the datasets, the splits and the scoring.
# > HetCQRNN is our stacked ensemble of quantile networks. The public tables influenced its
# > design, so its results on them are optimistic.

# %% [markdown]
# ## Data
#
# Each dataset is split several times into training and test rows. Scaling, selection and
# calibration see the training rows only.

# %%
page.display_sections(design.tabulate_datasets(study))

# %% [markdown]
# ## Estimands
#
# A prediction and an interval for each held-out response. The truth is unknown, so both are scored
# against what was observed.
#
# ## Methods

# %% [markdown] tags=["paper_design"]
# A tuned method selects its settings on the training rows of each replication. All use the same
# five folds, the same search and the same criterion, the composite check loss.

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures
#
# Splits of one dataset share their rows, so they are not independent. Every standard error on this
# page accounts for that: the variance of a mean over J splits is taken as s²·(1/J + test rows ÷
# training rows), after Nadeau and Bengio.

# %%
page.display_sections(
    measures.tabulate_measures(
        study, "interval_score", "coverage", "width", "pinball", "crps", "rmse", "mae"
    )
)

# %% [markdown]
# ## Results
#
# ### Intervals

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "interval_score"),
    overview.plot_metric(study, "interval_score"),
    scenario_tables.tabulate_metric(study, "interval_score"),
    scenario_tables.tabulate_metric(study, "coverage"),
    coverage.plot_conditional_coverage(study),
)

# %% [markdown]
# ### Accuracy

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "rmse"), scenario_tables.tabulate_metric(study, "rmse")
)

# %% [markdown] tags=["paper_design"]
# ### Goodness of fit on the training rows

# %% tags=["paper_design"]
page.display_sections(goodness_of_fit.compare_fit_with_prediction(study))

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
    scenario_tables.tabulate_paired_differences(study, "interval_score"),
    scenario_tables.tabulate_paired_differences(study, "rmse"),
    scenario_tables.tabulate_all_metrics(study),
)

# %% [markdown]
# ## Residual diagnostics
#
# The classical tests look at the residuals of a linear model. The diagnostics after them look at
# the held-out residuals of each dataset's best method, so a nonlinear mean is less easily mistaken
# for noise.

# %%
page.display_sections(
    heteroscedasticity.tabulate_classical_tests(study), held_out.diagnose_datasets(study)
)
