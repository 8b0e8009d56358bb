"""The NetworkPolicies that a run creates, and the others in the namespace that would undo them."""

import math
import time
from collections.abc import Mapping

from touchstone.backends.kubernetes import identity
from touchstone.backends.kubernetes.objects import Manifest, Policy, Resource, Selector
from touchstone.text import listing

_DENY = "deny"


def session_policies(session: str, owner: Resource) -> list[Manifest]:
    def policy(part: str, selecting: dict[str, str], **rules: list[Manifest]) -> Manifest:
        return _policy(
            identity.session_name(session, part), {identity.SESSION: session} | selecting, owner, rules
        )

    return [
        policy(_DENY, {}),
        policy("uplink", {identity.UPLINK: "true"}, egress=[{}]),
        # From anywhere. Were sources named, a new pod could be stopped at the listener's end
        # for not being on its list yet, and be taken for contained.
        policy("listener", {identity.ROLE: "listener"}, ingress=[{}]),
    ]


def proxy_policy(session: str, unit: str, port: int, owner: Resource) -> Manifest:
    """A pack reaches its own proxy, and nothing else does."""
    pair = {identity.SESSION: session, identity.UNIT: unit}
    peers, ports = [{"podSelector": {"matchLabels": pair}}], [{"protocol": "TCP", "port": port}]
    rules: dict[str, list[Manifest]] = {
        "ingress": [{"from": peers, "ports": ports}],
        "egress": [{"to": peers, "ports": ports}],
    }
    return _policy(unit, pair, owner, rules)


def _policy(name: str, labels: dict[str, str], owner: Resource, rules: dict[str, list[Manifest]]) -> Manifest:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": identity.metadata(name, {identity.SESSION: labels[identity.SESSION]}, owner),
        "spec": {"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress", "Egress"], **rules},
    }


class PolicyHistory:
    """Policies add up: a pod is contained only while ours stands and no other allows it anything."""

    def __init__(self) -> None:
        self._denying: dict[str, bool] = {}  # by name, for each policy that has been seen
        # Each version of a policy that allows something and is not ours, and when it ceased to apply.
        self._allowing: dict[tuple[str, int], tuple[Policy, float]] = {}

    def notice(self, policy: Policy, gone: bool) -> None:
        meta, spec = policy.metadata, policy.spec
        session = spec.pod_selector.match_labels.get(identity.SESSION)
        ours = meta.generation <= 1 and session is not None and meta.labels.get(identity.SESSION) == session
        # An admission webhook can add a rule to a policy as it is created.
        whole = len(spec.policy_types) == 2 and not spec.ingress and not spec.egress
        self._denying[meta.name] = ours and whole and not gone
        if ours:
            return
        # Replaced whole, since units read it from other threads.
        allowing = {
            key: (known, min(until, time.monotonic()) if key[0] == meta.uid else until)
            for key, (known, until) in self._allowing.items()
        }
        rules = {"Ingress": spec.ingress, "Egress": spec.egress}
        if not gone and any(rules.get(direction) for direction in spec.policy_types):
            allowing[meta.uid, meta.generation] = (policy, math.inf)
        self._allowing = allowing

    def has_seen(self, session: str) -> bool:
        return identity.session_name(session, _DENY) in self._denying

    def breach(self, labels: Mapping[str, str], since: float) -> str | None:
        """Why a pod with these labels cannot be called contained for all the time since `since`."""
        if not self._denying.get(identity.session_name(labels.get(identity.SESSION, ""), _DENY)):
            return "The run's deny-all NetworkPolicy was changed or deleted."
        others = {
            policy.metadata.name
            for policy, until in self._allowing.values()
            if until >= since and selects(policy.spec.pod_selector, labels)
        }
        if others:
            return f"Another NetworkPolicy allows traffic that the run's denies: {listing(sorted(others))}."
        return None


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    for need in selector.match_expressions:
        listed, present = labels.get(need.key) in need.values, need.key in labels
        met = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
        if not met.get(need.operator, True):
            return False
    return selector.match_labels.items() <= labels.items()
