.PHONY: test-containers bench-containment

# Needs root, a running Docker, and Debian's bubblewrap, docker.io, podman, aardvark-dns, rootlesskit, slirp4netns,
# uidmap, fuse-overlayfs, debootstrap, docker-registry, iptables, iproute2, jq, openssl, squid-openssl and python3.
# Adds a user named touchstone-test.
test-containers: $(SETUP)
	$(BIN)/python -m tests.support.images docker podman
	TOUCHSTONE_NO_SKIPS=1 $(BIN)/pytest -m containers
	TOUCHSTONE_NO_SKIPS=1 $(BIN)/python -m tests.support.setups

bench-containment: $(SETUP)
	$(BIN)/python -m benchmarks.containment
