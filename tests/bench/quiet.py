"""How often a pinned loop is disturbed beside a busy host, under each way to give it a CPU.

TRACE=1 also names what ran on that CPU. SETTLE is the seconds that the loop runs uncounted.
"""
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from statistics import median

from bench.figures import missed, output, show
from guest import disturbances, judge
from guest.machine import MOUNT, SYSTEMD, V2, movable_irqs

CPU, OTHERS, EVERY_CPU = 3, "0-2", "0-3"
TURNS = int(os.environ.get("TURNS", 5))
SETTLE_S, COUNT_S = int(os.environ.get("SETTLE", 3)), 30
LOOP = ["sh", "-c", "echo $$; while :; do :; done"]
PINNED = ["taskset", "-c", str(CPU)]
TOP_UNITS = ["init.scope", "system.slice", "user.slice"]


@contextmanager
def taskset():
    yield PINNED


@contextmanager
def systemd():
    def allow(cpus):
        for unit in TOP_UNITS:
            output("systemctl", "set-property", "--runtime", unit, f"AllowedCPUs={cpus}")
    allow(OTHERS)
    yield ["systemd-run", "--quiet", "--scope", "--slice", "loop.slice", "--property",
           f"AllowedCPUs={CPU}"]
    # An empty list alone would leave the old one in cgroups that have tasks.
    allow(EVERY_CPU)
    allow("")
    output("systemctl", "revert", *TOP_UNITS, stderr=subprocess.DEVNULL)
    output("systemctl", "daemon-reload")


def threads_on(cpus):
    """Those that can be moved."""
    return [int(re.search(r"\d+", label)[0]) for label, allowed, _ in judge.movable_threads()
            if allowed == cpus]


@contextmanager
def tuna():
    masks = [Path("/proc/irq/default_smp_affinity"), *map(Path, movable_irqs())]
    before = {path: path.read_text() for path in masks}
    output("tuna", "isolate", "--cpus", CPU)
    yield PINNED
    # tuna's own way back, `include`, has hung beside this noise.
    for path, mask in before.items():
        path.write_text(mask)
    while narrowed := threads_on(judge.cpu_set(OTHERS)):
        for tid in narrowed:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(tid, judge.cpu_set(EVERY_CPU))


@contextmanager
def cset():
    output("cset", "shield", "--cpu", CPU, "--kthread", "on")
    yield ["cset", "shield", "--exec", "--"]
    output("cset", "shield", "--reset")
    (MOUNT / "cpuset.sched_load_balance").write_text("1")


PEERS = {"taskset": taskset, "systemd": systemd, "tuna": tuna} if SYSTEMD else {"cset": cset}


@contextmanager
def ours(*options):
    output("quietcore", "setup", "--worker-cpus", CPU, "--load-cpus", "none", *options,
           stderr=subprocess.DEVNULL)
    yield ["quietcore", "run", "--exec", "--"]
    output("quietcore", "teardown", stderr=subprocess.DEVNULL)


@contextmanager
def adopted(cpus):
    """The loop is a service, which adopts itself and then pins itself."""
    script = f'quietcore adopt --unit loop --cpus {cpus} >/dev/null && exec "$@"'
    yield ["systemd-run", "--quiet", "--collect", "--pipe", "--unit", "loop", "--setenv", "PATH",
           "--expand-environment=no", "sh", "-c", script, "sh", *PINNED]
    output("quietcore", "teardown", stderr=subprocess.DEVNULL)


def read_pid(process):
    said = ""
    for line in process.stdout:
        if line.strip().isdigit():
            return int(line)
        said += line
    sys.exit(f"{process.args} did not start the loop:\n{said}")


@contextmanager
def loop(launcher):
    with subprocess.Popen([*launcher, *LOOP], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as process:
        pid = read_pid(process)
        try:
            yield pid
        finally:
            os.kill(pid, signal.SIGKILL)


def count(way):
    # A CPU that is open to everyone gives more events than a guest can read.
    traced = os.environ.get("TRACE") and way is not taskset
    tracer = disturbances.tracer(CPU) if traced else nullcontext(Counter)
    with way() as launcher, loop(launcher) as pid, tracer as sources:
        time.sleep(SETTLE_S)
        sources()
        try:
            before = disturbances.totals(pid, CPU)
            time.sleep(COUNT_S)
            return disturbances.totals(pid, CPU) - before, sources()
        except disturbances.Unpinned as where:
            return where


def spread(values):
    return f"{median(values):g} ({min(values)} to {max(values)})"


def report(name, turns):
    totals = [disturbances.besides_the_tick(counts) for counts, _ in turns]
    kinds = [f"{kind} {spread([counts[kind] for counts, _ in turns])}"
             for kind in ("preemptions", "devices", "ipis", "ticks")]
    print(f"{name:22}{spread(totals):22}{', '.join(kinds)}")
    seen = sum((sources for _, sources in turns), Counter())
    for source, times in seen.most_common(12):
        print(f"{'':22}{times / len(turns):8.1f} a turn: {source}")
    return median(totals)


def take_turns(ways, results):
    for _ in range(TURNS):
        for name in random.sample(list(ways), len(ways)):
            while isinstance(turn := count(ways[name]), disturbances.Unpinned):
                print(f"{name}: the loop had {turn}, so that turn is repeated")
                if name not in PEERS:
                    missed.append(f"{name} keeps the loop on its CPU")
            results[name].append(turn)


def run():
    results = defaultdict(list)
    ways = {**PEERS, "setup": ours}
    if V2:
        ways["tune all"] = partial(ours, "--tune", "all")
        ways["adopted"] = partial(adopted, CPU)
        ways["adopted, balanced"] = partial(adopted, f"{CPU - 1}-{CPU}")
    take_turns(ways, results)
    # Last, as the timers that it evicts would stay away in the others' turns too.
    if V2:
        take_turns({"and cycle-cpus": partial(ours, "--tune", "all,cycle-cpus")}, results)
    print(f"Linux {os.uname().release}: disturbances in {COUNT_S} s besides the tick, as the",
          f"median and range of {TURNS} turns")
    usual = {name: report(name, results[name]) for name in dict.fromkeys([*ways, *results])}
    rival = "tuna" if SYSTEMD else "cset"
    show(f"setup over {rival}", usual["setup"] / usual[rival], 1)
    if V2:
        show("adopted over tuna", usual["adopted"] / usual[rival], 1)
        preemptions = median(counts["preemptions"] for counts, _ in results["tune all"])
        show("tune all: preemptions", preemptions, 0)
        show("tune all over systemd", usual["tune all"] / usual["systemd"], 0.05)


with subprocess.Popen([Path(__file__).with_name("noise.sh")]) as noise:
    try:
        run()
    finally:
        noise.terminate()
sys.exit(bool(missed))
