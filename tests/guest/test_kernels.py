"""What differs between kernels."""
import json
import os
import re
import signal
import time
import unittest
from pathlib import Path

from guest import judge
from guest.machine import AS_NOBODY, MOUNT, SYSTEMD, V2, WORKER, MachineCase, only_slices, write
from support import PROGRAM, cpus_of

# quietcore may not go by the version, so its test does.
VERSION = tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
WARNING = "has no 'isolated' partitions"
WORKQUEUES = "/sys/devices/virtual/workqueue/cpumask"
FAIR_SERVER = Path("/sys/kernel/debug/sched/fair_server")
MOVER = """import random, sys, time
while True:
    for group in sys.argv[1:]:
        with open(group + "/cgroup.procs", "w") as procs:
            procs.write("0")
        time.sleep(random.random() * 0.004)
"""


def write_while_killed(path, text, delay):
    ready, announce = os.pipe()
    with open(path, "wb", buffering=0) as file:
        if not (child := os.fork()):
            os.write(announce, b".")
            file.write(text.encode())
            os._exit(0)
    os.read(ready, 1)
    time.sleep(delay)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(ready)
    os.close(announce)


def unbound_workers():
    """The kernel's workers for one CPU that may run on another."""
    statuses = (judge.read(path) for path in Path("/proc").glob("[0-9]*/status"))
    workers = (re.match(r"(?s)Name:\tkworker/(\d+):.*Cpus_allowed_list:\t(\S+)", status)
               for status in statuses)
    return [worker.groups() for worker in workers if worker and worker[1] != worker[2]]


@unittest.skipUnless(V2 and VERSION == (5, 10), "it needs cgroup v2 with no safe partitions")
class Fenced(MachineCase):
    def assert_fence_holds(self):
        self.assertEqual({partition["type"] for partition in self.partitions().values()},
                         {"member"})
        self.assertEqual(self.json("status")["isolation"], "machine")
        self.call(*AS_NOBODY, PROGRAM, "status")
        self.assert_isolated()
        self.assertEqual(unbound_workers(), [])

    def assert_writes_nothing(self, *words):
        done = self.call("strace", "-fyo", "trace", "-e", "trace=write,sched_setaffinity", PROGRAM,
                         *words)
        self.assertNotRegex((self.folder / "trace").read_text(), "</sys|</proc|</run|setaffinity")
        self.assertNotIn(WARNING, done.stderr)

    def test_every_command_agrees_and_it_is_said_once(self):
        self.pin_things()
        before = judge.state()
        spec = self.write("spec", "[machine]\ntune = watchdog\n[partition feed]\n")
        dry, real = (self.quietcore("apply", spec, "--json", *more) for more in (["--dry-run"], []))
        self.assertEqual(json.loads(dry.stdout)["steps"], json.loads(real.stdout)["steps"])
        self.assertEqual([done.stderr.count(WARNING) for done in (dry, real)], [1, 1])
        self.assert_fence_holds()
        self.assert_writes_nothing("apply", spec)
        late = self.group("late")
        self.assertIn("/late can use", " ".join(self.json("status", status=3)["problems"]))
        keeper = self.start(PROGRAM, "keep", spec)
        self.eventually(lambda: judge.read(late / "cpuset.cpus") == "0-5", "keep mended it")
        later = self.group("later")
        self.eventually(lambda: judge.read(later / "cpuset.cpus") == "0-5", "keep saw it")
        keeper.send_signal(signal.SIGTERM)
        self.assertEqual(keeper.wait(), 0)
        for _ in (late, later):
            self.undo.pop()()
        self.assert_restored(before)

    def test_without_the_kernels_types_its_refusal_tells(self):
        self.call("mount", "-t", "tmpfs", "none", "/sys/kernel/btf")
        self.undo.append(lambda: self.call("umount", "/sys/kernel/btf", cwd="/"))
        self.pin_things()
        before = judge.state()
        spec = self.write("spec", "[partition load]\nbalance = yes\ncpus = 6-7\n")
        self.assertEqual(self.quietcore("apply", spec).stderr.count(WARNING), 1)
        self.assert_fence_holds()
        self.assert_writes_nothing("apply", spec)
        self.tear_down_to(before)

    @unittest.skipIf(SYSTEMD, "systemd would switch cpuset off again")
    def test_a_list_that_cannot_be_emptied_is_widened_and_stops_no_second_setup(self):
        self.enable_cpuset()
        resident = self.sleeper(group=self.group("busy"))
        for _ in range(2):
            self.quietcore("setup")
            self.assertEqual(cpus_of(resident), {0, 1, 2, 3})
            self.quietcore("teardown")
            self.assertEqual(cpus_of(resident), set(range(8)))

    @only_slices
    def test_a_service_that_starts_later_stays_off_the_cpus(self):
        before = judge.state()
        self.apply("[partition feed]\n")
        self.systemctl("daemon-reload")
        for unit, slice_name, cpus in (("outsider", "system", set(range(6))),
                                       ("box", "quietcore_feed", WORKER)):
            self.call("systemd-run", f"--slice={slice_name}.slice", f"--unit={unit}", "-p",
                      "Delegate=yes", "sleep", "999")
            self.assertEqual(cpus_of(self.main_pid(unit)), cpus)
        self.systemctl("stop", "outsider", "box")
        self.tear_down_to(before)


@unittest.skipUnless(V2 and VERSION >= (6, 12), "this kernel's partitions do not move workqueues")
class PartitionsThatMoveWorkqueues(MachineCase):
    def test_workqueues_are_left_to_the_kernel_only_where_it_moves_them_safely(self):
        before = judge.state()
        self.apply("[partition feed]\n")
        self.assertEqual(judge.read(f"{WORKQUEUES}_requested"), "ff" if VERSION >= (7, 0) else "3f")
        self.assert_isolated()
        self.apply("[partition feed]\n[partition load]\ncpus = 4-5\nbalance = yes\n")
        self.assert_isolated({4, 5, 6, 7})
        self.tear_down_to(before)

    def test_partitions_come_and_go_while_a_task_moves_between_cgroups(self):
        """If this fails, the kernel deadlocks and the guest times out."""
        groups = [self.group(name) for name in "ab"]
        before = judge.state()
        mover = self.start("python3", "-c", MOVER, *groups)
        for _ in range(10):
            for cpus in ("4567", "567", "345"):
                self.apply("".join(f"[partition p{cpu}]\ncpus = {cpu}\n" for cpu in cpus))
            self.quietcore("teardown")
        self.assertIsNone(mover.poll())
        self.end(mover)
        self.assert_restored(before)

    def test_workqueues_never_reach_the_isolated_partition_of_another_tool(self):
        self.enable_cpuset()
        theirs = self.group("theirs")
        write(theirs / "cpuset.cpus", "3")
        # Without this guard, systemd may switch cpuset off above a partition that is no unit.
        write(theirs / "cgroup.subtree_control", "+cpuset")
        self.change(theirs / "cpuset.cpus.partition", "isolated")
        before = judge.state()
        self.apply("[partition feed]\n")
        self.assertEqual(judge.read(f"{WORKQUEUES}_requested"), "ff")
        self.assertEqual(judge.read(WORKQUEUES), "37")
        self.tear_down_to(before)

    def test_workqueues_with_nowhere_else_to_go_are_moved(self):
        self.change(WORKQUEUES, "c0")
        before = judge.state()
        self.apply("[partition feed]\n")
        self.assert_isolated()
        self.tear_down_to(before)

    def test_workqueues_that_are_let_back_in_are_seen_and_moved(self):
        before = judge.state()
        self.apply("[partition feed]\n")
        write(WORKQUEUES, "ff")
        self.assertIn("unbound workqueues", self.quietcore("status", status=3).stdout)
        self.quietcore("repair")
        self.assert_isolated()
        self.tear_down_to(before)

    def test_workqueues_come_back_though_the_partition_was_ended_by_a_dying_process(self):
        before = judge.state()
        self.apply("[partition feed]\n")
        status = json.loads(self.quietcore("status", "--json").stdout)
        path = f"{MOUNT}{status['partitions'][0]['cgroup']}/cpuset.cpus.partition"
        for attempt in range(100):
            write(path, "isolated")
            time.sleep(0.2)  # So that the wider mask needs new workers.
            write_while_killed(path, "member", attempt % 20 / 2000)
            if judge.read(path) == "member" and judge.read(WORKQUEUES) != "ff":
                break
        else:
            self.skipTest("no kill kept this kernel from widening the mask")
        self.tear_down_to(before)


@unittest.skipIf(VERSION < (6, 12), "the fair server came with Linux 6.12")
class FairServer(MachineCase):
    def setUp(self):
        super().setUp()
        if not FAIR_SERVER.exists():
            self.call("mount", "-t", "debugfs", "none", "/sys/kernel/debug")
            self.undo.append(lambda: self.call("umount", "/sys/kernel/debug", cwd="/"))

    def test_with_it_off_a_spinner_hangs_neither_run_nor_teardown(self):
        note = self.quietcore("run", "--cpus", "6", "--fifo", "1", "true").stderr
        self.assertIn("--tune fair-server", " ".join(note.split()))
        # Under the real-time limit, Linux 6.12 may refuse this once partitions have come and gone.
        self.change("/proc/sys/kernel/sched_rt_runtime_us", -1)
        for cpu in WORKER:
            self.change(FAIR_SERVER / f"cpu{cpu}/runtime", 0)
        before = judge.state()
        self.quietcore("setup")
        self.assertNotIn("fair", self.quietcore("run", "--fifo", "1", "true").stderr)
        run = self.start(PROGRAM, "run", "--fifo", "99", "--", "sh", "-c",
                         "echo $$; while :; do :; done")
        spinner = int(run.stdout.readline())
        try:
            self.refused(["run", "true"], "never sleeps", status=125)
            self.call("timeout", "-s", "KILL", "60", "strace", "-o", "trace", "-e",
                      "trace=sched_setscheduler", PROGRAM, "teardown")
            self.assertIn(f"({spinner}, SCHED_OTHER", (self.folder / "trace").read_text())
            self.assertEqual(os.sched_getscheduler(spinner), os.SCHED_FIFO)
        finally:
            os.kill(spinner, signal.SIGKILL)
        run.wait()
        self.assert_restored(before)
