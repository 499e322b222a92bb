PYTHON ?= python3
BIN := .venv/bin
ARGS ?=

.PHONY: setup run test check kills

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/python -m flows.train_recipe +recipe=sokoban_grpo $(ARGS)

test: setup
	$(BIN)/pytest -q $(ARGS)

check: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The long form of a test that `make test` runs with three kills.
kills: setup
	ROLLFORGE_KILLS=20 $(BIN)/pytest -q -s tests/flows/test_kills.py -k sigkill
