"""The instructions that explain and perf sched record add to a request, and explain to a bystander.

It runs in a guest whose clock counts instructions, and so does not drift as a real machine does.
Its CPUs share that clock, so a count has the client's side of a request as well as the server's.
"""
import os
import signal
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bench import explaining
from bench.explaining import (CHORES, LOADS, bystander, control, info, loaded_redis, perf, redis,
                              show_with_interval)
from bench.figures import missed, output, show
from support import children_of

# redis-benchmark adds up its figures four times a second. With one client, perf's buffer would not
# last much longer than that. With many, there is less to count.
SHORT_S, LONG_S = 0.25, 0.75
SETTLING_S = 0.25
SPELLS = 3
ROUNDS_OF_ONE, ROUNDS_OF_MANY = 3, 12


def explain(pid, folder):
    """The CPUs take turns on the clock, and each turn of the other one would pass for a stall."""
    return explaining.explain(pid, folder, "--threshold", "20ms")


@contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def readers(watch, process):
    """No request waits for what they do with the records. perf would end if its child stopped."""
    if watch is control:
        return []
    return [process.pid, *(children_of(process.pid) if watch is explain else [])]


def a_request(connection, pids, seconds):
    time.sleep(SETTLING_S)
    with stopped(pids):
        first = info(connection, "server stats")
        time.sleep(seconds)
        last = info(connection, "server stats")
    us, requests = (int(last[key]) - int(first[key])
                    for key in ("server_time_usec", "total_commands_processed"))
    return 1000 * us / requests


def beside_redis(folder, label, clients, cpu):
    def count(watch):
        # The load is held while a watcher starts and ends, as emulating it takes long.
        with watch(pid, folder) as watcher:
            load.send_signal(signal.SIGCONT)
            counts = [a_request(connection, readers(watch, watcher), seconds)
                      for _ in range(SPELLS)]
            load.send_signal(signal.SIGSTOP)
        return median(counts)

    def added_by(watcher):
        return lambda rounds: median(each[watcher] for each in rounds)
    seconds, times = (LONG_S, ROUNDS_OF_MANY) if clients > 1 else (SHORT_S, ROUNDS_OF_ONE)
    with loaded_redis(folder, clients, cpu) as (pid, connection, load), stopped([load.pid]):
        counts = list(map(count, [control, explain, control, perf] * times + [control]))
    # Many clients may fall into another rhythm, so a count is held against those beside it.
    usual = counts[::2]
    added = [watched - (before + after) / 2
             for before, watched, after in zip(usual, counts[1::2], usual[1:])]
    rounds = [{explain: ours, perf: theirs} for ours, theirs in zip(added[::2], added[1::2])]
    show(f"Counted, {label}: instructions", median(usual))
    for watcher in (explain, perf):
        show(f"Counted, {label}: {watcher.__name__} adds", added_by(watcher)(rounds))
    show_with_interval(f"Counted, {label}: explain over perf",
                       lambda rounds: added_by(explain)(rounds) / added_by(perf)(rounds),
                       rounds, 0.5)


def beside_a_bystander(folder):
    with redis(folder) as (pid, _), bystander() as do_chore:
        usual = {chore: do_chore(chore) for chore in CHORES}
        with explain(pid, folder) as watcher:
            for chore, label in CHORES.items():
                do_chore(chore)
                with stopped(readers(explain, watcher)):
                    added = do_chore(chore) - usual[chore]
                show(f"Counted, {label}: instructions", usual[chore])
                show(f"Counted, {label}: explain adds, %", 100 * added / usual[chore], 2)


output("busybox", "ip", "link", "set", "lo", "up")
# A new file system would go on filling its tables in the background.
output("mount", "-o", "remount,noinit_itable", "/")
with tempfile.TemporaryDirectory() as scratch:
    for each in LOADS:
        beside_redis(Path(scratch), *each)
    beside_a_bystander(Path(scratch))
sys.exit(bool(missed))
