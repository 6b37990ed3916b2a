"""The gain that explain foresees beside the measured one, and experiment adopt's false alarms.

No partition can be made here, so plain affinity stands in: the program gets the last CPU, and its
client and its neighbours the others. trying.py does the same with partitions, in a guest.
"""
import json
import os
import random
from pathlib import Path

import freezing
from bench.explaining import SERVER_CPU, SPARE_CPU, loaded_redis, running, test_case
from bench.figures import output, show
from explaining import PATIENT
from support import PROGRAM, children_of

ALL = os.sched_getaffinity(0)
ROUNDS, TRIAL_S = 6, 1.5
CONTROLS = 20
SUBJECTS = {name: freezing.UNDISTURBED[name]
            for name in ("Redis", "nginx", "PostgreSQL", "Node", "JVM", "Python", "a batch job")}


def pin(pid, cpus, with_children=True):
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            os.sched_setaffinity(int(task.name), cpus)
        except ProcessLookupError:
            continue
    for child in children_of(pid) if with_children else []:
        pin(child, cpus)


def lost_in(result):
    """As a share of the watch."""
    causes = [cause for cause in result["causes"] if not cause.get("observer")]
    return sum(cause["lost_ns"] for cause in causes) / result["duration_ns"]


def compare(name, foreseen, measured):
    show(f"{name}: could be removed, %", 100 * foreseen)
    show(f"{name}: measured gain, %", 100 * measured)


def with_affinity(case, name):
    subject = SUBJECTS[name](case)
    for _ in range(2 * len(ALL)):
        case.start(PATIENT, "spin", 600000)
    results = {False: [], True: []}
    for _ in range(ROUNDS):
        for is_isolated in random.sample([False, True], 2):
            pin(os.getpid(), ALL - {SERVER_CPU} if is_isolated else ALL)
            pin(subject.process.pid, {SERVER_CPU} if is_isolated else ALL)
            explain = case.watch(subject.process.pid)
            subject.work(TRIAL_S)
            results[is_isolated].append(case.conclude(explain))
    pin(os.getpid(), ALL, with_children=False)
    free = [result for result in results[False] if result["advice_basis"] == "stalls"]
    compare(name,
            sum(each["removable_ns"] for each in free) / sum(each["lost_ns"] for each in free),
            1 - sum(map(lost_in, results[True])) / sum(map(lost_in, results[False])))


def controls(folder):
    with loaded_redis(folder, 5, SPARE_CPU) as (pid, _, _), running(PATIENT, "spin", 900000):
        pin(pid, ALL)
        results = [json.loads(output("sh", "-c", '"$@" 2>/dev/null; [ $? -ne 1 ]', "sh", PROGRAM,
                                     "experiment", "adopt", pid, "--control", "--budget", "10s",
                                     "--json")) for _ in range(CONTROLS)]
    assert all(result["valid"] and result["rounds"] >= result["rounds_needed"]
               for result in results)
    show(f"Both sides free: runs of {CONTROLS} that say helps or harms",
         sum(result["outcome"] != "unclear" for result in results), 1)


def run(folder):
    for name in SUBJECTS:
        with test_case() as case:
            with_affinity(case, name)
    controls(folder)
