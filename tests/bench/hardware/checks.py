"""Finds what the user asks for, and whether this machine can do it. It changes nothing."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.hardware import load
from bench.hardware.meters import PRIORITY
from bench.hardware.processes import Failure, is_set_up, quietcore

CYCLICTEST_OPTIONS = ["--json", "--default-system", "--secaligned"]
MIB_FOR_A_PROCESS = 8


@dataclass
class Job:
    turns: int
    seconds: int
    folder: Path
    cpu: int  # the one that is measured
    core: set  # that CPU and its SMT siblings
    everywhere: set  # what an unpinned program may use
    cyclictest: str  # its name and version


def cpu_list(cpus):
    firsts = [cpu for cpu in sorted(cpus) if cpu - 1 not in cpus]
    lasts = [cpu for cpu in sorted(cpus) if cpu + 1 not in cpus]
    return ",".join(f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts))


def kernel_cpus(name):
    text = Path("/sys/devices/system/cpu", name).read_text()
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)}


def whole_number(name, default, most):
    text = os.environ.get(name) or str(default)
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise Failure(f"{name} must be a whole number from 1 to {most}, and is '{text}'.")
    return int(text)


def check_writable(folder, what):
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        raise Failure(f"cannot write {what} in {folder}: {error.strerror}.") from None


def results_folder():
    name = os.environ.get("RESULTS") or time.strftime("hardware-%Y%m%d-%H%M%S")
    folder = Path(name).absolute()
    if os.path.lexists(folder):
        raise Failure(f"{folder} exists. RESULTS must name a new folder.")
    check_writable(folder.parent, "the page")
    return folder


def cyclictest_version():
    if not shutil.which("cyclictest"):
        raise Failure("cyclictest is missing. Install the package rt-tests.")
    usage = subprocess.run(["cyclictest", "--help"], capture_output=True, text=True).stdout
    for option in CYCLICTEST_OPTIONS:
        if option not in usage:
            raise Failure(f"this cyclictest lacks {option}. rt-tests 2.4 has it.")
    return usage.splitlines()[0]


def usable_cpus():
    cpus = os.sched_getaffinity(0)
    expected = kernel_cpus("online") - kernel_cpus("isolated")
    if not expected <= cpus:
        raise Failure(f"this command may use only CPUs {cpu_list(cpus)}, so nothing that it starts "
                      f"would be unpinned. Start it with `taskset -c {cpu_list(expected)}`.")
    if len(cpus) < 2:
        raise Failure("this needs at least two CPUs that programs may use, on different cores.")
    return cpus


def check_real_time():
    def become_real_time():
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    try:
        subprocess.run(["true"], preexec_fn=become_real_time)
    except subprocess.SubprocessError:
        raise Failure("SCHED_FIFO is refused here, and both tools need it. Use a cpu cgroup that "
                      "has real-time runtime.") from None


def check_memory(cpu_count):
    counts = load.workers_for(cpu_count)
    needed = counts[load.touch_memory] * load.MAPPED_MIB + sum(counts.values()) * MIB_FOR_A_PROCESS
    free_kib = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1]
    if int(free_kib) >> 10 < 2 * needed:
        raise Failure(f"the load may take {needed} MiB of memory, and twice that is not free.")


def core_to_isolate():
    if is_set_up():
        raise Failure("quietcore has something set up already. `quietcore status` shows it, and "
                      "`sudo quietcore teardown` undoes it.")
    try:
        plan = quietcore("setup", "--dry-run", "--load-cpus", "none", "--tune", "all")
    except Failure as failure:
        raise Failure(f"machine scope is not possible here. {failure}") from None
    return set(plan["worker"]["cpus"])


def prepare():
    turns = whole_number("TURNS", 16, 1000)
    seconds = whole_number("DURATION", 5, 3600)
    if os.geteuid():
        raise Failure("this needs root: sudo make bench ONLY=hardware")
    version = cyclictest_version()
    core = core_to_isolate()
    everywhere = usable_cpus()
    check_real_time()
    check_memory(len(everywhere))
    check_writable(load.file_folder(), "the load's files")
    return Job(turns, seconds, results_folder(), min(core), core, everywhere, version)
