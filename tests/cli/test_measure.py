import os
import pty
import signal
import subprocess
import time

from cli.plain import CPUS, LAST, PlainCase
from support import PROGRAM, ROOT, cpus_of, is_running

BUSY = f"{PROGRAM} prog --threads 2"


class Measure(PlainCase):
    def test_each_mode_gives_the_contracted_shape(self):
        for mode in ("spin", "wake", "work"):
            result = self.json("measure", mode, "--cpus", f"{CPUS[0]},{LAST}",
                               "--duration", "200ms", "--output", f"{mode}.json")
            self.assertEqual([result[key] for key in ("schema", "kind", "isolation", "valid")],
                             [1, mode, "affinity", True])
            self.assertEqual([s["name"] for s in result["series"]], [f"cpu{CPUS[0]}", f"cpu{LAST}"])
            for series in result["series"]:
                figures = [series["latency_ns"][k] for k in ("min", "p50", "p99", "p99.9", "max")]
                self.assertEqual(figures, sorted(figures))
                self.assertEqual((series["migrations"], series["page_faults"]), (0, 0))
                self.assertEqual(series["stalls"][0]["length_ns"], figures[-1])
            self.assertEqual(self.json("report", f"{mode}.json"), result)

    def test_a_stop_shows_as_a_stall_and_as_missed_periods(self):
        for words in (["spin"], ["spin", "--clock", "monotonic"], ["wake", "--interval", "10us"]):
            measure = self.start(PROGRAM, "measure", *words, "--cpus", LAST, "--duration", "1h",
                                 "--json")
            sampler = self.sampler_of(measure)
            self.assertEqual(cpus_of(sampler), {LAST})
            self.assertNotIn(LAST, cpus_of(measure.pid))
            os.kill(sampler, signal.SIGSTOP)
            self.eventually(lambda: ") T " in self.call("cat", f"/proc/{sampler}/stat").stdout,
                            "it stopped")
            time.sleep(0.3)
            os.kill(sampler, signal.SIGCONT)
            result = self.interrupt(measure)
            series = result["series"][0]
            self.assertTrue(result["interrupted"])
            self.assertGreater(series["latency_ns"]["max"], 299e6)
            self.assertLess(series["latency_ns"]["max"], series["duration_ns"])
            if words[0] == "wake":
                self.assertGreater(series["missed_periods"], 29000)
            else:
                self.assertNotIn("missed_periods", series)

    def test_every_period_is_a_sample_or_is_missed(self):
        series = self.json("measure", "wake", "--interval", "20us", "--duration", "100ms")["series"]
        self.assertEqual(series[0]["samples"] + series[0]["missed_periods"], 5000)

    def test_limits_decide_the_exit_status(self):
        brief = ["measure", "work", "--duration", "20ms", "--limit"]
        self.assertIn("Every limit held", self.quietcore(*brief, "p50=1h,max=1h").stdout)
        self.assertEqual(self.json(*brief, "max=1ns", status=3)["limits"][0]["state"], "exceeded")

    def test_a_load_that_dies_is_an_error_and_one_that_finishes_is_repeated(self):
        for load, phrase in (("exit 4", "status 4"), ("true", "ended early"),
                             ("kill -9 $$", "signal 9")):
            self.refused(["measure", "work", "--duration", "1h", "--load", load], phrase, status=1)
        measure = self.start(PROGRAM, "measure", "work", "--duration", "1h", "--json", "--load",
                             f"{BUSY} --iterations 100000000; echo >>runs")
        runs = self.folder / "runs"
        self.eventually(lambda: runs.exists() and runs.stat().st_size >= 3, "three runs")
        self.assertGreaterEqual(self.interrupt(measure)["series"][0]["load"]["runs"], 2)

    def test_the_load_competes_thread_for_thread(self):
        """In a session of its own, autogroup would give it one thread's share in all."""
        measure = self.start(PROGRAM, "measure", "work", "--duration", "1h", "--load",
                             "echo $$ >&2; exec sleep 999")
        self.assertEqual(os.getsid(int(measure.stderr.readline())), os.getsid(0))

    def test_the_load_ends_even_if_the_measurement_is_killed(self):
        measure = self.start(PROGRAM, "measure", "work", "--duration", "1h", "--load",
                             "trap '' TERM; setsid sleep 999 & echo $! >&2; wait")
        stray = int(measure.stderr.readline())
        measure.kill()
        self.eventually(lambda: not is_running(stray), "the load ended")

    def test_a_terminal_gets_a_live_view_and_colour_unless_refused(self):
        for refusal in ("", "1"):
            screen, terminal = pty.openpty()
            subprocess.run([PROGRAM, "measure", "work", "--duration", "300ms"], check=True,
                           stdout=terminal, stderr=terminal,
                           env=dict(os.environ, TERM="xterm", NO_COLOR=refusal))
            os.close(terminal)
            shown = b""
            with self.assertRaises(OSError), open(screen, "rb", buffering=0) as reader:
                while True:
                    shown += reader.read(4096)
            self.assertRegex(shown, rb"\] +\d+%  work")
            self.assertEqual(b"\033[1m" in shown, not refusal)


class Experiments(PlainCase):
    def test_the_reference_workload(self):
        for mode, migrations in (("pinned", 0), ("migrating", 79)):
            series = self.json("experiment", "migrate", "--mode", mode)["series"]
            self.assertEqual([(s["name"], s["checksum"], s["migrations"]) for s in series],
                             [(mode, "380209871192064", migrations)])

    def test_paired_trials_give_an_interval_and_a_cost(self):
        result = self.json("experiment", "migrate", "--size", "16K", "--passes", "200",
                           "--pattern", "chase", "--budget", "3s")
        ratio = result["ratio"]
        self.assertTrue(ratio["low"] <= ratio["estimate"] <= ratio["high"], ratio)
        self.assertEqual([(s["name"], s["migrations"], s["samples"]) for s in result["series"]],
                         [("pinned", 0, ratio["pairs"]), ("migrating", 3, ratio["pairs"])])
        self.assertEqual(len(result["cost"]["recovery_ns"]), 16)
        self.assertEqual("no measurable difference" in result["verdict"],
                         ratio["low"] <= 1 <= ratio["high"])

    def test_one_pair_concludes_nothing(self):
        result = self.json("experiment", "migrate", "--budget", "1ms")
        self.assertIsNone(result["ratio"]["low"])
        self.assertIn("No conclusion", result["verdict"])

    def placement(self, *words, **options):
        return self.json("experiment", "placement", "--cpus", f"{CPUS[0]},{LAST}",
                         *([] if "--rounds" in words else ["--rounds", "2"]), *words, **options)

    def test_placement_puts_worker_and_load_where_it_says(self):
        both, where = [CPUS[0], LAST], "python3 -c 'import os; print(*os.sched_getaffinity(0))'"
        result = self.placement("--worker", f"{where} >>worker", "--load", BUSY)
        self.assertEqual([(s["name"], s["worker_cpus"], s["load_cpus"], s["samples"])
                          for s in result["series"]],
                         [("free", both, both, 2), ("shared", [LAST], both, 2),
                          ("exclusive", [LAST], [CPUS[0]], 2)])
        self.assertEqual([len(line.split()) for line in
                          (self.folder / "worker").read_text().splitlines()], [2, 1, 1, 1, 1, 2])
        self.assertIn("wall time", " ".join(result["notes"]))

    def test_a_chatty_worker_is_timed_as_a_whole(self):
        result = self.placement("--worker", "for n in 7 3 9; do echo step $n of 9; done")
        self.assertEqual([s["samples"] for s in result["series"]], [2, 2, 2])

    def test_the_built_in_worker_takes_its_samples(self):
        self.assertEqual([s["samples"] for s in self.placement("--samples", "40")["series"]],
                         [40, 40, 40])

    def test_a_users_samples_come_from_stdout_or_a_file(self):
        for words in (["--worker", "echo 1.5, 2.5"],
                      ["--worker", "echo hello; echo 1.5 2.5 >d.txt", "--samples-from", "d.txt"]):
            series = self.placement(*words, "--unit", "ms")["series"][0]
            self.assertEqual((series["samples"], series["latency_ns"]["max"]), (4, 2500000))
        example = self.placement("--rounds", "1", "--worker", ROOT / "docs/examples/worker.py")
        self.assertEqual([s["samples"] for s in example["series"]], [1000] * 3)

    def test_failures_are_never_quiet_results(self):
        self.write("old.txt", "1 2 3")
        for words, phrase in [(["--worker", "exit 3"], "the worker exited with status 3"),
                              (["--worker", "echo 1.5"], "--unit"),
                              (["--worker", "true", "--samples-from", "old.txt"], "earlier run"),
                              (["--load", "false"], "the load exited with status 1")]:
            self.refused(["experiment", "placement", *words], phrase, status=1)

    def test_ctrl_c_gives_the_results_so_far(self):
        placement = self.start(PROGRAM, "experiment", "placement", "--json", "--samples", "9999999",
                               "--duration", "1h")
        self.sampler_of(placement)
        result = self.interrupt(placement)
        self.assertEqual(([s["name"] for s in result["series"]], result["interrupted"]),
                         (["free"], True))
