"""Runs the meters, and watches that each measuring thread is where its way puts it."""
import json
import os
import random
import re
import time
from contextlib import suppress
from pathlib import Path

from bench.hardware.processes import quietcore, running
from bench.hardware.ways import NotInForce
from support import BUILD, PROGRAM, children_of

PRIORITY = 80
INTERVAL_US = 1000
HISTOGRAM_US = 100000
SEARCH_EVERY_S = 0.01
LOOK_EVERY_S = 0.2
# A thread that has slept more often than this has begun to measure.
SLEEPS_IN_SETTING_UP = 8


def await_thread(child, find):
    while child.poll() is None:
        with suppress(OSError):
            if tid := find(child.pid):
                return tid
        time.sleep(SEARCH_EVERY_S)
    if child.returncode:
        raise child.failure()
    raise NotInForce("the measuring thread was never seen")


def sampler_of(pid):
    for child in children_of(pid):
        if Path(f"/proc/{child}/comm").read_text().startswith(f"qc{pid}/"):
            return child
    return None


def timer_thread_of(pid):
    """It takes its priority after it has chosen its CPUs."""
    for tid in map(int, os.listdir(f"/proc/{pid}/task")):
        if tid != pid and os.sched_getscheduler(tid) == os.SCHED_FIFO:
            return tid
    return None


def watch(child, tid, cpus):
    """Until the meter ends."""
    looks = []
    while child.poll() is None:
        time.sleep(LOOK_EVERY_S)
        with suppress(ProcessLookupError):
            looks.append(os.sched_getaffinity(tid))
    # 3 is for a result that is marked invalid.
    if child.returncode not in (0, 3):
        raise child.failure()
    if not looks:
        raise NotInForce("the measuring thread was never seen")
    for seen in looks:
        if seen != cpus:
            raise NotInForce(f"the measuring thread had CPUs {sorted(seen)}")


def our_command(mode, way, job):
    if not way.pins:
        settings = [INTERVAL_US, PRIORITY] if mode == "wake" else []
        return [BUILD / "bench/roaming", mode, job.seconds, *settings]
    settings = ["--interval", f"{INTERVAL_US}us", "--fifo", PRIORITY] if mode == "wake" else []
    return [PROGRAM, "measure", mode, "--cpus", job.cpu, "--duration", f"{job.seconds}s",
            *settings, "--json"]


def ours(mode, way, job, path):
    with path.open("w") as file, running(*our_command(mode, way, job), stdout=file) as child:
        watch(child, await_thread(child, sampler_of), way.meter_cpus(job))
    result = json.loads(path.read_text())
    isolation = "machine" if way.isolates else "affinity" if way.pins else "none"
    if not result["valid"]:
        raise NotInForce(result["invalid_reason"])
    if result.get("interrupted"):
        raise NotInForce(f"measure {mode} was interrupted")
    if result["isolation"] != isolation:
        raise NotInForce(f"measure {mode} had the isolation '{result['isolation']}'")
    if way.pins and result["series"][0]["migrations"]:
        raise NotInForce("the pinned thread changed CPU")
    return result


def wake(way, job, path):
    return ours("wake", way, job, path)


def spin(way, job, path):
    return ours("spin", way, job, path)


def release(tid, cpus):
    """Even without --affinity, cyclictest confines its thread, to a CPU or to a node."""
    os.sched_setaffinity(tid, cpus)
    status = Path(f"/proc/{tid}/status").read_text()
    if int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1]) > SLEEPS_IN_SETTING_UP:
        raise NotInForce("cyclictest began before its thread was unpinned")


def cyclictest_command(way, job, path):
    launcher = [PROGRAM, "run", "--exec", "--if-broken", "warn", "--"] if way.isolates else []
    pin = [f"--affinity={job.cpu}"] if way.pins else []
    # It waits for a whole second, which is the time to unpin it. Ours starts at any moment, so
    # without the offset only cyclictest would always wake together with the tick.
    start = f"--secaligned={random.randrange(INTERVAL_US)}"
    return [*launcher, "cyclictest", *pin, start, "--threads=1", f"--interval={INTERVAL_US}",
            f"--priority={PRIORITY}", f"--duration={job.seconds}", f"--histogram={HISTOGRAM_US}",
            "--mlockall", "--default-system", "--quiet", f"--json={path.name}"]


def cyclictest(way, job, path):
    if not way.pins:
        time.sleep(1 - time.monotonic() % 1)
    # It cuts a long path short.
    with running(*cyclictest_command(way, job, path), cwd=path.parent) as child:
        tid = await_thread(child, timer_thread_of)
        if not way.pins:
            release(tid, job.everywhere)
        watch(child, tid, way.meter_cpus(job))
    return quietcore("report", path)


METERS = [wake, cyclictest, spin]
