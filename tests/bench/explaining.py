"""What explain adds to a busy Redis, beside perf sched record; and its memory."""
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

from bench.figures import output, show
from support import BUILD, PROGRAM

SPARE_CPU, SERVER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
TURNS = int(os.environ.get("TURNS", 40))
SLICES, SLICE_S = 12, 0.025
LOADS = [("1 client on its CPU", 1, SERVER_CPU), ("1 client", 1, SPARE_CPU),
         ("50 clients", 50, SPARE_CPU)]
CROWD_S = 60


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
def nothing(*_):
    yield


def control(*_):
    """Nothing again. What it seems to add is the noise."""
    return nothing()


@contextmanager
def explain(pid, folder):
    with running(PROGRAM, "explain", pid, "--duration", "1h", "--output", folder / "explain.json",
                 stderr=subprocess.PIPE) as process:
        assert "watching" in process.stderr.readline()
        yield
    result = json.loads((folder / "explain.json").read_text())
    assert result["traced"] and not result["lost_events"], result["notes"]


@contextmanager
def perf(pid, folder):
    # -p keeps it from recording others' programs. Its command starts once the events are on.
    with running("taskset", "-c", SPARE_CPU, "perf", "sched", "record", "-o", folder / "perf.data",
                 "-p", pid, "sh", "-c", "echo; exec sleep 600", stdout=subprocess.PIPE,
                 stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline(), "perf sched record did not start"
        yield


def us_a_request(connection):
    """The server's CPU time for each request, in a few slices of time."""
    def counts():
        connection.sendall(b"INFO stats cpu\r\n")
        info = dict(re.findall(r"(\w+):([\d.]+)", connection.recv(1 << 16).decode()))
        used_s = float(info["used_cpu_sys"]) + float(info["used_cpu_user"])
        time.sleep(SLICE_S)
        return used_s, int(info["total_commands_processed"])
    marks = [counts() for _ in range(SLICES + 2)][1:]
    return [1e6 * (end[0] - start[0]) / max(end[1] - start[1], 1)
            for start, end in zip(marks, marks[1:])]


def beside_redis(folder, label, clients, cpu):
    watchers = [nothing, control, explain, perf]
    slices = {watcher: [] for watcher in watchers}
    with redis(folder) as (pid, port), socket.create_connection(("127.0.0.1", port)) as connection:
        with running("taskset", "-c", cpu, "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q",
                     "-l", "-t", "get", "-c", clients, "-n", 10**7):
            for _ in range(TURNS):
                for watcher in random.sample(watchers, len(watchers)):
                    with watcher(pid, folder):
                        slices[watcher] += us_a_request(connection)
    usual = {watcher: median(slices[watcher]) for watcher in watchers}
    added = {watcher: 100 * (usual[watcher] / usual[nothing] - 1) for watcher in watchers}
    show(f"Redis, {label}: us of CPU a request", usual[nothing])
    for watcher in watchers[1:]:
        show(f"Redis, {label}: {watcher.__name__} adds, %", added[watcher])
    show(f"Redis, {label}: explain over perf", added[explain] / added[perf], 0.5)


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
        among_a_thousand_threads(Path(scratch))
