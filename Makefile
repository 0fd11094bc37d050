PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint docs bench

demo: .venv/installed
	$(BIN)/immucast demo --out demo

test: .venv/installed-dev
	$(BIN)/python -c "import immucast; immucast.enet_path([[0.0], [1.0]], [0.0, 1.0])"  # Compile once.
	$(BIN)/pytest -n auto

# The same tests on the oldest release of each dependency that pyproject.toml allows.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-lowest --resolution lowest-direct --editable ".[all]"
	$(BIN)/uv pip freeze --quiet --python .venv-lowest --exclude-editable > .venv-lowest/lowest.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-lowest --constraint .venv-lowest/lowest.txt --editable ".[dev]"
	.venv-lowest/bin/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/make_commands.py

bench: .venv/installed-dev .venv-peers/installed
	$(BIN)/python -m benchmarks $(AREAS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# adelie needs NumPy 1, so the solver's peers have an environment of their own.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet adelie celer skglm
	touch $@
