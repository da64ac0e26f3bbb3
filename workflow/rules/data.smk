rule generate:
    """Draw one block of replications of one shard of a simulation."""
    output:
        "data/simulated/{study}/{shard}/{block}-{key}.npz",
    log:
        "logs/generate/{study}/{shard}/{block}-{key}.log",
    priority: 1
    conda:
        get_conda_env
    resources:
        mem_mb=request_memory(),
        runtime=request_runtime(),
    params:
        command=build_command(),
    shell:
        JOB_COMMAND


rule ingest:
    """Read and check a public data set or a table of the user's."""
    output:
        "data/ingested/{dataset}/{key}.parquet",
    log:
        "logs/ingest/{dataset}/{key}.log",
    priority: 2
    conda:
        get_conda_env
    resources:
        mem_mb=request_memory(),
        runtime=request_runtime(),
    params:
        command=build_command(),
    shell:
        JOB_COMMAND
