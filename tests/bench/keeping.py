"""What keep costs while idle among 2,000 processes, and in a guest how soon it repairs."""
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.figures import missed, output, show
from support import PROGRAM

IN_GUEST = bool(os.environ.get("QUIETCORE_GUEST"))
SPEC = "[machine]\ntune = all\n" if IN_GUEST else "[machine]\nscope = own\n"
WHERE = "machine scope, emulated" if IN_GUEST else "own scope"
IDLE_S = 60


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def idle_cost(keeper):
    time.sleep(3)
    began, used = time.monotonic(), cpu_seconds(keeper.pid)
    time.sleep(IDLE_S)
    share = 100 * (cpu_seconds(keeper.pid) - used) / (time.monotonic() - began)
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{keeper.pid}/status").read_text())[1])
    # Emulation slows every instruction, so only the real CPU has a target.
    show(f"keep, {WHERE}: idle, % of a CPU", share, None if IN_GUEST else 0.1)
    show(f"keep, {WHERE}: peak MiB", peak / 1024, 8)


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
with tempfile.NamedTemporaryFile("w") as spec:
    print(SPEC + "[partition bench]", file=spec, flush=True)
    with subprocess.Popen([PROGRAM, "keep", spec.name], stderr=subprocess.PIPE,
                          text=True) as keeper:
        try:
            assert any("applied" in line for line in keeper.stderr), "keep needs root"
            idle_cost(keeper)
            if IN_GUEST:
                slowest_repair()
        finally:
            keeper.terminate()
sys.stdout.flush()
os._exit(bool(missed))  # the sleepers end as their input closes
