"""The backends' tests again, under each other engine and caller: `python -m tests.support.setups [NAME...]`.

It needs root, to add an ordinary user and to give each setup a network namespace with no way out.
"""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from tests.support.images import CACHE, base_archive, one_at_a_time, output_of

ROOT = Path(__file__).parents[2]
USER = "touchstone-test"
SYSTEM_PYTHON = "/usr/bin/python3"  # this one may live in root's home, where the user cannot go
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
LIBRARIES = ("pytest", "hypothesis", "msgspec", "click", "backports.zstd", "cryptography")
ROOTLESS_DOCKERD = "/usr/share/docker.io/contrib/dockerd-rootless.sh"

# Its firewall starts empty, unlike that of a machine on which Docker runs.
OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PYTEST = ["-m", "pytest", "-m", "containers", "-q", "--tb=short", "--durations=3", "-p", "no:cacheprovider"]
# A rootless engine's networks do not touch the host, so those guards cannot be taken away.
LEFT_OUT = ("the_host", "without_", "registry", "first_use", "podman_is_set")
ROOTLESS = ["tests/backends", "-k", f"not ({' or '.join(LEFT_OUT)})"]


def run(argv, **options):
    return subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def libraries():
    pins = [f"{name}=={version(name)}" for name in LIBRARIES]
    target = CACHE.parent / "system-python" / "+".join(pins)
    with one_at_a_time("libraries"):
        if not (target / "pytest").exists():
            pip = (sys.executable, "-m", "pip", "--python", SYSTEM_PYTHON)
            output_of(*pip, "install", "--quiet", "--target", target, *pins)
    return target


@contextmanager
def ordinary_user(engine, *groups):
    """A copy of the project that the user can read: the prefix of a command, and the options to run it with."""
    with one_at_a_time("user"):
        if subprocess.run(["id", USER], capture_output=True).returncode:
            output_of("useradd", "--no-create-home", "--shell=/usr/sbin/nologin", USER)
    account = pwd.getpwnam(USER)
    with tempfile.TemporaryDirectory(prefix="touchstone-", ignore_cleanup_errors=True) as place:
        home = Path(place)
        for source, name in ((ROOT / "src", "src"), (ROOT / "tests", "tests"), (libraries(), "libraries")):
            shutil.copytree(source, home / name)
        for name in ("run", "tmp", ".cache/images"):
            (home / name).mkdir(mode=0o700, parents=True)
        shutil.copy(ROOT / "pyproject.toml", home)
        shutil.copy(base_archive(), home / ".cache/images")
        output_of("chown", "-R", f"{USER}:", home)
        environment = {
            "PATH": SYSTEM_PATH,
            "HOME": place,
            "USER": USER,
            "TMPDIR": f"{place}/tmp",
            "XDG_RUNTIME_DIR": f"{place}/run",
            "PYTHONPATH": f"{place}/src:{place}/libraries",
            "STORAGE_DRIVER": "overlay",  # Debian's rootless Podman would copy the image for each container
            "TOUCHSTONE_NO_SKIPS": "1",
            "TOUCHSTONE_TEST_ENGINES": engine,
        }
        membership = f"--groups={','.join(groups)}" if groups else "--clear-groups"
        become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", membership]
        yield become, {"cwd": home, "env": environment}


def podman():
    environment = os.environ | {"TOUCHSTONE_TEST_ENGINES": "podman"}
    chosen = ["tests/backends", "-k", "not TestLocal and not without_"]
    return run([*OWN_NETWORK, sys.executable, *PYTEST, *chosen], cwd=ROOT, env=environment)


def docker_group():
    with ordinary_user("docker", "docker") as (become, options):
        chosen = ["tests/backends", "-k", "test_conformance or a_caller_who"]
        return run([*become, SYSTEM_PYTHON, *PYTEST, *chosen], **options)


def rootless_podman():
    with ordinary_user("podman") as (become, options):
        try:
            return run([*OWN_NETWORK, *become, SYSTEM_PYTHON, *PYTEST, *ROOTLESS], **options)
        finally:
            run([*become, "podman", "system", "migrate"], **options)  # ends Podman's pause process


def rootless_docker():
    from tests.support.rig import eventually

    with ordinary_user("docker") as (become, options), tempfile.TemporaryFile("w+") as log:
        options["env"]["DOCKER_HOST"] = f"unix://{options['cwd']}/run/docker.sock"
        daemon = subprocess.Popen(
            [*OWN_NETWORK, *become, ROOTLESS_DOCKERD], stdout=log, stderr=log, **options
        )
        try:
            eventually(
                lambda: daemon.poll() or run([*become, "docker", "version"], **options).returncode == 0
            )
            if daemon.returncode:
                log.seek(0)
                return subprocess.CompletedProcess(daemon.args, daemon.returncode, log.read()[-3000:])
            return run([*become, SYSTEM_PYTHON, *PYTEST, *ROOTLESS], **options)
        finally:
            daemon.terminate()
            daemon.wait()


SETUPS = {setup.__name__: setup for setup in (podman, rootless_podman, rootless_docker, docker_group)}


def main(names):
    if os.getuid():
        sys.exit("These setups need root.")
    failed = False
    with ThreadPoolExecutor(2) as pool:
        for name, done in zip(names, pool.map(lambda name: SETUPS[name](), names), strict=True):
            print(f"== {name}\n{done.stdout}", flush=True)
            failed |= bool(done.returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SETUPS))
