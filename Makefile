PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint docs benchmark fuzz packages

# The demo cluster has faults planted in it, so a working audit ends with status 2.
demo: .venv/.installed
	$(BIN)/ibmad audit --demo; test $$? -eq 2

# The tests that need no outside program, and so no root, less the slow ones.
quick: .venv/.developing
	OUTSIDE_PROGRAMS=none $(BIN)/pytest --numprocesses auto --ignore tests/witnesses -m 'not slow' $(ARGS)

test: packages .venv/.developing
	@sh .ci/fetch-kernel
	@sh .ci/fetch-mstlink
	$(BIN)/pytest --numprocesses auto $(ARGS)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

# The Python API as HTML, and the man pages.
docs: .venv/.developing
	rm -rf build/docs
	$(BIN)/python -m reference build/docs

benchmark: packages .venv/.developing
	@sh .ci/fetch-mstlink
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: .venv/.developing
	$(BIN)/pip install --quiet --editable '.[dev,fuzz]'
	set -e; for reader in $$($(BIN)/python -m tests.fuzz); do $(BIN)/python -m tests.fuzz $$reader $(ARGS); done

packages:
	@sh .ci/install-packages $$(sed 's/#.*//' .ci/packages.txt)

$(BIN)/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh .ci/install-packages python3-venv
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.developing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
