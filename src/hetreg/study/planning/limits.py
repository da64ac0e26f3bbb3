"""Reject a config that would create too many jobs or exhaust memory."""

import math
from collections import Counter

from hetreg.study.config.schema import Config
from hetreg.study.config.validation import ConfigError
from hetreg.study.planning.design import split_factors
from hetreg.study.planning.resources import count_sample_values

JOB_SIZE_REMEDY = "lower block, or add a factor to shard_by"
LIMITS = {
    "scenarios in a study": (5_000, "cross fewer levels"),
    "fits in a run": (5_000_000, "lower replications"),
    "fit jobs in a run": (5_000, "raise block, or shard by fewer factors"),
    "fits in a job": (100_000, JOB_SIZE_REMEDY),
    "simulated numbers in a job": (250_000_000, JOB_SIZE_REMEDY),
}


def check_limits(config: Config) -> None:
    """Raise ConfigError if `config` exceeds one of LIMITS, without listing its jobs."""
    job_count = fit_count = 0
    for name, study in config.studies.items():
        factors = config.get_factors(study)
        crossed, listed = split_factors(config, study)
        shard_factors = study.shard_by if study.generator else list(factors)
        crossed_count = math.prod(map(len, crossed.values()))
        crossed_shards = math.prod(len(crossed[f]) for f in shard_factors if f in crossed)
        listed_shards = Counter(str([row.get(f) for f in shard_factors]) for row in listed)
        scenario_count = crossed_count * len(listed)
        shard_count = crossed_shards * len(listed_shards)
        largest_shard = crossed_count // crossed_shards * max(listed_shards.values())
        fits_per_job = largest_shard * min(study.block, study.replications)
        job_count += shard_count * -(-study.replications // study.block) * len(study.methods)
        fit_count += scenario_count * study.replications * len(study.methods)
        largest = {key: max(factors[key], key=_get_size) for key in ("n", "p") if key in factors}
        value_count = (
            fits_per_job * count_sample_values(largest, study.test_points) if study.generator else 0
        )
        amounts = (scenario_count, fit_count, job_count, fits_per_job, value_count)
        for amount, (quantity, (limit, remedy)) in zip(amounts, LIMITS.items(), strict=True):
            if amount > limit:
                raise ConfigError(
                    f"studies.{name}: up to {amount:,} {quantity}, "
                    f"and the limit is {limit:,}; {remedy}"
                )


def _get_size(level: object) -> int:
    return level if isinstance(level, int) else 0
