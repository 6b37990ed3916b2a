"""experiment adopt. Answers need --shape pair: with more CPUs the emulator pauses each too long."""
import json
import os
import shlex
import signal
import time
from pathlib import Path

from explaining import LAST, PATIENT
from guest import judge
from guest.engines import OTHER, EngineCase, places
from guest.hosting import (container_pid, define_vm, must, needs_engines, prepare_engine,
                           prepare_libvirt, remove_vm, run_container, vm_pid)
from guest.machine import SLICES, MachineCase, only_in_place
from guest.programs import call
from guest.twin import settled_state
from guest.walk import our_processes
from support import PROGRAM, cpus_of

ALL = os.sched_getaffinity(0)
# Work that outlasts a time slice, or the scheduler would let it jump the queue.
CLIENT = ["redis-cli", "-r", -1, "-i", 0.01, "eval", "for i = 1, 2e5 do end", 0]


@only_in_place
class Answers(MachineCase):
    def redis_beside_busy_neighbours(self):
        self.undo.append(lambda: self.systemctl("stop", "redis-server"))
        self.systemctl("start", "redis-server")
        for number in range(3 * len(ALL)):
            self.unit(f"neighbour-{number}", f"ExecStart={PATIENT} spin 900000")
        self.start("sh", "-c", 'exec "$@" >/dev/null', "sh", *CLIENT)
        return self.main_pid("redis-server")

    def test_redis_beside_busy_neighbours_is_helped(self):
        pid = self.redis_beside_busy_neighbours()
        before = settled_state()
        advice = self.json("explain", "--unit", "redis-server", "--duration", "3s")["advice"]
        command = advice[0]["command"]
        self.assertEqual(command,
                         "sudo quietcore experiment adopt --unit redis-server.service --cores 1")
        done = self.quietcore(*command.split()[2:], "--json", status=None)
        result = json.loads(done.stdout)
        print(f"     {result['verdict']}")
        self.assertEqual((result["outcome"], result["kept"], done.returncode), ("helps", False, 0))
        self.assertLess(result["ratio"]["high"], 1)
        self.assertGreater(result["rest_of_machine"]["lost"], 0.3e9)
        self.assertRegex(done.stderr,
                         rf"^quietcore: .* will have CPU {LAST} to itself.*\n.*round 1")
        self.assert_restored_soon(before)
        self.assertEqual(self.main_pid("redis-server"), pid)
        self.quietcore(*shlex.split(result["command"])[2:])
        self.assertEqual(cpus_of(pid), {LAST})

    def test_more_busy_threads_than_cores_are_harmed_and_let_go(self):
        spin = f"{PATIENT} spin 900000"
        self.unit("crowd", f"ExecStart=/bin/sh -c '{spin} & exec {spin}'")
        pid = self.main_pid("crowd")
        before = settled_state()
        result = self.json("experiment", "adopt", "--unit", "crowd", "--cores", 1, "--keep",
                           "--budget", "10m", status=3)
        print(f"     {result['verdict']}")
        self.assertEqual((result["outcome"], result["kept"], result["stopped_early"]),
                         ("harms", False, True))
        self.assertGreater(result["ratio"]["low"], 1)
        self.assertLess(result["throughput"]["ratio"]["estimate"], 0.7)
        self.assertEqual((self.main_pid("crowd"), cpus_of(pid)), (pid, ALL))
        self.assert_restored_soon(before)

    def test_what_helps_is_kept_and_its_lines_make_the_same_partition(self):
        pid = self.redis_beside_busy_neighbours()
        before = settled_state()
        done = self.quietcore("experiment", "adopt", pid, "--keep", "--probe",
                              "redis-cli -r 10 eval 'for i = 1, 2e5 do end' 0")
        self.assertIn("Isolation helps", done.stdout)
        self.assertEqual(cpus_of(pid), {LAST})
        self.assertIsNone(self.partitions()["redis-server"]["owner"])
        self.refused(["experiment", "adopt", pid], "teardown redis-server")
        self.quietcore("teardown")
        self.assert_restored_soon(before)
        self.apply(done.stdout.partition("spec file:\n")[2])
        self.assertEqual(cpus_of(pid), {LAST})


class Switching(EngineCase):
    """Whatever the program's home, each side is what it says, and any end restores the machine."""

    def begin(self, *words):
        trial = self.start(PROGRAM, "experiment", "adopt", *words, "--budget", "20m", "--json",
                           "--probe", "sleep 0.1")
        self.assertTrue(any("will have CPU" in line for line in trial.stderr))
        return trial

    def hold(self, trial, condition):
        """Stops it within a trial, which is when its probe runs, on the side that is wanted."""
        def attempt():
            if not condition():
                return False
            trial.send_signal(signal.SIGSTOP)
            if condition() and not self.call("flock", "-n", "/run/quietcore", "true",
                                             status=None).returncode:
                return True
            trial.send_signal(signal.SIGCONT)
        self.assertIsNone(trial.poll())
        self.eventually(attempt, "that side came")

    def try_each_end(self, words, tid, cpus={6, 7}, ends=(signal.SIGKILL, signal.SIGINT)):
        def is_isolated():
            return cpus_of(tid) <= cpus and not cpus_of(1) & cpus

        def is_free():
            return not [line for line in judge.differences(before) if line.startswith("thread ")]
        before = settled_state()
        for end in ends:
            trial = self.begin(*words)
            for side in (is_isolated, is_free, is_isolated)[:3 if end == signal.SIGKILL else 2]:
                trial.send_signal(signal.SIGCONT)
                self.hold(trial, side)
                self.assertEqual(self.json("status")["problems"], [])
            trial.send_signal(end)
            trial.send_signal(signal.SIGCONT)
            output, errors = trial.communicate()
            if end == signal.SIGINT:
                self.assertEqual((trial.returncode, json.loads(output)["interrupted"]), (0, True))
                self.assertNotIn("warning", errors)
            self.assert_restored_soon(before)
            self.eventually(lambda: not our_processes(), "nothing of ours ran any more")

    def test_a_process(self):
        self.pin_things()
        pid = self.scope("alone", "cat") if SLICES else self.sleeper()
        self.try_each_end([pid, "--cpus", "6-7"], pid)

    @only_in_place
    def test_a_unit_with_a_rule(self):
        pid = self.engine_service("match-1")
        self.try_each_end(["--unit", "engine", "--cpus", "6-7", "--pin", "match-*", "--fifo", 5],
                          pid)
        self.assertEqual(places(pid)["match-1"], (ALL, OTHER))

    @only_in_place
    def test_some_threads(self):
        self.service("feed", "KillMode=mixed")
        self.try_each_end(["--unit", "feed", "--cpus", "6-7", "--threads", "hot-*"],
                          self.threads_of_service("feed")["hot-1"], ends=[signal.SIGKILL])

    @only_in_place
    def test_a_kill_in_the_middle_of_a_switch_spares_another_partition(self):
        def is_switching():
            return f" WRITE {trial.pid} " in judge.read("/proc/locks")
        self.unit("sleeper")
        self.quietcore("setup", "--worker-cpus", "2-3", "--load-cpus", "none")
        before = settled_state()
        for rounds, delay in enumerate((0.05, 0.1, 0.02, 0.2, 0.0, 0.15)):
            trial = self.start(PROGRAM, "experiment", "adopt", "--unit", "sleeper", "--cpus", "6-7",
                               "--budget", "8s")
            for _ in range(1 + rounds % 3):
                trial.stderr.readline()
            while not is_switching():
                self.assertIsNone(trial.poll())
                time.sleep(0.005)
            time.sleep(delay)
            trial.kill()
            trial.communicate()
            self.assert_soon(lambda: judge.differences(before), [])
            self.assertEqual(list(self.partitions()), ["worker"])

    @only_in_place
    def test_a_restart_or_a_teardown_ends_it(self):
        self.unit("sleeper")
        before = settled_state()
        for interfere, status in ((lambda: self.systemctl("restart", "sleeper"), {3}),
                                  (lambda: self.quietcore("teardown"), {1, 3})):
            trial = self.begin("--unit", "sleeper")
            self.hold(trial, lambda: cpus_of(1) != ALL)
            self.refused(["experiment", "adopt", "--unit", "sleeper"], f"process {trial.pid}")
            interfere()
            trial.send_signal(signal.SIGCONT)
            self.assertRegex("".join(trial.communicate()), "restarted|torn down")
            self.assertIn(trial.returncode, status)
            self.assert_restored_soon(before)

    @only_in_place
    def test_a_service_in_a_partition_is_told_how_to_leave_it(self):
        self.unit("app")
        self.quietcore("apply", "--restart", self.write("spec", "[partition own]\nunits = app\n"))
        words = ["experiment", "adopt", "--unit", "app", "--budget", "2s"]
        advice = self.quietcore(*words, status=2).stderr.split("'")[1]
        self.assertEqual(advice, "sudo quietcore teardown --restart own")
        self.quietcore(*advice.split()[2:])
        self.assertIn("will have CPU", self.quietcore(*words, status=None).stderr)

    @only_in_place
    def test_it_does_not_isolate_itself(self):
        self.refused(["experiment", "adopt", "--unit", "job"], "itself a part of job.service")
        self.assertFalse(Path("/run/quietcore/journal").exists())

    @needs_engines
    def test_a_container(self):
        prepare_engine("docker")
        self.undo.append(lambda: call("docker", "rm", "--force", "web"))
        run_container("docker", "web")
        self.try_each_end(["--container", "web", "--cpus", "6-7"], container_pid("docker", "web"))

    @needs_engines
    def test_a_virtual_machine(self):
        prepare_libvirt()
        define_vm("plant")
        self.undo.append(lambda: remove_vm("plant"))
        must("virsh", "start", "plant")
        vcpu, = [int(task.name) for task in Path(f"/proc/{vm_pid('plant')}/task").iterdir()
                 if judge.read(task / "comm").startswith("CPU 0")]
        self.try_each_end(["--vm", "plant", "--cpus", "6-7"], vcpu, ends=[signal.SIGKILL])
