"""A busy host's work, until it gets SIGTERM. No part of it is pinned, and none leaves a file."""
import mmap
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from bench.hardware.processes import end_with

MAPPED_MIB = 32
WRITTEN_KIB = 256
WRITES_A_SECOND = 10
LONGEST_BURST_S = 0.02
CPUS_FOR_EACH_OTHER_WORKER = 4


def file_folder():
    """Not /tmp, which is often in memory and would cause no disk interrupts."""
    return os.environ.get("TMPDIR") or "/var/tmp"


def rest():
    time.sleep(random.uniform(0, LONGEST_BURST_S))


def compute():
    until = time.monotonic() + random.uniform(0, LONGEST_BURST_S)
    while time.monotonic() < until:
        pass
    rest()


def touch_memory():
    with mmap.mmap(-1, MAPPED_MIB << 20, flags=mmap.MAP_PRIVATE) as memory:
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1
    rest()


def start_process():
    subprocess.run(["true"], check=True)
    rest()


def write_file():
    with tempfile.TemporaryFile(dir=file_folder()) as file:
        file.write(os.urandom(WRITTEN_KIB << 10))
        file.flush()
        os.fsync(file.fileno())
    time.sleep(1 / WRITES_A_SECOND)


def workers_for(cpu_count):
    """How many processes repeat each step."""
    some = max(cpu_count // CPUS_FOR_EACH_OTHER_WORKER, 1)
    return {compute: cpu_count, touch_memory: some, start_process: some, write_file: 1}


def describe(cpu_count):
    counts = workers_for(cpu_count)
    return (f"{sum(counts.values())} processes, none pinned: {counts[compute]} computing in bursts "
            f"for half of the time, {counts[touch_memory]} filling and freeing {MAPPED_MIB} MiB, "
            f"{counts[start_process]} starting short programs, and {counts[write_file]} writing "
            f"and syncing up to {WRITTEN_KIB * WRITES_A_SECOND / 1024:g} MiB a second")


def start_worker(step):
    parent = os.getpid()
    pid = os.fork()
    if pid:
        return pid
    try:
        end_with(parent, signal.SIGKILL)
        while True:
            step()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def main():
    # If memory runs out, the load goes before anything of the user's.
    Path("/proc/self/oom_score_adj").write_text("1000")
    endings = {signal.SIGTERM, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    counts = workers_for(len(os.sched_getaffinity(0)))
    workers = [start_worker(step) for step, count in counts.items() for _ in range(count)]
    print(*workers, flush=True)
    ending = signal.sigwait(endings)
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    if ending == signal.SIGCHLD:
        sys.exit("a process of the load ended or was stopped.")


if __name__ == "__main__":
    main()
