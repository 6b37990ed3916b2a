"""`make bench ONLY=hardware`, in a guest of four CPUs."""
import json
import os
import re
import shutil
import signal
import sys
import unittest
from pathlib import Path

from guest import judge
from guest.machine import AS_NOBODY, JOURNAL, MachineCase
from support import BUILD, PROGRAM, ROOT

BENCHMARK = [sys.executable, "-B", "-m", "bench.hardware"]
WAYS = ["unpinned", "pinned", "partitioned", "tuned"]
RCU_NORMAL = "/sys/kernel/rcu_normal"
TESTER = 1000
FAILS_WHEN_TUNED = f"""#!/bin/sh
[ "$(cat {RCU_NORMAL})" = 1 ] || exec {shutil.which("cyclictest")} "$@"
echo out of order >&2
exit 1
"""
SAYS_WHAT_IT_WOULD_INSTALL = """#!/bin/sh
[ "$1" = --name ] || echo "packages: $*"
"""
# Prints the changes that the page would claim between two lists of cyclictest's p99, in us.
CLAIM = """import json, sys
from bench.hardware import answer, figures, turns, ways
def turn(us):
    series = {"latency_ns": {"p99": us and us * 1000}, "bounds": {}}
    return turns.Turn({"cyclictest": {"series": [series]}}, 1)
step = ways.PINNED, ways.TUNED
for lists in json.loads(sys.argv[1]):
    rounds = [dict(zip(step, map(turn, pair))) for pair in zip(*lists)]
    print(answer.claim(figures.change(rounds, step, figures.THEIR_P99))[0])
"""


def processes(pattern):
    """From the id of each process whose command matches to its words."""
    found = {int(path.parent.name): judge.read(path).split("\0")
             for path in Path("/proc").glob("[0-9]*/cmdline")}
    return {pid: words for pid, words in found.items() if re.search(pattern, " ".join(words))}


def leftovers():
    return processes(r"bench\.hardware|cyclictest|roaming|quietcore (run|measure)|qc-reaper")


@unittest.skipUnless(shutil.which("cyclictest"), "the host lacks cyclictest, from rt-tests")
class Hardware(MachineCase):
    def setUp(self):
        super().setUp()
        self.results = self.folder / "results"
        self.before = judge.state()

    def settings(self, **variables):
        return {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "RESULTS": str(self.results),
                "TURNS": "1", "DURATION": "1", **variables}

    def assert_nothing_is_left(self):
        self.assertEqual(leftovers(), {})
        self.assert_restored(self.before)
        self.assertEqual(list(Path("/dev/shm").iterdir()), [])

    def declined(self, *launcher, reply="yes\n", **variables):
        done = self.call(*launcher, *BENCHMARK, input=reply, env=self.settings(**variables),
                         status=1)
        self.assertIn("Nothing was changed.", done.stderr)
        self.assertFalse(self.results.exists())
        return done

    def start_benchmark(self, **variables):
        return self.start(*BENCHMARK, env=self.settings(YES="1", **variables),
                          start_new_session=True)

    def await_tuned_turn(self, benchmark):
        for line in benchmark.stdout:
            if line.endswith(": tuned\n"):
                break
        self.eventually(lambda: processes("measure |cyclictest"), "a meter started")
        self.assertEqual(judge.read(RCU_NORMAL), "1")

    def prebuilt_tree(self):
        """The user's source tree. The guest has no compiler and no network."""
        tree = self.folder / "tree"
        shutil.copytree(ROOT / "tests/bench", tree / "tests/bench")
        for name in ("Makefile", "tests/tests.mk", "tests/support.py"):
            shutil.copy(ROOT / name, tree / name)
        self.write("tree/src/base/version.h", "")
        self.write("tree/scripts/packages.sh", SAYS_WHAT_IT_WOULD_INSTALL).chmod(0o755)
        shutil.copytree(BUILD / "bench", tree / "build/bench", copy_function=shutil.copy)
        shutil.copy(PROGRAM, tree / "build")
        self.call("chown", "-R", f"{TESTER}:{TESTER}", tree)
        return tree

    def test_anything_but_a_yes_changes_nothing(self):
        for reply in ("n\n", "", "yes please\n"):
            self.assertIn("Start?", self.declined(reply=reply, YES="0").stdout)
        self.assert_nothing_is_left()

    def test_it_checks_before_it_asks(self):
        for launcher, variables, reason in [
            (AS_NOBODY, {}, "needs root"),
            ([], {"TURNS": "0"}, "TURNS must be"),
            ([], {"PATH": "/usr/bin"}, "cyclictest is missing"),
            ([], {"RESULTS": "/proc/results"}, "cannot write the page"),
            (["taskset", "-c", "0-2"], {}, "only CPUs 0-2"),
            (["unshare", "--pid", "--fork", "--mount-proc"], {}, "machine scope is not possible"),
        ]:
            done = self.declined(*launcher, **variables)
            self.assertIn(reason, done.stderr)
            self.assertNotIn("Start?", done.stdout)
        self.assert_nothing_is_left()

    def test_it_leaves_someone_elses_partition_alone(self):
        self.quietcore("setup", "--worker-cpus", "3", "--load-cpus", "none")
        self.assertIn("set up already", self.declined().stderr)
        self.assert_isolated({3})

    def test_make_writes_a_page_and_restores_the_machine(self):
        tree = self.prebuilt_tree()
        self.change("/proc/sys/kernel/hostname", "secret-host")
        sudo = self.settings(SUDO_UID=str(TESTER), SUDO_GID=str(TESTER))
        done = self.call("make", "bench", "ONLY=hardware", "DURATION=2", cwd=tree, input="y\n",
                         env=sudo, umask=0o077)
        self.assert_nothing_is_left()
        self.assertEqual(re.findall("packages: (.*)", done.stdout), ["build hardware"])
        page = (self.results / "hardware.html").read_text()
        self.assertIn("virtual or emulated machine", page)
        self.assertNotRegex(page, r"x lower|x higher|src=|href=|secret-host")
        self.assertIn("".join(f"<th>{way}</th>" for way in WAYS), page)
        for tool in ("quietcore", "cyclictest"):
            self.assertRegex(page, rf"Wake-up p99, {tool}</td>(<td>[\d.]+ [mu]s<small>.*?){{4}}")
        for way, isolation in zip(WAYS, ("none", "affinity", "machine", "machine")):
            result = self.json("report", self.results / f"turns/{way}-wake-01.json")
            self.assertEqual(result["isolation"], isolation)
            self.assertEqual("rcu-normal" in result.get("machine", {}).get("tunes", []),
                             way == "tuned")
        for path in [self.results, *self.results.rglob("*"), *tree.rglob("*")]:
            self.assertEqual(path.stat().st_uid, TESTER, path)

    def test_a_plain_make_bench_leaves_it_out(self):
        recipe = self.call("make", "-n", "bench", "MAKE=true", cwd=self.prebuilt_tree()).stdout
        self.assertIn("bench.here", recipe)
        self.assertNotIn("hardware", recipe)

    def test_a_killed_run_restores_the_machine(self):
        benchmark = self.start_benchmark()
        self.await_tuned_turn(benchmark)
        os.killpg(benchmark.pid, signal.SIGKILL)
        self.eventually(lambda: not leftovers() and not JOURNAL.exists(), "it all ended")
        self.assert_nothing_is_left()

    def test_ctrl_c_gives_the_page_so_far(self):
        benchmark = self.start_benchmark(TURNS="3")
        next(line for line in benchmark.stdout if line.startswith("Turn 2 of 3"))
        self.eventually(JOURNAL.exists, "a partition was begun")
        os.killpg(benchmark.pid, signal.SIGINT)
        self.assertEqual(benchmark.wait(120), 1)
        self.assert_nothing_is_left()
        self.assertIn("after 1 of 3 turns", (self.results / "hardware.html").read_text())
        self.assertEqual(list(self.results.glob("turns/*-02.json")), [])

    def test_a_step_that_fails_in_a_partition_restores_the_machine(self):
        self.write("bin/cyclictest", FAILS_WHEN_TUNED).chmod(0o755)
        settings = self.settings(YES="1", PATH=f"{self.folder}/bin:{os.environ['PATH']}")
        done = self.call(*BENCHMARK, env=settings, status=1)
        self.assertIn("out of order", done.stderr)
        self.assertIn("nothing is set up", done.stdout)
        self.assertEqual(list(self.results.rglob("*.*")), [])
        self.assert_nothing_is_left()

    def test_a_load_that_is_not_free_spoils_the_run(self):
        benchmark = self.start_benchmark()
        next(line for line in benchmark.stdout if line.startswith("Turn 1"))
        for pid in processes(r"hardware\.load"):
            os.sched_setaffinity(pid, {0})
        said, errors = benchmark.communicate(timeout=300)
        self.assertEqual(benchmark.returncode, 1)
        self.assertIn("was discarded: the load had CPUs [0]", said)
        self.assertIn("not in force", errors)
        self.assertFalse((self.results / "hardware.html").exists())
        self.assert_nothing_is_left()

    def test_a_change_is_claimed_only_with_an_interval(self):
        cases = {"10.0x lower": [[1004] * 11, [100] * 11],
                 "4.00x higher": [[100] * 11, [401] * 11]}
        unsure = [[[100] * 10, [10] * 10],  # too few turns
                  [[100] * 11, [10] * 10 + [200]],  # one turn says otherwise
                  [[3] * 11, [2] * 11]]  # 3.0 and 2.99 are rounded down to these
        lacking = [[100] * 11, [10] * 10 + [None]]
        lists = json.dumps([*cases.values(), *unsure, lacking])
        claims = self.call(sys.executable, "-B", "-c", CLAIM, lists, env=self.settings()).stdout
        self.assertEqual(claims.splitlines(), [*cases, *["cannot tell"] * 3, "unavailable"])
