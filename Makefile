PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint reports

demo: .venv/.installed
	$(BIN)/catsearch fit examples/waves.csv --target height --space search_spaces/waves.toml --out demo --overwrite
	$(BIN)/catsearch predict demo examples/waves_new.csv --out demo/predicted.csv

# Each file stays in one worker, so that the models that its tests share are fitted once.
test: .venv/.installed-dev
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

quick: .venv/.installed-dev
	$(BIN)/python -m pytest -q -n 2 --dist loadfile -m "not slow"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The example pages and the benchmarks' figures. Git keeps only reports/waves.html.
reports: .venv/.installed
	$(BIN)/python examples/make_reports.py
	$(BIN)/python -m benchmarks.drawings

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed
