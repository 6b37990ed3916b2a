"""compare beside hyperfine: false changes under drift, a small regression, and a run's cost."""
import json
import os
import random
import subprocess
import time
from statistics import median

from bench.figures import output, show
from support import BUILD, PROGRAM

CPU = max(os.sched_getaffinity(0))
TRIES = int(os.environ.get("TURNS", 20))
COMMAND_NS = 20e6
DRIFT_PERCENT = 15
FEW_RUNS, MANY_RUNS, COST_TURNS = 50, 350, 41


def command(steps, drift=DRIFT_PERCENT):
    return f"exec {BUILD / 'bench/drifting'} {steps:.0f} {drift}"


def compare(*words):
    return json.loads(output(PROGRAM, "compare", "--cpus", CPU, "--json", *words))


def hyperfine(*words):
    # With the shell's path given, it pays for no search of PATH.
    output("taskset", "-c", CPU, "hyperfine", "--style", "none", "--shell", "/bin/sh", *words,
           stderr=subprocess.DEVNULL)


def hyperfine_ratio(folder, first, second):
    hyperfine("--warmup", 2, "--export-json", folder / "hyperfine.json", first, second)
    results = json.loads((folder / "hyperfine.json").read_text())["results"]
    return results[1]["mean"] / results[0]["mean"]


def seconds_of(action, *words):
    began = time.monotonic()
    result = action(*words)
    return time.monotonic() - began, result


def steps_for_the_command():
    """So that a whole run, with its shell, takes COMMAND_NS."""
    idle, busy = (series["latency_ns"]["p50"] for series in
                  compare("--runs", 20, command(0, 0), command(1e7, 0))["series"])
    return 1e7 * (COMMAND_NS - idle) / (busy - idle), 1e7 * COMMAND_NS / (busy - idle)


def equal_commands(folder, steps):
    ours, theirs = [], []
    for _ in range(TRIES):
        ours.append(compare(command(steps), command(steps))["ratio"])
        theirs.append(hyperfine_ratio(folder, command(steps), command(steps)))
    show(f"equal commands: compare claims a change, of {TRIES}",
         sum(not ratio["low"] <= 1 <= ratio["high"] for ratio in ours), TRIES // 20)
    for name, ratios in (("compare", [ratio["estimate"] for ratio in ours]), ("hyperfine", theirs)):
        show(f"equal commands: {name} has them over 5% apart, of {TRIES}",
             sum(max(ratio, 1 / ratio) > 1.05 for ratio in ratios))


def regression(steps, more_steps):
    tries = [seconds_of(compare, command(steps), command(steps + more_steps)) for _ in range(TRIES)]
    show(f"5% slower: found, of {TRIES}", sum(result["ratio"]["low"] > 1 for _, result in tries),
         at_least=0.9 * TRIES)
    show("5% slower: median estimate, %",
         median(100 * (result["ratio"]["estimate"] - 1) for _, result in tries))
    show("5% slower: median time, s", median(seconds for seconds, _ in tries))
    show("5% slower: longest time, s", max(seconds for seconds, _ in tries), 10)


def us_a_run(tool):
    """From the difference between two lengths, which leaves out the tool's start and end."""
    few, many = (seconds_of(tool, "--runs", runs, "true", "true")[0]
                 for runs in (FEW_RUNS, MANY_RUNS))
    return 1e6 * (many - few) / (2 * (MANY_RUNS - FEW_RUNS))


def cost():
    turns = [{tool: us_a_run(tool) for tool in random.sample([compare, hyperfine], 2)}
             for _ in range(COST_TURNS)]
    for tool in (compare, hyperfine):
        show(f"{tool.__name__}: us for each run of true", median(turn[tool] for turn in turns))
    show("compare over hyperfine", median(turn[compare] / turn[hyperfine] for turn in turns), 1)


def run(folder):
    cost()
    steps, steps_in_a_whole_run = steps_for_the_command()
    regression(steps, 0.05 * steps_in_a_whole_run)
    equal_commands(folder, steps)
