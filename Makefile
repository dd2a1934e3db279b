PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# More workers than two cores, since tests wait for their processes. A file's tests share fixtures.
WORKERS := -n 3 --dist loadfile

.PHONY: demo test test-long oldest bench soak fuzz spark lint format schemas pins

demo: $(READY)  ## A live incident through the real pipeline, with the dashboard
	$(BIN)/swallowtail demo $(ARGS)

test: CHOSEN := not long
test-long: CHOSEN := long
test test-long: $(READY)
	@$(BIN)/python -m compileall -q collector dashboards sdk  # or each process compiles them anew
	$(BIN)/pytest $(WORKERS) -m "$(CHOSEN)" $(ARGS)

oldest:  ## The tests, with each dependency at its lower bound in pyproject.toml; needs uv
	uv venv --quiet --clear --python $(PYTHON) .venv-oldest
	uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable '.[dev]'
	.venv-oldest/bin/pytest $(WORKERS) $(ARGS)

bench: $(READY)  ## Measure against the peers; needs lnav, mtail, sec and ripgrep, and an idle machine
	$(BIN)/python -m tests.bench $(ARGS)

soak: $(READY)  ## The long fault campaign
	$(BIN)/python -m tests.soak $(ARGS)

fuzz: $(READY)  ## Coverage-guided fuzzing of the parser; needs Linux, and installs atheris
	$(BIN)/python -m pip install --quiet atheris==3.0.0
	$(BIN)/python -m tests.fuzz $(ARGS)

spark: $(READY)  ## History on a real Spark cluster, beside DuckDB; needs Java 17 and Chromium
	$(BIN)/python -m pytest --verbose tests/spark/check.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/swallowtail audit

format: $(READY)
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .

schemas: $(READY)  ## Rewrite schemas/ from the code
	$(BIN)/python -m swallowtail.cli.schemas schemas

pins:  ## Rewrite constraints.txt and light/requirements.txt; needs uv
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)
	uv pip compile light/pyproject.toml --constraint constraints.txt --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file light/requirements.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Swallowtail needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-applications/.installed: tests/otlp/applications/requirements.txt
	$(PYTHON) -m venv .venv-applications
	.venv-applications/bin/python -m pip install --quiet --requirement $<
	touch $@
