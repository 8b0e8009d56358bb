"""What the default tests need from the machine, which pip cannot install.

As a program, it installs what is absent where it may. With --require it then fails unless all is there.
"""

import ctypes.util
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from touchstone.backends.local import bubblewrap
from touchstone.errors import TouchstoneError


class Part(NamedTuple):
    packages: dict[str, str]  # by package manager
    signs: str  # a pattern for how a test fails without it


def _program(name, apt, dnf, signs=None):
    absent = rf"No such file or directory: '{name}'|\b{name}: (command )?not found"
    return Part({"apt-get": apt, "dnf": dnf}, f"{absent}|{signs}" if signs else absent)


_NO_SANDBOX = (
    "bubblewrap_(missing|unusable)|bubblewrap, which is not|cannot build a sandbox|cannot be filtered here"
)
PARTS = {
    "bwrap": _program("bwrap", "bubblewrap", "bubblewrap", _NO_SANDBOX),
    "libseccomp": Part({"apt-get": "libseccomp2", "dnf": "libseccomp"}, _NO_SANDBOX),
    "user namespaces": Part({}, _NO_SANDBOX),
    "git": _program("git", "git", "git"),
    "jq": _program("jq", "jq", "jq"),
    "openssl": _program("openssl", "openssl", "openssl"),
    "pdftotext": _program("pdftotext", "poppler-utils", "poppler-utils"),
    "ssh-keygen": _program("ssh-keygen", "openssh-client", "openssh", "ssh_keygen_missing|need ssh-keygen"),
}
SANDBOX = ("bwrap", "libseccomp", "user namespaces")


@cache
def absent():
    lacking = [name for name in PARTS if name not in SANDBOX[1:] and not shutil.which(name)]
    if not ctypes.util.find_library("seccomp"):
        lacking.append("libseccomp")
    return lacking if set(lacking) & set(SANDBOX) or not _sandbox_fault() else [*lacking, "user namespaces"]


def explanation(error):
    """The absent part that an exception names, if there is one."""
    failure = f"{error} {getattr(error, 'stderr', '')}"
    return next((name for name in absent() if re.search(PARTS[name].signs, failure)), None)


def advice():
    if not absent():
        return []
    lines = [f"This machine lacks {', '.join(absent())}. Tests that need them are skipped."]
    if command := _install_command():
        lines.append(f"To run them all: sudo {' '.join(command)}")
    if "user namespaces" in absent():
        lines.append(f"{_sandbox_fault().message} {_sandbox_fault().remedy}")
    return lines


def _sandbox_fault():
    try:
        bubblewrap.version()
    except TouchstoneError as error:
        return error.problems[0]
    return None


def _install_command():
    manager = next(filter(shutil.which, ("apt-get", "dnf")), None)
    packages = [PARTS[name].packages[manager] for name in absent() if manager in PARTS[name].packages]
    return packages and [manager, "install", "-y", *packages]


def install():
    """As root, or where sudo asks for no password."""
    if not (command := _install_command()):
        return
    sudo = ["sudo", "-n"] * (os.geteuid() != 0)
    if sudo and (not shutil.which("sudo") or subprocess.run([*sudo, "true"], capture_output=True).returncode):
        return
    for step in [["apt-get", "update", "-qq"]] * (command[0] == "apt-get") + [command]:
        print(*sudo, *step, flush=True)
        subprocess.run([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *step], stdin=subprocess.DEVNULL)
    absent.cache_clear()


if __name__ == "__main__":
    install()
    if "--require" in sys.argv and absent():
        sys.exit("\n".join(advice()))
