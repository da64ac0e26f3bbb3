# %%
from hetreg.report.notebook import ReportPage
from hetreg.report.sections import (
    design,
    efficiency,
    measures,
    methods,
    rankings,
    scenario_tables,
    scenarios,
)

# %% tags=["parameters"]
run_directory, study_name = "../..", "efficiency"

# %%
page = ReportPage(run_directory, study_name)
study = page.results.studies[study_name]

# %%
page.display_sections(design.render_study_title(study))

# %% [markdown]
# ## Efficiency compared with theory

# %%
page.display_sections(efficiency.compare_with_theory(study))

# %% [markdown]
# ## Aims
#
# To measure how precisely composite quantile regression (CQR) estimates slopes, against least
# squares, and to check our implementation against the asymptotic theory.
#
# > **From Xu, Deng, Jiang, Sun and Huang (2017):** the claims, which they cite from Zou and Yuan
# > (2008) and Jiang (2012), that CQR is more efficient than least squares and that weights improve
# > it. **Ours:** the whole design. We lack the formulas of Zhao and Lian's (2015) weights, so the
# > weighted average of single-level slopes of Zhao and Xiao (2014) stands in for them.

# %% [markdown]
# ## Data-generating mechanism

# %%
page.display_sections(scenarios.describe_mechanism(study), design.describe_factors(study))

# %% [markdown]
# ## Estimands
#
# The slopes. In large samples, CQR's efficiency against OLS is σ²·(Σ f(bₖ))² / ΣΣ Ωₖₗ, where σ² and
# f are the errors' variance and density, bₖ is their quantile at τₖ, and Ωₖₗ = min(τₖ, τₗ) − τₖτₗ.
#
# ## Methods

# %%
page.display_sections(methods.tabulate_methods(study))

# %% [markdown]
# ## Performance measures
#
# Efficiency is the variance of the OLS slopes over a method's slope MSE. We take the exact variance
# given the predictors, since the simulated one converges slowly under heavy tails. So the
# efficiency of OLS itself differs from 1 only by Monte Carlo error.

# %%
page.display_sections(measures.tabulate_measures(study, "slope_mse", "rmse_true"))

# %% [markdown]
# ## Results
#
# ### Error of the slopes

# %%
page.display_sections(
    rankings.tabulate_ranking(study, "slope_mse"),
    scenario_tables.tabulate_metric(study, "slope_mse"),
)

# %% [markdown]
# ### Detailed results

# %%
page.display_sections(
    scenario_tables.tabulate_paired_differences(study, "slope_mse"),
    scenario_tables.tabulate_all_metrics(study),
)
