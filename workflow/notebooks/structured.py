# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    design,
    findings,
    goodness_of_fit,
    measures,
    methods,
    rankings,
    scenario_tables,
    scenarios,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "structured"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]

# %%
page.display_sections(design.render_study_title(study))

# %%
page.display_sections(findings.summarize_structures(study))

# %% [markdown]
# ## Aims
#
# To compare CQRNN with the semiparametric models on the structures that they were made for, and to
# learn whether reducing correlated predictors helps it.
#
# > **From Xu, Deng, Jiang, Sun and Huang (2017):** the names of the rivals, and the suggestion to
# > extract features first. **Ours:** the whole design.

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(scenarios.describe_mechanism(study), design.describe_factors(study))

# %% [markdown]
# ## Estimands
#
# The function f at new predictors.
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
page.display_sections(measures.tabulate_measures(study, "rmse_true", "rmse", "mae"))

# %% [markdown]
# ## Results
#
# ### Accuracy

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "rmse_true"),
    scenario_tables.tabulate_metric(study, "rmse_true"),
    scenario_tables.tabulate_metric(study, "rmse", collapsed=True),
)

# %% [markdown]
# ### Goodness of fit on the training rows

# %%
page.display_sections(goodness_of_fit.compare_fit_with_prediction(study))

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    scenario_tables.tabulate_paired_differences(study, "rmse_true"),
    scenario_tables.tabulate_all_metrics(study),
)
