.PHONY: findings

findings: $(SETUP)
	$(BIN)/python tests/docs/test_catalogue.py
