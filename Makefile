# Every target first sets up .venv. Paths stay relative, so the folder's name may hold spaces.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
# `INSTALLER=uv` is faster, but ignores pip's configuration, such as its index and certificates.
INSTALLER ?= pip
REQUIREMENTS := --constraint constraints.txt --editable '.[pipeline,export,ui,dev]'
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH" DVC_NO_ANALYTICS=1
CONDA := $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

.PHONY: demo paper test-unit test test-all lint bench install lock

demo: install
	@test -e .git || git init --quiet
	@$(RUN) dvc repro
	@$(RUN) python -m stages.summary

paper: install
	@$(RUN) python -m stages.paper $(DATA)

test-unit: install
	$(RUN) OMP_NUM_THREADS=1 python -m pytest -m unit

# On small networks, two processes of one thread do nearly twice the work of one with two.
test: CHOSEN := not slow
test test-all: install .venv/bin/weed
	$(RUN) OMP_NUM_THREADS=1 python -m pytest -m "$(CHOSEN)" --numprocesses=2 --dist=loadfile --no-loadscope-reorder

lint: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

bench: install
	@$(RUN) dvc repro --quiet pretrained
	@$(RUN) python -m benchmarks

install: .venv/installed

# Pin every package, for every extra and platform, at the latest release that pyproject.toml allows.
lock: install
	$(RUN) uv pip compile --quiet pyproject.toml --all-extras --upgrade --universal --python-version $(VERSION) \
	  --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt

.venv/installed: .python-version pyproject.toml constraints.txt dranmodel/__init__.py
	test -x .venv/bin/pip && .venv/bin/python -V | grep -qF " $(VERSION)." || $(PYTHON) -m venv --clear .venv
ifeq ($(INSTALLER),uv)
	.venv/bin/python -m pip install --constraint constraints.txt uv
	.venv/bin/uv pip install --python .venv/bin/python $(REQUIREMENTS)
else
	.venv/bin/python -m pip install $(REQUIREMENTS)
endif
	@touch $@

# SeaweedFS, the S3 server of the cluster tests. Without it they are skipped.
.venv/bin/weed: | .venv/installed
ifdef CONDA
	"$(CONDA)" create --yes --quiet --prefix ./.venv/seaweedfs --override-channels --channel conda-forge 'seaweedfs>=4.18'
	ln -sf ../seaweedfs/bin/weed $@
else
	@command -v weed >/dev/null || echo "To run the cluster tests too, install micromamba or SeaweedFS."
endif
