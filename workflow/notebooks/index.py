# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    accuracy,
    example_intervals,
    findings,
    provenance,
    recommendations,
    summary,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", None

# %%
page = ReportPage(run_directory, study_name)
results = page.results

# %%
page.display_sections(
    summary.render_run_title(results),
    findings.summarize_comparisons(results),
    summary.summarize_user_studies(results),
)

# %%
page.display_sections(findings.summarize_claims(results))

# %% [markdown]
# ## Which method to use when

# %%
page.display_sections(recommendations.recommend_methods(results))

# %% [markdown]
# ## Accuracy

# %%
page.display_sections(accuracy.tabulate_accuracy(results))

# %% [markdown]
# ## Intervals over the data

# %%
page.display_sections(example_intervals.plot_example_intervals(results))

# %% [markdown]
# ## Provenance

# %%
page.display_sections(provenance.describe_provenance(results))
