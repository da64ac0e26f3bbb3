"""The data-generating mechanism of a built-in generator, for the factor levels that were run."""

from collections.abc import Iterator
from inspect import signature

import pandas as pd

from hetreg.data.generators import GENERATORS
from hetreg.report.rendering.blocks import Block, TableBlock, render_paragraph
from hetreg.report.results import StudyResults

MODEL_DESCRIPTIONS = {
    "linear": "The response is y = 1 + x₁ + … + xₚ + σ·h·ε, with each x uniform from 1 to 10. The "
    "scale h has a mean square of 1, and the population R² (r2) sets σ.",
    "examples": "The response is a nonlinear function plus an error ε. If ε is normal, its "
    "variance is 0.25.",
    "structures": "The response is y = f(x) + ε/2. Unless stated otherwise, there are four "
    "predictors, uniform from −1 to 1.",
    "slopes": "The response is y = 1 + x₁ + … + xₚ + ε with standard normal predictors, by default "
    "three.",
    "bands": "The response is y = mean + spread·ε, with two predictors uniform from −2 to 2.",
}
LEVEL_DESCRIPTIONS = {
    "pattern": {
        "constant": "h is constant.",
        "sqrt": "h is proportional to √x₁.",
        "linear": "h is proportional to x₁.",
        "inverse": "h is proportional to 1/x₁.",
        "bowtie": "h is proportional to 0.5 + |x₁ − 5.5|.",
        "mean": "h is proportional to the mean of y.",
    },
    "example": {
        "1": "y = sin(2x₁) + 2·exp(−16x₂²) + 0.5ε, with standard normal predictors.",
        "2": "y = (1 − x + 2x²)·exp(−x²/2) + (1 + 0.2x)·ε/5, with x uniform from −4 to 4.",
        "3": "y = 40·exp(8d(0.5, 0.5)) / [exp(8d(0.2, 0.7)) + exp(8d(0.7, 0.2))] + ε on the unit "
        "square, where d is the squared distance to that point.",
    },
    "structure": {
        "single_index": "f = sin(2t) + 2·exp(−4t²), with t = (4x₁ + 2x₂ − 2x₃ + x₄)/5.",
        "additive": "f = sin(πx₁) + 2·exp(−4x₂²) + x₃ − x₄/2.",
        "varying_coefficient": "f = x₁² + 2·sin(πx₁)·x₂ + cos(πx₁)·x₃ + x₄/2.",
        "correlated": "f = 2·sin(m₁) + m₂·m₃/2. Each m is the mean of a block of 8 normal "
        "predictors with a correlation of 0.96, so 3 principal components of the 24 suffice.",
    },
    "mean": {"linear": "1 + x₁ + x₂/2.", "nonlinear": "2·sin(1.5x₁) + x₂²/2."},
    "spread": {"constant": "0.5.", "uneven": "0.5 + x₁/5."},
    "errors": {
        "normal": "ε is normal.",
        "laplace": "ε has a Laplace distribution.",
        "logistic": "ε has a logistic distribution.",
        "t3": "ε has a t distribution with 3 degrees of freedom.",
        "chi2": "ε is χ² with 3 degrees of freedom. It is skewed, so the mean, the median and the "
        "average of the quantiles differ.",
        "contaminated": "ε is 0.9·N(0, 1) + 0.1·N(0, 100).",
        "cauchy": "ε is Cauchy. It has no mean, so every method's target is the centre of "
        "symmetry, and RMSE against y does not exist.",
    },
}


def describe_mechanism(study: StudyResults) -> Iterator[Block]:
    """Yield the generator's model, and the meaning of each factor level that `study` ran."""
    generator = study.config["generator"]
    yield render_paragraph(MODEL_DESCRIPTIONS[generator])
    rows = [
        (factor, level, LEVEL_DESCRIPTIONS[factor][level])
        for factor, parameter in signature(GENERATORS[generator]).parameters.items()
        for level in study.factors.get(factor, [str(parameter.default)])
        if level in LEVEL_DESCRIPTIONS.get(factor, ())
    ]
    if rows:
        yield TableBlock(
            "levels",
            "The meaning of the levels.",
            pd.DataFrame(rows, columns=["Factor", "Level", "Meaning"]),
            text_column_count=3,
            latex_widths={"Meaning": 24},
        )
