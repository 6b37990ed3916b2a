"""explain, with the causes that take a machine to plant. It needs --slow-disk.

With more than two busy CPUs the emulator pauses each for too long, so use --shape pair.
"""
import json
import os
import shlex
from pathlib import Path
from statistics import median

import explaining
from explaining import LAST, PATIENT, TracingCase
from guest.machine import AS_NOBODY, MOUNT, V2, MachineCase, only_in_place, only_slices, write
from support import BUILD, PROGRAM, ROOT

DISK = "/dev/vdb"
PERF = BUILD / "perf"


class Planted(explaining.Planted):
    pass


class Perf(TracingCase):
    def test_wake_ups_agree_with_perf_sched_timehist(self):
        # It records the whole machine, so it belongs in a guest. The filters keep its file small.
        record = [PERF, "record", "-a", "-o", "perf.data", "-e", "sched:sched_switch", "--filter",
                  'prev_comm == "patient" || next_comm == "patient"', "-e", "sched:sched_waking",
                  "--filter", 'comm == "patient"', "--"]
        if not PERF.exists():
            self.skipTest("the payload has no perf; make test-slow packs it")
        # A rival on its CPU gives the wake-ups a tail.
        script = f"{PATIENT} spin 1500 >/dev/null & exec {PATIENT} tick 1000"
        self.call(*record, PROGRAM, "explain", "--output", "ours.json", "--", "taskset", "-c", LAST,
                  "sh", "-c", script)
        result = self.checked((self.folder / "ours.json").read_text())
        ours, = [series for series in result["series"]
                 if series["tid"] == result["program"]["pid"]]
        rows = [line.split() for line in self.call(
            PERF, "sched", "timehist", "-i", "perf.data", "--state").stdout.splitlines()
            if f"patient[{ours['tid']}]" in line]
        # Only a run that follows a sleep has a wake-up.
        theirs = sorted(float(row[-3]) * 1e6 for last, row in zip(rows, rows[1:])
                        if last[-1] in "SD")
        self.assertAlmostEqual(ours["samples"], len(theirs), delta=20)
        for name, value in (("p50", median(theirs)), ("p99", theirs[len(theirs) * 99 // 100])):
            print(f"     {name}: {ours['latency_ns'][name]} ns here, {value:.0f} ns in perf")
        for name, value in (("p50", median(theirs)), ("mean", sum(theirs) / len(theirs))):
            self.assertAlmostEqual(ours["latency_ns"][name], value, delta=2000 + 0.1 * value)


class Causes(MachineCase, TracingCase):
    def limited(self, controller, files):
        """A cgroup with such limits, and the shell's command to enter it."""
        top = MOUNT if V2 else MOUNT.parent / controller
        if V2:
            write(top / "cgroup.subtree_control", f"+{controller}")
        elif not top.exists():
            top.mkdir()
            self.call("mount", "-t", "cgroup", "-o", controller, "none", top)
        group = top / "limited"
        group.mkdir()
        self.undo.append(group.rmdir)
        for name, value in files.items():
            write(group / name, value)
        return f"echo $$ >{group}/cgroup.procs"

    def quota(self):
        return self.limited("cpu", {"cpu.max": "50000 200000"} if V2 else {
            "cpu.cfs_period_us": 200000, "cpu.cfs_quota_us": 50000})

    def assert_stalls_match_spikes(self, result, cause, name):
        """The patient timed these itself, so their length is known."""
        errors = []
        for spike in result["spikes"]:
            for stall in result["series"][0]["stalls"]:
                if (stall["cause"], stall["name"]) == (cause, name) and abs(
                        stall["at_ns"] - spike["at_ns"]) < spike["length_ns"] / 2:
                    errors.append(abs(stall["length_ns"] / spike["length_ns"] - 1))
        self.assertTrue(errors, result["series"][0]["stalls"])
        self.assertLess(sorted(errors)[len(errors) // 2], 0.1)

    def test_the_command_that_is_advised_runs(self):
        for _ in os.sched_getaffinity(0):
            self.start(PATIENT, "spin", 600000)
        explained = self.quietcore("explain", "--json", "--", PATIENT, "spin", 1000)
        command = json.loads(explained.stdout)["advice"][0]["command"]
        self.assertIn("(isolation: machine)", self.quietcore(*shlex.split(command)[2:]).stderr)

    def test_a_cpu_quota(self):
        result = self.explain(PATIENT, "spin", 2000, before=self.quota())
        self.assert_spikes(result, "throttled", "/limited", len(result["spikes"]))
        self.assert_stalls_match_spikes(result, "throttled", "/limited")
        self.assert_isolation_is_no_help(result, "quota")

    def test_a_cpu_quota_without_root(self):
        command = shlex.join([*AS_NOBODY, PROGRAM, "explain", "--output", "result.json", "--",
                              PATIENT, "spin", "2000"])
        self.call("sh", "-c", f"{self.quota()}; exec {command}")
        result = self.json("report", "result.json")
        self.assertEqual((result["traced"], result["quotas"][0]["cgroup"]), (False, "/limited"))
        self.assertGreater(result["quotas"][0]["throttled_periods"], 5)
        self.assertIn("isolation will not help", result["verdict"])

    def test_the_real_time_limit(self):
        self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        result = self.explain("taskset", "-c", LAST, "chrt", "-f", 1, PATIENT, "spin", 4000)
        self.assert_stalls_match_spikes(result, "throttled", "real-time limit")

    def test_an_fsync(self):
        result = self.explain(PATIENT, "fsync", 9, DISK)
        self.assert_spikes(result, "io", "fsync", 9)
        self.assert_stalls_match_spikes(result, "io", "fsync")
        self.assert_isolation_is_no_help(result, "io")

    def test_major_faults(self):
        result = self.explain(PATIENT, "major", 9, DISK)
        self.assert_spikes(result, "fault", "major", 9)
        self.assert_stalls_match_spikes(result, "fault", "major")
        self.assertGreaterEqual(result["series"][0]["major_faults"], 9)
        self.assert_isolation_is_no_help(result, "memory")

    def test_reclaim(self):
        enter = self.limited("memory", {"memory.max" if V2 else "memory.limit_in_bytes": "8M"})
        result = self.checked(self.quietcore(
            "explain", "--json", "--", "sh", "-c",
            f"{enter}; exec dd if={DISK} of=/dev/null bs=1M count=32").stdout)
        causes = [(cause["cause"], cause["name"]) for cause in result["causes"]]
        self.assertIn(("fault", "reclaim"), causes)
        self.assertIn(("io", "read"), causes)

    def test_a_disk_interrupt(self):
        # The slow disk answers on the CPU that asked. A batch task does not preempt as it wakes,
        # so each answer is a stall of its own.
        reads = 100
        patient = self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        explain = self.watch(patient.pid, "--threshold", "10us")
        self.call("chrt", "-b", "0", "taskset", "-c", LAST, "dd", f"if={DISK}", "of=/dev/null",
                  "bs=4K", f"count={reads}", "iflag=direct")
        causes = self.conclude(explain)["series"][0]["causes"]
        disk = Path("/sys/block/vdb")
        queue = next(disk.glob(f"mq/*/cpu{LAST}")).parent.name
        name = f"{(disk / 'device').resolve().name}-req.{queue}"
        found, = [cause for cause in causes if (cause["cause"], cause["name"]) == ("irq", name)]
        self.assertTrue(reads / 2 <= found["stalls"] <= reads, causes)
        self.assertLess(found["lost_ns"] / found["stalls"], 10e6, "it is not the wait for the disk")

    def test_all_that_is_in_a_partition(self):
        self.refused(["explain", "--in", "worker"], "there is no partition 'worker'")
        self.quietcore("setup")
        self.refused(["explain", "--in", "worker"], "nothing runs in partition worker")
        pids = [self.start_in()[1] for _ in range(2)]
        result = self.json("explain", "--in", "worker", "--duration", "200ms")
        self.assertLessEqual(set(pids), {series["tid"] for series in result["series"]})
        self.assertNotIn(os.getpid(), [series["tid"] for series in result["series"]])
        self.assertEqual(result["program"]["partition"], "worker")

    def test_switches_that_another_tool_hides_are_unknown_and_not_outside(self):
        hider = self.start("python3", ROOT / "tests/programs/hider.py")
        self.assertEqual(hider.stdout.readline(), "ready\n")
        self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        series, = self.json("measure", "spin", "--cpus", LAST, "--duration", "1s",
                            "--explain")["series"]
        self.assertEqual(series["causes"][0]["cause"], "unknown", series["causes"])
        self.assertGreater(series["lost_events"], 10)

    def test_in_namespaces_of_its_own(self):
        done = self.call("unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic",
                         86400, PROGRAM, "explain", "--json", "--spikes", "spikes.csv", "--", "sh",
                         "-c", f"exec {PATIENT} mutex 3 holder >spikes.csv")
        self.assert_spikes(self.checked(done.stdout), "wait", "holder", 3)


@only_slices
class Services(MachineCase, TracingCase):
    def test_a_unit_is_followed_through_a_restart(self):
        self.service("feed")
        first = self.threads_of_service("feed")
        explain = self.watch("--unit", "feed", "--threads", "hot-*")
        self.systemctl("restart", "feed")
        second = self.threads_of_service("feed")
        self.call("sleep", 3)
        ended = {series["tid"]: series["ended"] for series in self.conclude(explain)["series"]}
        self.assertEqual(ended, {first["hot-1"]: True, second["hot-1"]: False})

    def test_a_rival_is_named_with_its_unit(self):
        self.unit("rival", f"ExecStart={PATIENT} spin 600000\nCPUAffinity={LAST}\nNice=3")
        result = self.checked(self.quietcore("explain", "--json", "--", "taskset", "-c", LAST,
                                             PATIENT, "spin", 1000).stdout)
        self.assertIn(f"patient, pid {self.main_pid('rival')}, rival.service, nice 3",
                      result["verdict"])

    @only_in_place
    def test_redis_is_explained_adopted_and_explained_again(self):
        def explain():
            watch = self.watch("--unit", "redis-server")
            # Work that outlasts a time slice, or the scheduler would let it jump the queue.
            self.call("redis-cli", "-r", 100, "-i", 0.02, "eval", "for i = 1, 3e5 do end", 0)
            return self.conclude(watch)

        def lost_to_rivals(result):
            return sum(cause["lost_ns"] for cause in result["causes"] if cause["name"] == "patient")
        self.undo.append(lambda: self.systemctl("stop", "redis-server"))
        self.systemctl("start", "redis-server")
        for _ in os.sched_getaffinity(0):
            self.start(PATIENT, "spin", 600000)
        before = explain()
        self.assertGreater(lost_to_rivals(before), 0)
        command = next((entry["command"] for entry in before["advice"] if entry["command"]),
                       before["verdict"])
        self.assertEqual(command,
                         "sudo quietcore experiment adopt --unit redis-server.service --cores 1")
        self.quietcore(*command.split()[3:])
        after = explain()
        self.assertEqual((after["isolation"], lost_to_rivals(after)), ("machine", 0))
        self.assertNotEqual(after["causes"][0]["cause"], "ipi", "that only delivers its wake-ups")
        self.assertNotIn("adopt", after["verdict"])
