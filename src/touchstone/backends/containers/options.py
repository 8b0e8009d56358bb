"""The options that confine a container."""

import csv
import io
import os
import re
import resource
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from touchstone.backends import sandbox
from touchstone.backends.containers.engine import Traits
from touchstone.backends.images import Image
from touchstone.backends.interface import UnitSpec
from touchstone.backends.watchdog import largest_file
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError

_NOBODY = "65534:65534"
_LEAST_CPUS = 0.01
_AMPLE = 32_768  # processes of one user, or open files
_LONGEST_LINE = 60_000  # the clients read an environment file with a 64 KiB buffer
# What the clients, the programs that they start, and the loader take from the environment.
_STEERS_THE_CLIENT = re.compile(
    r"(?:_|LD_|DYLD_|DOCKER|CONTAINER|PODMAN|BUILDAH|CONMON|REGISTR|STORAGE_|NETAVARK|XDG_|DBUS_|SSL_|SSH_AUTH"
    r"|OTEL_|GCONV|GLIBC|MALLOC_|LC_|BASH).*|.*(?:PATH|_PROXY)|GO[A-Z]{1,9}|HOME|TMPDIR|ENV|IFS|PS4|SHELLOPTS",
    re.IGNORECASE,
)


class Variables(NamedTuple):
    options: list[str]
    stdin: str
    client_environment: dict[str, str]


def confinement(traits: Traits, resources: Resources) -> Iterator[str]:
    """For packs and proxies alike."""
    yield from ("--pull=never", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")
    yield from ("--no-healthcheck", "--log-driver=none", "--ulimit=core=0", "--ipc=private")
    if traits.podman:
        yield from ("--http-proxy=false", "--env-host=false", "--image-volume=ignore", "--systemd=false")
        yield within_reach("nproc")
    if "memory_mb" not in traits.unenforced_limits:
        yield from (f"--memory={resources.memory_mb}m", f"--memory-swap={resources.memory_mb}m")
    if "cpus" not in traits.unenforced_limits:
        yield f"--cpus={min(max(resources.cpus, _LEAST_CPUS), traits.cpus):.3f}"
    if "pids" not in traits.unenforced_limits:
        yield f"--pids-limit={resources.pids}"


def within_reach(limit: str) -> str:
    """Podman's own defaults can be higher than it is allowed to set, and then nothing starts."""
    hard = resource.getrlimit({"nproc": resource.RLIMIT_NPROC, "nofile": resource.RLIMIT_NOFILE}[limit])[1]
    return f"--ulimit={limit}={_AMPLE if hard == resource.RLIM_INFINITY else min(hard, _AMPLE)}"


def pack_options(traits: Traits, unit: UnitSpec) -> Iterator[str]:
    resources = unit.pack.resources
    yield from confinement(traits, resources)
    user = _NOBODY if unit.stranger and os.getuid() == 0 and not traits.rootless else traits.user
    yield from (f"--user={user}", f"--ulimit=fsize={largest_file()}")
    if traits.podman and traits.rootless:
        yield "--userns=keep-id"
    if traits.podman:
        yield within_reach("nofile")
    if traits.remapped:
        yield "--userns=host"
    yield f"--tmpfs={sandbox.SCRATCH}:rw,exec,nosuid,nodev,mode=1777,size={resources.memory_mb}m"
    yield f"--shm-size={resources.memory_mb}m"
    yield bind(traits, unit.output, sandbox.OUTPUT, writable=True)
    for name, path in unit.inputs.items():
        yield bind(traits, path, f"{sandbox.INPUT}/{name}")


def bind(traits: Traits, source: Path, target: str, *, writable: bool = False) -> str:
    path = str(source.resolve())
    fields = ["type=bind", f"source={path}", f"target={target}", *([] if writable else ["readonly"])]
    if not traits.selinux:
        return _mount(fields)
    if traits.podman:
        return _mount([*fields, f"relabel={'private' if writable else 'shared'}"])
    if ":" in path:
        raise TouchstoneError.of(
            "path_unmountable",
            "Under SELinux, Docker cannot label a path that holds a colon.",
            "Use a directory without one.",
            path=path,
        )
    # Docker relabels only through --volume.
    return f"--volume={path}:{target}:{'Z' if writable else 'ro,z'}"


def _mount(fields: list[str]) -> str:
    """Both clients read this option as one row of CSV."""
    row = io.StringIO()
    csv.writer(row).writerow(fields)
    return "--mount=" + row.getvalue().removesuffix("\r\n")


def declared_volumes(image: Image) -> list[PurePosixPath]:
    declared = (image.get("Config") or {}).get("Volumes") or ()
    return sorted({PurePosixPath(os.path.normpath("/" + path.lstrip("/"))) for path in declared})


def volume_options(
    traits: Traits, image: Image, unit: UnitSpec, name: str, labels: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Options, and the volumes that they make.

    Docker turns each VOLUME into unlimited space on the host's disk. Read-only, it is like the rest of the image.
    """
    mounted = {sandbox.OUTPUT, sandbox.SCRATCH, *(f"{sandbox.INPUT}/{name}" for name in unit.inputs)}
    options, volumes = [], list[str]()
    for path in () if traits.podman else declared_volumes(image):
        if str(path) in mounted:
            continue
        if str(path) == sandbox.INPUT or path.is_relative_to(sandbox.SCRATCH):
            options.append(_mount(["type=tmpfs", f"target={path}"]))
            continue
        volumes.append(f"{name}-{len(volumes)}")
        marks = [f"volume-label={key}={value}" for key, value in labels.items()]
        options.append(_mount(["type=volume", f"source={volumes[-1]}", f"target={path}", "readonly", *marks]))
    return options, volumes


def variables(environment: Mapping[str, str]) -> Variables:
    """Values go through the client's stdin, where they are in no argv and cannot steer the client."""
    client = {name: value for name, value in os.environ.items() if name not in sandbox.PROXY_VARIABLES}
    # Named without a value, a variable stays unset, and Docker does not fill it from its config.json.
    by_name = [name for name in sandbox.PROXY_VARIABLES if name not in environment]
    lines = []
    for name, value in environment.items():
        if value.isprintable() and len(value.encode()) < _LONGEST_LINE:
            lines.append(f"{name}={value}\n")
        elif _STEERS_THE_CLIENT.fullmatch(name):
            raise TouchstoneError.of(
                "secret_undeliverable",
                f"The secret {name} is not a single plain line, so it must be passed as an environment variable, "
                "and Docker or Podman would read a variable of that name as a setting.",
                "Give the secret another name.",
                subject=name,
            )
        else:
            client[name] = value
            by_name.append(name)
    options = ["--env-file=/dev/stdin", *(f"--env={name}" for name in by_name)]
    return Variables(options, "".join(lines), client)
