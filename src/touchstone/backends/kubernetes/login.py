"""A cluster's address and the caller's credentials, found by the official client as kubectl finds them."""

import math
import os
import time
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

from touchstone.errors import TouchstoneError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# Asked in a token's last five minutes, which for some is its whole life, the client runs the login plugin.
_ASK_SECONDS = 60


class Login:
    def __init__(self, context: str | None) -> None:
        try:
            client = import_module("kubernetes.client")
        except ImportError:
            raise TouchstoneError.of(
                "extra_missing",
                "The Kubernetes backend needs the official client, which is not installed.",
                "Run: pip install 'touchstone-evidence[kubernetes]'",
            ) from None
        self.configuration = client.Configuration()
        self.configuration.connection_pool_maxsize = 64
        self.context, self.namespace = _load(self.configuration, context)
        self.pool = client.ApiClient(self.configuration).rest_client.pool_manager
        self._lock, self._asked = Lock(), -math.inf
        self._headers: dict[str, str] = {}

    def headers(self) -> dict[str, str]:
        with self._lock:
            if time.monotonic() - self._asked > _ASK_SECONDS:
                found = self.configuration.auth_settings().values()
                self._headers = {it["key"]: it["value"] for it in found if it["value"]}
                self._asked = time.monotonic()
            return self._headers


def _load(configuration: Any, context: str | None) -> tuple[str | None, str]:
    """Fills `configuration`, and gives the context that was used and its namespace."""
    config = import_module("kubernetes.config")
    files = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    present = any(Path(file).expanduser().is_file() for file in files.split(os.pathsep))
    try:
        if not present and not context and _OWN_NAMESPACE.is_file():
            config.load_incluster_config(configuration)
            return None, _OWN_NAMESPACE.read_text().strip()
        if not present:
            raise FileNotFoundError("there is no such file")
        # The public `load_kube_config` does not say which context it chose.
        loader = config.kube_config._get_kube_config_loader(
            filename=files, active_context=context, persist_config=True
        )
        loader.load_and_set(configuration)
        chosen = loader.current_context
        return chosen["name"], chosen["context"].get("namespace") or "default"
    except Exception as error:  # a malformed file surfaces as whatever the client's parser trips over
        # A YAML error quotes the line, which may hold a token.
        cause = error if isinstance(error, config.ConfigException | OSError) else "it is malformed"
        raise TouchstoneError.of(
            "kubeconfig_unusable",
            f"No cluster could be read from this kubeconfig: {cause}.",
            "Set KUBECONFIG, and TOUCHSTONE_KUBE_CONTEXT to one of `kubectl config get-contexts`.",
            path=files,
        ) from None
