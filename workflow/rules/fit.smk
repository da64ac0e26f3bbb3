rule compile:
    """Compile the engine once, so that every fit job finds it in the cache."""
    output:
        touch(COMPILE_OUTPUT),
    log:
        "logs/compile.log",
    priority: 3
    conda:
        "../../envs/fit.yaml"
    resources:
        mem_mb=request_memory("compile"),
        runtime=request_runtime("compile"),
    params:
        command=build_command("compile"),
    shell:
        JOB_COMMAND


rule check:
    """Build a third-party model in its env, so that an error stops the run before its fits."""
    output:
        touch("results/checks/{method}/{key}"),
    log:
        "logs/check/{method}/{key}.log",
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


rule fit:
    """Train one method on one block of replications of one shard."""
    input:
        get_inputs,
    output:
        "results/fits/{study}/{method}/{shard}/{block}-{key}.zst",
    log:
        "logs/fit/{study}/{method}/{shard}/{block}-{key}.log",
    priority: get_priority
    conda:
        get_conda_env
    resources:
        mem_mb=request_memory(),
        runtime=request_runtime(),
    params:
        command=build_command(),
    shell:
        JOB_COMMAND


rule intervals:
    """Score stored fits at every level: one large method, or the small ones together."""
    input:
        get_inputs,
    output:
        "results/scores/{study}/{method}/{block}-{key}.parquet",
    log:
        "logs/intervals/{study}/{method}/{block}-{key}.log",
    conda:
        get_conda_env
    resources:
        mem_mb=request_memory(),
        runtime=request_runtime(),
    params:
        command=build_command(),
    shell:
        JOB_COMMAND
