PYTHON ?= python3
BIN := .venv/bin
PRETTIER := npx --yes prettier@3.10.3 --log-level warn static/css static/js tests/support/*.js scheduling/engines/builtin/sandbox
# The tests that wait on servers, browsers, child processes and Google's stand-ins, that visit every URL,
# or that each need many runs.
SLOW := tests/acceptance tests/upgrade $(addprefix tests/integration/,google_sync google_trial engines/compiler \
	warehouses/isolated access/test_every_url.py lineage/test_in_a_browser.py shell/test_fit.py shell/test_time_zones.py \
	backfills rollbacks checks)

# The tests start hundreds of processes, which would otherwise each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow test-postgres lint format bench screenshots lock

setup: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Formbeat needs Python 3.11 or newer." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

demo: setup
	exec $(BIN)/formbeat serve --demo $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(addprefix --ignore=,$(SLOW)) $(ARGS)

test-slow: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(SLOW) $(ARGS)

# The tests that use Django's database, again, on a PostgreSQL server that they start.
test-postgres: setup
	TEST_ON_POSTGRES=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: export FORMBEAT_HOME := $(CURDIR)/.venv/lint-home
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint --check templates
	$(PRETTIER) --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/formbeat makemigrations --check --dry-run

format: setup
	$(BIN)/ruff format .
	$(BIN)/djlint --reformat --quiet --warn templates
	$(PRETTIER) --write

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

screenshots: setup
	$(BIN)/pytest tests/screenshots.py $(ARGS)

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements.lock
