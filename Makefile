PYTHON ?= python3
BIN := .venv/bin
CUDA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda)
DEMO := --dataset=generated --preset=quick --save_dir=exp --run_group=demo

.PHONY: setup test demo

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev$(CUDA)]"
	touch $@

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	JAX_PLATFORMS=cpu $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

demo: setup
	$(BIN)/python main.py --agent=cta --env_name=pointmaze-medium-navigate-v0 $(DEMO) \
		--dual_steps=8000 --train_steps=15000 --eval_interval=5000
	$(BIN)/python main.py --agent=scout --env_name=puzzle-3x3-play-v0 $(DEMO)
	$(BIN)/python main.py report exp/demo --out=report
