.PHONY: test-minimums

# The default tests, with each dependency at the lower bound that pyproject.toml gives it.
MINIMUMS := .venv-minimums

$(MINIMUMS)/.ready: pyproject.toml tests/support/minimums.py | $(SETUP)
	$(BIN)/python -m venv --clear $(MINIMUMS)
	$(BIN)/python -m tests.support.minimums > $(MINIMUMS)/requirements.txt
	$(MINIMUMS)/bin/pip install --quiet --requirement $(MINIMUMS)/requirements.txt --editable .
	touch $@

test-minimums: $(MINIMUMS)/.ready system-packages
	$(MINIMUMS)/bin/pytest --numprocesses auto
