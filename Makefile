# Each target sets up what it needs in .venv. `make` alone lists them.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check -c constraints.txt
SPECS := settings.ini setup.py constraints.txt
WORKERS ?= 2
# Two single-threaded workers are several times faster than two that compete for the cores.
SERIAL := OMP_NUM_THREADS=1

export PATH := $(BIN):$(PATH)

.PHONY: help demo test test-slow test-layout lint notebooks pytest export lab docs bench setup clean

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.runtime ## see PCFS drop the biased columns that a lasso keeps
	@"$(BIN)/pcfs" demo

test: lint notebooks pytest ## check generated files, style and types; run notebooks and tests

lint: setup
	"$(BIN)/python" tools/generate.py --check
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

notebooks: setup
	$(SERIAL) "$(BIN)/python" tools/run_notebooks.py --n_workers $(WORKERS)

pytest: setup
	$(SERIAL) "$(BIN)/pytest" --quiet -n $(WORKERS) --dist worksteal $(ARGS)

test-slow: $(VENV)/.slow docs ## the long studies, and the cross-checks against heavy packages
	$(SERIAL) "$(BIN)/python" tools/run_notebooks.py --n_workers $(WORKERS) --flags slow
	$(SERIAL) "$(BIN)/pytest" --quiet -n $(WORKERS) -m slow $(ARGS)

export: setup ## clean the notebooks, and write the package and the README from them
	"$(BIN)/nbdev_clean"
	"$(BIN)/python" tools/generate.py

lab: setup ## open the notebooks in JupyterLab
	"$(BIN)/jupyter" lab nbs $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

docs: setup ## build the site in _docs and check its links (needs Quarto and npm)
	"$(BIN)/python" tools/build_site.py
	"$(BIN)/python" tools/check_links.py _docs

test-layout: docs ## build the site, then check it and the reports in Chromium, and nbdev's commands
	$(SERIAL) "$(BIN)/pytest" --quiet -m "browser and not slow" $(ARGS)

bench: $(VENV)/.bench ## time PCFS beside its peers; pass flags as ARGS="--device cuda"
	"$(BIN)/python" benchmarks/speed.py $(ARGS)

setup: $(VENV)/.dev ## only install the development tools

clean: ## remove what was built, but for .venv and .tools
	rm -rf _docs _proc build dist .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or newer is needed. Name one with: make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: $(SPECS) | $(VENV)/bin/pip
	@echo "Installing the package in $(VENV), which takes a few minutes the first time."
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: $(SPECS) | $(VENV)/bin/pip
	@echo "Installing the development tools in $(VENV), which takes a few minutes the first time."
	$(INSTALL) -e ".[dev]"
	$(INSTALL) --no-deps fcbf
	@touch $@ $(VENV)/.runtime

$(VENV)/.bench: $(VENV)/.dev
	$(INSTALL) skglm glum ppi-python plotly session-info shap
	@# balance asks for a scikit-learn older than ours, and runs without it.
	$(INSTALL) --no-deps balance
	@# Anchors needs its text models only for text.
	$(INSTALL) --no-deps anchor-exp lime
	@touch $@

$(VENV)/.slow: $(VENV)/.dev
	$(INSTALL) -e ".[dev,crosscheck,pretrained]"
	@touch $@
