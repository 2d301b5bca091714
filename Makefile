PYTHON ?= python3
# The release that the tests pass on. Any from 2.11 on should work: make run TORCH=torch
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: run test lint check-install

run: .venv/has-product
	$(BIN)/replayscope serve --demo $(ARGS)

test: .venv/has-dev
	$(BIN)/pytest $(ARGS)

# The only target that needs Node.
lint: .venv/has-dev node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx biome ci --error-on-warnings
	npx tsc

check-install: .venv/has-dev
	TORCH='$(TORCH)' $(BIN)/python .ci/check_install.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Replayscope needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install '$(TORCH)' -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install '$(TORCH)' -e '.[$*]'
	touch $@ .venv/has-product

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
