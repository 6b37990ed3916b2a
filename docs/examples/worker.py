#!/usr/bin/env python3
"""A worker for `quietcore experiment placement`: it times equal units of work, in milliseconds.

The samples go to stdout, or to the file that is named. The heading gives their unit.
"""
import math
import sys
import time
from pathlib import Path

UNITS = 1000


def time_one_unit() -> float:
    began = time.perf_counter()
    sum(math.sqrt(step) for step in range(10_000))
    return (time.perf_counter() - began) * 1000


def main() -> None:
    samples = [time_one_unit() for _ in range(UNITS)]  # no I/O until the timing is over
    text = "latency_ms\n" + "".join(f"{sample:.6f}\n" for sample in samples)
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text(text)
    else:
        sys.stdout.write(text)


if __name__ == "__main__":
    main()
