"""What keep costs while idle among 2,000 processes, how soon it places a thread, and in a guest
how soon it repairs."""
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.figures import missed, output, show
from support import BUILD, PROGRAM

IN_GUEST = bool(os.environ.get("QUIETCORE_GUEST"))
SPEC = "[machine]\ntune = all\n" if IN_GUEST else "[machine]\nscope = own\n"
WHERE = "machine scope, emulated" if IN_GUEST else "own scope"
RULE = "[threads hot]\nmatch = hot\ncpus = each\nfifo = 1\n"
IDLE_S = 60
TRIALS = 50


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def mib(pid, file, *keys):
    text = Path(f"/proc/{pid}/{file}").read_text()
    return sum(int(re.search(rf"{key}:\s+(\d+)", text)[1]) for key in keys) / 1024


def idle_cost(keeper, placer):
    time.sleep(3)
    began, used = time.monotonic(), cpu_seconds(keeper.pid) + cpu_seconds(placer)
    time.sleep(IDLE_S)
    used = cpu_seconds(keeper.pid) + cpu_seconds(placer) - used
    # Emulation slows every instruction, so only the real CPU has a target.
    show(f"keep and the placer, {WHERE}: idle, % of a CPU", 100 * used / (time.monotonic() - began),
         None if IN_GUEST else 0.1)
    peak = mib(keeper.pid, "status", "VmHWM")
    show(f"keep, {WHERE}: peak MiB", peak, 8)
    show(f"keep and what the placer does not share with it, {WHERE}: MiB",
         peak + mib(placer, "smaps_rollup", "Private_Clean", "Private_Dirty"), 8)


def has_priority(pid):
    for tid in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            if os.sched_getparam(int(tid)).sched_priority:
                return True
    return False


def ms_until(condition):
    began = time.monotonic()
    while not condition():
        time.sleep(0.001)
    return 1000 * (time.monotonic() - began)


def start_engine(pipe, *threads):
    """Gives it once it runs, which `run` has taken its own time to bring about."""
    engine = subprocess.Popen([PROGRAM, "run", "--in", "bench", "--exec", "--", BUILD / "engine",
                               pipe, *threads])
    ms_until(lambda: Path(f"/proc/{engine.pid}/comm").read_text() == "engine\n")
    return engine


def placing_times(engine, pipe):
    times = {"born": [], "renamed": [], "restarted": []}

    def order(line, has):
        time.sleep(0.05)
        pipe.write_text(line + "\n")
        return ms_until(lambda: has_priority(engine.pid) == has)
    for _ in range(TRIALS):
        times["born"].append(order("engine start hot", True))
        order("hot rename cold", False)
        times["renamed"].append(order("cold rename hot", True))
        order("hot end", False)
    for _ in range(TRIALS):
        engine.kill()
        engine.wait()
        engine = start_engine(pipe, "hot")
        times["restarted"].append(ms_until(lambda: has_priority(engine.pid)))
    for kind, values in times.items():
        label = f"a thread that is {kind}, {WHERE}: ms until it is placed"
        show(f"{label}, median", statistics.median(values))
        show(f"{label}, slowest of {TRIALS}", max(values), None if IN_GUEST else 100)
    return engine


def forking_cost(placer):
    """Every program that the machine starts is news to the placer."""
    used = cpu_seconds(placer)
    subprocess.run(["sh", "-c", "for i in $(seq 1000); do /bin/true; done"], check=True)
    show(f"the placer, {WHERE}: us for each program that others start",
         (cpu_seconds(placer) - used) * 1000)


def measure(keeper, folder):
    pipe = Path(folder, "pipe")
    os.mkfifo(pipe)
    engine = start_engine(pipe)
    try:
        placer = int(output("pgrep", "--newest", "--exact", "qc-placer"))
        idle_cost(keeper, placer)
        forking_cost(placer)
        engine = placing_times(engine, pipe)
    finally:
        engine.kill()


def slowest_repair():
    times = []
    faults = [("/proc/irq/4/smp_affinity_list", "6"), ("/proc/sys/vm/stat_interval", "1")]
    for path, value in faults * 3:
        time.sleep(2.3)
        Path(path).write_text(value)
        began = time.monotonic()
        while Path(path).read_text().strip() == value:
            time.sleep(0.02)
        times.append(time.monotonic() - began)
    show(f"keep, {WHERE}: slowest of {len(times)} repairs, s", max(times), 2)


if '"up": false' not in output(PROGRAM, "status", "--json"):
    sys.exit("Partitions are up on this machine, and keep would replace them.")
sleepers = subprocess.Popen([sys.argv[1], "2000", "1"], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
assert sleepers.stdout.readline() == b"ready\n"
with tempfile.NamedTemporaryFile("w") as spec, tempfile.TemporaryDirectory() as scratch:
    print(SPEC + "[partition bench]\n" + RULE, file=spec, flush=True)
    with subprocess.Popen([PROGRAM, "keep", spec.name], stderr=subprocess.PIPE,
                          text=True) as keeper:
        try:
            assert any("applied" in line for line in keeper.stderr), "keep needs root"
            measure(keeper, scratch)
            if IN_GUEST:
                slowest_repair()
        finally:
            keeper.terminate()
sys.stdout.flush()
os._exit(bool(missed))  # the sleepers end as their input closes
