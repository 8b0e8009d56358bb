"""Interpreters wherever they live, and what the local backend refuses."""

import ctypes
import errno
import json
import os
import platform
import socket
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from threading import Thread

import pytest

from tests.support.conformance import WAIT
from tests.support.engines import local_rig
from touchstone.backends.interface import Permissions
from touchstone.backends.local import bubblewrap, system_calls
from touchstone.backends.registry import open_backend
from touchstone.contracts.manifest import Resources
from touchstone.errors import TouchstoneError
from touchstone.workflows.demo import demo


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def refusals(backend, *packs):
    with pytest.raises(TouchstoneError) as raised:
        backend.prepare(packs)
    return raised.value.problems


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home directory that holds a virtual environment, reached through a shim as pyenv's are."""
    home = tmp_path / "home"
    venv.create(home / "env", symlinks=True)
    write(home / "shims/python3", f'#!/bin/sh\nexec {home}/env/bin/python3 "$@"\n', 0o755)
    write(home / ".ssh/key")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "shims"), prepend=os.pathsep)
    return home


def test_packages_are_found_wherever_they_live_and_nothing_else_is(home, tmp_path):
    (site,) = home.glob("env/lib/*/site-packages")
    write(site / "plain.py")
    write(site / "Plain_Thing-1.2.dist-info/METADATA")
    write(site / "flat.pth", f"{home}/flat\n")
    write(home / "flat/flat_package/__init__.py")
    write(site / "hooked.pth", f"import sys; sys.modules['os'].environ['HOOKED'] = '{home}/hooked/src'\n")
    origin = {"url": (home / "hooked").as_uri(), "dir_info": {"editable": True}}
    write(site / "hooked-0.1.dist-info/direct_url.json", json.dumps(origin))
    write(home / "hooked/src/hooked/__init__.py")
    write(home / "hooked/hooked/without_init.py")
    write(home / "flat/namespace/inner/__init__.py")
    write(home / "flat/evals/packs/qa/run.py")
    unrelated = (".ssh/key", "flat/.env", "flat/data/rows.csv", "hooked/.git/x.py", "env/ssl/server.key")
    private = [write(home / name) for name in (*unrelated, "flat/evals/answers.jsonl")]
    code = """
        sys.path.append(os.environ["HOOKED"])
        import plain, flat_package, hooked, namespace.inner
        open(os.environ["HOOKED"] + "/../hooked/without_init.py")
        tell([sys.prefix, works(open, plain.__file__, "a"), [path for path in sys.argv[2:] if os.path.exists(path)]])
    """
    rig = local_rig()
    assert rig.run(tmp_path, code, arguments=tuple(map(str, private))).told == [str(home / "env"), False, []]
    interpreter = rig.facts.interpreters["probe"]
    assert interpreter.version == platform.python_version()
    assert interpreter.packages == {"hooked": "0.1", "plain-thing": "1.2"}


def test_a_project_kept_under_a_system_directory_is_hidden_but_for_its_environment(
    home, tmp_path, monkeypatch
):
    """As /usr/src/app is in many images."""
    monkeypatch.setattr(bubblewrap, "_SYSTEM", (*bubblewrap._SYSTEM, str(tmp_path)))
    monkeypatch.setattr(bubblewrap, "_NOT_SYSTEM", (str(home),))
    code = "tell([sys.prefix, os.listdir(sys.argv[2]), works(os.mkdir, sys.argv[2] + '/new')])"
    assert local_rig().run(tmp_path, code, arguments=(str(home),)).told == [str(home / "env"), ["env"], False]


def test_the_kernels_settings_are_not_writable_even_when_the_caller_is_root(tmp_path):
    """It only asks, and writes none."""
    code = """
        paths = (os.path.join(place, name) for place, _, names in os.walk("/proc/sys") for name in names)
        open("/dev/stdout", "w").write("still writable")
        tell([path for path in paths if os.access(path, os.W_OK)][:3])
    """
    trial = local_rig().run(tmp_path, code)
    assert trial.told == [] and b"still writable" in trial.log


@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "unguarded"])
def test_a_key_in_the_callers_keyring_is_out_of_reach(guarded, tmp_path, monkeypatch):
    rig = local_rig()
    if not guarded:
        monkeypatch.setattr(system_calls, "DENIED", ())
        monkeypatch.setattr(
            "touchstone.backends.local.backend.compiled_filter", system_calls.compiled_filter.__wrapped__
        )
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
    call, keyctl, join, session = ctypes.CDLL(None).syscall, number(b"keyctl"), 1, -3
    code = """
        import ctypes
        found, read = ctypes.create_string_buffer(16), 11
        ctypes.CDLL(None).syscall(int(sys.argv[2]), read, int(sys.argv[3]), found, 16)
        tell(found.value.decode())
    """

    def with_a_keyring_of_its_own():
        if call(keyctl, join, None) < 0:
            pytest.skip("keyrings are denied to the tests themselves")
        key = call(number(b"add_key"), b"user", b"token", b"private", 7, session)
        return rig.run(tmp_path, code, arguments=(str(keyctl), str(key))).told

    with ThreadPoolExecutor() as thread:
        assert thread.submit(with_a_keyring_of_its_own).result() == ("" if guarded else "private")


def test_only_the_usual_kinds_of_socket_can_be_made(tmp_path):
    code = """
        import socket
        def error(family):
            try:
                socket.socket(family, socket.SOCK_DGRAM)
            except OSError as refusal:
                return refusal.errno
        tell([error(family) for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_NETLINK, socket.AF_VSOCK)])
    """
    assert local_rig().run(tmp_path, code).told == [None, None, None, errno.EPERM]


def test_demo_needs_no_call_that_only_linux_has(tmp_path, monkeypatch):
    for name in ("memfd_create", "pidfd_open", "sched_getaffinity", "sched_setaffinity", "fdatasync"):
        monkeypatch.delattr(os, name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    demo(tmp_path / "demo")
    environment = json.loads((tmp_path / "demo/environment.json").read_text())
    assert (environment["isolation"], environment["egress_enforced"]) == ("none", False)
    assert (tmp_path / "demo/MANIFEST.json").exists()


def test_with_no_python3_on_path_it_is_the_one_that_runs_touchstone(tmp_path, monkeypatch):
    rig = local_rig(uncontained=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert rig.run(tmp_path, "import msgspec; tell(sys.prefix)").told == sys.prefix
    assert rig.facts.interpreters["probe"].packages["msgspec"] == version("msgspec")


def test_nothing_of_a_pack_runs_outside_the_sandbox(tmp_path, monkeypatch):
    escaped = tmp_path / "escaped"
    impostor = write(tmp_path / "pack/python3", f"#!/bin/sh\ntouch {escaped}\n", 0o755)
    write(tmp_path / "pack/site.py", f"open('{escaped}', 'w')")
    monkeypatch.chdir(tmp_path / "pack")
    monkeypatch.setenv("PATH", ".", prepend=os.pathsep)
    rig = local_rig()
    rig.backend.prepare([rig.pack(command=(name,)) for name in ("python3", "./python3", str(impostor))])
    assert not escaped.exists()


def test_any_program_runs_in_the_packs_directory(tmp_path):
    write(tmp_path / "pack/run.sh", '#!/bin/sh\necho "\\"$(cat data)\\"" > /output/told.json\n', 0o755)
    write(tmp_path / "pack/data", "here")
    rig = local_rig()
    for command in (("./run.sh",), ("bash", "run.sh")):
        assert rig.run(tmp_path, "", command=command, directory=tmp_path / "pack").told == "here"
    assert "bash" in rig.backend.prepare([rig.pack(command=("bash",))]).interpreters["probe"].version


def test_what_cannot_run_is_refused_all_at_once(without_squid):
    rig = local_rig()
    packs = (
        rig.pack(egress=("api.example.test",)),
        rig.pack(command=()),
        rig.pack(command=("no-such-program",)),
    )
    codes = [problem.code for problem in refusals(rig.backend, *packs)]
    assert codes == ["egress_unenforceable", "command_missing", "command_missing"]


def test_without_bubblewrap_it_refuses_unless_told_otherwise(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    rig = local_rig(uncontained=True)
    (problem,) = refusals(open_backend("local", Permissions()), rig.pack())
    assert problem.code == "bubblewrap_missing" and "--uncontained" in problem.remedy
    trial = rig.run(tmp_path, "tell(sys.argv[2:])")
    assert trial.told == ["--output-dir", str(trial.unit.output)]
    assert (trial.end.isolation, trial.end.egress_enforced) == ("none", False)
    assert refusals(rig.backend, rig.pack(egress=("api.example.test",)))[0].code == "egress_unenforceable"


def test_a_bubblewrap_that_cannot_work_says_why(tmp_path, monkeypatch):
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (problem,) = refusals(open_backend("local", Permissions()), local_rig(uncontained=True).pack())
    assert "uid map" in problem.message and "AppArmor" in problem.remedy


def test_bubblewrap_is_tried_with_the_options_that_a_unit_gets(tmp_path, monkeypatch):
    """Else `doctor` would pass it, and `demo` fail on it."""
    script = '#!/bin/sh\ncase "$*" in *--disable-userns*) exit 1;; esac\necho bubblewrap 0.9.0\n'
    write(tmp_path / "bwrap", script, 0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not bubblewrap.is_usable()


def test_bubblewrap_is_tried_without_the_machines_other_mounts(tmp_path, monkeypatch):
    """They come and go with containers, and binding one that has just gone fails."""
    real = bubblewrap.executable()
    write(
        tmp_path / "bwrap", f'#!/bin/sh\ncase "$*" in *"bind / "*) exit 1;; esac\nexec {real} "$@"\n', 0o755
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    assert bubblewrap.version().startswith("bubblewrap ")


def test_unenforced_egress_opens_the_network_only_to_a_pack_that_declares_hosts(tmp_path):
    rig = local_rig(unenforced_egress=True)
    code = "import socket; tell(works(socket.create_connection, ('localhost', int(sys.argv[2]))))"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = (str(listener.getsockname()[1]),)
        trials = [rig.run(tmp_path, code, arguments=port, egress=hosts) for hosts in (("a.test",), ())]
    assert [(trial.told, trial.end.egress_enforced) for trial in trials] == [(True, False), (False, True)]


def test_a_sandbox_that_cannot_be_built_is_not_the_packs_exit(tmp_path):
    trial = local_rig().run(tmp_path, "", inputs={"absent": tmp_path / "absent"})
    assert (trial.end.termination, trial.end.exit_code) == ("not_started", None)


def test_scratch_files_count_as_memory_and_shared_pages_count_once(tmp_path):
    rig, small = local_rig(), Resources(memory_mb=64)
    fill = f"stream = open('/tmp/file', 'wb'); [stream.write(bytes(1 << 20)) for _ in range(80)]; {WAIT}"
    assert rig.run(tmp_path, fill, resources=small).end.termination == "out_of_memory"
    share = "import time; held = b'x' * (30 << 20); os.fork(); os.fork(); time.sleep(0.3)"
    assert rig.run(tmp_path, share, resources=small).end.termination == "exited"


def test_cpus_are_limited_in_whole_numbers_and_a_fraction_is_reported(tmp_path):
    rig = local_rig()
    before = os.sched_getaffinity(0)
    assert rig.run(tmp_path, "tell(len(os.sched_getaffinity(0)))", resources=Resources(cpus=1)).told == 1
    assert os.sched_getaffinity(0) == before
    assert rig.facts.unenforced_limits == ()
    assert rig.backend.prepare([rig.pack(resources=Resources(cpus=0.5))]).unenforced_limits == ("cpus",)


def test_a_log_that_cannot_be_written_ends_the_unit_with_that_error(tmp_path):
    rig = local_rig()
    trial = rig.trial(tmp_path, WAIT)
    with Path("/dev/full").open("wb", buffering=0) as full, pytest.raises(OSError, match="No space"):
        rig.backend.run(trial.unit, full, trial.stop)


def test_only_a_declared_port_of_this_machine_s_loopback_is_reached_and_it_is_logged(tmp_path, without_squid):
    code = """
        import socket
        tell([works(lambda: socket.create_connection(("localhost", port)).recv(1)) for port in sys.argv[2:]])
    """
    with socket.create_server(("127.0.0.1", 0)) as declared, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [str(server.getsockname()[1]) for server in (declared, other)]
        Thread(target=lambda: declared.accept()[0].close(), daemon=True).start()
        trial = local_rig().run(tmp_path, code, arguments=ports, endpoints=(f"http://localhost:{ports[0]}",))
    assert (trial.told, trial.end.egress_enforced) == ([True, False], True)
    assert [each[1:] for each in trial.end.connections] == [("localhost", int(ports[0]), "allowed")]
