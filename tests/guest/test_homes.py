"""Which home a program gets under systemd, and what is refused because it would do harm."""
import fcntl
import json
import os
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

from guest import judge
from guest.machine import (JOURNAL, MOUNT, NESTS, WORKER, MachineCase, cgroups_of, only_in_place,
                           only_slices, write)
from support import PROGRAM, cpus_of

APP = MOUNT / "system.slice/app.service"
ADOPT_APP = "[partition engine]\nadopt = app\n"
TELLS_ITS_CPUS = ("ExecStart=/bin/sh -c 'grep Cpus_allowed_list /proc/self/status >>/run/app.cpus; "
                  "exec sleep 9999'")
TWO_PROCESSES = "ExecStart=/bin/sh -c 'sleep 9999 & exec sleep 9998'"
UNCHANGED = "Nothing was changed"


def reapers():
    return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/comm")
            if judge.read(path) == "qc-reaper" and judge.read(path.with_name("cmdline"))]


class HomeCase(MachineCase):
    def refusal(self, *words):
        before = judge.state()
        done = self.quietcore(*words, status=None)
        self.assertIn(done.returncode, (1, 2), done.stdout)
        self.assertIn(UNCHANGED, done.stderr)
        self.assertEqual(judge.differences(before), [])
        return done.stderr

    def spec(self, text):
        return self.write("spec", text)

    def processes_of(self, unit):
        return [int(pid) for pid in
                judge.read(MOUNT / f"system.slice/{unit}.service/cgroup.procs").split()]


@only_in_place
class InPlace(HomeCase):
    def starts(self):
        return re.findall(r"\t(\S+)", judge.read("/run/app.cpus"))

    def test_pins_come_back_though_the_partition_has_gone_without_a_trace(self):
        self.unit("app")
        pinned = self.start("sleep", "999").pid
        os.sched_setaffinity(pinned, {6})
        self.assertIn(f"process {pinned} (sleep) has a pin to reserved CPUs",
                      self.quietcore("adopt", self.main_pid("app"), "--cpus", "6-7").stderr)
        # As a change that races with the program's end narrows every thread.
        narrowed = self.sleeper()
        os.sched_setaffinity(narrowed, range(6))
        lock = os.open(JOURNAL.parent, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.systemctl("stop", "app")
            self.systemctl("daemon-reload")
            self.eventually(lambda: not (APP.parent / "cpuset.cpus").exists(), "cpuset was off")
        finally:
            os.close(lock)
        self.eventually(lambda: not reapers(), "nothing waits any more")
        self.assertEqual((cpus_of(pinned), cpus_of(narrowed)), ({6}, set(range(8))))

    def test_a_program_whose_last_cpu_goes_offline_is_kept_off_other_partitions(self):
        self.unit("app", TWO_PROCESSES)
        self.unit("other")
        self.eventually(lambda: len(self.processes_of("app")) == 2, "both ran")
        woken, asleep = self.processes_of("app")
        self.quietcore("adopt", "--unit", "app", "--cpus", 6)
        self.quietcore("adopt", "--unit", "other", "--cpus", "4-5")
        self.offline(6)
        os.kill(woken, signal.SIGSTOP)
        os.kill(woken, signal.SIGCONT)
        self.assertIn("CPU 6 is offline (bring it online first)",
                      self.quietcore("status", status=3).stdout)
        self.quietcore("repair", status=3)
        self.assertEqual([cpus_of(woken), cpus_of(asleep)], [{0, 1, 2, 3, 7}] * 2)
        write("/sys/devices/system/cpu/cpu6/online", 1)
        self.quietcore("repair")
        self.assertEqual([cpus_of(woken), cpus_of(asleep)], [{6}] * 2)
        self.quietcore("teardown")
        self.assertEqual([cpus_of(woken), cpus_of(asleep)], [set(range(8))] * 2)

    def test_a_partition_does_not_hold_while_its_thread_is_outside(self):
        self.service("app")
        hot = self.threads_of_service("app")["hot-1"]
        self.quietcore("adopt", "--unit", "app", "--threads", "hot-*")
        write(APP / "cgroup.threads", hot)
        status = json.loads(self.quietcore("status", "--json", status=3).stdout)
        self.assertEqual([partition["holds"] for partition in status["partitions"]], [False])
        self.quietcore("repair")
        self.assertEqual([partition["holds"] for partition in json.loads(
            self.quietcore("status", "--json").stdout)["partitions"]], [True])

    def test_it_takes_over_all_the_cpus_of_a_slice_that_a_service_still_runs_in(self):
        self.unit("app")
        self.unit("other")
        self.apply("[partition a]\ncpus = 6\nunits = other\n", "--restart")
        self.apply("[partition b]\ncpus = 6-7\nadopt = app\n")
        self.assertEqual([cpus_of(self.main_pid(unit)) for unit in ("app", "other")],
                         [WORKER, set(range(6))])
        self.quietcore("teardown")
        self.systemctl("stop", "other")
        self.eventually(lambda: not reapers(), "the slice was removed")

    def test_a_file_says_which_adoption_it_drops_and_status_how_to_match_it(self):
        self.unit("app")
        self.unit("other")
        self.quietcore("adopt", "--unit", "app")
        spec = self.spec("[partition a]\nunits = other\n")
        self.assertIn("partition app, which adopt had made, is gone",
                      self.quietcore("apply", spec).stderr)
        advice = re.search(r"(?s)'sudo quietcore (.*?)'",
                           self.quietcore("status", "--config", spec, status=3).stdout)[1]
        self.quietcore(*advice.split())
        self.quietcore("status", "--config", spec)
        self.quietcore("teardown", "--restart")
        self.eventually(lambda: not self.systemctl("list-units", "--no-legend", "quietcore*"),
                        "no unit of ours ran")

    def test_the_release_of_a_process_never_fails_the_next_start_of_its_service(self):
        self.unit("app", "Type=exec", "DevicePolicy=closed", "ExecStart=/bin/sleep 9999",
                  "[Unit]", "StartLimitIntervalSec=0")
        for _ in range(8):
            self.quietcore("adopt", self.main_pid("app"))
            self.systemctl("restart", "app")
            self.eventually(lambda: not reapers(), "its CPUs were given back")

    def test_all_the_cpus_of_a_cgroup_higher_up_are_refused(self):
        self.unit("app")
        self.unit("other", "Slice=-.slice", "AllowedCPUs=6")
        self.assertIn("/other.service also claims them",
                      self.refusal("adopt", "--unit", "app", "--cpus", "6-7"))

    def test_a_unit_is_isolated_before_each_start(self):
        Path("/run/app.cpus").unlink(missing_ok=True)
        self.unit("app", TELLS_ITS_CPUS, "Restart=always")
        before, first = judge.state(), self.main_pid("app")
        partition = self.apply(ADOPT_APP)["partitions"][0]
        self.assertEqual((partition["home"], partition["cgroup"], partition["type"]),
                         ("in-place", "/system.slice/app.service", "root"))
        self.assertEqual((cpus_of(first), list(APP.glob("*/"))), (WORKER, []))
        self.systemctl("restart", "app")
        self.eventually(lambda: len(self.starts()) == 2, "it restarted")
        os.kill(self.main_pid("app"), signal.SIGKILL)
        self.eventually(lambda: len(self.starts()) == 3, "it came back")
        self.systemctl("stop", "app")
        self.eventually(lambda: judge.read("/proc/irq/default_smp_affinity") == "ff",
                        "the CPUs came back")
        self.systemctl("start", "app")
        self.eventually(lambda: len(self.starts()) == 4, "it started")
        self.assertEqual(self.starts(), ["0-7", "6-7", "6-7", "6-7"])
        self.assertEqual(len(judge.intruders(WORKER)), 1)
        self.tear_down_to(before)
        self.eventually(lambda: not reapers(), "nothing waits any more")
        # systemd must know that cpuset is off again.
        shown = self.call("systemd-run", "-q", "--pipe", "-p", "AllowedCPUs=1", "grep",
                          "Cpus_allowed_list", "/proc/self/status").stdout
        self.assertEqual(shown.split()[1], "1")

    def test_systemd_is_never_given_a_program_that_a_user_can_replace(self):
        self.unit("app")
        program = shutil.copy(PROGRAM, self.folder)
        self.assertIn("others than root can replace",
                      self.call(program, "adopt", "--unit", "app").stderr)
        self.assertNotIn(program, self.systemctl("cat", "quietcore-adopt-app"))
        self.systemctl("restart", "app")
        self.eventually(lambda: cpus_of(self.main_pid("app")) == WORKER, "it was isolated again")

    def test_any_copy_of_the_program_sees_that_a_file_is_matched(self):
        self.unit("app")
        self.apply(ADOPT_APP)
        other = shutil.copy(PROGRAM, self.folder)
        self.assertIn(PROGRAM, self.systemctl("cat", "quietcore-adopt-engine"))
        self.call(other, "status", "--config", "spec")

    def test_a_restart_is_not_called_no_change(self):
        self.unit("app")
        self.apply("[partition engine]\nunits = app\n")
        said = self.quietcore("apply", "spec", "--restart").stdout
        self.assertIn("Restarted app.service", said)
        self.assertNotIn("nothing had to change", said)

    def test_a_main_process_stands_for_its_unit_and_another_is_refused(self):
        self.unit("app", TWO_PROCESSES)
        self.eventually(lambda: len(self.processes_of("app")) == 2, "it forked")
        before, master = judge.state(), self.main_pid("app")
        worker, = set(self.processes_of("app")) - {master}
        self.assertEqual(self.json("adopt", master)["partitions"][0]["home"], "in-place")
        self.assertEqual(cpus_of(worker), WORKER)
        self.tear_down_to(before)
        self.assertIn("systemctl stop", self.refusal("adopt", worker, "--leave-cgroup"))
        self.follow(self.refusal("adopt", worker))
        self.assertEqual(cpus_of(master), WORKER)

    def test_threads_are_refused_where_a_child_would_do_harm(self):
        self.unit("app", TWO_PROCESSES)
        self.unit("delegated", "Delegate=yes")
        self.unit("watched", "ManagedOOMMemoryPressure=kill")
        self.scope("lone", "sleep", "9999")
        self.undo.append(lambda: self.systemctl("stop", "systemd-oomd.socket", "systemd-oomd"))
        self.systemctl("start", "systemd-oomd")
        for unit, harm in (("app", "SIGKILL"), ("delegated", "Delegate="), ("watched", "oomd"),
                           ("lone.scope", "SIGKILL")):
            self.assertRegex(self.refusal("adopt", "--unit", unit, "--threads", "sleep"),
                             f"{harm}.* without --threads")
        self.quietcore("adopt", "--unit", "watched")
        self.assertEqual(list((MOUNT / "system.slice/watched.service").glob("*/")), [])

    def test_a_restart_while_its_cpu_is_offline_is_mended(self):
        self.unit("app")
        self.offline(7)
        write("/sys/devices/system/cpu/cpu7/online", 1)
        before = judge.state()
        self.apply("[partition engine]\nadopt = app\ncpus = 7\n[partition feed]\ncpus = 4-5\n")
        write("/sys/devices/system/cpu/cpu7/online", 0)
        self.systemctl("stop", "app")
        self.eventually(lambda: not self.partitions_now()["engine"]["adopted"]["running"], "idle")
        self.systemctl("start", "app")
        write("/proc/irq/4/smp_affinity_list", 4)
        self.quietcore("repair", status=3)
        self.assertEqual(judge.intruders({4, 5}), [])
        write("/sys/devices/system/cpu/cpu7/online", 1)
        self.quietcore("repair")
        self.assertEqual(cpus_of(self.main_pid("app")), {7})
        self.quietcore("teardown")
        self.assertEqual([line for line in judge.differences(before) if "/proc/irq" not in line],
                         [])

    def partitions_now(self):
        return {part["name"]: part for part in self.json("status", status=None)["partitions"]}

    def test_apply_after_a_killed_teardown_adopts_the_unit(self):
        self.unit("app")
        before = judge.state()
        self.apply(ADOPT_APP)
        self.call("strace", "-o", "/dev/null", "-P", "/proc/irq/default_smp_affinity", "-e",
                  "inject=write:signal=KILL", PROGRAM, "teardown", status=None)
        self.assertIn(b"undoing", JOURNAL.read_bytes())
        self.assertTrue(self.apply(ADOPT_APP)["holds"])
        self.assertEqual(cpus_of(self.main_pid("app")), WORKER)
        self.tear_down_to(before)

    def test_a_unit_in_a_slice_of_ours_is_refused_with_the_way_out(self):
        self.unit("app")
        self.apply("[partition a]\nunits = app\n", "--restart")
        self.assertIn("teardown --restart a", self.refusal("adopt", "--unit", "app"))
        self.quietcore("teardown")
        self.follow(self.refusal("adopt", "--unit", "app"))
        self.quietcore("adopt", "--unit", "app")

    def test_a_kernel_that_needs_both_lists_gets_them(self):
        """Linux 6.8 to 6.10 are told by their types, so a kernel that shows none stands in."""
        self.unit("app")
        self.mount("--bind", "/dev/null", "/sys/kernel/btf/vmlinux")
        before = judge.state()
        self.apply(ADOPT_APP + "[partition feed]\ncpus = 4-5\n")
        for command in (["daemon-reload"], ["restart", "app"]):
            self.systemctl(*command)
            self.assertEqual([judge.read(path / "cpuset.cpus") for path in (APP.parent, APP)],
                             ["0-3,6-7", "6-7"])
            self.quietcore("repair")
        self.tear_down_to(before)

    def test_bound_memory_is_let_go_again(self):
        self.unit("app")
        before = judge.state()

        def nodes():
            return judge.read(APP / "cpuset.mems.effective")
        self.apply(ADOPT_APP + "memory = bind\n")
        self.systemctl("restart", "app")
        self.assertEqual(nodes(), "1")
        self.assertEqual(self.apply(ADOPT_APP)["partitions"][0]["memory"], "local")
        self.systemctl("daemon-reload")
        self.assertEqual(nodes(), "0-1")
        self.tear_down_to(before)

    def test_a_reaper_that_cannot_start_or_read_says_so_and_tries_again(self):
        self.unit("app")
        failed = self.call("strace", "-f", "-o", "/dev/null", "-P", "/proc/self/exe", "-e",
                           "inject=execve:error=ENOMEM", PROGRAM, "adopt", "--unit", "app")
        self.assertIn("cannot start qc-reaper", failed.stderr)
        self.assertEqual(reapers(), [])
        self.follow(failed.stderr)
        self.eventually(reapers, "it started")
        JOURNAL.chmod(0o666)
        self.systemctl("stop", "app")
        self.eventually(lambda: "tries again" in self.call("journalctl", "-t", "quietcore").stdout,
                        "it logged the error")
        JOURNAL.chmod(0o600)
        self.eventually(lambda: judge.read("/proc/irq/default_smp_affinity") == "ff",
                        "the CPUs came back")

    def test_a_lost_journal_leaves_no_partition_and_is_a_failure(self):
        self.unit("app")
        self.unit("other")
        before = judge.state()

        def lose_both(_):
            JOURNAL.unlink()
            Path("/run/quietcore.json").unlink()
        for damage in (lambda text: JOURNAL.write_bytes(text[:len(text) // 3]), lose_both,
                       lambda text: JOURNAL.write_bytes(b"x" + text)):
            self.apply(ADOPT_APP + "[partition feed]\nunits = other\n")
            text = JOURNAL.read_bytes()
            damage(text)
            self.assertNotIn("is restored", self.quietcore("teardown", status=1).stdout)
            self.assertEqual(judge.read(MOUNT / "cpuset.cpus.effective"), "0-7")
            self.assertEqual(list(Path("/run/systemd").glob("system*/**/*quietcore*")), [])
            self.assertFalse(self.json("status")["up"])
            # We write without the lock, and a reaper would discard the file while it is empty.
            self.eventually(lambda: not reapers(), "nothing waits any more")
            shutil.rmtree(JOURNAL.parent, ignore_errors=True)
            JOURNAL.parent.mkdir(0o700)
            JOURNAL.write_bytes(text)
            self.tear_down_to(before)


@only_slices
class Units(HomeCase):
    def test_a_process_may_leave_only_a_scope_that_it_shares(self):
        lone = self.scope("lone", "sleep", "9999")
        shell = self.scope("shared", "sh", "-c", "sleep 9999 & wait")
        child = int(self.eventually(lambda: judge.read(f"/proc/{shell}/task/{shell}/children"),
                                    "it forked"))
        self.addCleanup(os.kill, child, signal.SIGKILL)
        self.assertIn("--leave-cgroup", self.refusal("adopt", child))
        self.quietcore("adopt", child, "--leave-cgroup")
        self.assertEqual(cpus_of(child), WORKER)
        os.kill(shell, signal.SIGKILL)
        self.eventually(lambda: not (MOUNT / "system.slice/shared.scope").exists(), "it ended")
        self.assertNotIn("is restored", self.quietcore("teardown").stdout)
        self.assertRegex(cgroups_of(child), r"0::/system.slice/adopted-.*\.scope")
        if NESTS:
            self.quietcore("adopt", lone, "--leave-cgroup")
            self.assertIn("lone.scope", cgroups_of(lone))
        else:
            self.assertIn("for good", self.refusal("adopt", lone, "--leave-cgroup"))

    @unittest.skipIf(NESTS, "this kernel adopts in place")
    def test_an_old_kernel_names_the_way_that_works(self):
        self.unit("app")
        for options in ([], ["--leave-cgroup"]):
            advice = self.refusal("adopt", "--unit", "app", *options)
        self.apply("[partition a]\n" + re.search(r"'(units = .*?)'", advice)[1], "--restart")
        self.assertEqual(cpus_of(self.main_pid("app")), WORKER)

    def test_no_unit_is_kept_from_starting_by_its_affinity(self):
        self.unit("app", "CPUAffinity=2 3")
        self.unit("later", "CPUAffinity=6 7", start=False)
        self.assertRegex(self.refusal("apply", self.spec("[partition a]\ncpus = 4-5\nunits = app")),
                         "line 2.*app.service could not start.*2-3")
        self.assertIn("later.service could not start",
                      self.refusal("setup", "--worker-cpus", "6-7"))
        self.assertEqual(self.json("plan")["worker"]["cpus"], [4, 5])
        self.apply("[partition a]\ncores = 1\nunits = app\n[partition b]\n", "--restart")
        self.assertEqual([part["cpus"] for part in self.partitions().values()], [[2, 3], [4, 5]])
        self.systemctl("start", "later")
        self.eventually(lambda: cpus_of(self.main_pid("later")) == WORKER, "it took its CPUs")
        self.assertEqual(cpus_of(self.main_pid("app")), {2, 3})
        self.quietcore("teardown", "--restart")

    def test_a_restart_that_fails_is_our_failure_and_is_undone(self):
        self.unit("app", "ExecStart=/bin/sh -c 'grep -q quietcore /proc/self/cgroup && exit 1; "
                         "exec sleep 9999'")
        before = judge.state()
        self.refused(["apply", "--restart", self.spec("[partition a]\nunits = app\n")],
                     "app.service failed", "runs again as before", status=1)
        self.assertEqual(self.systemctl("is-active", "app"), "active")
        self.assert_restored_soon(before)

    def test_a_pending_restart_is_a_change_and_no_isolation(self):
        self.unit("app")
        self.assertNotIn("verified",
                         self.quietcore("apply", self.spec("[partition a]\nunits = app\n")).stdout)
        self.assertTrue(self.json("apply", "spec", "--restart", "--dry-run")["changed"])
        self.assertFalse(self.json("apply", "spec", "--dry-run")["changed"])
        shown = self.quietcore("status", "--output", "status.prom").stdout
        self.assertRegex((self.folder / "status.prom").read_text(),
                         r"(?m)^quietcore_isolation_holds\S* 0")
        self.follow(" ".join(shown.split()))
        self.assertTrue(self.json("status")["holds"])
        self.quietcore("teardown", "--restart")

    def test_a_unit_does_not_leave_a_slice_that_limits_it(self):
        self.unit("app", "Slice=capped.slice")
        self.undo += [lambda: self.systemctl("revert", "capped.slice"),
                      lambda: self.systemctl("stop", "capped.slice")]
        self.systemctl("set-property", "--runtime", "capped.slice", "MemoryMax=200M")
        self.assertIn("escape the MemoryMax= of capped.slice",
                      self.refusal("apply", self.spec("[partition a]\nunits = app\n")))


@only_slices
class SlowUnits(HomeCase):
    def test_a_start_may_take_as_long_as_its_unit_allows(self):
        self.unit("app", "TimeoutStartSec=300",
                  "ExecStartPre=/bin/sh -c 'if grep -q quietcore /proc/self/cgroup; "
                  "then sleep 205; fi'")
        began = time.monotonic()
        self.assertTrue(self.apply("[partition a]\nunits = app\n", "--restart")["holds"])
        self.assertGreater(time.monotonic() - began, 205)
        self.quietcore("teardown", "--restart")
