# The first that is new enough, since the system's python3 may not be.
PYTHON ?= $(or $(shell for each in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$each -c 'import tomllib' 2>/dev/null && echo $$each && break; done),$(error Install Python 3.11 or later))
VENV ?= .venv
BIN := $(VENV)/bin
SETUP := $(VENV)/.ready

.PHONY: demo test system-packages test-outside-tools lint constraints
.DEFAULT_GOAL := demo

demo: $(SETUP)
	$(BIN)/touchstone demo

test: $(SETUP) system-packages
	$(BIN)/pytest --numprocesses auto

# SYSTEM_PACKAGES=leave installs none, and SYSTEM_PACKAGES=require fails if one is still absent.
system-packages: $(SETUP)
ifneq ($(SYSTEM_PACKAGES),leave)
	@$(BIN)/python -m tests.support.system $(SYSTEM_PACKAGES:%=--%)
endif

lint: $(SETUP)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-outside-tools: $(SETUP)
	TOUCHSTONE_NO_SKIPS=1 $(BIN)/pytest -m outside_tools

# Debian keeps part of venv in a package of its own. Without it, Python says so and leaves no pip.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV) || { test "$$(id -u)" = 0 && test "$(SYSTEM_PACKAGES)" != leave && apt-get update -qq \
		&& apt-get install -y $(notdir $(PYTHON))-venv && $(PYTHON) -m venv $(VENV); }

$(SETUP): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,kubernetes]'
	touch $@

# Pins what is installed now, for the tests. Users get the ranges in pyproject.toml.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

include $(wildcard make/*.mk)
