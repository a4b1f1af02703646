# With a ROS distribution sourced, these run on it. Without one, they install ROS from wheels.
PYTHON ?= python3
VENV := $(if $(ROS_DISTRO),.venv-ros,.venv)
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(VENV)/constraints.txt

.PHONY: demo test test-live test-learning test-offline test-robot lint format build ros gpu-check graphics

demo: $(VENV)/.runtime graphics
	$(BIN)/ami run unplug_charger episodes:=3 video:=runs/demo.mp4

test: lint graphics
	@scripts/install_chromium.sh
	@$(MAKE) --no-print-directory --jobs 2 --keep-going --output-sync test-live test-learning test-offline

test-live:
	$(BIN)/pytest -q tests/graph

# These run beside the live graphs, which mostly wait, and give way to them.
test-learning:
	nice $(BIN)/pytest -q tests/data tests/learning

test-offline:
	nice $(BIN)/pytest -q --ignore tests/graph --ignore tests/data --ignore tests/learning

# What runs on a robot, with no torch.
test-robot: $(VENV)/.runtime graphics
	$(PIP) hypothesis psutil pytest
	$(BIN)/python -m pytest -q tests/core tests/sim tests/calibration tests/graph

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

format: $(VENV)/.dev
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

build: $(VENV)/.dev
	$(BIN)/python -m build --wheel

ros:
	scripts/install_ros.sh

gpu-check:
	@PYTHON=$(PYTHON) scripts/gpu_check.sh

graphics:
	@scripts/install_osmesa.sh

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	cp constraints.txt .venv/constraints.txt
	$(PIP) --editable '.[demo]'
	touch $@

.venv-ros/.runtime: pyproject.toml
	scripts/install_ros.sh

$(VENV)/.dev: $(VENV)/.runtime
	$(PIP) --editable '.[dev]'
	touch $@
