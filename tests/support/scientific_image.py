"""The test base image with Python packages added. Wheels are fetched outside, as the build has no network."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.command import ROOT
from tests.support.images import base_image, one_at_a_time, output_of, pack_image
from tests.support.outside_tools import installed


def image_with(requirements):
    """The base image plus a requirements file, built once for each content of that file."""
    tag = f"localhost/touchstone-test-packages:{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}"
    with one_at_a_time("packages"), tempfile.TemporaryDirectory() as directory:
        if subprocess.run(["docker", "image", "inspect", tag], capture_output=True).returncode:
            for_image = (
                "--python-version=3.11",
                "--only-binary=:all:",
                "--no-compile",
                f"--target={directory}/site",
            )
            output_of(sys.executable, "-m", "pip", "install", "--quiet", *for_image, "-r", requirements)
            recipe = "ARG BASE_IMAGE\nFROM $BASE_IMAGE\nCOPY site /usr/local/lib/python3.11/dist-packages\n"
            (Path(directory) / "Dockerfile").write_text(recipe)
            pack_image(directory, tag)
    return tag


def image_of(requirement):
    """The base image plus a tool's environment, so that the tool is installed once for all the suites."""
    site = installed(requirement).parent / "lib/python3.11/site-packages"
    assert site.is_dir(), "the base image has Python 3.11, so these tests must run under it too"
    tag = f"localhost/touchstone-test-tool:{site.parents[2].name}"
    with one_at_a_time("tools"):
        if subprocess.run(["docker", "image", "inspect", tag], capture_output=True).returncode:
            recipe = f"FROM {base_image()}\nCOPY . /usr/local/lib/python3.11/dist-packages\n"
            output_of(
                "docker", "build", "--quiet", "--network=none", "--tag", tag, "--file=-", site, input=recipe
            )
    return tag


def scikit_learn_image():
    return image_with(ROOT / "packs/classifier/requirements.txt")
