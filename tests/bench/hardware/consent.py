"""Says what the benchmark will do to the machine, and asks."""
import math
import os
import sys
import textwrap

from bench.hardware import figures, load, turns
from bench.hardware.checks import cpu_list
from bench.hardware.meters import PRIORITY


def say(text, **options):
    print(textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False, **options),
          flush=True)


def announce(job):
    core = cpu_list(job.core)
    minutes = math.ceil(turns.expected_seconds(job) / 60)
    say(f"This times CPU {job.cpu} unpinned, pinned, partitioned and tuned, with TURNS={job.turns} "
        f"and DURATION={job.seconds}. It takes about {minutes} min, and other programs will be "
        "slower meanwhile. It will:")
    for deed in (
        f"keep the machine busy with {load.describe(len(job.everywhere))} in "
        f"{load.file_folder()};",
        f"run a thread that mostly sleeps at real-time priority {PRIORITY};",
        f"move every other task, interrupt and workqueue that can move off CPUs {core}, and back, "
        f"{2 * job.turns} times;",
        "in half of those, apply --tune all: the performance governor and no deep idle states on "
        "those CPUs; and for the whole machine no NUMA balancing, machine-check polling, expedited "
        "RCU or merging of huge pages, and staler memory statistics;",
        f"write its results in {job.folder}.",
    ):
        say(deed, initial_indent="- ", subsequent_indent="  ")
    say("Each change is journalled and undone, after Ctrl-C or a kill too. This lists them: "
        "quietcore setup --dry-run --load-cpus none --tune all")
    if job.turns < (fewest := figures.fewest_turns()):
        say(f"With fewer than {fewest} turns, the page can claim no change.")


def is_given():
    if os.environ.get("YES") == "1":
        say("Starting, as YES=1.")
        return True
    print("Start? [y/N] ", end="", flush=True)
    reply = sys.stdin.buffer.readline() if sys.stdin else b""
    if not reply or not sys.stdin.isatty():
        print()
    return reply.strip().lower() in (b"y", b"yes")
