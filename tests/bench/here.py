"""The benchmarks, side by side and in turns. Arguments name some of them; none means all."""
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench import comparing, explaining, following, predicting
from bench import quiet as quietness
from bench.figures import missed, output, show
from support import BUILD, PROGRAM, ROOT

CPU = max(os.sched_getaffinity(0))
TURNS = 7


def result(*words):
    return json.loads(output(PROGRAM, *words, "--json"))


def needs_root(what):
    if os.geteuid():
        print(f"{what}: skipped, as it needs root")
    return os.geteuid() != 0


def run_apart(name, *command):
    """A benchmark in a process of its own, which fails if it misses a target."""
    if subprocess.run(command).returncode:
        missed.append(name)


def run_in_guest(name, module, *options):
    run_apart(name, ROOT / "tests/guest/boot.sh", BUILD / "guest/payload.tar", *options,
              f"cd tests && python3 -m bench.{module}")


def spin(folder):
    rows = []
    for _ in range(TURNS):
        ours = result("measure", "spin", "--cpus", CPU, "--duration", "1s")
        bare, *calls = map(float, output(BUILD / "bench/costs", CPU,
                                         ours["settings"]["clock"]).split())
        output("oslat", "-c", CPU, "-D", "1", "-q", f"--json={folder}/oslat.json")
        rows.append([series["duration_ns"] / series["samples"] for series in (
            ours["series"][0], result("report", folder / "oslat.json")["series"][0])]
            + [bare, *calls])
    for column, name in enumerate(("spin", "oslat", "a bare counter read")):
        show(f"{name}, ns a sample", median(row[column] for row in rows))
    show("spin over a bare read", median(row[0] / row[2] for row in rows), 1.1)
    show("spin over oslat", median(row[0] / row[1] for row in rows), 0.5)
    show("qc_recorder_add, ns a value", median(row[3] for row in rows), 5)
    show("qc_spikes_add, ns a value", median(row[4] for row in rows), 10)
    show("qc_spikes_add, ns a value that it keeps", median(row[5] for row in rows))


def wake(folder):
    if needs_root("wake against cyclictest"):
        return
    rows = []
    for _ in range(TURNS):
        ours = result("measure", "wake", "--cpus", CPU, "--duration", "2s", "--fifo", "80")
        output("cyclictest", "-a", CPU, "-t", "1", "-i", "1000", "-D", "2", "-p", "80", "-m", "-q",
               "--default-system", "-h", "2000", f"--json={folder}/cyclictest.json",
               stderr=subprocess.DEVNULL)
        rows.append([found["series"][0]["latency_ns"]["p50"] / 1000
                     for found in (ours, result("report", folder / "cyclictest.json"))])
    show("wake, median us", median(row[0] for row in rows))
    show("cyclictest, median us", median(row[1] for row in rows))
    show("wake over cyclictest", median(row[0] / row[1] for row in rows), 1.15, 0.85)


def explain(_):
    if not needs_root("explain against perf sched record"):
        explaining.run()


def follow(folder):
    if not needs_root("explain --follow against perf sched record"):
        following.run(folder)


def predict(folder):
    if not needs_root("explain's foresight"):
        predicting.run(folder)


def trials(_):
    run_in_guest("trials", "trying", "--shape", "pair", "--debian", "13", "--systemd", "--timeout",
                 "1800")


def counts(_):
    run_in_guest("counts", "counting", "--counts", "--shape", "pair", "--timeout", "3600")


def causes(_):
    if needs_root("the cost of --explain"):
        return
    words = ["measure", "spin", "--cpus", CPU, "--duration", "2s"]
    pairs = [(result(*words)["series"][0], result(*words, "--explain")["series"][0])
             for _ in range(TURNS)]
    show("time lost without --explain, %", median(100 * plain["lost_share"] for plain, _ in pairs))
    show("time lost with --explain, %", median(100 * traced["lost_share"] for _, traced in pairs))
    show("--explain, us a traced event", median(
        (traced["lost_ns"] - plain["lost_ns"]) / traced["traced_events"] / 1000
        for plain, traced in pairs))


def peak_mib(*words):
    with tempfile.NamedTemporaryFile("r") as file:
        output("time", "-f", "%M", "-o", file.name, PROGRAM, *words)
        return int(file.read()) / 1024


def memory(_):
    for duration in ("1s", "10s"):
        show(f"spin for {duration}, MiB in its largest process",
             peak_mib("measure", "spin", "--cpus", CPU, "--duration", duration), 8)


def reading(folder):
    values = [repr(random.uniform(0.5, 5)) for _ in range(100000)]
    for name, separator in (("lines", "\n"), ("one line", ", ")):
        path = Path(folder / "samples")
        path.write_text((separator.join(values) + separator) * 100)
        began = time.monotonic()
        mib = peak_mib("report", "--unit", "ms", path)
        show(f"10 million samples as {name}, s", time.monotonic() - began, 2)
        show(f"10 million samples as {name}, MiB", mib, 32)


def control(_):
    ratios = [result("experiment", "migrate", "--mode", "control")["ratio"] for _ in range(20)]
    show("pinned against pinned covers 1.0, runs of 20",
         sum(ratio["low"] <= 1 <= ratio["high"] for ratio in ratios), at_least=17)


def placement(_):
    began = time.monotonic()
    p99 = {s["name"]: s["latency_ns"]["p99"] for s in result("experiment", "placement")["series"]}
    show("placement, s", time.monotonic() - began, 45)
    show("exclusive p99 over free p99", p99["exclusive"] / p99["free"], 0.2)


def compare(folder):
    comparing.run(folder)


def verdicts(_):
    others = {"doubled p99": ("a doubled p99 is found", {}),
              "doubled runs": ("10 doubled runs are found", {"at_least": 99}),
              "doubled samples": ("10 doubled samples are found", {}),
              "gap": ("a gate passes a twofold gap", {"at_most": 0}),
              "10 samples": ("false changes in 10 samples", {}),
              "30 samples": ("false changes in 30 samples", {})}
    others.update({f"{rounds} rounds": (f"false helps or harms in {rounds} rounds", {"at_most": 5})
                   for rounds in (8, 12, 60)})
    for line in output(BUILD / "bench/verdicts").splitlines():
        shape, figure, rate = line.split("\t")
        what, target = others.get(figure, (f"false changes in {figure}", {"at_most": 5}))
        show(f"{shape}: {what}, %", float(rate), **target)


def setup(_):
    run_in_guest("setup", "in_guest", "--kernel", "6.12")
    run_in_guest("setup", "in_guest", "--kernel", "6.1", "--cgroup", "v1")


def keep(_):
    run_apart("keep", sys.executable, "-B", "-m", "bench.keeping", BUILD / "bench/sleepers")
    run_in_guest("keep", "keeping sleepers")


def spread(_):
    run_in_guest("spread", "spreading")


def quiet(_):
    quietness.run()


every = [spin, wake, causes, explain, counts, follow, predict, trials, memory, reading, control,
         placement, compare, verdicts, setup, keep, spread, quiet]
with tempfile.TemporaryDirectory() as scratch:
    for benchmark in every:
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            benchmark(Path(scratch))
sys.exit(bool(missed))
