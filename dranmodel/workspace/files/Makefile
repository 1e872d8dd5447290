VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH" DVC_NO_ANALYTICS=1

.PHONY: demo paper install

demo: install
	@$(RUN) dvc repro
	@$(RUN) python -m stages.summary

paper: install
	@$(RUN) python -m stages.paper $(DATA)

# `dran init` fails if .venv has another build than the pinned one, whatever their version numbers.
install: .venv/installed
	@.venv/bin/dran init . 2>/dev/null || \
	  { .venv/bin/python -m pip install --force-reinstall --no-deps vendor/dranmodel-*.whl && .venv/bin/dran init .; }

.venv/installed: .python-version requirements.txt constraints.txt
	test -x .venv/bin/pip && .venv/bin/python -V | grep -qF " $(VERSION)." || $(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --constraint constraints.txt --requirement requirements.txt
	@touch $@
