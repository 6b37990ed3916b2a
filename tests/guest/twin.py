"""Runs a life cycle without quietcore and with it. Any difference to the program is a failure.

Several programs go through the stages side by side, since a daemon-reload costs more than most
stages do. Every stage but `stop` leaves a program running as `start` did, so the run without
quietcore is made once for each stage, and serves every cycle. test_twins.Controls checks that.
"""
import collections
import difflib
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guest import judge, manager, programs
from guest.machine import JOURNAL, STAT_INTERVAL, MachineCase
from guest.programs import affinities, misplaced, priority_of, systemctl, until
from support import PROGRAM, ROOT

# In a cycle, `enter` and `leave` are the ways in and out. In `churn`, systemd reloads and another
# unit with limits comes and goes, which makes it reconsider each cgroup's controllers.
LIFE = ["start", "enter", "reload", "signal", "churn", "stop", "start", "crash", "leave", "stop"]
VISIT = ["start", "enter", "reload", "signal", "stop"]
EXIT = ["start", "enter", "leave", "churn", "signal", "stop"]
PLAIN = ["start", "idle", "reload", "signal", "crash", "restart", "stop"]
STARTS = {"start", "crash", "restart"}
SOON = 15
PACKAGES = sorted((ROOT / "build").glob("*.deb"))
without_quietcore = collections.defaultdict(dict)


class Way:
    """A way in, for the programs of one partition. This one does nothing."""
    home = None
    restart = False  # Its programs restart as they enter.
    follows = True  # They are inside again after a restart.
    gives_back = False  # The machine has the CPUs while they are stopped.
    is_followed = False  # The placer brings them in again, with no repair.
    may_differ = ()

    def __init__(self, *kinds, cores=None):
        self.programs = [kind() for kind in kinds]
        self.name, self.cores = self.programs[0].name, cores
        self.cpus = set()
        self.inside = set()

    def place(self):
        return ("cores", self.cores) if self.cores else ("cpus", ",".join(map(str, self.cpus)))

    def keys(self):
        """Its lines of the spec, or None if it is not in the spec."""
        return None

    def command(self):
        """The arguments that make it, if the spec does not."""
        return None

    def faults(self, program):
        """What is wrong with a program that is inside, other than being off the CPUs."""
        return []

    def entered(self):
        self.inside = set(self.programs) if self.home else set()

    def hot(self, program):
        return None


class Restart(Way):
    restart = True


class Units(Way):
    """The services do not restart until their life cycle has them do so."""
    home = "slice"

    def keys(self):
        return ["units = " + " ".join(program.handle for program in self.programs)]

    def entered(self):
        self.inside = set()


class UnitsRestarted(Units):
    restart = True


class Slice(Way):
    home = "slice"

    def keys(self):
        return ["slice = machine.slice"]


class AdoptKey(Way):
    home = "in-place"
    gives_back = True

    def keys(self):
        return [f"adopt = {self.programs[0].handle}"]


class AdoptUnit(Way):
    home = "in-place"
    gives_back = True

    def target(self):
        return ["--unit", self.programs[0].handle]

    def command(self):
        key, value = self.place()
        return ["adopt", *self.target(), f"--{key}", value, "--name", self.name]


class AdoptPid(AdoptUnit):
    follows = False

    def target(self):
        return [self.programs[0].pid]


class Threads(AdoptKey):
    home = "child"
    may_differ = ("exit status of kill",)

    def keys(self):
        return [*super().keys(), f"threads = {self.programs[0].hot}"]

    def hot(self, program):
        return program.hot


class ContainerKey(AdoptKey):
    is_followed = True

    def keys(self):
        return [f"container = {self.programs[0].name}", "swap = no"]


class VmKey(ContainerKey):
    def keys(self):
        return [f"vm = {self.programs[0].name}", "swap = no"]

    def hot(self, program):
        return program.hot


def with_all_keys(way):
    """The way also gets a rule for its programs' hot threads, huge pages, and no swap."""
    keys, hot = way.keys, sorted({program.hot for program in way.programs})
    way.keys = lambda: [*keys(), "hugepages = 4M", "swap = no", f"[threads of-{way.name}]",
                        f"in = {way.name}", f"match = {', '.join(hot)}", "cpus = each", "fifo = 10"]
    way.faults = lambda program: [f"{name} ({tid}) lacks a CPU of its own, or its priority"
                                  for tid, name, cpus in affinities(program.pid) if name in hot
                                  and (len(cpus) != 1 or priority_of(tid) != 10)]
    way.is_followed = True
    return way


class Run(Way):
    """A command starts again under `run`. Beside `units`, its partition may be a slice."""
    home = "group or slice"
    restart = True

    def keys(self):
        return []

    def entered(self):
        for program in self.programs:
            program.prefix = [PROGRAM, "run", "--in", self.name, "--"]


class Teardown:
    """A way out. It gives whether the partitions are still up afterwards."""
    program = PROGRAM

    def prepare(self, twin):
        pass

    def enter(self, twin):
        twin.apply()
        return True

    def leave(self, twin):
        twin.quietcore("teardown")
        return False

    def finish(self, twin):
        pass


class Drop(Teardown):
    def leave(self, twin):
        twin.quietcore("apply", twin.write("[partition other]\ncpus = 1\n"))
        return False


class Rename(Teardown):
    def leave(self, twin):
        for way in twin.ways:
            way.name += "2"
            # These are left in the old partition's cgroup until they next start.
            if isinstance(way, (Units, Run)):
                way.inside = set()
        twin.quietcore("apply", twin.write(twin.spec()))
        return True


class Rollback(Teardown):
    """The apply that was to be the way in fails."""

    def fail_to_apply(self, twin, spec, phrase):
        # Tunes come last, so there is the most to undo.
        spec, path = "[machine]\ntune = stat-interval\n" + spec, STAT_INTERVAL
        twin.case.call("mount", "--bind", "-o", "ro", path, path)
        try:
            said = twin.quietcore("apply", twin.write(spec), status=1).stderr
        finally:
            twin.case.call("umount", path)
        if phrase not in said:
            twin.complain(f"apply did not say {phrase!r}: {said}")

    def enter(self, twin):
        self.fail_to_apply(twin, twin.spec(), "rolled back")
        return False

    def leave(self, twin):
        return False


class FailedChange(Rollback):
    """An apply that would have dropped every partition fails."""

    def enter(self, twin):
        return Teardown.enter(self, twin)

    def leave(self, twin):
        self.fail_to_apply(twin, "[partition other]\ncpus = 1\n", "back in force")
        for way in twin.ways:
            if isinstance(way, Run):
                way.inside = set()
        return True


class StopService(Teardown):
    program = "/usr/bin/quietcore"
    config = Path("/etc/quietcore.conf")

    def prepare(self, twin):
        if not os.path.exists(self.program):
            # The package is built on Debian 12, and Debian 13 lacks that library.
            library = Path("/usr/lib/x86_64-linux-gnu/libcgroup.so.2")
            if not library.exists():
                shutil.copy(ROOT / "lib" / library.name, library)
            twin.case.call("dpkg", "-i", "--ignore-depends=libcgroup2", PACKAGES[-1])

    def enter(self, twin):
        self.config.write_text(twin.spec())
        twin.case.systemctl("start", "quietcore")
        return True

    def leave(self, twin):
        twin.case.systemctl("restart", "quietcore")
        twin.check_places("after quietcore.service restarted")
        twin.case.systemctl("stop", "quietcore")
        return False

    def finish(self, twin):
        systemctl("stop", "quietcore")
        self.config.unlink(missing_ok=True)


class RemovePackage(StopService):
    def leave(self, twin):
        twin.case.call("dpkg", "-r", "quietcore")
        return False


def each(items, action):
    with ThreadPoolExecutor(len(items) or 1) as pool:
        return dict(zip(items, pool.map(action, items)))


def observe(cohort, action):
    """What each program's administrator notices, once the action is done for all of them."""
    seen = each(cohort, action)
    manager.await_jobs()
    for program in cohort:
        seen[program].update(program.look())
    return seen


def perform(cohort, stage):
    return observe([program for program in cohort if stage in program.stages],
                   lambda program: getattr(program, stage)())


def clear(cohort):
    each(cohort, lambda program: program.clear())
    for program in cohort:
        program.pid = None
        program.events()


def learn(cohort, stages):
    """Runs, without quietcore, those of the stages that a program has not yet been through."""
    missing = {program: (stages & program.stages) - without_quietcore[program.name].keys()
               for program in cohort}
    new = [program for program in cohort if missing[program]]
    try:
        for stage in PLAIN:
            due = [p for p in new if stage == "start" or stage in missing[p]]
            for program, seen in perform(due, stage).items():
                # Two runs that are both broken would agree.
                expected = program.runs and stage != "stop"
                if (seen["answers"] != expected or seen.get("exit status of kill")
                        or stage == "stop" and not program.ended_well(seen)):
                    raise AssertionError(f"without quietcore, {program.name} at {stage}: {seen}")
                without_quietcore[program.name][stage] = seen
    finally:
        clear(new)


class Twin:
    def __init__(self, case, ways, out):
        self.case, self.ways, self.out = case, ways, out
        self.way_of = {program: way for way in ways for program in way.programs}
        self.cohort = list(self.way_of)
        self.lines = {program: ([], []) for program in self.cohort}
        self.complaints = []
        self.up = False
        self.pins = {}
        # A core each if there are enough, or else a CPU. CPUs 0 and 1 stay out of it.
        width = 2 if len(ways) <= 3 else 1
        for index, way in enumerate(ways):
            way.cpus = set(range(8 - width * (index + 1), 8 - width * index))

    def complain(self, text):
        self.complaints.append(text)

    def soon(self, find_faults, when):
        """Complains of the faults that last. A twin that has failed already is not waited for."""
        if not until(lambda: not find_faults(), 1 if self.complaints else SOON):
            self.complaints += [f"{when}: {fault}" for fault in find_faults()]

    def quietcore(self, *words, **options):
        return self.case.call(self.out.program, *words, **options)

    def write(self, spec):
        return self.case.write("spec", spec)

    def spec(self):
        return "".join("\n".join([f"[partition {way.name}]", "%s = %s" % way.place(), *keys, ""])
                       for way in self.ways if (keys := way.keys()) is not None)

    def restarts_by_apply(self):
        kinds = {type(way) for way in self.ways if isinstance(way, Units)}
        return kinds == {UnitsRestarted} and type(self.out).enter is Teardown.enter

    def apply(self):
        if spec := self.spec():
            self.quietcore("apply", self.write(spec), *["--restart"] * self.restarts_by_apply())
        for way in self.ways:
            if words := way.command():
                self.quietcore(*words)

    def record(self, label, stage, observations):
        for program, seen in observations.items():
            pair = without_quietcore[program.name][stage], seen
            for lines, facts in zip(self.lines[program], pair):
                lines += [f"{label}: {key}: {value}" for key, value in facts.items()
                          if key not in self.way_of[program].may_differ]

    def enter(self, label):
        self.pins = {tid: cpus for program in self.cohort
                     for tid, _, cpus in affinities(program.pid)}
        self.up = self.out.enter(self)
        restarting = [p for p in self.cohort if self.way_of[p].restart and self.up]
        for way in self.ways if self.up else []:
            way.entered()

        def restart(program):
            if isinstance(self.way_of[program], Units) and self.restarts_by_apply():
                return program.await_answer(0)
            return program.restart()
        self.record(label, "restart", observe(restarting, restart))
        self.record(label, "idle", perform([p for p in self.cohort if p not in restarting], "idle"))
        if self.up:
            self.read_status(label)
            # A pinned service needs its CPUs open to stop, so they are reserved once it has moved.
            self.started(restarting, label, [program for program in restarting if program.affinity])

    def read_status(self, label):
        if not any(way.home for way in self.ways):
            return
        status = json.loads(self.quietcore("status", "--json", status=None).stdout)
        partitions = {partition["name"]: partition for partition in status["partitions"]}
        for way in filter(lambda way: way.home, self.ways):
            partition = partitions[way.name]
            way.cpus = set(partition["cpus"])
            if partition.get("home") not in way.home.split(" or "):
                self.complain(f"{label}: the home of {way.name} is {partition.get('home')}")
            if type(way) is Units and any(p.runs for p in way.programs) and status["holds"]:
                self.complain(f"{label}: status says it holds, while {way.name} runs outside")

    def started(self, cohort, label, early=()):
        """These have a new process, which is inside from its first instruction on."""
        # No drop-in can bring back a child cgroup, nor a scope, which is made afresh.
        late = [program for program in cohort if (way := self.way_of[program]).home == "child"
                or way.home and way.follows and program.unit.endswith(".scope")]
        if not all(self.way_of[program].is_followed for program in late):
            self.quietcore("repair")
        for program in cohort:
            way = self.way_of[program]
            if not way.home or not way.follows:
                way.inside.discard(program)
                continue
            way.inside.add(program)
            born = program not in (*late, *early) and program.pid and program.born_with()
            if born and (not born[0] <= way.cpus or born[1] & way.cpus):
                self.complain(f"{label}: {program.name} started on {sorted(born[0])}, with PID 1 "
                              f"on {sorted(born[1])}, and not alone on {sorted(way.cpus)}")

    def is_free(self, program, tid, cpus):
        """A thread has its old pin back. A newer one may have pinned itself, as nginx's do."""
        if tid in self.pins:
            return cpus == self.pins[tid] & os.sched_getaffinity(1)
        return (cpus == (program.affinity or os.sched_getaffinity(1))
                or cpus.isdisjoint(self.way_of[program].cpus))

    def keeps_cpus(self, program):
        """Though it has no process. One that waits out RestartSec has not ended."""
        return self.up and (not self.way_of[program].gives_back
                            or manager.state_of(program.unit).startswith("activating"))

    def misplacements(self):
        faults, others = [], os.sched_getaffinity(1)
        for program, way in self.way_of.items():
            if self.up and program in way.inside and program.pid:
                faults += [f"{program.name} belongs on {sorted(way.cpus)}, but {fault}"
                           for fault in misplaced(program.pid, way.cpus, way.hot(program))]
                faults += [f"{program.name}: {fault}" for fault in way.faults(program)]
                if others & way.cpus:
                    faults.append(f"PID 1 may run on the CPUs of {way.name}")
            elif way.home and not way.cpus <= others and not self.keeps_cpus(program):
                faults.append(f"the machine lacks the CPUs of {way.name}")
            if not self.up:
                faults += [f"{program.name}: {name} ({tid}) is left on {sorted(cpus)}"
                           for tid, name, cpus in affinities(program.pid)
                           if not self.is_free(program, tid, cpus) or priority_of(tid)]
        return faults

    def check_places(self, when):
        self.soon(self.misplacements, when)

    def step(self, label, stage):
        if stage == "enter":
            self.enter(label)
        elif stage == "leave":
            self.up = self.out.leave(self)
            self.record(label, "idle", perform(self.cohort, "idle"))
        elif stage == "churn":
            manager.reload()
            self.case.call("systemd-run", "--wait", "-p", "CPUQuota=50%", "-p", "MemoryMax=50M",
                           "true")
            self.record(label, "idle", perform(self.cohort, "idle"))
        else:
            observations = perform(self.cohort, stage)
            self.record(label, stage, observations)
            if self.up and stage in STARTS:
                self.started(list(observations), label)
        self.check_places(label)

    def run(self, cycle):
        programs.install(*self.cohort)
        self.out.prepare(self)
        restarts = ["restart"] * any(way.restart for way in self.ways)
        learn(self.cohort, {*cycle, "idle", *restarts})
        before = settled_state()
        try:
            for number, stage in enumerate(cycle, 1):
                self.step(f"{number} {stage}", stage)
        except AssertionError as error:
            self.complain(f"{number} {stage}: {error}")
        finally:
            self.out.finish(self)
            if JOURNAL.exists():
                self.case.quietcore("teardown")
            clear(self.cohort)
        self.soon(lambda: lasting_differences(before), "at the end")
        return self.report()

    def report(self):
        diffs = [line for program, pair in self.lines.items()
                 for line in difflib.unified_diff(*pair, f"{program.name} without quietcore",
                                                  f"{program.name} with quietcore", n=0,
                                                  lineterm="") if not line.startswith("@@")]
        return "\n".join(diffs + self.complaints)


def settled_state():
    """systemd removes a stopped unit's cgroup and files a moment later."""
    while True:
        state = judge.state()
        time.sleep(0.2)
        if not judge.differences(state):
            return state


def lasting_differences(before):
    return judge.differences(before) + [f"{JOURNAL} is left"] * JOURNAL.exists()


class TwinCase(MachineCase):
    def twin(self, cycle, *ways, out=Teardown):
        self.undo += [program.uninstall for way in ways for program in way.programs]
        if report := Twin(self, ways, out()).run(cycle):
            self.fail("\n" + report)
