"""What could be left behind: late threads, lost journals, and the work of an earlier release."""
import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from guest import judge
from guest.machine import (AS_NOBODY, JOURNAL, MOUNT, PARANOID, STAT_INTERVAL, SYSTEMD, V2,
                           MachineCase, movable_irqs, only_v2, write)
from support import BUILD, PROGRAM, cpus_of

RELEASED = BUILD / "released/e702e1a/quietcore"
needs_released = unittest.skipUnless(RELEASED.exists(), "the released program needs git's history")


class Restoring(MachineCase):
    def test_threads_born_during_setup_and_teardown_keep_their_programs_pin(self):
        breeder = self.start("taskset", "-c", "1,7", "python3", "-uc", """
import select, sys, threading
threading.stack_size(1 << 16)
print()
while not select.select([sys.stdin], [], [], 0.03)[0]:
    threading.Thread(target=threading.Event().wait).start()
print()""")
        breeder.stdout.readline()
        for _ in range(2):
            self.quietcore("setup")
            self.quietcore("teardown")
        print(file=breeder.stdin, flush=True)
        breeder.stdout.readline()
        pins = [cpus_of(int(tid)) for tid in os.listdir(f"/proc/{breeder.pid}/task")]
        self.assertGreater(len(pins), 10)
        self.assertEqual([pin for pin in pins if pin != {1, 7}], [])

    @unittest.skipUnless(V2 and os.uname().release.startswith("6.1."),
                         "it needs a kernel whose partitions reset every pin")
    def test_a_child_born_between_two_resets_keeps_its_programs_pin(self):
        parent = self.start("taskset", "-c", "1,7", "sh", "-c",
                            "echo; read -r _; sleep 999 & echo $!; wait")
        parent.stdout.readline()
        self.quietcore("setup")
        trace = Path(self.write("trace", ""))
        teardown = self.start("strace", "-D", "-o", trace, "-e", "trace=sched_setaffinity", "-e",
                              "inject=sched_setaffinity:signal=STOP:when=1", PROGRAM, "teardown")
        self.eventually(lambda: "stopped by" in trace.read_text(), "it had begun to restore pins")
        print(file=parent.stdin, flush=True)
        child = int(parent.stdout.readline())
        self.addCleanup(os.kill, child, signal.SIGKILL)
        # What the first partition's end gave it, had the second's come during the fork.
        os.sched_setaffinity(child, range(6))
        teardown.send_signal(signal.SIGCONT)
        self.assertEqual(teardown.wait(), 0)
        self.assertEqual((cpus_of(parent.pid), cpus_of(child)), ({1, 7}, {1, 7}))

    def test_what_setup_had_no_need_to_change_comes_back_after_a_repair(self):
        irq = "/proc/irq/4/smp_affinity_list"
        self.change(irq, "0-1")
        self.change(STAT_INTERVAL, 300)
        before = judge.state()
        self.quietcore("setup", "--tune", "all")
        for path, value in ((irq, 6), (STAT_INTERVAL, 1), ("/proc/sys/kernel/watchdog_cpumask", 7)):
            write(path, value)
            self.quietcore("status", status=3)
            self.quietcore("setup")
            self.assert_isolated()
        self.tear_down_to(before)

    def test_a_removed_journal_is_a_fault_and_teardown_says_what_it_cannot_know(self):
        before = judge.state()
        self.apply("[machine]\nperf-paranoid = 1\n[partition feed]\n[partition engine]\n")
        journal = JOURNAL.read_bytes()
        shutil.rmtree(JOURNAL.parent)
        self.assertIn("journal in /run/quietcore is gone",
                      " ".join(self.json("status", status=3)["problems"]))
        self.refused(["apply", "spec"], "teardown", status=1)
        done = self.quietcore("teardown", status=1)
        self.assertNotIn("is restored", done.stdout)
        self.assertRegex(done.stderr, f"cannot be known.*IRQs.*{PARANOID}")
        self.assertEqual(list(MOUNT.glob("quietcore*")), [])
        self.assertEqual(self.json("status")["up"], False)
        JOURNAL.parent.mkdir(0o700)
        JOURNAL.write_bytes(journal)
        self.tear_down_to(before)

    @only_v2
    def test_an_ordinary_user_sees_an_invalid_partition(self):
        self.enable_cpuset()
        late = self.group("late")
        self.quietcore("setup")
        write(late / "cpuset.cpus", "0-7")
        if judge.read(MOUNT / "quietcore-worker/cpuset.cpus.partition") == "isolated":
            self.skipTest("this kernel lets no sibling invalidate a partition")
        for _ in ("with the public spec", "without it"):
            self.assertIn("isolated invalid", re.sub(r"\s+", " ", self.call(
                *AS_NOBODY, PROGRAM, "status", status=3).stdout))
            Path("/run/quietcore.json").unlink(missing_ok=True)

    def test_a_worker_is_back_on_its_cpu_after_hotplug(self):
        self.quietcore("setup")
        _, worker = self.start_in("--cpus", "6")
        for cpus in ((7,), (6, 7)):
            self.offline(*cpus)
            for cpu in cpus:
                write(f"/sys/devices/system/cpu/cpu{cpu}/online", 1)
            self.quietcore("repair")
            self.assertEqual(cpus_of(worker), {6})
            self.assertEqual(self.partitions()["worker"]["members"][0]["pid"], worker)

    def test_a_cpu_that_is_offline_at_teardown_is_not_lost(self):
        had = cpus_of(1)  # On Linux 6.1, an earlier test's hotplug may have cost it others.
        self.quietcore("setup")
        self.offline(2)
        done = self.quietcore("teardown")
        write("/sys/devices/system/cpu/cpu2/online", 1)
        if "stay off 2" in done.stderr:  # Linux 6.1 allows no offline CPU in a mask
            self.assertNotIn("is restored", done.stdout)
            for label, cpus, _ in judge.movable_threads():
                if cpus == had - {2}:
                    os.sched_setaffinity(int(re.search(r"\d+", label)[0]), had)
        self.assertIn(2, had)
        self.eventually(lambda: cpus_of(1) == had, "PID 1 had the CPU back")

    def test_a_pin_that_was_narrowed_while_a_cpu_was_offline_comes_back_whole(self):
        pins = {self.sleeper(): cpus for cpus in ({4, 5, 6}, {5, 6})}
        self.quietcore("setup", "--worker-cpus", "7", "--load-cpus", "none")
        for pid, cpus in pins.items():
            os.sched_setaffinity(pid, cpus)
        self.apply("[partition worker]\ncpus = 3\n")
        self.offline(5)
        self.apply("[partition worker]\ncpus = 6\n")
        write("/sys/devices/system/cpu/cpu5/online", 1)
        self.assertNotIn("re-pinned", self.quietcore("teardown").stderr)
        self.assertEqual({pid: cpus_of(pid) for pid in pins}, pins)

    def test_a_narrowed_pin_does_not_come_back_after_the_kernel_has_overruled_it(self):
        before = judge.state()
        self.apply("[partition a]\ncpus = 6-7\nbalance = yes\n")
        self.apply("[partition b]\ncpus = 4-6\n")
        self.tear_down_to(before)

    @only_v2
    def test_one_partitions_trouble_stops_no_others_repair(self):
        self.enable_cpuset()
        rival = self.group("rival")
        self.apply("[partition a]\ncpus = 6-7\n[partition b]\ncpus = 4-5\n")
        write(rival / "cpuset.cpus", "0,6")
        write("/proc/irq/4/smp_affinity_list", 4)
        if self.partitions_in_trouble() == ["b"]:
            self.skipTest("this kernel lets no sibling invalidate a partition")
        self.refused(["repair"], "cgroup /rival", status=1)
        self.assertEqual(self.partitions_in_trouble(), ["a"])

    def partitions_in_trouble(self):
        return [part["name"] for part in self.json("status", status=3)["partitions"]
                if not part["holds"]]

    def test_our_own_pin_is_not_blamed_on_someone_else(self):
        self.assertEqual(self.quietcore("run", "--isolate", "own", "--quiet", "true").stderr, "")

    def test_a_group_whose_name_starts_like_ours_is_not_ours(self):
        self.enable_cpuset()
        resident = self.sleeper({1}, self.group("quietcore-loadtest", "0-1"))
        before = judge.state()
        self.assertFalse(self.json("status")["up"])
        self.quietcore("setup")
        self.assertEqual(cpus_of(resident), {1})
        self.tear_down_to(before)
        self.refused(["apply", self.write("spec", "[machine]\nscope=own\n[partition loadtest]\n")],
                     "no journal", "Nothing was changed", status=1)

    def test_an_irq_with_no_free_vector_is_retried_and_then_listed(self):
        irq = "/proc/irq/4/smp_affinity_list"
        self.change(irq, "0-7")
        before = judge.state()
        for fault, when, stuck in (("EBUSY", "1..2", False), ("ENOSPC", "1+", True)):
            self.call("strace", "-o", "/dev/null", "-P", irq, "-e",
                      f"inject=write:error={fault}:when={when}", PROGRAM, "setup")
            listed = [(i["kind"], i["id"], i["movable"]) for i in self.json("status")["intruders"]]
            self.assertEqual(("irq", 4, False) in listed, stuck)
            self.tear_down_to(before)

    @unittest.skipIf(not V2 or SYSTEMD, "it needs cgroup v2, with nobody else switching cpuset")
    def test_a_partition_held_through_exclusive_cpus_is_seen_and_left_whole(self):
        self.quietcore("setup", "--scope", "own")
        self.undo.append(lambda: write(MOUNT / "cgroup.subtree_control", "-cpuset"))
        theirs = self.group("theirs")
        if not (theirs / "cpuset.cpus.exclusive").exists():
            self.skipTest("this kernel has no cpuset.cpus.exclusive")
        write(theirs / "cpuset.cpus.exclusive", "2-3")
        write(theirs / "cpuset.cpus.partition", "isolated")
        self.assertIn("/theirs now uses it", self.quietcore("teardown").stderr)
        before = judge.state()
        self.assertEqual(judge.read(theirs / "cpuset.cpus.partition"), "isolated")
        self.refused(["setup", "--worker-cpus", "2-3", "--shrink-others"], "cgroup /theirs",
                     "cpuset.cpus.exclusive", status=1)
        self.assertEqual(self.json("setup")["housekeeping"]["cpus"], [0, 1])
        self.tear_down_to(before)

    @needs_released
    def test_a_machine_that_the_released_program_set_up(self):
        self.pin_things()
        before, irq = judge.state(), movable_irqs()[1]
        self.call(RELEASED, "setup", "--tune", "all", "--perf-paranoid", "1")
        self.assertEqual(self.json("status")["worker"], {"cpus": [6, 7], "mems": [1]})
        self.assertTrue(JOURNAL.read_text().startswith("quietcore-journal\t1\t"))
        _, worker = self.start_in()
        write(irq, "6")
        write(STAT_INTERVAL, 1)
        self.assertEqual(len(self.json("status", status=3)["problems"]), 2)
        self.quietcore("setup")
        self.apply("[partition worker]\ncpus = 6-7\n[partition feed]\ncpus = 2-3\n")
        self.assertEqual(cpus_of(worker), {6, 7})
        self.tear_down_to(before)
        self.call(RELEASED, "setup", "--tune", "all", "--perf-paranoid", "1")
        self.tear_down_to(before)
