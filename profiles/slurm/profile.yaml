# Run on a Slurm cluster: --profile profiles/slurm. See docs/cluster.md.
executor: slurm
jobs: 100
# Each job asks for memory and time by its size, and for more on each retry.
retries: 2
# One failed job should not idle the others.
keep-going: true
# A shared file system may be slow to show a node's new file.
latency-wait: 60
# squeue works with and without accounting, and the workflow detects jobs that it has purged.
slurm-status-command: squeue

# If your cluster has no default account or partition, name them here:
# default-resources:
#   slurm_account: my-account
#   slurm_partition: short
