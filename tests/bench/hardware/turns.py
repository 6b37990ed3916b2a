"""Takes the turns: each way once in every round, in shuffled order, beside one load."""
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.hardware.meters import METERS
from bench.hardware.processes import Failure, running
from bench.hardware.ways import WAYS, NotInForce, in_force, verify_machine

SETTLE_S = 1
ATTEMPTS = 3
# Settling, setting up, tearing down and starting the meters, on average.
OVERHEAD_S = 4


@dataclass
class Turn:
    results: dict  # by the meter's name
    busy_cpus: float  # of the load


@dataclass
class Record:
    rounds: list = field(default_factory=list)  # each from way to turn, in the order taken
    repeats: list = field(default_factory=list)
    cut_short: str = ""


class Load:
    def __init__(self, child):
        self.child = child
        self.pids = list(map(int, child.stdout.readline().split()))

    def check_alive(self):
        if not self.pids or self.child.poll() is not None:
            raise self.child.failure()

    def cpu_seconds(self):
        self.check_alive()
        stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in self.pids]
        ticks = sum(int(value) for stat in stats for value in stat.split()[11:15])
        return ticks / os.sysconf("SC_CLK_TCK")

    def verify(self, way, job):
        self.check_alive()
        for pid in self.pids:
            cpus = os.sched_getaffinity(pid)
            # A change of cpuset may add isolcpus= CPUs, to which the kernel never sends a task.
            if cpus & job.everywhere != way.load_cpus(job):
                raise NotInForce(f"the load had CPUs {sorted(cpus)}")


@contextmanager
def busy_host():
    with running(sys.executable, "-B", "-m", "bench.hardware.load",
                 stdout=subprocess.PIPE) as child:
        yield Load(child)


def expected_seconds(job):
    return job.turns * len(WAYS) * (len(METERS) * job.seconds + OVERHEAD_S)


def result_path(job, way, meter, number):
    return job.folder / "turns" / f"{way.name}-{meter.__name__}-{number:02}.json"


def remove_unfinished(job, record):
    """The page leaves these results out, and one may be half written."""
    for way in WAYS:
        for meter in METERS:
            result_path(job, way, meter, len(record.rounds) + 1).unlink(missing_ok=True)


def take_turn(way, job, load, number):
    results = {}
    with in_force(way, job) as owner:
        time.sleep(SETTLE_S)
        verify_machine(way, job, owner)
        load.verify(way, job)
        began = time.monotonic()
        used = load.cpu_seconds()
        for meter in random.sample(METERS, len(METERS)):
            results[meter.__name__] = meter(way, job, result_path(job, way, meter, number))
        busy_cpus = (load.cpu_seconds() - used) / (time.monotonic() - began)
        verify_machine(way, job, owner)
        load.verify(way, job)
    return Turn(results, busy_cpus)


def take_sound_turn(way, job, load, record):
    number = len(record.rounds) + 1
    for _ in range(ATTEMPTS):
        print(f"Turn {number} of {job.turns}: {way.name}", flush=True)
        try:
            return take_turn(way, job, load, number)
        except NotInForce as reason:
            record.repeats.append(f"Turn {number} of {way.name} was discarded: {reason}.")
            print(record.repeats[-1], flush=True)
    raise Failure(f"the way '{way.name}' was not in force in {ATTEMPTS} attempts running.")


def take_all(job, record):
    with busy_host() as load:
        for _ in range(job.turns):
            order = random.sample(WAYS, len(WAYS))
            record.rounds.append({way: take_sound_turn(way, job, load, record) for way in order})
