"""Kills setup, teardown and a change of spec at each step in turn, and fails each in turn."""
import os
import re

from guest import judge
from guest.engines import EngineCase
from guest.hosting import define_vm, must, needs_engines, prepare_engine, remove_vm, run_container
from guest.machine import MachineCase, write
from guest.programs import until
from guest.twin import settled_state
from support import PROGRAM

# 1 is every step. `make test` takes a sample, and `make sweep` all.
STRIDE = int(os.environ.get("SWEEP_STRIDE", "1"))
SETUP = ["setup", "--perf-paranoid", "1", "--tune", "all", "--shrink-others"]
BY_NAME = ["setup", "--worker-cpus", "6-7", "--load-cpus", "none", "--shrink-others", "--tune",
           "cycle-cpus,compaction,ksm,turbo,rt-throttling,fair-server"]
CHANGES = "write,mkdir,rmdir,unlinkat,rename,renameat,sched_setaffinity,sched_setscheduler"
# One partition stays, one grows, one moves, one goes and one comes; tunes and an IRQ change.
FIRST = """[machine]
tune = watchdog, stat-interval
shrink-others = yes
[partition same]
cpus = 7
[partition grown]
cpus = 6
irqs = 4
[partition moved]
cpus = 4
[partition gone]
cpus = 5
balance = yes
"""
SECOND = """[machine]
tune = watchdog, idle-latency
shrink-others = yes
[partition same]
cpus = 7
[partition grown]
cpus = 5-6
[partition moved]
cpus = 3
irqs = 4
[partition new]
cpus = 2
"""
CHANGE = ["apply", "second"]


class SweepCase(MachineCase):
    setup = SETUP
    specs = FIRST, SECOND
    follows_children = True

    def traced(self, command, calls, *more):
        if command == ["teardown"]:
            self.assertEqual(self.traced(self.setup, "rmdir").returncode, 0)
        if command == CHANGE:
            self.write("second", self.specs[1])
            self.quietcore("apply", self.write("first", self.specs[0]))
        # The filter spares most stops, but a signal that is injected at one of its stops is lost.
        fast = ["-f"] if "signal=" in " ".join(more) else ["-f", "--seccomp-bpf"]
        fast = fast if self.follows_children else ["--always-show-pid"]
        # drain-timers would wait in each of some hundred setups.
        if command == SETUP:
            calls += ",clock_nanosleep"
            more += ("-e", "inject=clock_nanosleep:retval=0")
        # On one CPU, as each stop of the tracee would otherwise wake another emulated CPU.
        return self.call("taskset", "-c", "0", "strace", *fast, "-o", "trace",
                         "-e", f"trace={calls}", *more, PROGRAM, *command, status=None)

    def points(self, command):
        """Each call that changes something: its name, and its number among calls of that name."""
        self.traced(command, CHANGES)
        self.quietcore("teardown")
        counts, points = {}, []
        for line in (self.folder / "trace").read_text().splitlines():
            line = line.split(maxsplit=1)[1]
            if (match := re.match(r"(\w+)\(", line)) and match[1] in CHANGES.split(","):
                counts[match[1]] = counts.get(match[1], 0) + 1
                if " = -1 " not in line and not line.startswith(("write(1,", "write(2,")):
                    points.append((match[1], counts[match[1]]))
        return points

    def assert_as(self, before, when):
        self.assert_restored(before, when)

    def start_programs(self):
        pass

    def sweep(self, command, fault):
        self.pin_things()
        self.start_programs()
        if not os.path.exists("/sys/fs/cgroup/cgroup.controllers"):
            self.sleeper({1, 6}, self.group("docker", "0-7"))
        before = judge.state()
        points = self.points(command)
        self.assertGreater(len(points), 25)
        struck = 0
        for call, number in points[STRIDE // 2::STRIDE]:
            done = self.traced(command, call, "-e", f"inject={call}:{fault}:when={number}")
            struck += done.returncode != 0
            when = f"{fault} at {call} {number}: {done.stderr}"
            if "Everything was rolled back" in done.stderr:
                self.assert_as(before, when)
            # The number of writes varies, so the fault may land on the report of a success.
            if command == CHANGE and done.returncode == 1 and "standard output" not in done.stderr:
                self.assertIn("The previous spec is back in force", done.stderr, when)
                self.quietcore("status", "--config", "first")
            self.quietcore("teardown")
            self.assert_as(before, when)
        self.assertGreater(struck, 0)
        print(f"     {command[0]}, {fault}: {len(points[STRIDE // 2::STRIDE])} of {len(points)}",
              "steps, 0 differences")


class Sweeps(SweepCase):
    def test_setup_killed(self):
        self.sweep(SETUP, "signal=KILL")

    def test_teardown_killed(self):
        self.sweep(["teardown"], "signal=KILL")

    def test_setup_with_a_failing_call(self):
        self.sweep(SETUP, "error=ENOSPC")

    def test_teardown_with_a_failing_call(self):
        self.sweep(["teardown"], "error=ENOSPC")

    def test_a_change_of_spec_killed(self):
        self.sweep(CHANGE, "signal=KILL")

    def test_a_change_of_spec_with_a_failing_call(self):
        self.sweep(CHANGE, "error=ENOSPC")


class TunesByName(SweepCase):
    setup = BY_NAME

    def setUp(self):
        super().setUp()
        self.change("/sys/kernel/mm/ksm/run", 1)
        self.mount("-t", "debugfs", "none", "/sys/kernel/debug")
        # No guest has a cpufreq driver. Unlike a plain file, a sysctl is not emptied by opening it.
        boost = "/sys/devices/system/cpu/cpufreq/boost"
        self.mount("-t", "tmpfs", "none", os.path.dirname(boost))
        write(boost, "")
        self.mount("--bind", "/proc/sys/vm/oom_dump_tasks", boost)

    def test_setup_killed(self):
        self.sweep(BY_NAME, "signal=KILL")

    def test_teardown_killed(self):
        self.sweep(["teardown"], "signal=KILL")

    def test_setup_with_a_failing_call(self):
        self.sweep(BY_NAME, "error=ENOSPC")


ALL_KEYS = """[partition engine]
cores = 25%
near = eth0
adopt = engine
hugepages = {pages}
swap = {swap}
[threads hot]
in = engine
match = {hot}
cpus = each
fifo = 80
[partition nic]
cpus = 5
irqs = eth0
[threads kernel]
in = nic
match = {kernel}
kernel = yes
fifo = 9
"""
HOSTED = "[partition web]\ncpus = 4\ncontainer = web\n[partition plant]\ncpus = 2-3\nvm = plant\n"


@needs_engines
class AllKeys(SweepCase, EngineCase):
    setup = ["apply", "all"]
    specs = (ALL_KEYS.format(pages="8M", swap="no", hot="match-1", kernel="kswapd0") + HOSTED,
             ALL_KEYS.format(pages="4M", swap="yes", hot="log", kernel="ksoftirqd/*"))
    follows_children = False  # strace would wait for the placer to end.

    def start_programs(self):
        self.write("all", self.specs[0])
        self.engine_service("match-1", "log")
        prepare_engine("docker")
        run_container("docker", "web")
        define_vm("plant")
        self.undo += [lambda: remove_vm("plant"), lambda: must("docker", "rm", "--force", "web")]
        must("virsh", "start", "--paused", "plant")
        # Or libvirt would end itself halfway.
        self.systemctl("stop", "libvirtd", "libvirtd.socket")
        self.undo.append(lambda: self.systemctl("start", "libvirtd.socket"))
        settled_state()

    def assert_as(self, before, when):
        until(lambda: not judge.differences(before), 20)
        self.assert_restored(before, when)

    def test_apply_killed(self):
        self.sweep(self.setup, "signal=KILL")

    def test_apply_with_a_failing_call(self):
        self.sweep(self.setup, "error=ENOSPC")

    def test_teardown_killed(self):
        self.sweep(["teardown"], "signal=KILL")

    def test_a_change_killed(self):
        self.sweep(CHANGE, "signal=KILL")
