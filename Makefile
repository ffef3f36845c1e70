# Every target does its own set-up, in .venv and .servers.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo demo-model test lint servers accuracy bench soak lowest constraints clean

demo: .venv/.demo
	@$(BIN)/wearline demo $(ARGS)

test: lint servers
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: .venv/.dev
	@tests/support/install-servers.sh

accuracy: .venv/.dev
	$(BIN)/python -m tests.benchmarks.accuracy $(ARGS)

bench: servers
	$(BIN)/python -m tests.benchmarks.speed $(ARGS)

soak: servers
	WEARLINE_SOAK=1 $(BIN)/pytest -n 12 --dist loadgroup --timeout 3600 -raP --show-capture=stdout tests/faults tests/deploy $(ARGS)

# The quick tests, with each dependency at the lowest version that pyproject.toml allows.
lowest: LOWEST := build/lowest
lowest: EXTRAS := demo,train,forest,dev
lowest: QUICK := tests/test_dependencies.py tests/api tests/core tests/files tests/formats tests/stores \
	tests/training/lifetimes tests/web/test_api.py tests/mqtt/test_terms.py tests/kafka/test_worker.py
lowest: servers
	$(PYTHON) -m venv --clear $(LOWEST)
	$(BIN)/python -m tests.support.lowest > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint $(LOWEST)/constraints.txt --editable ".[$(EXTRAS)]"
	$(LOWEST)/bin/pytest $(QUICK) $(ARGS)

demo-model: .venv/.dev
	$(BIN)/python -m wearline_simulators.demo.rebuild

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Wearline needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Wearline in .venv"
	@$(INSTALL) --editable ".[demo]"
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Wearline with every extra in .venv; torch is a large download"
	@$(INSTALL) --editable ".[demo,train,forest,dev]"
	@touch $@ .venv/.demo

# Torch's GPU libraries differ by platform, and torch pins them itself.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | grep -Eiv '^(nvidia|cuda|triton|uv=)' > constraints.txt

clean:
	rm -rf .venv .servers build dist
