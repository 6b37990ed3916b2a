#!/usr/bin/env python3
"""A worker for `quietcore experiment placement`: it times equal units of work, in milliseconds.

The samples go to stdout, or to the file that is named. The heading gives their unit.
With --spikes FILE it also saves its slowest units, for `quietcore explain --spikes FILE`.
"""
import argparse
import heapq
import math
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

UNITS = 1000
SPIKES = 20


class Unit(NamedTuple):
    start_ns: int
    length_ns: int


def time_one_unit() -> Unit:
    began = time.monotonic_ns()
    sum(math.sqrt(step) for step in range(10_000))
    return Unit(began, time.monotonic_ns() - began)


def save_spikes(units: list[Unit], path: Path) -> None:
    slowest = heapq.nlargest(SPIKES, units, key=lambda unit: unit.length_ns)
    tid = threading.get_native_id()
    rows = [f"{unit.start_ns},{unit.length_ns},{tid}\n" for unit in sorted(slowest)]
    path.write_text("start_ns,length_ns,tid\n" + "".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="?", type=Path)
    parser.add_argument("--spikes", type=Path, metavar="FILE")
    arguments = parser.parse_args()

    units = [time_one_unit() for _ in range(UNITS)]  # no I/O until the timing is over
    text = "latency_ms\n" + "".join(f"{unit.length_ns / 1e6:.6f}\n" for unit in units)
    if arguments.samples:
        arguments.samples.write_text(text)
    else:
        sys.stdout.write(text)
    if arguments.spikes:
        save_spikes(units, arguments.spikes)


if __name__ == "__main__":
    main()
