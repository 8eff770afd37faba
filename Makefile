# make test                    set everything up, and run the linters and the tests
# make demo [LIST=repos.txt]   set up, and mine this checkout's history or a list of repositories
# make bench ARGS="REPO..."    set up with the peers, and run every benchmark

PYTHON ?= python3
LIST ?= .
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/core
	$(BIN)/repomine run lines "$(LIST)" --out demo-results || test $$? = 1
	$(BIN)/repomine query demo-results --format table \
		"SELECT repo, language, files, lines FROM lines \
		 QUALIFY commit = arg_max(commit, time) OVER (PARTITION BY repo) ORDER BY repo, lines DESC"
	$(BIN)/repomine report demo-results

test: lint
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -q -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/pip install -q pydriller git-of-theseus
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python benchmarks/all.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@ .venv/core
