"""What it costs to leave explain --follow on, beside perf sched record."""
import json
import os
import random
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench.explaining import (SERVER_CPU, SPARE_CPU, TURNS, control, info, loaded_redis, perf,
                              redis, running, show_with_interval)
from bench.figures import output, show
from support import BUILD, PROGRAM, children_of

SETTLING_S, SLICES, SLICE_S = 0.45, 8, 0.02
IDLE_S, BUSY_S = 125, 20
EVENTS, THREADS = 10**7, 10**5
THREADS_A_PROCESS = 250


@contextmanager
def follow(pid, folder, *more):
    """As the template unit runs it."""
    files = [folder / f"follow.{kind}" for kind in ("json", "html", "prom")]
    files[0].unlink(missing_ok=True)
    with running(PROGRAM, "explain", pid, *more, "--follow",
                 *(word for file in files for word in ("--output", file)),
                 stderr=subprocess.PIPE) as process:
        assert "watching" in process.stderr.readline()
        yield process


def costs_of_a_request(connection):
    """The server's CPU time and the wall time, which also shows what the client loses."""
    marks = []
    for _ in range(SLICES + 1):
        now = info(connection, "stats cpu")
        marks.append((float(now["used_cpu_sys"]) + float(now["used_cpu_user"]), time.monotonic(),
                      int(now["total_commands_processed"])))
        time.sleep(SLICE_S)
    return [median((end[kind] - start[kind]) / max(end[2] - start[2], 1)
                   for start, end in zip(marks, marks[1:])) for kind in (0, 1)]


def beside_a_busy_redis(folder):
    watchers = {control: [], follow: [], perf: []}
    with loaded_redis(folder, 50, SPARE_CPU) as (pid, connection, _):
        after = costs_of_a_request(connection)
        for _ in range(TURNS):
            for watcher in random.sample(list(watchers), len(watchers)):
                before = after
                with watcher(pid, folder):
                    time.sleep(SETTLING_S)
                    watched = costs_of_a_request(connection)
                after = costs_of_a_request(connection)
                watchers[watcher].append([100 * (2 * cost / (first + last) - 1)
                                          for cost, first, last in zip(watched, before, after)])
    for kind, label in enumerate(("CPU", "wall time")):
        for watcher, turns in watchers.items():
            show_with_interval(f"50 clients, {label}: {watcher.__name__} adds, %", median,
                               [turn[kind] for turn in turns], 2 if watcher is follow else None)


def family(process):
    return [process.pid, *children_of(process.pid)]


def cpu_seconds(process):
    """With its helpers, living and ended."""
    ended = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return sum(map(int, ended)) / os.sysconf("SC_CLK_TCK") + sum(
        int(path.read_text().split()[0]) / 1e9
        for pid in family(process) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def own_cost(label, pid, folder, seconds, target=None):
    for watcher in (follow, perf):
        with watcher(pid, folder) as process:
            time.sleep(2)
            before = cpu_seconds(process)
            time.sleep(seconds if watcher is follow else BUSY_S)
            used = cpu_seconds(process) - before
        if watcher is follow:
            show(f"{label}: follow's own % of a CPU", 100 * used / seconds, target)
            continue
        show(f"{label}: perf's own % of a CPU", 100 * used / BUSY_S)
        show(f"{label}: perf's file, MiB a day",
             (folder / "perf.data").stat().st_size / 2**20 * 86400 / (BUSY_S + 2))
        (folder / "perf.data").unlink()


def resident_mib(process):
    time.sleep(3)
    return sum(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
               for pid in family(process)) / 1024


def memory(folder):
    """A Redis gives the events and some freezes, and a shell starts the threads."""
    def events():
        process.send_signal(signal.SIGUSR1)
        time.sleep(0.5)
        return json.loads((folder / "follow.json").read_text())["traced_events"]

    def go_on_to(share):
        nonlocal threads
        while threads < share * THREADS:
            print(f"{BUILD}/patient churn {THREADS_A_PROCESS} brief >/dev/null; echo",
                  file=shell.stdin, flush=True)
            shell.stdout.readline()
            threads += THREADS_A_PROCESS
            output("redis-cli", "-p", port, "eval", "for i = 1, 5e6 do end", 0)
        while events() < share * EVENTS:
            output("taskset", "-c", SERVER_CPU, "redis-benchmark", "-p", port, "-q", "-t", "get",
                   "-c", 1, "-n", 50000)
        return resident_mib(process)
    threads = 0
    with redis(folder) as (pid, port), subprocess.Popen(
            ["sh"], text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        with follow(pid, folder, shell.pid) as process:
            early, late = go_on_to(0.1), go_on_to(1)
    show("MiB after 1 million events and 10,000 threads", early)
    show("MiB after 10 million events and 100,000 threads", late, round(early * 1.02, 1))


def run(folder):
    with redis(folder) as (pid, _):
        own_cost("Idle Redis", pid, folder, IDLE_S, 0.2)
    memory(folder)
    with loaded_redis(folder, 50, SPARE_CPU) as (pid, _, _):
        own_cost("50 clients", pid, folder, BUSY_S)
    beside_a_busy_redis(folder)
