"""The parts of the API's objects that are read. All other fields are dropped as they are decoded."""

from datetime import datetime
from typing import Any

from msgspec import Struct

Manifest = dict[str, Any]


class ApiFields(Struct, frozen=True, rename="camel"):
    pass


class Metadata(ApiFields, frozen=True):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Resource(ApiFields, frozen=True):
    metadata: Metadata = Metadata()


class Explained(ApiFields, frozen=True):
    reason: str = ""
    message: str = ""


class KubeCondition(Explained, frozen=True):
    type: str = ""
    status: str = ""


class Running(ApiFields, frozen=True):
    started_at: datetime | None = None


class Terminated(Explained, frozen=True):
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class State(ApiFields, frozen=True):
    waiting: Explained | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(ApiFields, frozen=True):
    name: str
    state: State = State()


class PodStatus(
    Explained,
    frozen=True,
    rename={"pod_ip": "podIP", "init": "initContainerStatuses", "main": "containerStatuses"},
):
    phase: str = ""
    pod_ip: str = ""
    conditions: tuple[KubeCondition, ...] = ()
    init: tuple[ContainerStatus, ...] = ()
    main: tuple[ContainerStatus, ...] = ()


class Mount(ApiFields, frozen=True):
    mount_path: str


class Container(ApiFields, frozen=True):
    name: str
    image: str = ""
    volume_mounts: tuple[Mount, ...] = ()


class PodSpec(ApiFields, frozen=True):
    node_name: str = ""
    host_network: bool = False
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] = ()


class Pod(Resource, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def containers(self) -> dict[str, Container]:
        return {container.name: container for container in self.spec.init_containers + self.spec.containers}

    @property
    def states(self) -> dict[str, State]:
        return {status.name: status.state for status in self.status.init + self.status.main}

    def state(self, container: str) -> State:
        return self.states.get(container, State())

    def condition(self, kind: str, status: str) -> KubeCondition | None:
        return next((it for it in self.status.conditions if (it.type, it.status) == (kind, status)), None)


class Requirement(ApiFields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Selector(ApiFields, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class PolicySpec(ApiFields, frozen=True):
    pod_selector: Selector = Selector()
    policy_types: tuple[str, ...] = ()
    ingress: tuple[Manifest, ...] = ()
    egress: tuple[Manifest, ...] = ()


class Policy(Resource, frozen=True):
    spec: PolicySpec = PolicySpec()
