"""The base of tests that change the machine. They run only in a guest."""
import os
import unittest
from pathlib import Path

from guest import judge
from support import Case

if not os.environ.get("QUIETCORE_GUEST"):
    raise SystemExit("These tests change the whole machine, and run only in a guest.")

V2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
MOUNT = Path("/sys/fs/cgroup" if V2 else "/sys/fs/cgroup/cpuset")
SYSTEMD = Path("/run/systemd/system").exists()
JOURNAL = Path("/run/quietcore/journal")
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
STAT_INTERVAL = "/proc/sys/vm/stat_interval"
WORKER = {6, 7}
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
only_v2 = unittest.skipUnless(V2, "cgroup v1 refuses this by itself")


def write(path, value):
    with open(path, "w") as file:
        file.write(f"{value}\n")


def movable_irqs():
    paths = sorted(str(path) for path in Path("/proc/irq").glob("*/smp_affinity_list"))
    return [path for path in paths if judge.irq_is_movable(path)]


class MachineCase(Case):
    def setUp(self):
        super().setUp()
        self.undo = []

    def tearDown(self):
        try:
            self.quietcore("teardown")
        finally:
            self.doCleanups()
            for step in reversed(self.undo):
                step()

    def change(self, path, value):
        old = judge.read(path)
        write(path, value)
        self.undo.append(lambda: write(path, old))

    def enable_cpuset(self):
        control = MOUNT / "cgroup.subtree_control"
        if V2 and "cpuset" not in control.read_text():
            write(control, "+cpuset")
            self.undo.append(lambda: write(control, "-cpuset"))

    def group(self, name, cpus=None):
        """Someone else's cgroup."""
        path = MOUNT / name
        path.mkdir()
        self.undo.append(path.rmdir)
        if cpus or not V2:
            write(path / "cpuset.cpus", cpus or "0-3")
            write(path / "cpuset.mems", "0")
        return path

    def sleeper(self, cpus=None, group=None):
        pid = self.start("cat").pid
        if group:
            write(group / "cgroup.procs", pid)
        if cpus:
            os.sched_setaffinity(pid, cpus)
        return pid

    def pin_things(self):
        """Tasks and IRQs with pins that a partition will disturb."""
        pids = [self.sleeper(cpus) for cpus in ({6}, {5, 6}, {0, 1}, {1, 7})]
        if V2 and not SYSTEMD:
            self.sleeper({1}, self.group("bystander"))
        for path, cpus in zip(movable_irqs(), ("6", "1,7", "2")):
            self.change(path, cpus)
        return pids

    def offline(self, *cpus):
        for cpu in cpus:
            self.change(f"/sys/devices/system/cpu/cpu{cpu}/online", 0)

    def apply(self, spec, *options):
        return self.json("apply", self.write("spec", spec), *options)

    def partitions(self):
        return {partition["name"]: partition for partition in self.json("status")["partitions"]}

    def assert_isolated(self, cpus=WORKER):
        self.assertEqual(judge.intruders(cpus), [])
        self.assertTrue(self.json("status")["holds"])

    def assert_restored(self, before, when=""):
        self.assertEqual(judge.differences(before), [], when)
        self.assertFalse(JOURNAL.exists() or list(Path("/run").glob("quietcore.*")), when)

    def tear_down_to(self, before):
        done = self.quietcore("teardown")
        self.assert_restored(before)
        return done
