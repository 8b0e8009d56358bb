.PHONY: bundle-fixtures

# Only for a format that has not been released: a released format's fixtures never change.
bundle-fixtures: $(SETUP)
	$(BIN)/python -m tests.verification.write_fixtures
