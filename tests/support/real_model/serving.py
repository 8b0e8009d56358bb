"""Models served over TLS, behind a key, on a Docker network with no way out.

    with model_network(directory) as network:
        small, larger = network.serve(SMALL), network.serve(LARGER)

Each is a `systems` entry for a plan. Give chat_qa `network.certificate` as its input `certificates`.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.command import ROOT
from tests.support.images import base_image, output_of
from tests.support.rig import eventually

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
KEY_VARIABLE = "OPENAI_API_KEY"
CACHE = ROOT / ".cache" / "real-model"
DOMAIN = "models.test"
PORT = 8443


def llama_cpp():
    """A conda-forge environment with llama-server."""
    prefix = CACHE / "llama"
    if not (prefix / "bin/llama-server").exists():
        assert shutil.which("micromamba"), "micromamba is needed to install llama.cpp"
        output_of(
            "micromamba", "create", "--yes", "--prefix", prefix, "-c", "conda-forge", "llama.cpp=*=cpu*"
        )
    return prefix


def weights(model):
    """The model as a GGUF file, downloaded and converted once."""
    path, tools = CACHE / f"{model.rpartition('/')[2]}.gguf", CACHE / "tools"
    if not path.exists():
        output_of(sys.executable, "-m", "venv", tools)
        output_of(tools / "bin/python", "-m", "pip", "install", "--quiet", "gguf", "huggingface_hub")
        converter, partial = Path(__file__).with_name("to_gguf.py"), path.with_suffix(".partial")
        output_of(
            tools / "bin/python", converter, model, partial, env=os.environ | {"HF_HOME": str(CACHE / "hub")}
        )
        partial.rename(path)
    return path


@dataclass
class ModelNetwork:
    name: str
    directory: Path
    key: str
    undo: ExitStack

    @property
    def certificate(self):
        return self.directory / "certificate.pem"

    def serve(self, model, **params):
        """Returns the system, with `params` added to its own, once the server has loaded the model."""
        label = model.rpartition("/")[2].lower()
        container, host, prefix = f"{self.name}-{label}", f"{label}.{DOMAIN}", llama_cpp()
        mounts = {prefix: prefix, weights(model): "/model.gguf", self.directory: "/keys"}
        self.undo.callback(subprocess.run, ["docker", "rm", "--force", container], capture_output=True)
        output_of(
            *("docker", "run", "--detach", f"--name={container}", "--dns=127.0.0.1"),
            *(f"--network={self.name}", f"--network-alias={host}"),
            *(f"--volume={outside}:{inside}:ro" for outside, inside in mounts.items()),
            *(base_image(), prefix / "bin/llama-server", "--model", "/model.gguf", "--alias", model),
            *("--host", "0.0.0.0", "--port", PORT, "--api-key-file", "/keys/api-key"),
            *("--ssl-key-file", "/keys/key.pem", "--ssl-cert-file", "/keys/certificate.pem"),
            *("--ctx-size", 2048, "--parallel", 4, "--threads", 1),
        )
        eventually(lambda: _is_listening(container), seconds=180)
        endpoint = f"https://{host}:{PORT}"
        params = {"base_url": f"{endpoint}/v1", "model": model} | params
        return {"type": "llm_api", "params": params, "secrets": [KEY_VARIABLE], "endpoints": [endpoint]}


@contextmanager
def on_loopback(model, log):
    """The base URL of the model, served as a user would on their own machine: no container, TLS or key."""
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    argv = [llama_cpp() / "bin/llama-server", "--model", weights(model), "--port", port]
    argv += ["--ctx-size", 4096, "--parallel", 4, "--threads", 1, "--threads-batch", 1]
    with log.open("w") as output, subprocess.Popen(map(str, argv), stdout=output, stderr=output) as server:
        try:
            eventually(lambda: "model loaded" in log.read_text() or server.poll() is not None, seconds=180)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _is_listening(container):
    log = subprocess.run(["docker", "logs", container], capture_output=True, text=True)
    assert output_of("docker", "inspect", "--format={{.State.Running}}", container) == "true", log.stderr[
        -3000:
    ]
    return "model loaded" in log.stdout + log.stderr


@contextmanager
def model_network(directory):
    """Sets the key and the proxy's settings in the environment for the length of the block."""
    directory.mkdir(parents=True)
    with ExitStack() as undo:
        network = ModelNetwork(
            f"touchstone-models-{secrets.token_hex(4)}", directory, secrets.token_urlsafe(32), undo
        )
        (directory / "api-key").write_text(network.key)
        output_of(
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
            *("-subj", f"/CN={DOMAIN}", "-addext", f"subjectAltName=DNS:*.{DOMAIN}"),
            *("-keyout", directory / "key.pem", "-out", network.certificate),
        )
        output_of("docker", "network", "create", "--internal", network.name)
        undo.callback(subprocess.run, ["docker", "network", "rm", network.name], capture_output=True)
        settings = undo.enter_context(pytest.MonkeyPatch.context())
        settings.setenv("TOUCHSTONE_PROXY_IMAGE", base_image())
        settings.setenv("TOUCHSTONE_PROXY_NETWORK", network.name)
        settings.delenv("TOUCHSTONE_PROXY_DNS", raising=False)
        settings.setenv(KEY_VARIABLE, network.key)
        yield network
