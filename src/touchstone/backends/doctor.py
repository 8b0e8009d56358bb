"""What this machine can run, and how to fix the rest."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from touchstone.backends.diagnosis import diagnose_engine, diagnose_local
from touchstone.backends.interface import Diagnosis
from touchstone.backends.registry import ENGINES


def doctor(*, kubernetes: bool = False) -> list[Diagnosis]:
    """Looks only at this machine, unless `kubernetes` asks for the current cluster as well."""
    with ThreadPoolExecutor() as pool:
        parts = pool.map(lambda lines: list(lines), [diagnose_local(), *map(diagnose_engine, ENGINES)])
        return [*(line for part in parts for line in part), *_cluster(kubernetes), _signing()]


def _cluster(asked: bool) -> list[Diagnosis]:
    if not find_spec("kubernetes"):
        remedy = "pip install 'touchstone-evidence[kubernetes]'"
        return [Diagnosis("kubernetes", False, "The Kubernetes client is not installed.", remedy)]
    if not asked:
        remedy = "Run `touchstone doctor --kubernetes` to check the cluster of the current context."
        return [Diagnosis("kubernetes", None, "The client is installed. No cluster was contacted.", remedy)]
    from touchstone.backends.kubernetes.diagnosis import diagnose

    return diagnose()


def _signing() -> Diagnosis:
    if shutil.which("ssh-keygen"):
        return Diagnosis("ssh-keygen", True, "It signs bundles and checks signatures.")
    remedy = "Install OpenSSH: apt install openssh-client, or dnf install openssh."
    return Diagnosis(
        "ssh-keygen", False, "Without it, bundles cannot be signed nor signatures checked.", remedy
    )
