"""What admission and authentication can do to a run. The webhook is the test's own, called by the real server."""

import json
import ssl
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import yaml

from tests.support.cluster import NODE, kubectl, state
from tests.support.rig import eventually
from touchstone.errors import TouchstoneError

pytestmark = pytest.mark.kubernetes


class Reviews(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        verdict = denied(400) if request.get("name") == "is-it-on" else self.server.judge(request)
        verdict = verdict or {"allowed": True}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": verdict | {"uid": request["uid"]}}).encode())


def denied(code, **status):
    return {"allowed": False, "status": {"code": code, "message": "not now", **status}}


def adding(path, value):
    patch = json.dumps([{"op": "add", "path": path, "value": value}]).encode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": b64encode(patch).decode()}


@pytest.fixture
def webhook(namespace):
    """`webhook(resource, judge)` has the server ask `judge` about each such request in the namespace."""
    server = ThreadingHTTPServer((NODE, 0), Reviews)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(state() / "cluster.crt", state() / "cluster.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    Thread(target=server.serve_forever, daemon=True).start()

    def is_on():
        try:
            namespace.kubectl("create", "configmap", "is-it-on", "--dry-run=server")
        except AssertionError as refusal:
            return "not now" in str(refusal)

    def install(resource, judge):
        server.judge = judge
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "CONNECT"]}
        hook = {
            "name": "judge.example.test",
            "clientConfig": {
                "url": f"https://{NODE}:{server.server_port}",
                "caBundle": b64encode((state() / "cluster.crt").read_bytes()).decode(),
            },
            "rules": [rule | {"resources": [resource]}, rule | {"resources": ["configmaps"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        namespace.create(kind | {"metadata": {"name": namespace.name}, "webhooks": [hook]})
        eventually(is_on)

    yield install
    kubectl("delete", "mutatingwebhookconfiguration", namespace.name)
    server.shutdown()
    server.server_close()


def test_a_conflict_and_a_request_to_wait_are_tried_again(webhook, rig, tmp_path):
    answers = [denied(429, details={"retryAfterSeconds": 3}), denied(409, reason="Conflict"), None]
    times = []
    webhook("secrets", lambda _: times.append(time.monotonic()) or answers.pop(0))
    assert rig.run(tmp_path, "tell(os.environ['KEY'])", secrets={"KEY": "arrived"}).told == "arrived"
    assert answers == [] and times[1] - times[0] >= 3


def test_output_outlasts_a_node_that_cannot_be_reached_for_a_while(webhook, rig, tmp_path, monkeypatch):
    monkeypatch.setattr("touchstone.backends.kubernetes.channel._PAUSE_SECONDS", 0.1)
    answers = [denied(500)] * 10
    webhook("pods/exec", lambda it: it["object"]["container"] == "collector" and answers and answers.pop())
    assert rig.run(tmp_path, "tell('kept')").told == "kept"
    assert answers == []


def test_a_pod_with_an_injected_container_is_refused_even_if_that_never_ends(webhook, rig, tmp_path):
    def inject(request):
        gate = request["object"]["spec"]["initContainers"][0]
        return adding("/spec/initContainers/0", gate | {"name": "mesh", "command": ["sleep", "600"]})

    assert rig.facts
    webhook("pods", inject)
    trial = rig.run(tmp_path, "print('started')")
    assert (trial.end.termination, bytes(trial.log)) == ("not_started", b"")
    assert "changed its containers (mesh)" in trial.end.detail


def test_a_rule_added_to_the_deny_all_policy_as_it_is_made_refuses_the_run(webhook, rig):
    webhook(
        "networkpolicies",
        lambda it: "deny" in it["name"] and adding("/spec/egress", [{"ports": [{"port": 53}]}]),
    )
    with pytest.raises(TouchstoneError, match="deny-all NetworkPolicy was changed"):
        rig.backend.prepare([])


@pytest.mark.parametrize("expiry_told", [False, True], ids=["no expiry", "always about to expire"])
def test_a_login_plugin_is_run_again_when_its_token_is_refused_and_not_for_every_call(
    expiry_told, namespace, rig, tmp_path
):
    answer, runs = tmp_path / "answer.json", tmp_path / "runs"

    def issue(*options):
        status = {"token": namespace.kubectl("create", "token", namespace.name, *options)}
        if expiry_told:
            status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(minutes=4)).isoformat()
        answer.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
        return status["token"]

    def is_refused(token):
        try:
            kubectl("--token", token, "get", "--raw", "/api")
        except AssertionError:
            return True
        return time.sleep(1)

    version = "client.authentication.k8s.io/v1"
    namespace.kubectl("create", "secret", "generic", "session")
    first = issue("--bound-object-kind=Secret", "--bound-object-name=session")
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", f"echo >>{runs}; cat {answer}"]}
    settings = yaml.safe_load(namespace.kubeconfig.read_text())
    settings["users"][0]["user"] = {"exec": plugin}
    namespace.kubeconfig.write_text(json.dumps(settings))

    code = "import time; print('ready', flush=True)\nwhile not os.path.exists('/tmp/go'): time.sleep(0.2)\ntell(1)"
    with rig.running(tmp_path, code) as trial:
        # Meanwhile the user has turned to another cluster.
        namespace.kubeconfig.write_text(json.dumps(settings | {"current-context": "elsewhere"}))
        issue()
        namespace.kubectl("delete", "secret", "session")
        eventually(lambda: is_refused(first))
        namespace.kubectl("exec", namespace.pod(), "--container=pack", "--", "touch", "/tmp/go")
        eventually(lambda: trial.end)
    assert trial.told == 1
    assert 2 <= len(runs.read_text()) < len(namespace.calls()) / 2
