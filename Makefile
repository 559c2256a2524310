BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadgroup

.PHONY: train test test-all lint docs check-install setup

# Extra flags go in FLAGS, as in: make train FLAGS=--total_frames=1M
train: $(INSTALLED)
	$(BIN)/python -m launchers.impala --flagfile=pong.flags --run_dir=runs/pong $(FLAGS)

test: $(INSTALLED)
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(INSTALLED)
	$(BIN)/python scripts/flag_reference.py > docs/flags.md

check-install: $(INSTALLED)
	sh scripts/check_install.sh

setup: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	sh scripts/make_venv.sh
	touch $@
