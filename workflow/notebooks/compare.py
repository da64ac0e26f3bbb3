# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import coverage, design, methods, provenance, scenario_tables, tuning
from hetreg.report.sections.dataset_report import DatasetReport

# %% tags=["parameters"]
run_directory, study_name = "../..", "compare"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]
report = DatasetReport(study)

# %%
page.display_sections(report.describe_dataset())

# %% [markdown]
# ## Summary

# %%
page.display_sections(report.recommend_method())

# %% [markdown]
# ## The methods, ranked
#
# The interval score is an interval's width plus a penalty for each miss, in the units of the
# target. Lower is better. Coverage is the fraction of held-out rows that fell inside their
# interval.

# %%
page.display_sections(report.compare_methods())

# %% [markdown]
# ## Coverage and bands
#
# An interval can have correct marginal coverage, yet be too wide for some rows and too narrow for
# others.

# %%
page.display_sections(
    report.plot_forecasts(),
    report.plot_intervals(),
    coverage.plot_conditional_coverage(study),
    report.describe_category_coverage(),
)

# %% [markdown]
# ## Predictor effects
#
# Each curve is a partial dependence: it varies one predictor and holds the others fixed. It
# describes the fitted model, not a causal effect. Where predictors are correlated, it extrapolates
# to rows unlike any in the dataset.

# %%
page.display_sections(report.describe_effects())

# %% [markdown]
# ## Residual diagnostics

# %%
page.display_sections(report.diagnose_noise())

# %% [markdown]
# ## Tuning curves

# %%
page.display_sections(tuning.plot_tuning_curves(study))

# %% [markdown]
# ## The study's own metrics

# %%
page.display_sections(scenario_tables.tabulate_user_metrics(study))

# %% [markdown]
# ## Details
#
# Splits of one dataset share their rows. Every standard error here accounts for that, so more
# splits reduce it only to a minimum.

# %%
page.display_sections(
    design.tabulate_datasets(study),
    report.tabulate_columns(),
    methods.tabulate_methods(study),
    scenario_tables.tabulate_paired_differences(study, "interval_score"),
    scenario_tables.tabulate_all_metrics(study),
    provenance.describe_provenance(page.results),
)
