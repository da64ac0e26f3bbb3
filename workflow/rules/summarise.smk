rule summarise:
    """Publish the result tables of this config."""
    input:
        lambda wildcards: get_publication_inputs(
            "summarise", RESULT_DIRECTORY, lambda: get_plan().is_published
        ),
    output:
        **RESULT_PATHS,
        stamp="results/.key",
    log:
        "logs/summarise.log",
    conda:
        "../../envs/summarise.yaml"
    resources:
        mem_mb=request_memory("summarise"),
        runtime=request_runtime("summarise"),
    params:
        command=build_command("summarise"),
    shell:
        JOB_COMMAND


rule prune:
    """Delete the data, fits and scores that this config no longer asks for."""
    log:
        "logs/prune.log",
    localrule: True
    conda:
        "../../envs/generate.yaml"
    params:
        command=build_command("prune"),
    shell:
        JOB_COMMAND
