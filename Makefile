PYTHON ?= python3
# The releases that the project is tested with. `make demo TORCH="torch torchvision"` takes the newest.
TORCH ?= torch==2.14.1 torchvision==0.29.1
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/mongodb/bin

.PHONY: install demo test lint test-programs

install: .venv/installed

demo: .venv/installed
	$(BIN)/pipeline demo
	@echo "To use the pipeline command, first run: source $(BIN)/activate"

test: .venv/installed-dev test-programs
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("This needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(TORCH)
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -e ".[dev]"
	touch $@

test-programs: .venv/installed-dev
	sh tests/install-programs.sh
