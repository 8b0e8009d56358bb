# The egress proxy. Touchstone builds this on first use, and supplies the configuration for each unit.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-20250610-slim
FROM ${BASE_IMAGE}
# Only this build of squid can read the server name in a TLS hello.
RUN squid -v 2>/dev/null | grep -q with-openssl || { \
        apt-get update && \
        apt-get install --yes --no-install-recommends squid-openssl && \
        rm -rf /var/lib/apt/lists/*; }
USER 65534:65534
ENTRYPOINT ["squid"]
