PYTHON ?= python3

.PHONY: demo test lint

demo: .venv-demo/ready
	.venv-demo/bin/pytest examples --xfail-tb --tb=short -q --r2check-html=build/demo.html

# The suite runs in two processes, so each keeps to one BLAS thread.
test: .venv/ready
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 2 -q -rs

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/ready: EXTRAS = test,lint
.venv-demo/ready: EXTRAS = demo
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
