"""How many of four CPUs a forking command gets, under each way to spread it."""
import random
import subprocess
import sys
import time
from statistics import median

from bench.figures import missed, output, show
from guest.test_using import FORKING, FOUR, cpus_used

TURNS = 3
WAYS = {"a plain cpuset": ("own", []), "run": ("machine", []),
        "run --spread": ("machine", ["--spread"]), "run --no-spread": ("machine", ["--no-spread"])}


def cpus_under(scope, options):
    """From its start, so that the time before it is spread counts."""
    output("quietcore", "setup", "--scope", scope, "--worker-cpus", FOUR, "--load-cpus", "none")
    with subprocess.Popen(["quietcore", "run", "--quiet", "--kill-after", "1s", *options, "--",
                           "sh", "-c", f"echo; {FORKING}"], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        used = cpus_used(10)
        run.terminate()
    output("quietcore", "teardown")
    time.sleep(0.2)
    return used


turns = {name: [] for name in WAYS}
for _ in range(TURNS):
    for name in random.sample(list(WAYS), len(WAYS)):
        turns[name].append(cpus_under(*WAYS[name]))
for name, figures in turns.items():
    show(f"{name}: CPUs used", median(figures))
show("run over a plain cpuset", median(turns["run"]) / median(turns["a plain cpuset"]),
     at_least=0.9)
sys.exit(bool(missed))
