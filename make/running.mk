.PHONY: stopping-study

stopping-study: $(SETUP)
	$(BIN)/python -m studies.stopping_early
