"""Kills setup and teardown at each change in turn, and fails each write in turn."""
import os
import re

from guest import judge
from guest.machine import MachineCase
from support import PROGRAM

# 1 is every step. `make test` takes a sample, and `make sweep` all.
STRIDE = int(os.environ.get("SWEEP_STRIDE", "1"))
SETUP = ["setup", "--perf-paranoid", "1", "--tune", "all", "--shrink-others"]
CHANGES = "write,mkdir,rmdir,unlinkat,sched_setaffinity"


class Sweeps(MachineCase):
    def traced(self, command, calls, *more):
        if command == ["teardown"]:
            self.quietcore(*SETUP)
        # On one CPU, as each stop of the tracee would otherwise wake another emulated CPU.
        return self.call("taskset", "-c", "0", "strace", "-o", "trace", "-e", f"trace={calls}",
                         *more, PROGRAM, *command, status=None)

    def points(self, command):
        """Each call that changes something: its name, and its number among calls of that name."""
        self.traced(command, CHANGES)
        self.quietcore("teardown")
        counts, points = {}, []
        for line in (self.folder / "trace").read_text().splitlines():
            if match := re.match(r"(\w+)\(", line):
                counts[match[1]] = counts.get(match[1], 0) + 1
                if " = -1 " not in line and not line.startswith(("write(1,", "write(2,")):
                    points.append((match[1], counts[match[1]]))
        return points

    def sweep(self, command, fault):
        self.pin_things()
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
                self.assert_restored(before, when)
            self.quietcore("teardown")
            self.assert_restored(before, when)
        self.assertGreater(struck, 0)
        print(f"     {command[0]}, {fault}: {len(points[STRIDE // 2::STRIDE])} of {len(points)}",
              "steps, 0 differences")

    def test_setup_killed(self):
        self.sweep(SETUP, "signal=KILL")

    def test_teardown_killed(self):
        self.sweep(["teardown"], "signal=KILL")

    def test_setup_with_a_failing_call(self):
        self.sweep(SETUP, "error=ENOSPC")

    def test_teardown_with_a_failing_call(self):
        self.sweep(["teardown"], "error=ENOSPC")
