# Each target builds .venv/ if it is missing: with conda if there is one (detectron2 and Java
# come with it), or else with venv and pip.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTHON ?= python3
# `make install CUDA=12.9` installs for GPUs whose driver has that version, even on a machine that
# has none. Later targets keep to it.
CUDA := $(shell cat .venv/created 2> /dev/null)
ENVIRONMENT := environment$(if $(CUDA),-gpu).yml
BIN := $(CURDIR)/.venv/bin
# mypy and import-linter find a package by its folder's name, and the checkout's may be anything.
LINKED := .venv/linked

.PHONY: demo collages test lint install another-cuda

demo: install
	"$(BIN)/tracecap" studio --open --model HuggingFaceTB/SmolVLM-500M-Instruct

collages: install
	"$(BIN)/tracecap" demo demo-output

test: lint
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist worksteal

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	mkdir -p $(LINKED) && ln -sfn ../.. $(LINKED)/tracecap
	cd $(LINKED) && "$(BIN)/mypy" --config-file tracecap/pyproject.toml tracecap
	cd $(LINKED) && "$(BIN)/lint-imports" tracecap/pyproject.toml --no-cache

install: .venv/installed

.venv/installed: pyproject.toml .venv/created
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@

ifneq ($(CUDA),$(shell cat .venv/created 2> /dev/null))
.venv/created: another-cuda
endif

.venv/created: $(ENVIRONMENT)
	rm -rf .venv
ifeq ($(CONDA),)
	$(PYTHON) -m venv .venv
else
	$(if $(CUDA),CONDA_OVERRIDE_CUDA=$(CUDA)) \
	  "$(CONDA)" env create --yes --quiet --prefix "$(CURDIR)/.venv" --file $(ENVIRONMENT)
endif
	echo $(CUDA) > $@
