# Every target sets up what it needs, given only Python 3.11+ and make.
PYTHON ?= python3
UV := .tools/bin/uv
TOOLS_READY := .tools/ready
BIN := .venv/bin
# Named after this directory's path, so that the package is installed again after a move.
READY := .venv/ready-$(firstword $(shell pwd | cksum))

.PHONY: run quick findings benchmark setup test lint reference lock

run: $(READY)
	$(BIN)/hetreg run $(ARGS)

quick: $(READY)
	$(BIN)/hetreg run $(ARGS) --configfile workflow/presets/quick.yaml

findings: $(READY)
	$(BIN)/python docs/check_findings.py $(ARGS)

benchmark: $(READY)
	$(UV) pip install --quiet --python .venv --group peers --constraints requirements.lock
	$(BIN)/python -m benchmarks $(ARGS)

setup: $(READY)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

reference: $(READY)
	$(BIN)/python -m hetreg.study.config.reference docs/config.md
	$(BIN)/python docs/generate_api.py

lock: $(TOOLS_READY)
	$(UV) pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate --quiet -o requirements.lock

# venv keeps the interpreter links of an earlier attempt, so they are removed first.
$(TOOLS_READY):
	@"$(PYTHON)" -c 'import sys; sys.version_info >= (3, 11) or sys.exit( \
		"hetreg needs Python 3.11 or later, and this is %d.%d. " % sys.version_info[:2] \
		+ "Name another: make PYTHON=python3.11")'
	rm -f .tools/bin/python* $(UV)
	"$(PYTHON)" -m venv .tools
	.tools/bin/python -m pip install --quiet --force-reinstall uv==0.14.0
	touch $@

$(READY): requirements.lock pyproject.toml | $(TOOLS_READY)
	$(UV) venv --quiet --allow-existing --relocatable --python .tools/bin/python .venv
	$(UV) pip sync --quiet --python .venv --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --reinstall --editable .
	$(BIN)/python -m compileall -q src
	rm -f .venv/ready*
	touch $@
