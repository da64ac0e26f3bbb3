"""The provenance of a run: its config, package versions, commit and data checksums."""

from collections.abc import Iterator

import pandas as pd
import yaml

from hetreg.report.rendering.blocks import Block, TableBlock
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import Results


def describe_provenance(results: Results) -> Iterator[Block]:
    provenance = results.provenance
    yield SECTION_MACROS.run_metadata(
        results.config["seed"], provenance["key"], provenance["commit"], provenance["versions"]
    )
    if provenance["datasets"]:
        rows = [
            (name, metadata["source"], metadata["sha256"], f"{metadata['rows']:,}")
            for name, metadata in provenance["datasets"].items()
        ]
        table = pd.DataFrame(rows, columns=["Table", "Source", "SHA-256", "Rows"])
        caption = "The datasets and their checksums."
        yield TableBlock("checksums", caption, table, text_column_count=3, collapsed=True)
    if inputs := provenance.get("inputs"):  # absent from the results of version 0.1
        table = pd.DataFrame(inputs.items(), columns=["File", "SHA-256"])
        caption = "The files that the methods, generators and metrics depend on."
        yield TableBlock("inputs", caption, table, text_column_count=2, collapsed=True)
    config_yaml = yaml.safe_dump(
        results.config, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )
    yield SECTION_MACROS.config_listing(config_yaml)
