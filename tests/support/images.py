"""Images for the tests, built without a registry. `python -m tests.support.images` builds the base."""

import fcntl
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "images"
BASE_IMAGE = "localhost/touchstone-test-base:bookworm-tls"
SUITE = "bookworm"
PACKAGES = "python3,squid-openssl,ca-certificates"
UNUSED = ("usr/share/doc", "usr/share/man", "usr/share/locale", "var/cache/apt", "var/lib/apt/lists")


def output_of(*argv, **options):
    done = subprocess.run([*map(str, argv)], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv} exited {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr}"
    return done.stdout.strip()


@contextmanager
def one_at_a_time(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def mirror():
    """The Debian mirror that this machine's apt uses."""
    listed = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {SUITE}").split()
    assert listed, f"apt knows no mirror of {SUITE}: run apt-get update"
    return listed[0]


def base_archive():
    """A tar of Debian with python3, squid and CA certificates. It takes about 90 s, once."""
    archive, tree = CACHE / f"{SUITE}-tls.tar", CACHE / f"{SUITE}.tree"
    with one_at_a_time("archive"):
        if not archive.exists():
            shutil.rmtree(tree, ignore_errors=True)
            output_of("debootstrap", "--variant=minbase", f"--include={PACKAGES}", SUITE, tree, mirror())
            partial = archive.with_suffix(".partial")
            output_of("tar", "-C", tree, *(f"--exclude=./{path}/*" for path in UNUSED), "-cf", partial, ".")
            partial.rename(archive)
            shutil.rmtree(tree)
    return archive


def base_image(engine="docker"):
    """The name of the base image, which also serves as TOUCHSTONE_PROXY_IMAGE."""
    with one_at_a_time(Path(engine).name):
        if subprocess.run([engine, "image", "inspect", BASE_IMAGE], capture_output=True).returncode:
            path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            with base_archive().open("rb") as archive:
                output_of(engine, "import", "--change", path, "-", BASE_IMAGE, stdin=archive)
    return BASE_IMAGE


def pack_image(directory, tag=None, *, engine="docker", base=None):
    """Build a directory whose Dockerfile takes `ARG BASE_IMAGE`, with no network. Returns the tag."""
    tag = tag or f"localhost/touchstone-test-{Path(directory).name.lower().strip('_')}:latest"
    argument = f"BASE_IMAGE={base or base_image(engine)}"
    output_of(engine, "build", "--quiet", "--network=none", "--build-arg", argument, "--tag", tag, directory)
    return tag


if __name__ == "__main__":
    for name in sys.argv[1:] or ["docker"]:
        print(name, base_image(name))
