PYTHON ?= python3
BIN := .venv/bin
CUDA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo ,cuda)
DEMO := --dataset=generated --preset=quick --save_dir=exp --run_group=demo

# The uv on the PATH, or else one that `python3` installs into .uv. It finds or fetches the Python of .python-version.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: setup lock shipped test demo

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
