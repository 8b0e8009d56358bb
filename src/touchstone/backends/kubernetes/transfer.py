"""Directories into and out of a pod as tar streams, each checked against its sender's SHA-256."""

import errno
import hashlib
import os
import shutil
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from touchstone.backends.breaches import too_much_output
from touchstone.backends.kubernetes import identity, scripts
from touchstone.backends.kubernetes.channel import Channel, Cut, execute, persist
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.pod_status import Ended
from touchstone.contracts import limits

_BUFFER = 1 << 16
_TRAILER_SECONDS = 20


class Checksum:
    """A sink that counts and hashes what passes through it."""

    def __init__(self, onward: Callable[[bytes], object] = len) -> None:
        self._onward = onward
        self.size = 0
        self.digest = hashlib.sha256()

    def write(self, content: bytes) -> int:
        self.size += len(content)
        self.digest.update(content)
        self._onward(content)
        return len(content)


def pack_inputs(inputs: Mapping[str, Path], sink: Checksum) -> Checksum:
    def readable(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
        return member

    if inputs:
        stream = cast(IO[bytes], sink)
        with tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT, bufsize=_BUFFER) as archive:
            for name, path in inputs.items():
                archive.add(path, name, filter=readable)
    return sink


def send_inputs(channel: Channel, inputs: Mapping[str, Path]) -> None:
    if inputs:
        sent = pack_inputs(inputs, Checksum(channel.write))
        if not channel.line().startswith(sent.digest.hexdigest()):
            raise Cut("the inputs arrived changed")


class _Arrivals:
    """The channel's stdout as a file."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.digest = hashlib.sha256()

    def read(self, _size: int) -> bytes:
        while not (content := self._channel.receive()):
            pass
        self.digest.update(content)
        return content


def receive_directory(channel: Channel, destination: Path) -> None:
    """Fill the empty `destination`, or leave it empty and raise."""
    arrivals = _Arrivals(channel)
    try:
        unpack(cast(IO[bytes], arrivals), destination)
        # A tar stream can be cut between two files and still be well formed.
        while f"{arrivals.digest.hexdigest()}  -\n".encode() not in channel.stderr:
            arrivals.digest.update(channel.receive(_TRAILER_SECONDS))
    except BaseException:
        shutil.rmtree(destination)
        destination.mkdir(mode=0o700)
        raise


def unpack(stream: IO[bytes], destination: Path) -> None:
    """Nothing in the stream is trusted: no link is made, and nothing lands outside `destination`."""
    size = 0
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=_BUFFER) as archive:
            for entries, member in enumerate(iter(archive.next, None)):
                cast(Any, archive).members.clear()  # or a million headers stay in memory
                size += _size(member, destination)
                if size > limits.UNIT_OUTPUT_BYTES or entries > limits.UNIT_OUTPUT_FILES:
                    raise Ended(*too_much_output())
                _place(archive, member, destination)
    except (tarfile.TarError, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # this machine's fault, and the pod still has the files for a resumption
        raise Cut(f"it could not be unpacked: {error}") from None


def _inside(destination: Path, name: str) -> Path:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{name!r} lies outside the directory")
    return destination.joinpath(*path.parts)


def _size(member: tarfile.TarInfo, destination: Path) -> int:
    return _inside(destination, member.linkname).stat().st_size if member.islnk() else max(member.size, 0)


def _place(archive: tarfile.TarFile, member: tarfile.TarInfo, destination: Path) -> None:
    path = _inside(destination, member.name)
    if member.isdir():
        path.mkdir(exist_ok=True)
    elif member.islnk():
        path.hardlink_to(_inside(destination, member.linkname))
    elif member.isreg():
        with path.open("xb") as copy:
            shutil.copyfileobj(cast(IO[bytes], archive.extractfile(member)), copy)
    else:
        # Stands for a link or a special file: it fails the unit as they do, and leads nowhere.
        os.mkfifo(path, 0o600)


def fetch_output(
    cluster: Cluster, job: FollowedJob, destination: Path, check: Callable[[], None], *, first: str = ""
) -> None:
    """Whole or not at all. `first` is a script to run before."""
    pod = job.running(identity.COLLECTOR, check).metadata.name

    def attempt() -> None:
        with execute(cluster, pod, identity.COLLECTOR, first + scripts.SEND_OUTPUT, check=check) as channel:
            receive_directory(channel, destination)

    try:
        persist(attempt, job, check)
    except Cut as cut:
        raise Ended("lost", f"The files of pod {pod} did not arrive whole in several tries: {cut}") from None
