PYTHON ?= python3
# Relative, because the path of this directory may have a space in it.
BIN := .venv/bin
# Installs redis-server if it is missing, and puts it and our tools on PATH.
RUN = redis=$$(deploy/install.sh redis-server redis-server redis redis-server) && PATH="$$PWD/$(BIN):$$redis:$$PATH"
PIN = $(BIN)/uv pip compile -q --universal --python-version 3.15 --no-annotate --custom-compile-command 'make requirements'
# What your own plugins and apps need. See docs/deployment.md.
PLUGIN_NEEDS := $(wildcard plugins/requirements.txt)

# Or each of the tests' processes would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-unit test-model chaos bench bench-model lint requirements

demo: .venv/ready
	@$(RUN) && python deploy/with_model.py redraft edit examples/note.md --keep nushell \
		-s proofread -s formal --criteria "clear, no hype" --max-revisions 2

# Without a Chromium, the tests of the page are skipped, and say so. So are those that need pandoc.
test: lint
	@deploy/install.sh chromium chromium - - >/dev/null || true
	@deploy/install.sh pandoc pandoc pandoc - >/dev/null || true
	@$(RUN) && pytest -q -n 6 --dist worksteal

test-unit: .venv/ready
	$(BIN)/pytest -q tests/unit

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-model: .venv/ready
	@$(RUN) && python deploy/with_model.py --local pytest -m model --timeout 900

chaos: .venv/ready
	@$(RUN) && python -m tests.support.chaos $(ARGS)

bench: .venv/ready
	@$(RUN) && python -m bench $(ARGS)
	$(if $(ARGS),,@$(MAKE) --no-print-directory bench-model)

bench-model: .venv/ready
	@$(RUN) && python deploy/with_model.py --local sh -ec \
		'for module in pages "quality --ours" changes estimates examples rules; do python -m bench.$$module; done'

# Everything is resolved together, and then split, so that the tests run on the versions that are
# deployed. Versions that still fit are kept, unless ARGS=--upgrade is given.
requirements: .venv/ready
	grep -h == requirements.txt requirements-dev.txt > .venv/pins.txt
	$(PIN) pyproject.toml $(PLUGIN_NEEDS) --all-extras --group dev $(ARGS) -o .venv/pins.txt
	echo . | $(PIN) - $(PLUGIN_NEEDS) -c .venv/pins.txt -o requirements.txt
	{ echo '-r requirements.txt'; grep -vxFf requirements.txt .venv/pins.txt; } > requirements-dev.txt

.venv/ready: requirements.txt requirements-dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "redraft needs Python 3.15 or newer: make PYTHON=python3.15")'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q $$(grep '^uv==' requirements-dev.txt)
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -r requirements-dev.txt -e .
	@touch $@
