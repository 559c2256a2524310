# PYTHON=python3.13 chooses the interpreter, and with it the stack. VENV=... keeps a second one beside it.
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadgroup

.PHONY: train test test-all lint docs check-install check-lowest setup

# Extra flags go in FLAGS, as in: make train FLAGS=--total_frames=1M
train: setup
	$(BIN)/python -m launchers.impala --flagfile=pong.flags --run_dir=runs/pong $(FLAGS)

test: setup
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: setup
	$(BIN)/python scripts/flag_reference.py > docs/flags.md
	$(BIN)/python -m scripts.results_page

check-install: setup
	VENV=$(VENV) sh scripts/check_install.sh

check-lowest: setup
	VENV=$(VENV) sh scripts/check_lowest.sh

setup:
	@VENV=$(VENV) sh scripts/make_venv.sh
