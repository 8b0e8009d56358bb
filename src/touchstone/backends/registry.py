"""A backend by its name. Only the one that is asked for is imported."""

from touchstone.backends.interface import Backend, Permissions
from touchstone.errors import TouchstoneError
from touchstone.text import suggestion

ENGINES = ("docker", "podman")
BACKENDS = ("local", *ENGINES, "kubernetes")


def open_backend(name: str, permissions: Permissions) -> Backend:
    if name == "local":
        from touchstone.backends.local.backend import LocalBackend

        return LocalBackend(permissions)
    if name in ENGINES:
        from touchstone.backends.containers.backend import ContainerBackend

        return ContainerBackend(name, permissions)
    if name == "kubernetes":
        from touchstone.backends.kubernetes.backend import KubernetesBackend

        return KubernetesBackend(permissions)
    raise TouchstoneError.of("backend_unknown", f"There is no backend {name!r}.", suggestion(name, BACKENDS))
