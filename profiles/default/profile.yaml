# Applies to every run. Snakemake gives it precedence over --profile, so it omits the defaults that
# such a profile sets. The command line overrides both.
__use_yte__: true
__definitions__:
  - from hetreg.study.site_profile import list_profile_options
?if not {"cores", "jobs"} & list_profile_options():
  cores: all
?if "scheduler" not in list_profile_options():
  scheduler: greedy
# The plan decides which jobs run, so the other triggers could only cause needless reruns.
rerun-triggers: [mtime]
rerun-incomplete: true
