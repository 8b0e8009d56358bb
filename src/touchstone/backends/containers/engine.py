"""The docker or podman command, and what the engine behind it can do."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from touchstone.errors import TouchstoneError

_CALL_SECONDS = 300
_INSTALL = {
    "docker": "Install Docker (https://docs.docker.com/get-docker/), or set TOUCHSTONE_BACKEND=podman.",
    "podman": "Install Podman (apt install podman, or dnf install podman), or use Docker, the default.",
}


@dataclass(frozen=True, kw_only=True)
class Traits:
    podman: bool
    version: str
    cpus: int
    rootless: bool = False
    desktop: bool = False
    selinux: bool = False
    remapped: bool = False  # Docker's userns-remap
    unenforced_limits: tuple[str, ...] = ()

    @property
    def user(self) -> str:
        """The ids inside a container under which files outside it are the caller's."""
        linux_desktop = self.desktop and sys.platform == "linux" and "WSL_DISTRO_NAME" not in os.environ
        if not self.podman and (self.rootless or linux_desktop):
            return "0:0"
        return f"{os.getuid()}:{os.getgid()}"

    @property
    def bridges_on_host(self) -> bool:
        """Otherwise its networks are in a virtual machine or a namespace of the engine's own."""
        return sys.platform == "linux" and not self.rootless and not self.desktop


class Engine:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def executable(self) -> str:
        if found := shutil.which(self.name):
            return str(Path(found).absolute())
        raise TouchstoneError.of(
            "engine_missing",
            f"There is no {self.name} command on PATH, and a pack given as an image needs one.",
            _INSTALL.get(self.name, "Use docker or podman."),
        )

    @cached_property
    def traits(self) -> Traits:
        """Raises unless the engine answers, and runs on this machine."""
        self._refuse_remote(self._address())
        done = self.attempt("info", "--format", "{{json .}}")
        info = _parsed(done.stdout) or {}
        if "host" in info:
            self._refuse_remote("a remote connection" if info["host"].get("serviceIsRemote") else None)
            return _podman_traits(info)
        if done.returncode or not info.get("ServerVersion"):
            raise self.unavailable(" ".join(info.get("ServerErrors") or ()) or done.stderr)
        return _docker_traits(info)

    def attempt(
        self,
        *arguments: str,
        stdin: str = "",
        environment: Mapping[str, str] | None = None,
        seconds: float | None = _CALL_SECONDS,
    ) -> subprocess.CompletedProcess[str]:
        try:
            # A session of its own keeps Ctrl-C from cutting a clean-up short.
            return subprocess.run(
                [self.executable, *arguments],
                input=stdin,
                env=environment,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise self.unavailable(f"`{arguments[0]}` got no answer in {seconds} s.") from None

    def call(self, *arguments: str) -> str:
        done = self.attempt(*arguments)
        if done.returncode:
            raise self.failure(arguments[0], done.stderr)
        return done.stdout.strip()

    def inspect(self, kind: str, *names: str) -> list[dict[str, Any]]:
        """Those of the named images, containers, networks or volumes that exist."""
        return _parsed(self.attempt(kind, "inspect", "--", *names).stdout) or []

    def starting(self, container: str) -> list[str]:
        """The command that starts a container and passes on what it prints."""
        # Podman would mount all that its mounts.conf lists, such as the machine's subscription keys.
        no_extras = [f"--default-mounts-file={os.devnull}"] if self.traits.podman else []
        return [self.executable, *no_extras, "start", "--attach", container]

    def require_running(self) -> None:
        done = self.attempt("version")
        if done.returncode:
            raise self.unavailable(done.stderr)

    def failure(self, action: str, said: str) -> TouchstoneError:
        self.require_running()
        return TouchstoneError.of(
            "engine_error",
            f"`{self.name} {action}` failed: {said.strip()[-1000:]}",
            "The engine cannot see this directory. Set TOUCHSTONE_WORK_DIR to one that it sees at the same path."
            if "bind source path does not exist" in said
            else "Check the engine's free disk space, and see what `touchstone doctor` says.",
        )

    def unavailable(self, said: str) -> TouchstoneError:
        denied = "permission denied" in said.lower()
        return TouchstoneError.of(
            "engine_unavailable",
            f"{self.name} does not answer: {said.strip()[-1000:]}",
            "Ask to be added to the docker group, or use a rootless engine such as Podman."
            if denied
            else "Start it, and try again. A run that was cut short goes on with --resume.",
        )

    def _address(self) -> str | None:
        """Where the client would connect, if not to a socket of this machine. Nothing is contacted."""
        if self.name == "podman":
            return os.environ.get("CONTAINER_HOST") or os.environ.get("CONTAINER_CONNECTION")
        address = os.environ.get("DOCKER_HOST")
        if not address or os.environ.get("DOCKER_CONTEXT"):
            done = self.attempt("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
            address = done.stdout.strip() if done.returncode == 0 and "://" in done.stdout else address
        # With no scheme, the client takes it for tcp://.
        return address if address and not address.startswith("unix://") else None

    def _refuse_remote(self, address: str | None) -> None:
        if address:
            raise TouchstoneError.of(
                "engine_remote",
                f"{self.name} is set to use {address.rpartition('@')[2]}. A pack's inputs and output are "
                "directories of this machine, which a remote engine cannot see.",
                "Run Touchstone on the engine's machine, switch to a local engine (unset DOCKER_HOST or "
                "CONTAINER_HOST, `docker context use default`), or use --backend kubernetes.",
            )


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _docker_traits(info: Mapping[str, Any]) -> Traits:
    security = {option.split(",")[0].removeprefix("name=") for option in info.get("SecurityOptions") or ()}
    supported = {"cpus": "CpuCfsQuota", "memory_mb": "MemoryLimit", "pids": "PidsLimit"}
    cgroups = info.get("CgroupDriver") != "none"
    return Traits(
        podman=False,
        version=info["ServerVersion"],
        cpus=info["NCPU"],
        rootless="rootless" in security,
        desktop="Docker Desktop" in info.get("OperatingSystem", ""),
        selinux="selinux" in security,
        remapped="userns" in security,
        unenforced_limits=tuple(limit for limit, key in supported.items() if not (cgroups and info.get(key))),
    )


def _podman_traits(info: Mapping[str, Any]) -> Traits:
    host = info["host"]
    rootless = host["security"]["rootless"]
    delegated = not rootless or (host["cgroupVersion"] == "v2" and host["cgroupManager"] == "systemd")
    controllers = (host.get("cgroupControllers") or ()) if delegated else ()
    supported = {"cpus": "cpu", "memory_mb": "memory", "pids": "pids"}
    return Traits(
        podman=True,
        version=info["version"]["Version"],
        cpus=host["cpus"],
        rootless=rootless,
        selinux=host["security"]["selinuxEnabled"],
        unenforced_limits=tuple(limit for limit, key in supported.items() if key not in controllers),
    )
