.PHONY: coverage-study

# Rewrites the tables in docs/methods.md, and fails if a grade is falsely awarded too often or costs too much.
coverage-study: $(SETUP)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m studies.coverage_study --write docs/methods.md
