"""Has `quietcore report` plot a meter's samples from all turns, with a line for each way."""
import tempfile
from collections import Counter
from pathlib import Path

from bench.hardware.processes import quietcore
from bench.hardware.ways import WAYS


def pooled_counts(rounds, way, meter):
    counts = Counter()
    for turns in rounds:
        histogram = turns[way].results[meter]["series"][0].get("histogram") or {}
        for lowest, highest, count in histogram.get("buckets", []):
            counts[(lowest + highest) // 2] += count
        if histogram.get("above"):
            _, highest, count = histogram["above"]
            counts[highest] += count
    return counts


def percentiles(rounds, meter):
    """As SVG."""
    columns = [pooled_counts(rounds, way, meter) for way in WAYS]
    rows = [["latency_ns", *(way.name for way in WAYS)]]
    for time in sorted(set().union(*columns)):
        rows.append([time, *(counts[time] for counts in columns)])
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "counts.csv")
        plot = Path(scratch, "plot.svg")
        table.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        quietcore("report", table, "--rows", "counts", "--output", plot)
        return plot.read_text()
