"""The base of tests that change the machine. They run only in a guest."""
import os
import re
import shlex
import time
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
SLICES = SYSTEMD and V2
NESTS = (MOUNT / "cpuset.cpus.isolated").exists()
# Starts a sleeping thread for each name that it is given or sent, and prints its id.
THREADED = """import os, sys, threading
def sleep(name):
    with open(f"/proc/self/task/{threading.get_native_id()}/comm", "w") as comm:
        comm.write(name)
    print(threading.get_native_id(), flush=True)
    threading.Event().wait()
ballast = b"x" * (8 << 20)
for name in sys.argv[1:]:
    threading.Thread(target=sleep, args=[name]).start()
for line in sys.stdin:
    threading.Thread(target=sleep, args=[line.strip()]).start()
"""
only_slices = unittest.skipUnless(SLICES, "it needs systemd on cgroup v2")
only_in_place = unittest.skipUnless(SLICES and NESTS, "it needs systemd, and Linux 6.8")
only_v2 = unittest.skipUnless(V2, "cgroup v1 refuses this by itself")


def write(path, value):
    with open(path, "w") as file:
        file.write(f"{value}\n")


def movable_irqs():
    paths = sorted(str(path) for path in Path("/proc/irq").glob("*/smp_affinity_list"))
    return [path for path in paths if judge.irq_is_movable(path)]


def threads_of(pid):
    """From each thread's name to its id."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {judge.read(task / "comm"): int(task.name) for task in tasks}


def cgroups_of(tid):
    return judge.read(f"/proc/{tid}/task/{tid}/cgroup")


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

    def mount(self, *words):
        self.call("mount", *words)
        self.undo.append(lambda: self.call("umount", words[-1], cwd="/"))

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

    def systemctl(self, *words):
        return self.call("systemctl", *words, cwd="/").stdout.strip()

    def main_pid(self, unit):
        return int(self.systemctl("show", "-P", "MainPID", unit))

    def service(self, name, *lines):
        """A service with a hot and a cold thread. Writing a name to its pipe adds one."""
        pipe = Path(f"/run/{name}.pipe")
        unit = Path(f"/etc/systemd/system/{name}.service")
        os.mkfifo(pipe)
        Path("/usr/local/bin/threaded.py").write_text(THREADED)
        unit.write_text("\n".join([
            "[Service]", "MemoryMax=100M", *lines,
            f"ExecStart=/bin/sh -c 'exec python3 /usr/local/bin/threaded.py hot-1 cold <>{pipe}'"]))
        self.undo += [unit.unlink, pipe.unlink, lambda: self.systemctl("stop", name)]
        self.systemctl("daemon-reload")
        self.systemctl("start", name)
        return pipe

    def unit(self, name, *lines, start=True):
        """A service of these lines, which by default only sleeps."""
        path = Path(f"/etc/systemd/system/{name}.service")
        if not any(line.startswith("ExecStart=") for line in lines):
            lines = (*lines, "ExecStart=/bin/sleep 9999")
        path.write_text("\n".join(["[Service]", *lines, ""]))
        self.undo += [path.unlink, lambda: self.call("systemctl", "reset-failed", cwd="/"),
                      lambda: self.systemctl("stop", name)]
        if start:
            self.systemctl("start", name)

    def scope(self, name, *command):
        """Starts a command in a scope of its own, and gives its pid."""
        pid = self.start("systemd-run", "-q", "--scope", "--unit", name, *command).pid
        self.eventually(lambda: judge.read(f"/proc/{pid}/comm") != "systemd-run"
                        and name in cgroups_of(pid), f"{name} started")
        return pid

    def follow(self, advice):
        """Runs the first quietcore or systemctl command that a message gives."""
        words = shlex.split(re.search(r"'((?:sudo )?(?:quietcore|systemctl) [^']*)'", advice)[1])
        return self.call(*(word for word in words if word != "sudo"))

    def threads_of_service(self, name):
        def find():
            threads = threads_of(self.main_pid(name))
            return threads if {"hot-1", "cold"} <= threads.keys() else None
        return self.eventually(find, f"{name} started its threads")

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

    def assert_restored_soon(self, before):
        """What lingers is cleared by a process that waits for it."""
        deadline = time.monotonic() + 20
        while judge.differences(before) and time.monotonic() < deadline:
            time.sleep(0.2)
        self.assert_restored(before)

    def tear_down_to(self, before):
        done = self.quietcore("teardown")
        self.assert_restored(before)
        return done
