PYTHON ?= python3
BIN := .venv/bin
CUDA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda)
DEMO_DATA := pointmaze-medium-navigate-v0

# The uv on the PATH, or else one that `python3` installs into .uv. It finds or fetches the Python of .python-version.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: setup lock shipped test lint pytest demo

setup: .venv/installed

.uv/bin/uv:
	$(PYTHON) -m venv --clear .uv
	.uv/bin/pip install --quiet uv

.venv/installed: .python-version pyproject.toml requirements.txt requirements.lock | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --python=.venv --compile-bytecode --constraints=requirements.lock --editable ".[dev$(CUDA)]"
	touch $@

lock: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --all-extras --no-annotate --custom-compile-command="make lock" \
		--output-file=requirements.lock pyproject.toml

shipped: setup
	$(BIN)/python -m cta.experiments.code

test: setup
	$(MAKE) --jobs=2 --no-print-directory lint pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: setup
	JAX_PLATFORMS=cpu $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal --durations=25

# Three agents on the same data, then their report, and a diagnosis of the baseline, whose newest run is the first listed.
demo: setup
	$(BIN)/python main.py sweep --agents=cta,hiql,scout --env_names=$(DEMO_DATA) \
		--dataset=generated --dataset_episodes=150 --preset=quick --save_dir=exp --run_group=demo
	$(BIN)/python main.py report exp/demo --env_names=$(DEMO_DATA) --out=report
	$(BIN)/python main.py diagnose "$$(ls -dt exp/demo/$(DEMO_DATA)/hiql-*/sd000 | head -1)" --out=report/diagnosis.html
