"""Bringing a pod's /output back."""

from collections.abc import Callable
from pathlib import Path

from touchstone.backends.kubernetes import naming, scripts
from touchstone.backends.kubernetes.channel import Cut, execute, persist
from touchstone.backends.kubernetes.cluster import Cluster
from touchstone.backends.kubernetes.endings import Ended
from touchstone.backends.kubernetes.observer import FollowedJob
from touchstone.backends.kubernetes.transfer import receive_directory


def fetch_output(
    cluster: Cluster, job: FollowedJob, destination: Path, check: Callable[[], None], *, first: str = ""
) -> None:
    """Whole or not at all. `first` is a script to run before."""
    pod = job.running(naming.COLLECTOR, check).metadata.name

    def attempt() -> None:
        with execute(cluster, pod, naming.COLLECTOR, first + scripts.SEND_OUTPUT, check=check) as channel:
            receive_directory(channel, destination)

    try:
        persist(attempt, job, check)
    except Cut as cut:
        raise Ended("lost", f"The files of pod {pod} did not arrive whole in several tries: {cut}") from None
