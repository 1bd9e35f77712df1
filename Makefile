PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/has-demo
	$(BIN)/lorafix demo $(ARGS)

test: .venv/has-test
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
