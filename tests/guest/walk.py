"""A seeded random walk over what an administrator and a machine can do, in a guest with systemd.

    PYTHONPATH=tests python3 -m guest.walk --seed 1 --steps 2000

After each step every service answers, and `status` agrees with the judge. At the end the machine is
as it was. A failure prints the steps so far as a shell script.
"""
import argparse
import collections
import contextlib
import json
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time

from guest import hosting, judge, manager, programs
from guest.machine import movable_irqs, write
from guest.programs import (FOLDER, UNITS, affinities, call, misplaced, priority_of, put, tids_of,
                            until)
from guest.twin import lasting_differences, settled_state
from support import PROGRAM, ROOT, is_running

SPEC, KEPT_SPEC, KEEP_LOG = FOLDER / "spec", FOLDER / "kept-spec", FOLDER / "keep.log"
MASKS = ("/proc/irq/default_smp_affinity", "/sys/devices/virtual/workqueue/cpumask")
ONLINE = "/sys/devices/system/cpu/online"
PF_KTHREAD = 0x00200000
SOON = 10
HAS_CARD = os.path.exists("/sys/class/net/eth0")
POOLS = [f"/sys/devices/system/node/node{node}/hugepages/hugepages-2048kB/nr_hugepages"
         for node in (0, 1)]
# Steps that reload systemd or start a service cost several times as much as the others.
WEIGHTS = {"apply": 8, "apply_restart": 2, "setup": 8, "adopt_unit": 4, "adopt_pid": 8,
           "repair": 20, "keep_start": 2, "keep_hup": 3, "keep_kill": 2, "keep_stop": 2,
           "teardown_one": 7, "teardown_all": 8, "restart": 3, "stop": 2, "start": 8, "reload": 4,
           "daemon_reload": 2, "cpu_off": 4, "cpu_on": 16, "crash": 2, "killed_command": 10,
           "make_anew": 4}


def require(condition, fault):
    if not condition:
        raise AssertionError(fault)


def start_services():
    services = [programs.Redis(), programs.Nginx(), programs.Slow(), programs.Delegating(),
                programs.Threaded()]
    programs.install(*services)
    for service in services:
        put(UNITS / f"{service.unit}.d/quick.conf", "[Service]", "Environment=GRACE=0.3",
            "ExecStopPost=")
    manager.reload()
    for service in services:
        manager.run_job("start", service.unit)
        service.pid = until(service.answer)
        require(service.pid, f"{service.name} did not start")
    return services


def start_hosted():
    """By its key in a spec, a container and a virtual machine, in the guest that can have them."""
    if not shutil.which("virsh"):
        return {}
    hosted = {"container": hosting.DockerContainer(), "vm": hosting.VirtualMachine()}
    programs.install(*hosted.values())
    for program in hosted.values():
        program.start()
        program.pid = program.answer()
    return hosted


def is_of_one_start(difference):
    """The cgroups of a container or a virtual machine that was made anew."""
    return (("docker-" in difference or "machine-qemu" in difference)
            and (": None -> " in difference or difference.endswith(" -> None")))


def cpu_file(cpu):
    return f"/sys/devices/system/cpu/cpu{cpu}/online"


def cgroup_of(tid):
    return judge.read(f"/proc/{tid}/cgroup").partition("::")[2]


def our_processes():
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.path.basename(os.readlink(f"/proc/{pid}/exe")) == "quietcore":
                found.append(f"{pid} ({judge.read(f'/proc/{pid}/comm')})")
    return found


class QuickJudge:
    """Finds what judge.intruders finds, but reads only about threads that may be intruders."""

    def __init__(self):
        self.irqs = movable_irqs()
        self.bound, self.kernel = set(), set()

    def threads(self):
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - self.bound:
            yield from [pid] if pid in self.kernel else tids_of(pid)

    def is_movable(self, tid):
        fields = judge.read(f"/proc/{tid}/stat").rpartition(")")[2].split()
        flags = int(fields[6]) if fields else 0
        if flags & PF_KTHREAD:
            (self.bound if flags & judge.PF_NO_SETAFFINITY else self.kernel).add(tid)
        return fields and fields[0] != "Z" and not flags & judge.PF_NO_SETAFFINITY

    def learn_kernel_threads(self):
        for tid in self.threads():
            self.is_movable(tid)

    def intruders(self, partitions):
        """For each partition's name, what may run on its CPUs from outside its cgroup."""
        reach = {path: judge.cpu_set(judge.read(path)) for path in self.irqs}
        for path in MASKS:
            mask = int(judge.read(path).replace(",", ""), 16)
            reach[path] = {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}
        found = {p["name"]: [path for path, cpus in reach.items() if cpus & set(p["cpus"])
                             and path.split("/")[3] not in map(str, p["irqs"])]
                 for p in partitions}
        for tid in self.threads():
            try:
                cpus = os.sched_getaffinity(tid)
            except OSError:
                continue
            for partition in partitions:
                if cpus.isdisjoint(partition["cpus"]) or not self.is_movable(tid):
                    continue
                if not f"{cgroup_of(tid)}/".startswith(f"{partition.get('cgroup')}/"):
                    name = judge.read(f"/proc/{tid}/comm")
                    found[partition["name"]].append(f"{name} ({tid}) on {sorted(cpus)}")
        return found


class Walk:
    """A step gives False if it was refused, and None if it does not apply just now."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.cpus = sorted(judge.cpu_set(judge.read(ONLINE)))
        self.script = []
        self.counts = collections.defaultdict(collections.Counter)
        self.services, self.hosted = [], {}
        self.stopped, self.may_restart = set(), set()
        self.offline = self.keep = None
        self.interrupted = False  # A command was killed, and none has finished its work since.
        self.status, self.drift = {"partitions": []}, False

    def pick(self, items):
        return self.random.choice(items) if items else None

    def running(self):
        return [service for service in self.services if service not in self.stopped]

    def may_end(self):
        """On Linux 7.3 PID 1 loses an offline CPU for good when systemd switches cpuset off, as it
        does when the last delegating unit ends. That needs no quietcore."""
        return [service for service in self.running()
                if not self.offline or type(service) is not programs.Delegating]

    def random_spec(self, path):
        cpus = self.random.sample(self.cpus[1:], len(self.cpus) - 1)
        services = self.random.sample(self.services, len(self.services))
        lines, unused = [], ["irqs"] * HAS_CARD + list(self.hosted)
        for name in self.random.sample("abc", self.pick([1, 1, 1, 2, 2, 3])):
            lines.append(f"[partition {name}]")
            own = [cpus.pop() for _ in range(self.pick([1, 1, 2])) if cpus]
            named = own and self.random.random() < 0.7
            lines.append("cpus = " + ",".join(map(str, own)) if named
                         else self.pick(["cores = 1", "cores = 25%"] + ["near = eth0"] * HAS_CARD))
            kind = self.pick(["plain"] * 4 + ["units", "units", "adopt", "adopt", "threads"]
                             + unused * 2)
            hot = None
            if kind in unused:
                unused.remove(kind)
                lines.append("irqs = eth0" if kind == "irqs"
                             else f"{kind} = {self.hosted[kind].name}")
            elif kind != "plain":
                service = services.pop()
                lines.append(f"{'units' if kind == 'units' else 'adopt'} = {service.unit}")
                lines += [f"threads = {service.hot}"] * (kind == "threads")
                hot = type(service) is not programs.Nginx and service.hot
            lines += [key for key in ("hugepages = 4M", "swap = no") if self.random.random() < 0.2]
            if self.random.random() < 0.2:
                lines.append("balance = " + self.pick(["yes", "no"]))
            if hot and self.random.random() < 0.5:
                lines += [f"[threads of-{name}]", f"in = {name}", f"match = {hot}", "cpus = each",
                          "fifo = 10"]
        put(path, *lines)
        self.script.append(f"printf '%s\\n' {shlex.join(lines)} >{path}")
        return lines

    def fingerprint(self):
        pids = [1] + [service.pid for service in self.running()]
        return {**{path: judge.read(path) for path in (*MASKS, *self.judge.irqs)},
                **{f"process {pid}": (cgroup_of(pid), os.sched_getaffinity(pid)) for pid in pids},
                **dict(judge.unit_files())}

    def quietcore(self, *words, shown=None):
        self.script.append("quietcore " + (shown or shlex.join(map(str, words))))
        # Otherwise keep, or the recovery from a kill, may change things by right.
        is_still = not self.interrupted and not (self.keep and self.drift)
        before = self.fingerprint()
        done = call(PROGRAM, *words)
        said = f"exit {done.returncode}: {done.stderr.strip()}"
        if done.returncode == 0:
            self.interrupted &= words[0] == "repair" or len(words) > 1 and words[0] == "teardown"
            return True
        self.script.append("# " + " ".join(said.split()))
        require(done.returncode in (1, 2, 3), said)
        if done.returncode == 2 or "Nothing was changed" in said:
            after = self.fingerprint()
            changes = [f"{key}: {before.get(key)} -> {after.get(key)}"
                       for key in {*before, *after} if before.get(key) != after.get(key)]
            require(not (is_still and changes), f"a refusal changed {changes}")
            self.may_restart.clear()
        else:
            require(self.offline or self.interrupted, f"it failed for no outer cause, with {said}")
        return False

    def allow_restarts(self, lines):
        self.may_restart = {service for service in self.running()
                            if f"units = {service.unit}" in lines
                            or cgroup_of(service.pid).startswith("/quietcore")}

    def placement(self):
        return self.pick([["--cores", "1"], ["--cpus", str(self.pick(self.cpus[1:]))]])

    def apply(self):
        self.random_spec(SPEC)
        return self.quietcore("apply", SPEC)

    def apply_restart(self):
        self.allow_restarts(self.random_spec(SPEC))
        return self.quietcore("apply", SPEC, "--restart")

    def setup(self):
        return self.quietcore("setup", *self.pick([[], ["--load-cpus", "none"]]))

    def adopt_unit(self):
        service = self.pick(self.services)
        threads = ["--threads", service.hot] * (self.random.random() < 0.3)
        if type(service) is not programs.Nginx and self.random.random() < 0.3:
            threads += ["--pin", service.hot, "--fifo", 10]
        return self.quietcore("adopt", "--unit", service.unit, *self.placement(), *threads)

    def adopt_pid(self):
        if not (service := self.pick(self.running())):
            return None
        place = self.placement()
        return self.quietcore("adopt", service.pid, *place,
                              shown=f"adopt $(main {service.unit}) {shlex.join(place)}")

    def repair(self):
        return self.quietcore("repair") if self.status["partitions"] or self.interrupted else None

    def teardown_one(self):
        partition = self.pick(self.status["partitions"])
        return partition and self.quietcore("teardown", partition["name"])

    def teardown_all(self):
        done = self.quietcore("teardown")
        if done and not self.offline and not self.keep:
            self.soon(self.lost_pins)
        return done

    def lost_pins(self):
        faults = []
        for tid, cpus in self.pins.items():
            with contextlib.suppress(ProcessLookupError):
                if (now := os.sched_getaffinity(tid)) != cpus:
                    faults.append(f"thread {tid} is left on {sorted(now)}, and had {sorted(cpus)}")
        return faults

    def killed_command(self):
        words = self.pick([["apply", str(SPEC)]] * 2 + [["setup"], ["teardown"], ["repair"], [
            "adopt", "--unit", self.pick(self.services).unit]])
        if words[0] == "apply":
            self.random_spec(SPEC)
        delay = round(0.08 * 15 ** self.random.random(), 2)
        self.script.append(f"timeout --foreground -s KILL {delay} quietcore {shlex.join(words)}")
        process = subprocess.Popen([PROGRAM, *words], stdout=subprocess.DEVNULL,
                                   stderr=subprocess.DEVNULL)
        try:
            require(process.wait(delay) in range(4), f"it ended with {process.returncode}")
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            self.interrupted = True
            manager.await_jobs()
        # Here "refused" counts the commands that ended before the signal.
        return process.returncode < 0

    def keep_start(self):
        if self.keep:
            return None
        self.random_spec(KEPT_SPEC)
        self.script.append(f"quietcore keep {KEPT_SPEC} & keep=$!; sleep 5")
        address = FOLDER / "notify"
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ready, open(KEEP_LOG, "w") as log:
            ready.bind(str(address))
            ready.settimeout(0.05)
            keep = subprocess.Popen([PROGRAM, "keep", KEPT_SPEC], stdout=log, stderr=log,
                                    env={**os.environ, "NOTIFY_SOCKET": str(address)})

            def is_ready():
                try:
                    return b"READY=1" in ready.recv(4096)
                except TimeoutError:
                    return keep.poll() is not None
            self.keep = keep
            require(until(is_ready, 60), "keep never became ready")
        if keep.poll() is not None:
            self.keep = None
            require(keep.returncode in (1, 2), f"keep ended with {keep.returncode}")
        return bool(self.keep)

    def keep_hup(self):
        if not self.keep:
            return None
        self.random_spec(KEPT_SPEC)
        self.script.append("kill -HUP $keep; sleep 5")
        start = KEEP_LOG.stat().st_size
        self.keep.send_signal(signal.SIGHUP)

        def outcome():
            said = KEEP_LOG.read_bytes()[start:]
            return [phrase for phrase in (b"keeping the", b"applied") if phrase in said]
        require(until(outcome, 60), "keep did not answer SIGHUP")
        return outcome()[0] == b"applied"

    def end_keep(self, number):
        self.script.append(f"kill -{number.name[3:]} $keep; wait $keep")
        keep, self.keep = self.keep, None
        keep.send_signal(number)
        return keep.wait(120)

    def keep_kill(self):
        if not self.keep:
            return None
        self.interrupted = True
        return bool(self.end_keep(signal.SIGKILL))

    def keep_stop(self):
        if not self.keep:
            return None
        status = self.end_keep(signal.SIGTERM)
        require(status == 0 or self.offline, f"keep ended with {status}")
        return status == 0

    def job(self, verb, service):
        if not service:
            return None
        self.script.append(f"systemctl {verb} {service.unit}")
        service.events()
        was_running = service not in self.stopped and is_running(service.pid)
        manager.run_job(verb, service.unit)
        if verb != "reload":
            self.may_restart.add(service)
            (self.stopped.add if verb == "stop" else self.stopped.discard)(service)
            if was_running and type(service) in (programs.Slow, programs.Delegating):
                require("worker flushed" in service.events(), f"{service.name} lost its data")
        state = manager.state_of(service.unit)
        require(state == ("inactive (dead), success" if verb == "stop" else
                          "active (running), success"), f"{service.unit} is {state}")
        return True

    def restart(self):
        return self.job("restart", self.pick(self.running()))

    def stop(self):
        return self.job("stop", self.pick(self.may_end()))

    def start(self):
        return self.job("start", self.pick([s for s in self.services if s in self.stopped]))

    def reload(self):
        return self.job("reload", self.pick([s for s in self.running() if "reload" in s.stages]))

    def crash(self):
        if not (service := self.pick(self.may_end())):
            return None
        self.script.append(f"kill -KILL $(main {service.unit}); sleep 3")
        os.kill(service.pid, signal.SIGKILL)
        until(lambda: not is_running(service.pid))
        if not service.restarts_itself:
            require(until(service.has_ended), f"{service.unit} did not end")
            return self.job("start", service)
        require(until(service.answer), f"{service.unit} did not come back")
        manager.await_jobs()
        self.may_restart.add(service)
        return True

    def make_anew(self):
        if self.offline or not (program := self.pick(list(self.hosted.values()))):
            return None
        self.script.append(f"# stop {program.name}, and start it anew")
        program.clear()
        program.start()
        program.pid = program.answer()
        require(program.pid, f"{program.name} did not start")
        return True

    def daemon_reload(self):
        self.script.append("systemctl daemon-reload")
        manager.reload()
        return True

    def plug(self, cpu, online):
        self.script.append(f"echo {online} >{cpu_file(cpu)}")
        try:
            write(cpu_file(cpu), online)
        except OSError as error:
            # A kernel may refuse to give up its last housekeeping CPU.
            require(not online, f"CPU {cpu} did not come back: {error}")
            return False
        self.offline = None if online else cpu
        return True

    def cpu_off(self):
        return None if self.offline else self.plug(self.pick(self.cpus[1:]), 0)

    def cpu_on(self):
        return self.offline and self.plug(self.offline, 1)

    def check_services(self):
        for service in self.running():
            pid = until(service.answer, SOON if service not in self.may_restart else 30)
            require(pid, f"{service.name} does not answer: {manager.state_of(service.unit)}")
            require(pid == service.pid or service in self.may_restart,
                    f"{service.name} was restarted: {service.pid} is now {pid}")
            service.pid = pid
        for service in self.stopped:
            require(not service.answer(), f"{service.name} was started")
        self.may_restart = set()
        for program in self.hosted.values():
            require(is_running(program.pid), f"{program.name} has ended")
        require(not self.keep or self.keep.poll() is None, "keep has ended")

    def program_faults(self, partition):
        adopted, cpus = partition["adopted"] or {}, set(partition["cpus"])
        for key, program in self.hosted.items():
            if adopted.get(key):
                return misplaced(program.pid, cpus, program.hot if key == "vm" else None)
        inside = [service for service in self.running()
                  if service.unit in (adopted.get("unit"), *partition["units"])
                  or service.pid == adopted.get("pid")]
        if adopted and not inside:
            return ["its program is not running"]
        inside = [service for service in inside if service.unit not in partition["to_restart"]]
        return [f"{service.name}: {fault}" for service in inside for fault in
                misplaced(service.pid, cpus, service.hot if adopted.get("threads") else None)
                + [f"{name} ({tid}) has priority {priority_of(tid)} on {sorted(has)}"
                   for tid, name, has in affinities(service.pid)
                   if (priority_of(tid) == 10 and len(has) == 1)
                   != (bool(partition["rules"]) and name == service.hot)]]

    def disagreements(self):
        done = call(PROGRAM, "status", "--json")
        if done.returncode not in (0, 3):
            return [f"status gave exit {done.returncode}: {done.stderr}"]
        self.status, self.drift = json.loads(done.stdout), done.returncode == 3
        # One that shares the housekeeping CPUs, as `load` may, claims nothing.
        partitions = [p for p in self.status["partitions"] if self.cpus[0] not in p["cpus"]]
        active = [p for p in partitions if not p["adopted"] or p["adopted"]["running"]]
        found = self.judge.intruders(active) if active else {}
        faults, all_well = [], len(active) == len(partitions)
        for partition in active:
            name, wrong = partition["name"], self.program_faults(partition)
            if "its program is not running" in wrong and not self.interrupted and not self.offline:
                faults.append(f"{name} keeps its CPUs, though its program has ended")
            wrong += found[name]
            if partition["holds"] or self.status["holds"]:
                faults += [f"status says that {name} holds, but: {fault}" for fault in wrong]
            all_well &= not wrong and not partition["to_restart"]
        if self.status["holds"] and sum(int(judge.read(pool)) for pool in POOLS) != sum(
                partition["hugepages_bytes"] >> 21 for partition in self.status["partitions"]):
            faults.append("status says that it holds, but the pools of huge pages differ")
        if self.drift and all_well and not self.offline and not self.interrupted:
            faults.append(f"status sees drift that repair does not mend: {self.status['problems']}")
            self.quietcore("repair")
        return faults

    def soon(self, find_faults):
        """keep and the processes that wait for adopted programs act a moment later."""
        if not until(lambda: not find_faults(), SOON):
            faults = find_faults()
            require(not faults, "\n".join(faults))

    def step(self):
        began, outcome = time.monotonic(), None
        while outcome is None:
            kind, = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            outcome = getattr(self, kind)()
        self.check_services()
        self.soon(self.disagreements)
        self.counts[kind].update(steps=1, refused=not outcome, seconds=time.monotonic() - began)

    def cycle_cpus(self):
        for cpu in self.cpus[1:]:
            write(cpu_file(cpu), 0)
            write(cpu_file(cpu), 1)

    def prepare(self):
        self.services, self.hosted = start_services(), start_hosted()
        # Hotplug itself changes managed IRQs and some kernel threads, mostly the first time.
        self.cycle_cpus()
        first = settled_state()
        self.cycle_cpus()
        self.excused = tuple(line.rpartition(": ")[0] for line in judge.differences(first))
        self.before = settled_state()
        self.judge = QuickJudge()
        self.judge.learn_kernel_threads()
        self.pins = {tid: os.sched_getaffinity(tid) for tid in (1, *self.judge.kernel)
                     if not judge.read(f"/proc/{tid}/comm").startswith("kworker")
                     and not any(f"'{tid} (" in line for line in self.excused)}

    def finish(self):
        self.cpu_on()
        self.keep_stop()
        require(self.quietcore("teardown"), "the last teardown failed")
        self.check_services()
        for service in self.services:
            self.job("restart", service)
        self.check_services()
        self.soon(lambda: [line for line in lasting_differences(self.before)
                           if not line.startswith(self.excused) and not is_of_one_start(line)]
                  + [f"process {name} is left" for name in our_processes()])

    def replay(self):
        return "\n".join([
            "#!/bin/bash", f"# Seed {self.seed}. Run it in a fresh guest of the same shape.",
            f"PYTHONPATH={ROOT}/tests python3 -m guest.walk --prepare",
            'main() { systemctl show -P MainPID "$1"; }', "set -x", *self.script,
            "quietcore status --verbose"])

    def table(self):
        rows = [f"{kind:16}{count['steps']:6}{count['refused']:9}"
                f"{count['seconds'] / count['steps']:9.2f}"
                for kind, count in sorted(self.counts.items())]
        return "\n".join([f"{'step':16}{'count':>6}{'refused':>9}{'seconds':>9}", *rows])

    def run(self, steps):
        """Gives what went wrong, or None."""
        self.prepare()
        began, number = time.monotonic(), 0
        try:
            for number in range(1, steps + 1):
                self.script.append(f"# step {number}")
                self.step()
                if number % 50 == 0 or number == steps:
                    pace = (time.monotonic() - began) / number
                    print(f"seed {self.seed}: step {number}, {pace:.2f} s a step", flush=True)
            self.script.append("# the end")
            self.finish()
        except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
            return (f"{self.replay()}\n\nkeep's last lines:\n{judge.read(KEEP_LOG)[-1500:]}\n\n"
                    f"Seed {self.seed} failed after step {number} began: {error}")
        finally:
            print(self.table(), flush=True)
            self.clear()
        return None

    def clear(self):
        if self.keep:
            self.end_keep(signal.SIGKILL)
        self.cpu_on()
        call(PROGRAM, "teardown")
        for service in self.services:
            service.clear()
            (UNITS / f"{service.unit}.d/quick.conf").unlink()
        for program in self.hosted.values():
            program.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--prepare", action="store_true",
                        help="only start the services, for a replay")
    options = parser.parse_args()
    walk = Walk(options.seed)
    if options.prepare:
        walk.prepare()
    elif failure := walk.run(options.steps):
        sys.exit(failure)
    else:
        print(f"seed {options.seed}: {options.steps} steps, 0 differences")


if __name__ == "__main__":
    main()
