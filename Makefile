PYTHON ?= python$(shell cat .python-version)
EXTRAS ?= standalone,benchmark,cad,genicam,video,dev
BIN := .venv/bin
PACKAGES := .venv/lib/python*/site-packages
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: venv demo test lint

venv: $(INSTALLED)
	$(BIN)/lbc-pose compile

# pip writes INSTALLER after a package's files, and venv writes activate last: what lacks them was interrupted.
$(INSTALLED): setup.py constraints.txt .python-version
	@for info in $(PACKAGES)/*.dist-info; do test -f "$$info/INSTALLER" || rm -rf "$$info"; done
	test -f $(BIN)/activate && test -x $(BIN)/$(notdir $(PYTHON)) || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch '$@'

demo: venv
	$(BIN)/lbc-pose demo --out out/demo

test: venv
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -ra --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy lbc_pose
