"""100 short units against 100 bare Jobs of the same pack, on the test cluster: `make bench-kubernetes`."""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.timing import ENVIRONMENT, TOUCHSTONE, measure
from tests.support.cluster import Namespace, example_lock, published
from tests.support.command import ROOT
from tests.support.images import pack_image
from touchstone.backends.kubernetes import jobs

UNITS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
HELPER = os.environ["TOUCHSTONE_KUBE_HELPER_IMAGE"]
FEW = 20  # still more than run at once, so that the difference from UNITS is the cost of a unit alone
PROGRAMS = ("kubelet", "containerd", "kube-apiserver", "kube-controller", "kube-scheduler", "etcd")
ARGUMENTS = ["--systems-params", '{"system_under_test": {}}', "--test-params", '{"max_items": 20}']


def cpu_seconds():
    """Used so far by the whole machine, and by each of the cluster's own programs."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    ticks = Counter({"machine": user + nice + system + sum(interrupts)})
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, fields = stat.read_text().partition("(")[2].rpartition(")")
            if name in PROGRAMS:
                ticks[name] += sum(map(int, fields.split()[11:13]))
    return Counter({name: used / os.sysconf("SC_CLK_TCK") for name, used in ticks.items()})


def accounted(title, work):
    """Prints where the CPU time goes. What is left of the machine's is mostly runc, the shims and the containers."""
    before, began = cpu_seconds(), time.perf_counter()
    result = work()
    used, seconds = cpu_seconds() - before, time.perf_counter() - began
    parts = ", ".join(f"{name} {each:.0f} s" for name, each in used.most_common())
    print(f"CPU, {title}: {parts}; {used['machine'] / seconds / os.cpu_count():.0%} busy", flush=True)
    return result


def bare_jobs(image, *, idle_helpers=False):
    """Seconds until all are complete, and until all are gone. They are submitted at once, and nothing is fetched.

    `idle_helpers` adds a container before the pack and one beside it that do nothing: the least a unit can cost.
    """
    namespace = Namespace("bare")
    resources = {"requests": {"cpu": "100m", "memory": "2Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}}
    pack = jobs.container("pack", image, {"output": "/output"}, args=ARGUMENTS, resources=resources)
    pod = {"containers": [pack], "volumes": [{"name": "output", "emptyDir": {}}]}
    if idle_helpers:
        gate, collector = (
            jobs.container(name, HELPER, {}, command=["true"]) for name in ("gate", "collector")
        )
        pod |= {"initContainers": [gate], "containers": [pack, collector]}
    manifests = [jobs.job(f"bare-{number}", {}, None, pod) for number in range(UNITS)]
    began = time.perf_counter()
    namespace.create({"apiVersion": "v1", "kind": "List", "items": manifests})
    while (
        namespace.kubectl("get", "jobs", "--field-selector=status.successful=1", "-o=name").count("/") < UNITS
    ):
        time.sleep(1)
    complete = time.perf_counter() - began
    namespace.kubectl(
        "delete", "--raw", f"/apis/batch/v1/namespaces/{namespace.name}/jobs?propagationPolicy=Background"
    )
    while namespace.kubectl("get", "pods", "-o=name"):
        time.sleep(0.5)
    return complete, time.perf_counter() - began


def our_run(place, image, units, *options):
    """The whole command: the probe, every unit, the merge and the clean-up."""
    place = Path(tempfile.mkdtemp(dir=place))
    namespace = Namespace("enforced")
    argv = [TOUCHSTONE, "run", example_lock(place, image, units), "-o", place / "run", "--backend=kubernetes"]
    timing = measure([*argv, *options], env=ENVIRONMENT | {"KUBECONFIG": str(namespace.kubeconfig)})
    assert (place / "run/items.jsonl").read_text().count("\n") == 20 * units and not namespace.names()
    return timing, Counter(namespace.calls())


def main():
    image = published(pack_image(ROOT / "packs/example_pack"))
    with tempfile.TemporaryDirectory() as place:
        few, few_calls = our_run(place, image, FEW)  # it also has the node pull the image
        complete, gone = accounted("bare Jobs", lambda: bare_jobs(image))
        least, _ = accounted("idle helpers", lambda: bare_jobs(image, idle_helpers=True))
        ours, calls = accounted("units", lambda: our_run(place, image, UNITS))
        wide, _ = our_run(place, image, UNITS, f"--jobs={UNITS}")
    print(f"{UNITS} bare Jobs: complete in {complete:.1f} s, and deleted by {gone:.1f} s")
    print(f"With two idle helpers each: complete in {least:.1f} s, {least / complete:.2f} times as long")
    for name, timing in (("default --jobs", ours), (f"--jobs {UNITS}", wide)):
        ratios = f"{timing.seconds / complete:.2f} and {timing.seconds / gone:.2f} times those"
        print(f"{UNITS} units, {name}: {timing.seconds:.1f} s, {ratios}; {timing.peak_mb:.0f} MB")
    print(f"The harness itself used {ours.cpu_seconds:.0f} s of CPU time")
    print("API calls:", json.dumps({" ".join(call).strip(): number for call, number in calls.most_common()}))
    each_calls = (calls.total() - few_calls.total()) / (UNITS - FEW)
    each_mb = max(ours.peak_mb - few.peak_mb, 0) / (UNITS - FEW)
    print(f"Each further unit: {each_calls:.1f} calls and {each_mb * 1024:.0f} KB")
    print(f"Each further unit at once: {(wide.peak_mb - ours.peak_mb) * 1024 / (UNITS - 16):.0f} KB")
    calls_then, mb_then = (
        first + each * (10_000 - UNITS)
        for first, each in ((calls.total(), each_calls), (ours.peak_mb, each_mb))
    )
    print(f"Estimate for 10,000 units: {calls_then:,.0f} calls and {mb_then:,.0f} MB")


if __name__ == "__main__":
    main()
