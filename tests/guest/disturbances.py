"""Counts what disturbs a pinned loop, from /proc alone, and names it from the kernel's trace."""
import os
import re
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

IPIS = {"RES", "CAL", "TLB", "IWI"}
TRACEFS = Path("/sys/kernel/tracing")
# Each tracepoint, with where its text names the source.
SOURCES = {
    "sched/sched_switch": ("task", r"next_comm=(.*) next_pid"),
    "workqueue/workqueue_execute_start": ("work", r"function (\S+)"),
    "timer/timer_expire_entry": ("timer", r"function=(\S+)"),
    "csd/csd_function_entry": ("call", r"func=([^ ,]+)"),
    "irq/irq_handler_entry": ("device", r"name=(.*)"),
    "irq_vectors/reschedule_entry": ("ipi", r"(reschedule)"),
    "irq_vectors/irq_work_entry": ("ipi", r"(irq_work)"),
}


class Unpinned(Exception):
    pass


def interrupts(cpu):
    heading, *lines = Path("/proc/interrupts").read_text().splitlines()
    names = heading.split()
    column = 1 + names.index(f"CPU{cpu}")
    rows = [line.split() for line in lines]
    return {row[0].rstrip(":"): int(row[column]) for row in rows if len(row) > len(names)}


def totals(pid, cpu):
    """Since boot, and since the loop started. Subtract one from a later one."""
    status = Path(f"/proc/{pid}/status").read_text()
    if (allowed := re.search(r"Cpus_allowed_list:\s+(\S+)", status)[1]) != str(cpu):
        raise Unpinned(f"CPUs {allowed} in {Path(f'/proc/{pid}/cgroup').read_text().split()}")
    rows = interrupts(cpu)
    return Counter(preemptions=int(re.search(r"nonvoluntary_ctxt_switches:\s+(\d+)", status)[1]),
                   devices=sum(count for name, count in rows.items() if name.isdigit()),
                   ipis=sum(rows.get(name, 0) for name in IPIS), ticks=rows["LOC"])


def besides_the_tick(counts):
    return counts["preemptions"] + counts["devices"] + counts["ipis"]


@contextmanager
def tracer(cpu):
    """Gives a function that names what ran on the CPU since it was last called.

    Starting and stopping it interrupt every CPU, as the kernel then patches its own code.
    """
    instance = TRACEFS / "instances/disturbances"
    log = instance / f"per_cpu/cpu{cpu}/trace_pipe"

    def sources():
        found = Counter()
        for line in drain(log):
            for event, (kind, pattern) in SOURCES.items():
                if f" {event.split('/')[1]}: " in line:
                    found[f"{kind} {re.search(pattern, line)[1]}"] += 1
        return found

    instance.mkdir()
    try:
        (instance / "tracing_cpumask").write_text(f"{1 << cpu:x}")
        for event in SOURCES:
            if (instance / "events" / event).exists():
                (instance / "events" / event / "enable").write_text("1")
        yield sources
    finally:
        instance.rmdir()


def drain(pipe):
    descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    chunks = []
    with suppress(BlockingIOError), open(descriptor, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            chunks.append(chunk)
    return b"".join(chunks).decode(errors="replace").splitlines()
