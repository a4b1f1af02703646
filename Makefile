# With a ROS distribution sourced, these run on it. Without one, they install ROS from wheels.
export PYTHON ?= python3
VENV := $(if $(ROS_DISTRO),.venv-ros,.venv)
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(VENV)/constraints.txt

.PHONY: demo test test-live test-learning test-offline test-robot lint format build ros gpu-check graphics test-packages

demo: $(VENV)/.runtime graphics
	$(BIN)/ami run unplug_charger episodes:=3 video:=runs/demo.mp4

test: lint test-packages $(VENV)/.interfaces
	@$(MAKE) --no-print-directory --jobs 2 --keep-going --output-sync test-live test-learning test-offline

test-live:
	$(BIN)/pytest -q tests/graph

# These run beside the live graphs, which mostly wait, and give way to them.
test-learning:
	nice $(BIN)/pytest -q tests/data tests/learning

test-offline:
	nice $(BIN)/pytest -q --ignore tests/graph --ignore tests/data --ignore tests/learning

# What runs on a robot, with no torch.
test-robot: $(VENV)/.test test-packages $(VENV)/.interfaces
	$(BIN)/python -m pytest -q --without=torch tests/core tests/sim tests/calibration tests/graph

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
	@$(PYTHON) scripts/gpu_check.py

graphics:
	@scripts/install_packages.sh graphics

test-packages: $(VENV)/.runtime
	@scripts/install_packages.sh graphics usb compiler
	@scripts/install_packages.sh browser || echo "Until then, the browser tests are skipped." >&2

.venv/.runtime: pyproject.toml constraints.txt
	@scripts/install_packages.sh venv
	$(PYTHON) -m venv .venv
	cp constraints.txt .venv/constraints.txt
	$(PIP) --editable '.[demo]'
	touch $@

.venv-ros/.runtime: pyproject.toml
	scripts/install_ros.sh

$(VENV)/.test: $(VENV)/.runtime
	$(PIP) --editable '.[test]'
	touch $@

.venv/.interfaces: $(wildcard scripts/interfaces/*/*/*) scripts/install_interfaces.py .venv/.test | test-packages
	$(BIN)/python scripts/install_interfaces.py >/dev/null
	touch $@

# The distribution has its own.
.venv-ros/.interfaces: ;

$(VENV)/.dev: $(VENV)/.test
	$(PIP) --editable '.[dev]'
	touch $@
