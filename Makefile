PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000
INSTALL := $(BIN)/python -m pip install --quiet --only-binary :all: --constraint constraints.txt

.PHONY: run test test-system lint wheel-check speed speed-in-process pins chart-js

run: .venv/service
	$(BIN)/calibrant serve --demo --port $(PORT)

test: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not system'

test-system: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m system

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/tools
	$(BIN)/python -m tests.wheel_smoke_check

speed: .venv/tools
	$(BIN)/python -m benchmarks.speed

speed-in-process: .venv/tools
	$(BIN)/python -m benchmarks.in_process

# Pins the latest release of every dependency. Requires uv.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 \
		--upgrade --no-header --no-annotate --quiet --output-file constraints.txt

chart-js:
	directory=$$(mktemp -d) && npm install --silent --prefix $$directory chart.js@latest && \
		cp $$directory/node_modules/chart.js/LICENSE.md \
			$$directory/node_modules/chart.js/dist/chart.umd.min.js \
			app/calibrant/web/static/vendor/chart.js/ && rm -r $$directory

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/service: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/service
