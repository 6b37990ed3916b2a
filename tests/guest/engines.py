"""What the tests of thread rules share: the program tests/programs/engine.c, and a look at it."""
import os
from pathlib import Path

from guest import judge
from guest.machine import AS_NOBODY, MachineCase
from guest.programs import affinities, priority_of, until
from support import BUILD, PROGRAM

ENGINE = BUILD / "engine"
PIPE = Path("/run/engine.pipe")
OTHER = 0


def places(pid):
    """From each thread's name to its CPUs and its real-time priority, descendants' included."""
    return {name: (cpus, priority_of(tid)) for tid, name, cpus in affinities(pid)}


def processes_named(prefix):
    return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/comm")
            if judge.read(path).startswith(prefix)
            and ") Z " not in judge.read(path.parent / "stat")]


class EngineCase(MachineCase):
    def make_pipe(self):
        PIPE.unlink(missing_ok=True)
        os.mkfifo(PIPE)

    def engine_service(self, *threads, lines=()):
        self.make_pipe()
        self.unit("engine", f"ExecStart={ENGINE} {PIPE} {' '.join(threads)}", *lines)
        self.await_threads(lambda: self.main_pid("engine"), threads)
        return self.main_pid("engine")

    def await_threads(self, find_pid, names):
        self.eventually(lambda: {"engine", *names} <= places(find_pid()).keys(), "it started")

    def order(self, *lines):
        PIPE.write_text("".join(f"{line}\n" for line in lines))

    def assert_soon(self, look, expected):
        until(lambda: look() == expected, 20)
        self.assertEqual(look(), expected)

    def assert_places(self, pid, **expected):
        expected = {name.replace("_", "-"): place for name, place in expected.items()}
        self.assert_soon(lambda: places(pid), expected)

    def assert_holds_for_anyone(self, *options):
        for user in ([], AS_NOBODY):
            self.call(*user, PROGRAM, "status", *options)

    def assert_no_placer(self):
        self.assert_soon(lambda: processes_named("qc-placer"), [])
