"""What explain adds to a busy Redis, beside perf sched record, and to a bystander; its memory; and
how often it raises a false alarm.

This kind of machine drifts by more than is to be measured. So each watched spell is held against
the unwatched ones just before and after it, and the figure is the median of many such turns.
"""
import json
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import freezing
from bench.figures import output, show
from support import BUILD, PROGRAM, children_of

SPARE_CPU, SERVER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
TURNS = int(os.environ.get("TURNS", 100))
SLICES, SLICE_S = 5, 0.015
SETTLING_S = 0.1
CALM_RUNS, CALM_S = 20, 1
LOADS = [("1 client on its CPU", 1, SERVER_CPU), ("1 client", 1, SPARE_CPU),
         ("50 clients", 50, SPARE_CPU)]
CHORES = {"fault": "a page fault", "call": "a system call", "poll": "epoll_wait",
          "receive": "a write and a read on a socket", "near": "two switches on one CPU",
          "far": "two switches across CPUs"}
CROWD_S = 30


@contextmanager
def running(*command, **options):
    """A process that gets Ctrl-C at the end of the block."""
    options.setdefault("stdout", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def redis(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with running("taskset", "-c", SERVER_CPU, "redis-server", "--bind", "127.0.0.1", "--port", port,
                 "--save", "", "--dir", folder, stdout=subprocess.PIPE) as server:
        assert any("Ready to accept" in line for line in server.stdout), "Redis did not start"
        yield server.pid, port


@contextmanager
def control(*_):
    """Nothing, for as long as explain takes to start. What it seems to add is the noise."""
    time.sleep(0.1)
    yield


@contextmanager
def explain(pid, folder, *options):
    with running(PROGRAM, "explain", pid, "--duration", "1h", "--output", folder / "explain.json",
                 *options, stderr=subprocess.PIPE) as process:
        assert "watching" in process.stderr.readline()
        yield process
    result = json.loads((folder / "explain.json").read_text())
    assert result["traced"] and not result["lost_events"], result["notes"]


@contextmanager
def perf(pid, folder):
    # -p keeps it from recording others' programs. Its command starts once the events are on.
    # Without build IDs it ends at once, so the machine drifts less before the next spell.
    with running("taskset", "-c", SPARE_CPU, "perf", "sched", "record", "-o", folder / "perf.data",
                 "--no-buildid", "--no-bpf-event", "-p", pid, "sh", "-c", "echo; exec sleep 600",
                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline(), "perf sched record did not start"
        yield process
        assert process.poll() is None, "perf sched record ended early"


def info(connection, sections):
    connection.sendall(f"INFO {sections}\r\n".encode())
    return dict(re.findall(r"(\w+):([\d.]+)", connection.recv(1 << 16).decode()))


def us_a_request(connection):
    """The server's CPU time for each request, in a few slices of time."""
    def counts():
        now = info(connection, "stats cpu")
        used_s = float(now["used_cpu_sys"]) + float(now["used_cpu_user"])
        time.sleep(SLICE_S)
        return used_s, int(now["total_commands_processed"])
    marks = [counts() for _ in range(SLICES + 2)][1:]
    return median(1e6 * (end[0] - start[0]) / max(end[1] - start[1], 1)
                  for start, end in zip(marks, marks[1:]))


def turn(watch, measure):
    """What measure gives unwatched, and what the watch adds to that, in percent."""
    before = measure()
    with watch:
        time.sleep(SETTLING_S)
        watched = measure()
    usual = (before + measure()) / 2
    return usual, 100 * (watched / usual - 1)


def show_with_interval(label, statistic, turns, target=None):
    """With the 95% interval of a bootstrap over the turns."""
    again = sorted(statistic(random.choices(turns, k=len(turns))) for _ in range(1000))
    show(f"{label} ({again[25]:.2f} to {again[974]:.2f})", statistic(turns), target)


@contextmanager
def loaded_redis(folder, clients, cpu):
    """Its PID, a connection to it, and the process that loads it."""
    with redis(folder) as (pid, port), socket.create_connection(("127.0.0.1", port)) as connection:
        with running("taskset", "-c", cpu, "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q",
                     "-l", "-t", "get", "-c", clients, "-n", 10**7) as load:
            yield pid, connection, load


def beside_redis(folder, label, clients, cpu):
    def added(watcher):
        return lambda turns: median(each[watcher][1] for each in turns)
    watchers = [control, explain, perf]
    # With many clients it seldom sleeps, so both watchers add little more than the noise.
    count = TURNS * (3 if clients > 1 else 1)
    with loaded_redis(folder, clients, cpu) as (pid, connection, _):
        turns = [{watcher: turn(watcher(pid, folder), lambda: us_a_request(connection))
                  for watcher in random.sample(watchers, len(watchers))} for _ in range(count)]
    show(f"Redis, {label}: us of CPU a request", median(each[control][0] for each in turns))
    for watcher in watchers:
        show_with_interval(f"Redis, {label}: {watcher.__name__} adds, %", added(watcher), turns)
    show_with_interval(f"Redis, {label}: explain over perf",
                       lambda turns: added(explain)(turns) / added(perf)(turns), turns, 0.5)


@contextmanager
def bystander():
    """A function that has it do a chore."""
    def chore_ns(chore):
        print(chore, file=process.stdin, flush=True)
        return float(process.stdout.readline())
    with running(BUILD / "bench/bystander", SERVER_CPU, SPARE_CPU, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as process:
        yield chore_ns


def beside_a_bystander(folder):
    with redis(folder) as (pid, _), bystander() as chore_ns:
        for chore, label in CHORES.items():
            turns = [turn(explain(pid, folder), lambda: chore_ns(chore)) for _ in range(TURNS // 3)]
            show(f"Bystander, {label}: ns", median(usual for usual, _ in turns))
            show_with_interval(f"Bystander, {label}: explain adds, %", median,
                               [added for _, added in turns], 2)


def beside_an_unwatched_redis(folder):
    for label, clients, cpu in LOADS:
        with redis(folder) as (pid, _), loaded_redis(folder, clients, cpu) as (_, connection, _):
            show_with_interval(f"Bystander, Redis with {label}: explain adds, %", median,
                               [turn(explain(pid, folder), lambda: us_a_request(connection))[1]
                                for _ in range(TURNS)], 2)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def while_unwinding(case):
    """The two largest programs at hand. The pages that the two processes share count twice."""
    subjects = [freezing.node(case, "--perf-basic-prof"), freezing.java(case)]
    explain = case.watch(*(subject.process.pid for subject in subjects))
    for subject in subjects * 5:
        subject.work(0.3)
        subject.disturb()
    unwinder_mib = peak_mib(*children_of(explain.pid))
    explain.send_signal(signal.SIGINT)
    assert json.loads(explain.stdout.read())["freezes"][0]["stack"]
    show("Node and a JVM: peak MiB of the unwinder", unwinder_mib)
    show("Node and a JVM: with explain's own",
         unwinder_mib + os.wait4(explain.pid, 0)[2].ru_maxrss / 1024, 128)


def shootdowns(case):
    subject = freezing.quoter("tlb")(case)
    ratios = []
    for _ in range(9):
        result, account_ns = case.observe(subject)
        ratios.append(sum(cause["lost_ns"] for cause in result["causes"]
                          if cause["name"] == "TLB shootdown") / account_ns)
    show(f"TLB shootdowns over the program's account ({min(ratios):.2f} to {max(ratios):.2f})",
         median(ratios), 1.1, 0.9)


def false_alarms(case, name):
    subject = freezing.UNDISTURBED[name](case)
    alarms = [said[0] for _ in range(CALM_RUNS) if (said := case.undisturbed(subject, CALM_S))]
    show(f"Undisturbed, {name}: runs of {CALM_RUNS} with a freeze or a command", len(alarms), 1)
    for alarm in alarms:
        print(f"    {alarm.get('length_ns', 0) / 1e6:.1f} ms, {alarm['cause']}: {alarm['name']}")


@contextmanager
def test_case():
    """The tests' subjects need one, for their folder and their end."""
    case = freezing.FreezeCase()
    case.setUp()
    try:
        yield case
    finally:
        case.doCleanups()


def among_a_thousand_threads(folder):
    with running(BUILD / "patient", "crowd", 1000, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as crowd:
        crowd.stdout.readline()
        for seconds in (CROWD_S // 6, CROWD_S):
            began = time.monotonic()
            output("time", "-v", "-o", folder / "usage", PROGRAM, "explain", crowd.pid, "--json",
                   "--duration", f"{seconds}s", "--output", folder / "crowd.html",
                   stderr=subprocess.DEVNULL)
            usage = dict(re.findall(r"\t(.*): (.*)", (folder / "usage").read_text()))
            used = float(usage["User time (seconds)"]) + float(usage["System time (seconds)"])
            show(f"1,000 threads for {seconds} s: peak MiB",
                 int(usage["Maximum resident set size (kbytes)"]) / 1024, 64)
            show(f"1,000 threads for {seconds} s: its own % of a CPU",
                 100 * used / (time.monotonic() - began))


def run():
    with tempfile.TemporaryDirectory() as scratch:
        for load in LOADS:
            beside_redis(Path(scratch), *load)
        beside_a_bystander(Path(scratch))
        beside_an_unwatched_redis(Path(scratch))
        among_a_thousand_threads(Path(scratch))
    with test_case() as case:
        while_unwinding(case)
    with test_case() as case:
        shootdowns(case)
    for name in freezing.UNDISTURBED:
        with test_case() as case:
            false_alarms(case, name)
