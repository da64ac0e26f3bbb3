rule report:
    """Execute the notebooks, and render each as a page."""
    input:
        get_report_inputs,
    output:
        [
            report(f"reports/{page}.html", category="Report", labels={"page": study or "Overview"})
            for page, (notebook, study) in PAGES.items()
        ],
        stamp="reports/.key",
    log:
        "logs/report.log",
    conda:
        "../../envs/report.yaml"
    threads: min(len(PAGES), 2)
    resources:
        mem_mb=request_memory("report"),
        runtime=request_runtime("report"),
    params:
        command=build_command("report"),
    shell:
        SINGLE_THREAD_PREFIX + JOB_COMMAND  # its threads build pages
