"""What a pack finds around it, the same on every backend."""

OUTPUT = "/output"
INPUT = "/input"
SCRATCH = "/tmp"
INPUT_VARIABLE = "TOUCHSTONE_INPUT_DIR"

_PROXY_URLS = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
PROXY_VARIABLES = tuple(
    spelling for name in (*_PROXY_URLS, "FTP_PROXY", "NO_PROXY") for spelling in (name, name.lower())
)


def pack_environment(proxy_url: str | None = None, *, direct: str = "") -> dict[str, str]:
    """All that a pack is given beside its secrets."""
    # The caller's uid has no entry in an image's passwd, and libraries then look for USER.
    environment = {"HOME": SCRATCH, "USER": "pack", INPUT_VARIABLE: INPUT}
    if proxy_url:
        proxies = dict.fromkeys(_PROXY_URLS, proxy_url) | {"NO_PROXY": direct}
        environment |= proxies | {name.lower(): value for name, value in proxies.items()}
        environment["NODE_USE_ENV_PROXY"] = "1"
    return environment
