"""The register as a git repository: adding a file, and reading every file that it ever held."""

import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from touchstone.contracts import limits
from touchstone.contracts.register import ADDRESS_FORMS, is_address
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes

_BRANCH = "refs/heads/register"
_FOLDER = "entries"
_REFUSALS = 3  # in a row while nobody else pushed
# The rest of git's variables could point it at the repository that the caller happens to be in.
_INHERITED = re.compile(r"(?!GIT_)|GIT_(SSH|SSL|CONFIG_|EXEC_PATH|PROXY_SSL)")
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_ALLOC_LIMIT": str(limits.REGISTER_BYTES),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "fetch.unpackLimit=1",  # one file, so that the limit on a file's size covers the download
    "gc.auto=0",
    "http.followRedirects=false",
    "maintenance.auto=false",
    "push.gpgSign=false",
)


class RegisterHistory(NamedTuple):
    commits: frozenset[str]
    files: dict[str, bytes]  # by their hash, oldest first
    misfiled: int  # too large to be entries, or not named by their hash
    altered: list[str]  # the paths that a commit changed or deleted


def append(address: str, content: bytes) -> str:
    """Returns a commit of the register that holds `content`."""
    path = _path(content)
    with _clone(address) as clone:
        deadline, refusals, tip = time.monotonic() + limits.REGISTER_SECONDS, 0, clone.fetch()
        # A push can arrive although its answer is lost, so the register itself is asked each time.
        while not (tip and clone.git("ls-tree", tip, "--", path)):
            commit = clone.commit(tip, path, content)
            try:
                clone.git("push", "--quiet", "--", address, f"{commit}:{_BRANCH}")
                return commit
            except TouchstoneError:
                time.sleep(random.uniform(0.05, 0.4))
                before, tip = tip, clone.fetch()
                refusals = refusals + 1 if tip == before else 0
                if refusals == _REFUSALS or time.monotonic() > deadline:
                    raise
        return tip


def read_history(address: str) -> RegisterHistory:
    with _clone(address) as clone:
        if not (tip := clone.fetch()):
            return RegisterHistory(frozenset(), {}, 0, [])
        commits = clone.git("rev-list", "--reverse", "--topo-order", tip)
        # With -m, a merge is held against each of its parents.
        options = ("--stdin", "--root", "--no-commit-id", "--no-renames", "-r", "-m")
        changes = clone.git("diff-tree", *options, "--", _FOLDER, given=commits)
        added: dict[tuple[str, str], None] = {}
        altered: dict[str, None] = {}
        for change in changes.decode(errors="replace").split("\n")[:-1]:
            _, _, _, blob, status, path = change.split(maxsplit=5)
            if status == "A":
                added[path, blob] = None
            else:
                altered[path] = None
            if len(added) > limits.REGISTER_ENTRIES:
                raise clone.failure(f"It holds more than {limits.REGISTER_ENTRIES:,} entries")
        contents = clone.blobs({blob for _, blob in added})
    sound = [contents[blob] for path, blob in added if blob in contents and path == _path(contents[blob])]
    files = {sha256_bytes(content): content for content in sound}
    return RegisterHistory(frozenset(commits.decode().split()), files, len(added) - len(sound), list(altered))


def _path(content: bytes) -> str:
    name = sha256_bytes(content)
    return f"{_FOLDER}/{name[:2]}/{name}"


class _Clone(NamedTuple):
    """Bare and temporary, so that nothing of the register's is ever checked out."""

    address: str
    directory: str

    def fetch(self) -> str:
        """The tip, or nothing if no run has been announced. A pattern may match no branch, and a name may not."""
        patterns = f"+{_BRANCH}*:refs/fetched/tip*"
        self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", self.address, patterns)
        return self.git("for-each-ref", "--format=%(objectname)", "refs/fetched/ti[p]").decode().strip()

    def commit(self, parent: str, path: str, content: bytes) -> str:
        head = f"commit refs/new\nmark :1\ncommitter Touchstone <> {int(time.time())} +0000\ndata 13\nAdd an entry\n"
        head += f"from {parent}\n" * bool(parent) + f"M 100644 inline {path}\ndata {len(content)}\n"
        script = head.encode() + content + b"\n\nget-mark :1\n"
        return self.git("fast-import", "--quiet", "--force", given=script).decode().strip()

    def blobs(self, names: set[str]) -> dict[str, bytes]:
        """Those that are small enough to be entries."""
        found = self.git("cat-file", "--batch-check", given="".join(f"{name}\n" for name in names).encode())
        sizes = {name: int(size) for name, size in re.findall(r"(\w+) blob (\d+)", found.decode())}
        small = [name for name, size in sizes.items() if size <= limits.REGISTER_ENTRY_BYTES]
        stream = self.git("cat-file", "--batch", given="".join(f"{name}\n" for name in small).encode())
        contents, end = {}, -1
        for name in small:
            start = stream.index(b"\n", end + 1) + 1
            contents[name] = stream[start : (end := start + sizes[name])]
        return contents

    def git(self, *arguments: str, given: bytes = b"") -> bytes:
        limited = ["/bin/sh", "-c", f'ulimit -f {limits.REGISTER_BYTES // 512}; exec git "$@"', "git"]
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        variables = {name: value for name, value in os.environ.items() if _INHERITED.match(name)} | _VARIABLES
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            # In a session of its own, ssh has no terminal to ask at.
            process = subprocess.Popen(
                [*limited, f"--git-dir={self.directory}", *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=self.directory,
                env=variables,
                start_new_session=True,
            )
            try:
                process.communicate(given, timeout=limits.REGISTER_SECONDS)
            except BaseException as stop:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                if isinstance(stop, subprocess.TimeoutExpired):
                    raise self.failure(f"It did not answer in {limits.REGISTER_SECONDS} seconds") from None
                raise
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                said = " ".join(errors.read(400).decode(errors="replace").split())
                # The user's own git settings may rewrite an address to one with a token in it.
                said = re.sub(r"://[^\s/]*(@|$)", "://", said)
                raise self.failure(f"git says: {said}" if said else "It is too large, or git was stopped")
            return output.read()

    def failure(self, cause: str) -> TouchstoneError:
        return TouchstoneError.of(
            "register_unreachable",
            f"The register at {self.address} could not be used. {cause.rstrip('.')}.",
            "Check the address, and that git can use it without asking for a password. Then try again.",
        )


def readers_address(given: str) -> str:
    """A reader may also give a relative path."""
    return given if is_address(given) or ":" in given or not given else str(Path(given).absolute())


@contextmanager
def _clone(address: str) -> Iterator[_Clone]:
    if not is_address(address):
        raise TouchstoneError.of("register_invalid", "That is not a register's address.", ADDRESS_FORMS)
    if not shutil.which("git"):
        raise TouchstoneError.of(
            "git_missing", "A register needs git, which is not on the PATH.", "Install it."
        )
    with tempfile.TemporaryDirectory(prefix="touchstone-") as directory:
        clone = _Clone(address, directory)
        clone.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
        yield clone
