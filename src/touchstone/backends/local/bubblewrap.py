"""The sandbox that bubblewrap builds around a directory pack."""

import os
import re
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from touchstone.backends import sandbox
from touchstone.backends.interface import UnitSpec
from touchstone.backends.local.interpreters import SYSTEM_PATH, Program
from touchstone.backends.local.system_calls import compiled_filter
from touchstone.backends.watchdog import largest_file
from touchstone.errors import TouchstoneError

PACK_DIRECTORY = "/app"

_PACKAGE_STORES = ("/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", *_PACKAGE_STORES)
# Projects, homes and settings are kept in these.
_NOT_SYSTEM = ("/usr/src", "/usr/home", "/usr/local/src", "/usr/local/etc", "/usr/local/var")
# Only what programs need in order to start. The rest of /etc can hold credentials.
_SETTINGS = ("ld.so.*", "alternatives", "localtime", "mime.types", "fonts", "python3*", "java*", "R")
_CERTIFICATES = ("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs")
_RESOLVER = ("resolv.conf", "hosts", "nsswitch.conf")
_MOST_LINKS = 40
_EMPTYING_SECONDS = 30
_WAY_AROUND = "Or run the pack as an image, or pass --uncontained if you trust it; the bundle will say so."


def is_usable() -> bool:
    try:
        version()
    except TouchstoneError:
        return False
    return True


def version() -> str:
    """Raises unless bubblewrap can build a sandbox here."""
    return _tried(executable())


def executable() -> str:
    if found := shutil.which("bwrap"):
        return str(Path(found).absolute())
    linux = sys.platform == "linux"
    install = "Install it: apt install bubblewrap, or dnf install bubblewrap." if linux else "It needs Linux."
    raise TouchstoneError.of(
        "bubblewrap_missing",
        "A pack given as a directory is contained by bubblewrap, which is not installed.",
        f"{install} {_WAY_AROUND}",
    )


@cache
def _tried(bwrap: str) -> str:
    def attempt(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [bwrap, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )

    found = attempt("--version").stdout.strip()
    # Binding all of / would fail whenever some mount, such as a container's, went away meanwhile.
    done = attempt(*_isolation(found), *_system(network=False), "/bin/sh", "-c", ":")
    if done.returncode:
        raise TouchstoneError.of(
            "bubblewrap_unusable",
            f"bubblewrap cannot build a sandbox here: {done.stderr.strip()}",
            "It needs unprivileged user namespaces, which most containers lack. On Ubuntu 24.04, install "
            "apparmor-profiles, copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict into "
            f"/etc/apparmor.d, and reload AppArmor. {_WAY_AROUND}",
        )
    try:
        compiled_filter()
    except OSError as error:
        raise TouchstoneError.of(
            "bubblewrap_unusable",
            f"A sandbox's system calls cannot be filtered here: {error}",
            f"Install libseccomp: apt install libseccomp2, or dnf install libseccomp. {_WAY_AROUND}",
        ) from None
    return found


def options(program: Program, environment: Mapping[str, str], *, network: bool) -> Iterator[str]:
    """A sandbox that holds the program and nothing of a unit."""
    yield from (*_isolation(version()), "--hostname", "pack", *(["--share-net"] if network else []))
    yield from ("--tmpfs", "/dev/shm", "--tmpfs", sandbox.SCRATCH)
    yield from _system(network)
    covered = [path for path in map(Path, _NOT_SYSTEM) if path.is_dir() and not path.is_symlink()]
    for path in covered:
        yield from ("--tmpfs", str(path))
    yield from _program(program, covered)
    for path in covered:
        yield from ("--remount-ro", str(path))
    for name, value in environment.items():
        yield from ("--setenv", name, value)


def server_options() -> Iterator[str]:
    """A sandbox with this machine's network, for a server that runs as nobody and takes signals itself."""
    yield from (*_isolation(version()), "--share-net", "--uid", "65534", "--gid", "65534", "--as-pid-1")
    yield from ("--tmpfs", "/dev/shm", *_system(network=True))


def child_pid(status: int) -> int | None:
    """Of the first process in a sandbox, from the file that was given as --json-status-fd."""
    found = re.search(rb'"child-pid": *(\d+)\D', os.pread(status, 4096, 0))
    return int(found[1]) if found else None


def unit_options(unit: UnitSpec, hosts: Path | None) -> Iterator[str]:
    yield from ("--ro-bind", str(hosts), "/etc/hosts") if hosts else ()
    assert unit.directory
    yield from ("--ro-bind", str(unit.directory.absolute()), PACK_DIRECTORY, "--chdir", PACK_DIRECTORY)
    for name, path in unit.inputs.items():
        yield from ("--ro-bind", str(path.absolute()), f"{sandbox.INPUT}/{name}")
    yield from ("--bind", str(unit.output.absolute()), sandbox.OUTPUT)
    yield from ("--remount-ro", "/dev", "--remount-ro", "/")


def kernel_limits(pids: int) -> list[str]:
    """A prefix for the command. Set outside the sandbox, the process limit would count all of the user's."""
    prlimit = shutil.which("prlimit", path=os.pathsep.join(SYSTEM_PATH))
    if not prlimit:
        return []
    # Since Linux 5.14 the count is kept for each user namespace. bubblewrap's own init is in it.
    processes = [f"--nproc={pids + 1}"] if _release(os.uname().release) >= (5, 14) else []
    return [prlimit, "--core=0", f"--fsize={largest_file()}", *processes, "--"]


def wait_until_empty(pid: int | None) -> None:
    """A sandbox's init ends last. Until it has, a stray process could still be changing the output."""
    with suppress(OSError, AttributeError):  # it has gone already, or this system cannot wait for it
        if pid:
            with os.fdopen(os.pidfd_open(pid), "rb") as init:
                waiting = select.poll()
                waiting.register(init, select.POLLIN)
                waiting.poll(_EMPTYING_SECONDS * 1000)


def _isolation(version: str) -> Iterator[str]:
    yield from ("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL")
    if _release(version) >= (0, 8):
        yield "--disable-userns"
    # The kernel lets root's uid change its settings with no capability, and bubblewrap leaves /proc/sys open.
    yield from ("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")


def _release(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def _system(network: bool) -> Iterator[str]:
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        elif path.exists():
            yield from ("--ro-bind", str(path), str(path))
    for pattern in (*_SETTINGS, *_CERTIFICATES, *(_RESOLVER if network else ())):
        for path in Path("/etc").glob(pattern):
            yield from ("--ro-bind-try", str(path), str(path))


def _program(program: Program, covered: Sequence[Path]) -> Iterator[str]:
    if program.in_pack:
        return
    bound: list[Path] = []

    def is_shown(path: Path) -> bool:
        within = path.is_relative_to
        return any(map(within, bound)) or (any(map(within, _SYSTEM)) and not any(map(within, covered)))

    real = Path(program.executable).resolve()
    for path in sorted({*program.needs, real}):
        if not is_shown(path):
            bound.append(path)
            yield from ("--ro-bind", str(path), str(path))
    # The executable can be a chain of links that passes through directories which stay hidden.
    hop = Path(program.executable)
    for _ in range(_MOST_LINKS):
        if not is_shown(hop) and not hop.is_relative_to("/etc/alternatives"):
            yield from ("--symlink", str(real), str(hop))
        if not hop.is_symlink():
            break
        hop = Path(os.path.normpath(hop.parent / hop.readlink()))
