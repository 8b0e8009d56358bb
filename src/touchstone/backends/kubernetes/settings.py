"""The TOUCHSTONE_KUBE_* variables."""

import os
from dataclasses import dataclass
from typing import Self

from touchstone.errors import TouchstoneError

PREFIX = "TOUCHSTONE_KUBE_"
BUSYBOX = "busybox:1.37.0@sha256:a7dbc319b1438115a207e11930dc4bb3e643dcb3ec0bdd694bb36cd8fad289ec"


@dataclass(frozen=True, kw_only=True)
class KubeSettings:
    context: str | None
    namespace: str | None
    helper_image: str
    start_seconds: int  # for a pod to be scheduled and its images pulled
    policy_seconds: int  # for a new pod's NetworkPolicy to take effect
    keep_seconds: int  # for a killed run to be resumed before the cluster removes it

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            context=_text("CONTEXT"),
            namespace=_text("NAMESPACE"),
            helper_image=_text("HELPER_IMAGE") or BUSYBOX,
            start_seconds=_seconds("START_SECONDS", 900),
            policy_seconds=_seconds("POLICY_SECONDS", 30),
            keep_seconds=_seconds("KEEP_SECONDS", 86_400),
        )


def _text(name: str) -> str | None:
    return os.environ.get(PREFIX + name, "").strip() or None


def _seconds(name: str, default: int) -> int:
    typed = _text(name) or str(default)
    if not typed.isdecimal() or not 1 <= int(typed[:10]) < 10**8:
        raise TouchstoneError.of(
            "setting_invalid",
            f"{PREFIX}{name} is {typed!r}.",
            f"Give a whole number of seconds, such as {default}, or unset it.",
        )
    return int(typed)
