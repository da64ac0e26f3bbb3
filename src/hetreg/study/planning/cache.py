"""Look up finished results, one cell at a time.

A result is valid if it has a manifest under the current cache key, its recorded dependencies are
unchanged, and each of its inputs is valid and still has the checksum that the job read.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

from hetreg.study.execution.manifest import MANIFEST_DIRECTORY, Job, Manifest

DATA_RULES = ("generate", "ingest")


class ResultCache:
    """The manifests in the run directory. `forced` has the rules and the outputs to rerun."""

    def __init__(self, forced: Collection[str]) -> None:
        self.forced = forced
        self.superseded_paths: list[Path] = []
        self.changes: set[str] = set()
        self.valid_manifests: dict[str, Manifest] = {}
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(MANIFEST_DIRECTORY.glob("*-*.json")):
            self._paths[path.stem.partition("-")[0]].append(path)
        self._manifests_by_cell: dict[tuple[str, str], list[Manifest]] = defaultdict(list)
        self._changes_by_cell: dict[tuple[str, str], list[str]] = {}
        self._fingerprint = cache(lambda function, name: function(name))

    def load_manifests(self, job: Job) -> None:
        """Read the manifests with the cache key of `job`. Load those of its inputs first."""
        for path in self._paths.pop(job.cache_key, []):
            manifest = Manifest.read_file(path)
            cell_keys = [(job.cache_key, cell_id) for cell_id in manifest.cells]
            if self._is_forced(job.rule, manifest.output):
                self.superseded_paths.append(path)
            elif changes := manifest.dependencies.list_changes(self._fingerprint):
                self._changes_by_cell |= dict.fromkeys(cell_keys, changes)
            elif self._has_valid_inputs(manifest) and (
                job.rule in DATA_RULES or Path(manifest.output).exists()  # data can be restored
            ):
                self.valid_manifests[manifest.output] = manifest
                for cell_key in cell_keys:
                    self._manifests_by_cell[cell_key].append(manifest)

    def find_result(self, job: Job, cell_id: str, stop: int) -> Manifest | None:
        """Return the smallest valid result that has the cell up to replication `stop`."""
        self.load_manifests(job)
        cell_key = job.cache_key, cell_id
        candidates = [m for m in self._manifests_by_cell[cell_key] if m.cells[cell_id] >= stop]
        if not candidates:
            self.changes.update(self._changes_by_cell.get(cell_key, []))
        return min(candidates, key=lambda m: (m.cells[cell_id], -m.finish_time), default=None)

    def is_available(self, job: Job) -> bool:
        """Return whether `job` can be given its output path: Snakemake skips an existing one."""
        is_taken = job.manifest_path.exists() or Path(job.output).exists()
        return not is_taken or self._is_forced(job.rule, job.output)

    def _is_forced(self, rule: str, output: str) -> bool:
        return rule in self.forced or output in self.forced

    def _has_valid_inputs(self, manifest: Manifest) -> bool:
        return all(
            path in self.valid_manifests and self.valid_manifests[path].checksum == checksum
            for path, checksum in manifest.input_checksums.items()
        )
