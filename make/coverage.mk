.PHONY: coverage-study

# Rewrites the tables of results, and fails if a grade is falsely awarded too often or costs too much.
coverage-study: $(SETUP)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m studies.coverage_study --write studies/coverage_study/results.md
