import os
import pty
import re
import subprocess
from contextlib import suppress

from cli.plain import CPUS, LAST, PlainCase
from support import PROGRAM, ROOT, is_running

SPIN = f"{PROGRAM} prog --threads 1 --iterations 10000000"


class Compare(PlainCase):
    def lines(self, name):
        return (self.folder / name).read_text().split()

    def test_runs_are_warmed_up_prepared_and_shuffled_in_pairs(self):
        result = self.json("compare", "--runs", 40, "--warmup", 1, "--prepare", "echo p >>log",
                           "echo a >>log", "echo b >>log")
        log = self.lines("log")
        self.assertEqual(log[::2], ["p"] * 82)
        self.assertEqual({first + second for first, second in zip(log[5::4], log[7::4])},
                         {"ab", "ba"})
        self.assertEqual([(s["side"], s["name"], s["samples"]) for s in result["series"]],
                         [("A", "echo a >>log", 40), ("B", "echo b >>log", 40)])
        self.assertEqual((result["kind"], result["isolation"], result["ratio"]["pairs"]),
                         ("compare", "affinity", 40))

    def test_quick_runs_that_are_batched_keep_their_side_and_stop_at_a_failure(self):
        series = self.json("compare", "--runs", 60, "--prepare", "true", "true",
                           "sleep 0.003")["series"]
        self.assertGreater(series[1]["latency_ns"]["min"], 3e6)
        fifth_fails = "echo >>b; { read _; read _; read _; read _; ! read _; } <b"
        self.quietcore("compare", "--runs", 60, "--warmup", 0, "true", fifth_fails, status=1)
        self.assertEqual((self.folder / "b").read_text(), "\n" * 5)

    def test_max_change_fails_only_a_sure_regression(self):
        gate = ["compare", "--max-change", "5%", "--warmup", 0]
        slower = self.json(*gate, "--runs", 8, "true", "sleep 0.2", "--output", "r.json", status=3)
        self.assertGreater(slower["ratio"]["low"], 1.05)
        self.assertRegex(slower["verdict"], "^This is a sure regression.* B is slower")
        self.quietcore("report", "r.json", "--max-change", "5%", status=3)
        self.assertIn("B is faster", self.json(*gate, "--runs", 8, "sleep 0.2", "true")["verdict"])
        few = self.json(*gate, "--runs", 2, "true", "sleep 0.2")
        self.assertEqual((few["ratio"]["low"], few["max_change"]["state"]), (None, "unknown"))

    def test_cpu_time_is_apart_from_wall_time_and_prepare_is_in_neither(self):
        sleeper, spinner = self.json("compare", "--runs", 2, "--warmup", 0, "--prepare", SPIN,
                                     "sleep 0.3", f"{SPIN}; {SPIN}")["series"]
        self.assertLess(sleeper["cpu_ns"]["mean"], spinner["cpu_ns"]["mean"] / 3)
        self.assertGreater(sleeper["latency_ns"]["min"], 300e6)

    def test_the_commands_are_pinned_and_their_moves_are_counted(self):
        moves = "; ".join(f"taskset -pc {cpu} $$" for cpu in (CPUS[0], LAST) * 2)
        series = self.json("compare", "--cpus", LAST, "--runs", 3, "--warmup", 0,
                           "grep Cpus_allowed_list /proc/self/status >>where", moves)["series"]
        self.assertEqual(self.lines("where")[1::2], [str(LAST)] * 3)
        self.assertEqual(series[0]["migrations"], 0)
        self.assertGreaterEqual(series[1]["migrations"], 9)

    def test_a_rival_for_the_cpu_disturbs_the_runs(self):
        self.start("taskset", "-c", LAST, "sh", "-c", "while :; do :; done")
        count = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
        series = self.json("compare", "--cpus", LAST, "--runs", 3, count, count)["series"]
        self.assertEqual([s["disturbed_runs"] for s in series], [3, 3])

    def test_the_budget_ends_it(self):
        result = self.json("compare", "--budget", "1ms", "sleep 0.01", "true")
        self.assertEqual((result["ratio"]["pairs"], result["ratio"]["converged"]), (1, False))
        self.assertIn("cannot tell from 1 pair", result["verdict"])

    def test_a_failure_stops_it_with_that_commands_output(self):
        failing = r"echo out; printf 'err \033[2J\n' >&2; exit 4"
        for words, who in [(["echo other", failing], "command B"),
                           (["--prepare", failing, "true", "true"], "the prepare command")]:
            done = self.quietcore("compare", *words, "--output", "r.json", status=1)
            self.assertEqual(done.stderr, "out\nerr \\x1b[2J\n"
                             f"quietcore: {who} exited with status 4: {failing}\n")
        self.assertFalse((self.folder / "r.json").exists())
        flood = self.quietcore("compare", "seq 2000000; kill -9 $$", "true", status=1).stderr
        self.assertRegex(flood, r"(?s)^quietcore: the end of.{8000,8300}\n2000000\n.*signal 9")

    def test_bad_usage(self):
        self.refused(["compare", "sleep", "1", "true"], "two commands", "given 3")
        self.refused(["compare", "true", " "], "command B is empty")
        self.refused(["compare", "--max-change", "5", ">ran", "true"], "not a percentage")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_nothing_outlives_it(self):
        for ending in ("interrupt", "kill"):
            compare = self.start(PROGRAM, "compare", "--json", "true",
                                 f"setsid sleep 600 & echo $! $$ >pids; mv pids {ending}; wait")
            self.eventually((self.folder / ending).exists, "B started")
            if ending == "interrupt":
                self.assertTrue(self.interrupt(compare)["interrupted"])
            compare.kill()
            self.eventually(lambda: not any(map(is_running, self.lines(ending))), "all ended")

    def test_as_another_user(self):
        if os.geteuid():
            self.skipTest("it needs root")
        self.quietcore("compare", "--user", "nobody", "--runs", 1, "--warmup", 0, "--prepare",
                       "id -un >>who", "id -un >>who", "echo >/dev/stdout")
        self.assertEqual(self.lines("who"), ["nobody"] * 3)

    def test_every_format_and_the_saved_result(self):
        formats = ["json", "md", "html", "csv", "prom", "svg", "txt"]
        live = self.json("compare", "--runs", 6, "true | true", "true | true",
                         *[word for kind in formats for word in ("--output", f"r.{kind}")])
        self.assertEqual(self.json("report", "r.json"), live)
        self.assertRegex((self.folder / "r.md").read_text(),
                         r"\n\| B: true \\\| true \| [\d.]+ [um]s \| [\d.]+ [um]s \| 6 \|")
        samples = [line.rpartition(" ")[0] for line in
                   (self.folder / "r.prom").read_text().splitlines() if line[0] != "#"]
        self.assertEqual(len(samples), len(set(samples)))
        self.assertIn('quietcore_compare_ratio{bound="low"', " ".join(samples))

    def test_a_terminal_gets_a_progress_bar(self):
        screen, terminal = pty.openpty()
        subprocess.run([PROGRAM, "compare", "--runs", "3", "sleep 0.1", "true"], check=True,
                       stdout=subprocess.DEVNULL, stderr=terminal,
                       env=dict(os.environ, TERM="xterm"))
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while True:
                shown += reader.read(4096)
        self.assertRegex(shown, rb"\] +\d+%  pair \d")

    def test_the_documented_job_fails_on_a_regression_and_passes_on_noise(self):
        page = (ROOT / "docs/comparing.md").read_text()
        job = re.search(r"(?s)## In CI.*?```sh\n(.*?)```", page)[1]
        job = job.replace("quietcore compare", f"{PROGRAM} compare --runs 12")
        for seconds, status in ((0.02, 0), (0.2, 3)):
            for name, length in (("base", 0.02), ("head", seconds)):
                self.write(f"{name}/bench", f"#!/bin/sh\nexec sleep {length}\n").chmod(0o755)
            self.call("sh", "-ec", job, status=status)
            self.assertIn("| wall time |", (self.folder / "comparison.md").read_text())
