import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

from cli.plain import CPUS, LAST, PlainCase
from support import BUILD, PROGRAM, ROOT, is_running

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
                         ("compare", "none", 40))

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

    def test_the_commands_keep_the_callers_cpus_and_memory_policy(self):
        where = "grep Cpus_allowed_list /proc/self/status; head -1 /proc/self/numa_maps"
        for cpus in (CPUS[:2], [LAST]):
            caller = ["taskset", "-c", ",".join(map(str, cpus))]
            plain = self.call(*caller, "sh", "-c", where, status=None).stdout.split()
            result = json.loads(self.call(*caller, PROGRAM, "compare", "--runs", 6, "--json",
                                          f"({where}) >where; :", "true").stdout)
            self.assertEqual(self.lines("where")[1:4:2], plain[1:4:2])
            self.assertEqual(result["settings"]["cpus"], cpus)
            self.assertRegex(result["verdict"], f"whole command, on {len(cpus)} CPUs?\\.$")

    def test_a_lost_thread_fails_the_gate(self):
        """Each worker sleeps for its share, so that a busy machine cannot hide the loss."""
        par = ("import os, sys, time; time.sleep(0.3 / min(int(sys.argv[1]), "
               "len(os.sched_getaffinity(0))))")
        result = self.json("compare", "--max-change", "5%", "--runs", 8, "--warmup", 0,
                           *[f"{sys.executable} -Sc '{par}' {n}" for n in (2, 1)], status=3)
        self.assertGreater(result["ratio"]["estimate"], 1.4)

    def test_each_command_has_its_own_prepare_and_name(self):
        result = self.json("compare", "--runs", 8, "--name", "old", "--name", "new",
                           "--prepare", "echo 0.02 >t; echo p >>log", "--prepare",
                           "echo 0.2 >t; echo q >>log", "--max-change", "5%",
                           *[f"echo {side} >>log; read t <t; sleep $t" for side in "ab"], status=3)
        log = self.lines("log")
        self.assertEqual(set(zip(log[::2], log[1::2])), {("p", "a"), ("q", "b")})
        self.assertIn("new is slower than old", result["verdict"])
        self.assertEqual([(s["name"], s["command"][:6], s["prepare"][5:9])
                          for s in result["series"]],
                         [("old", "echo a", "0.02"), ("new", "echo b", "0.2 ")])

    def test_strict_fails_what_is_not_ruled_out(self):
        gate = ["compare", "--max-change", "5%", "--strict", "--metric", "(.+)", "echo 1", "echo 1"]
        self.assertEqual(self.json(*gate, "--runs", 2, status=3)["max_change"],
                         {"limit": 0.05, "state": "unknown", "strict": True})
        self.assertEqual(self.json(*gate, "--runs", 6)["max_change"]["state"], "held")

    def test_peak_memory_is_each_commands_own(self):
        def taking(mib):
            return f"dd if=/dev/zero of=/dev/null bs={mib}M count=1"
        result = self.json("compare", "--runs", 6, "--warmup", 0, "--prepare", taking(100),
                           taking(20), taking(60))
        for series, mib in zip(result["series"], (20, 60)):
            self.assertAlmostEqual(series["peak_memory_bytes"]["p50"] / 2**20, mib + 2, delta=2)
        self.assertAlmostEqual(result["memory_ratio"]["estimate"], 2.85, delta=0.2)
        tiny = self.json("compare", "--runs", 6, "true", taking(20))
        self.assertEqual([s["peak_memory_bytes"]["is_bound"] for s in tiny["series"]],
                         [True, False])
        self.assertNotIn("memory_ratio", tiny)

    def test_one_command_is_a_baseline(self):
        for name, command in (("old", "sleep 0.01"), ("new", "sleep 0.2")):
            result = self.json("compare", "--runs", 6, "--warmup", 0, command, "--output",
                               f"{name}.json", "--output", "r.html", "--output", "r.md")
        self.assertRegex(result["verdict"], r"^The median of 6 runs is 2\d\d ms")
        self.assertNotIn("ratio", result)
        self.quietcore("report", "--max-change", "5%", "old.json", "new.json", status=3)
        self.quietcore("report", "--max-change", "5%", "--strict", "new.json", "old.json")
        self.refused(["report", "--max-change", "5%", "old.json"], "two files")

    def test_secrets_are_in_no_format_and_reach_the_command(self):
        formats = ["json", "md", "html", "csv", "prom", "svg", "txt", "trace"]
        outputs = [word for kind in formats for word in ("--output", f"r.{kind}")]
        command = "API_TOKEN=hunter2 sh -c 'echo $API_TOKEN >seen'"
        old = self.write("old", json.dumps({"results": [{"command": command, "times": [1]}]}))
        for words in (["compare", "--runs", 6, "--prepare", command, command, "true"],
                      ["explain", *outputs, "--", "env", "API_TOKEN=hunter2", "sleep", "0.1"],
                      ["measure", "work", "--duration", "50ms", "--load", f"{command}; sleep 9"],
                      ["report", old, old]):
            done = self.quietcore(*words, *([] if "--" in words else outputs))
            texts = [(self.folder / f"r.{kind}").read_text() for kind in formats]
            self.assertNotIn("hunter2", "".join([done.stdout, done.stderr, *texts]), words[0])
            self.assertIn("API_TOKEN=***", texts[0])
        self.assertEqual(self.lines("seen"), ["hunter2"])
        self.assertNotIn("hunter2", self.quietcore("compare", "API_TOKEN=hunter2 env; false",
                                                   status=1).stderr)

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
        for words, phrase in (("--name a", "one for each"), ("--name a --name a", "different"),
                              ("--prepare a " * 3, "once for each"), ("--strict", "--max-change"),
                              ("--metric took", "parentheses"), ("--metric (", "no extended"),
                              (r"--metric (\d+)", "[0-9]"), ("--tune all", "--isolate")):
            self.refused(["compare", *words.split(), ">ran", "true"], phrase)
        self.refused(["compare", "--max-change", "5%", ">ran"], "report --max-change")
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
                         r"\n\| B: true \\\| true \| [\d.]+ [um]s \| [\d.]+ [um]s \| \S+ MiB \|")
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


class Metric(PlainCase):
    def compare(self, metric, *outputs, status=0, runs=6, more=()):
        return self.json("compare", "--runs", runs, "--warmup", 1, "--metric", metric, *more,
                         *[f"printf '{text}'" for text in outputs], status=status)

    def test_the_printed_figure_decides_and_not_the_wall_time(self):
        result = self.json("compare", "--runs", 6, "--max-change", "5%", "--metric", "t=([0-9.]+)",
                           "echo t=0.002; sleep 0.05", "seq 99999; echo t=0.0064 >&2; seq 99999",
                           status=3)
        self.assertAlmostEqual(result["ratio"]["estimate"], 3.2)
        self.assertLess(result["wall_ratio"]["estimate"], 3)
        self.assertEqual([(m["side"], m["unit"], m["values"]) for m in result["metrics"]],
                         [("A", None, [0.002] * 6), ("B", None, [0.0064] * 6)])

    def test_a_unit_of_time_counts_inside_the_group_or_after_it(self):
        for metric in ("took ([0-9.,]+)", "took (.*)"):
            result = self.compare(metric, "took 1,000\u00b5s", "took 1.5 ms")
            self.assertAlmostEqual(result["ratio"]["estimate"], 1.5)

    def test_each_matching_line_is_a_figure_and_they_match_by_name(self):
        result = self.compare(" ([0-9]+)$", r"a 10\nb 10\nb 7\nold 1\n", r"new 900\nb 30\nb 7\na 5",
                              more=["--max-change", "5%"], status=3)
        self.assertEqual([(r["name"], round(r["estimate"], 6)) for r in result["metric_ratios"]],
                         [("b", 3), ("b (2)", 1), ("a", 0.5)])
        self.assertEqual((result["ratio"]["name"], result["new_series"], result["gone_series"]),
                         ("b", ["new"], ["old"]))

    def test_other_measurements_are_no_part_of_a_name(self):
        result = self.compare("p50=([0-9.]+)", r"SET: 140.5 per second, p50=1\nGET: 9.5, p50=2",
                              r"GET: 7.25, p50=3\nSET: 192.7 per second, p50=1")
        self.assertEqual([(r["name"], r["estimate"]) for r in result["metric_ratios"]],
                         [("GET", 1.5), ("SET", 1)])

    def test_a_budget_leaves_a_gate_enough_pairs(self):
        result = self.json("compare", "--budget", "1ms", "--max-change", "5%", "--metric", "(.+)",
                           "echo 1", "echo 5", status=3)
        self.assertEqual(result["ratio"]["pairs"], 10)

    def test_strict_fails_if_a_figure_is_gone(self):
        for second, status in ((r"a 1\nb 1\nc 1", 0), (r"a 1\nc 1", 3)):
            self.compare(" (.+)", r"a 1\nb 1", second, runs=8, status=status,
                         more=["--max-change", "5%", "--strict"])

    def test_many_figures_get_the_pairs_that_they_need(self):
        lines = "for i in $(seq 300); do echo f$i 5; done; sleep 0.4"
        result = self.json("compare", "--metric", " ([0-9]+)", "--warmup", 0, "--max-change", "5%",
                           "--strict", lines, lines)
        self.assertEqual(result["ratio"]["pairs"], 14)

    def test_a_zero_has_a_ratio(self):
        result = self.compare("(.+)", "0.00", "0.05")
        self.assertAlmostEqual(result["ratio"]["estimate"], 10)
        self.assertIn("printed as 0", result["notes"][0])

    def test_output_that_gives_no_figure_stops_it(self):
        for metric, second, phrase in (
                ("t=([0-9]+) ms", "echo done", "command B printed no line"),
                ("t=([0-9]+) ms", "echo t=1 ms; seq 30000000", "limit of 64 MiB"),
                ("t=([^ ]+)", "echo t=fast", "'fast' where"), ("t=([^ ]+)", "echo t=-1", "from 0"),
                ("([0-9]+) ms", "echo 1.25 ms", "only '25'"),
                ("t=([0-9]+)", "echo t=1.5", "only '1'"),
                ("t=([0-9.]+)", "echo t=1,200 ms", "only '1'"),
                ("t=([0-9.]+)", "echo t=1m2.5s", "only '1'"),
                ("([0-9.]+) ms", "echo 1,200 ms", "only '200'"),
                ("t=([0-9.]+)", "echo t=900.5 requests per second", "a rate"),
                ("t=([0-9.]+)", "echo t=900 MB/s", "a rate"),
                ("=([0-9.]+)", "echo tps=9", "a rate"),
                ("t=([0-9]+)", "seq -f 't=%g ms' 5; echo t=9 tps", "a rate"),
                ("t=([0-9]+)", "echo t=1", "no figure in common"),
                ("t=([0-9]+)", "echo t=1 ms >>f; cat f", "other lines")):
            self.refused(["compare", "--metric", metric, "echo t=1 ms", second], phrase, status=1)

    def test_a_baseline_keeps_its_metric(self):
        for name, text in (("old", r"a 0.25\nb 3"), ("new", r"a 0.25\nb 4")):
            self.compare(" (.+)", text, runs=10, more=["--output", f"{name}.json"])
        gate = ["report", "--max-change", "5%", "old.json"]
        self.assertRegex(self.json(*gate, "new.json", status=3)["verdict"],
                         r"new.json: b, p50 rose by a factor of 1.33 .* from 3.00 to 4.00\.")
        self.quietcore(*gate, "old.json", "--strict")
        self.quietcore("compare", "--runs", 6, "true", "--output", "wall.json")
        self.refused([*gate, "wall.json"], "nothing to check")

    def test_the_documented_job_judges_a_google_benchmark_program(self):
        page = (ROOT / "docs/comparing.md").read_text()
        job = re.search(r"(?s)## In CI.*?```sh\n(.*?)```", page)[1]
        env = dict(os.environ, PATH=f"{BUILD}:{os.environ['PATH']}", BENCHMARK_MIN_TIME="0.02")
        for work in (1, 3):
            self.call("c++", "-O1", f"-DWORK={work}", ROOT / "tests/programs/sorting.cc",
                      "-lbenchmark", "-pthread", "-o", f"work{work}")
        for work, status in ((1, 0), (3, 3)):
            for name, program in (("base", "work1"), ("head", f"work{work}")):
                self.write(f"{name}/bench", (self.folder / program).read_bytes()).chmod(0o755)
            self.call("sh", "-ec", job, status=status, env=env)
            self.assertIn("one of 2 figures", (self.folder / "comparison.md").read_text())
