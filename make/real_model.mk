.PHONY: test-real-model

# Needs Docker, micromamba and openssl. llama.cpp and the model are fetched once, into .cache/real-model.
test-real-model: $(SETUP)
	TOUCHSTONE_NO_SKIPS=1 $(BIN)/pytest -m real_model -rP
