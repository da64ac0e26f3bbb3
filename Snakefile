# Rerun the studies of config.yaml: generate or ingest → fit → intervals → summarise → report.

from snakemake.utils import min_version

from hetreg.study import locations

min_version("9.27")


configfile: "config.yaml" if Path("config.yaml").exists() else locations.CONFIG


include: "workflow/rules/common.smk"


onstart:
    start_run()


rule all:
    default_target: True
    input:
        "reports/index.html",


include: "workflow/rules/data.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/summarise.smk"
include: "workflow/rules/report.smk"


# The user's own rules; see docs/extending.md.
if Path("rules.smk").exists():

    include: Path("rules.smk").absolute()
