"""explain, on programs that these tests start."""
import csv
import json
import os
import re
import shutil
import signal
import time
from html.parser import HTMLParser
from pathlib import Path

import explaining
from explaining import LAST, PATIENT, TracingCase
from support import PROGRAM, ROOT, Case, cpus_of, is_running

HOSTILE = "=<b>\"'\x1b[2J\n\\,&"


class Planted(explaining.Planted):
    pass


class Watching(TracingCase):
    def test_lost_events_are_counted_and_blamed_on_nothing(self):
        patient = self.start("taskset", "-c", LAST, PATIENT, "storm", 100000)
        explain = self.watch(patient.pid, "--limit", "stall=1h")
        explain.send_signal(signal.SIGSTOP)
        print(file=patient.stdin, flush=True)
        patient.stdout.readline()
        explain.send_signal(signal.SIGCONT)
        result = self.checked(json.dumps(self.interrupt(explain, status=3)))
        self.assertGreater(result["lost_events"], 1000)
        for series in result["series"]:
            self.assertGreater(series["lost_events"], 1000)
            self.assertGreater(series["time_ns"]["unknown"], 0)
        self.assertNotIn("unknown", [cause["cause"] for cause in result["causes"]])
        self.assertEqual({check["state"] for check in result["limits"]}, {"unknown"})
        self.assertIn("Events were lost", result["verdict"])

    def test_it_keeps_off_the_programs_cpu_and_leaves_nothing_when_killed(self):
        def filters():
            return [fd for fd in Path(f"/proc/{explain.pid}/fd").iterdir()
                    if "bpf" in os.readlink(fd)]
        if len(cpus_of(0)) < 2:
            self.skipTest("it needs two CPUs")
        patient = self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        self.eventually(lambda: cpus_of(patient.pid) == {LAST}, "it was pinned")
        explain = self.watch(patient.pid)
        self.assertEqual(cpus_of(explain.pid), cpus_of(0) - {LAST})
        self.assertTrue(filters(), "all that it loads hangs on descriptors")
        explain.kill()
        explain.wait()
        self.assertEqual((cpus_of(patient.pid), patient.poll()), ({LAST}, None))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_command_ends_with_the_watch_and_with_us(self):
        result = self.checked(self.quietcore("explain", "--json", "--duration", "100ms", "--", "sh",
                                             "-c", "echo chatter; sleep 600").stdout)
        self.assertEqual({series["name"] for series in result["series"]}, {"sh", "sleep"})
        self.assertFalse([series for series in result["series"] if is_running(series["tid"])])
        self.assertIn("was ended", self.quietcore("explain", "--duration", "50ms", "--", "sleep",
                                                  600).stdout.replace("\n      ", " "))
        explain = self.start(PROGRAM, "explain", "--", "sh", "-c", "echo $$; exec sleep 600")
        pid = int(explain.stdout.readline())
        explain.kill()
        self.eventually(lambda: not is_running(pid), "the command ended")

    def test_a_commands_failure_and_a_process_end_are_told(self):
        result = self.checked(self.quietcore("explain", "--json", "--", "false").stdout)
        self.assertEqual(result["program"]["exit_status"], 1)
        sleeper = self.start("cat")
        explain = self.watch(sleeper.pid)
        sleeper.kill()
        self.assertIs(json.loads(explain.stdout.read())["program"]["ended"], True)

    def test_names_stay_text_in_every_format(self):
        names = ["json", "html", "svg", "csv", "txt", "prom", "trace"]
        self.explain(PATIENT, "mutex", 2, HOSTILE,
                     options=[f"--output=result.{name}" for name in names])
        files = {name: (self.folder / f"result.{name}").read_text() for name in names}
        self.assertEqual(json.loads(files["json"])["spikes"][0]["name"], HOSTILE)
        self.assertIn(HOSTILE, [event["args"].get("name")
                                for event in json.loads(files["trace"])["traceEvents"]])
        for name, text in files.items():
            self.assertNotIn("\x1b", text, name)
        for name in ("html", "svg"):
            tags, parser = [], HTMLParser()
            parser.handle_starttag = lambda tag, _: tags.append(tag)
            parser.feed(files[name])
            self.assertIn("rect", tags)
            self.assertNotIn("b", tags)
            self.assertIn("sleeps, woken by =&#60;b&#62;", files[name])
        cells = [row["name"] for row in csv.DictReader(files["csv"].splitlines())]
        self.assertEqual(sorted(cell[:5] for cell in cells), ["'=<b>", "patie"])
        for line in files["prom"].splitlines():
            self.assertRegex(line, r'^#|^quietcore_\w+\{(\w+="([^"\\]|\\["\\])*",?)+\} [-+.e\d]+$')

    def test_the_advised_command_survives_a_shell(self):
        words = ["timeout", "0.5", "taskset", "-c", str(LAST), PATIENT, "spin", "9000", HOSTILE,
                 "it's $HOME", ""]
        self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        result = self.checked(self.quietcore("explain", "--json", "--", *words).stdout)
        command = result["advice"][0]["command"]
        self.assertIn(f"\n   {command}\n",
                      self.quietcore("report", self.write("r.json", json.dumps(result))).stdout)
        heard = self.call("bash", "-c", f"sudo() {{ printf '%s\\0' \"$@\"; }}; {command}").stdout
        self.assertEqual(heard.split("\0")[:-1], ["quietcore", "run", "--isolate", "machine",
                                                  "--cores", "1", "--load-cpus", "none", "--",
                                                  *words])

    def test_a_process_is_called_what_it_has_become(self):
        os.mkfifo(self.folder / "go")
        shell = self.start("sh", "-c", f"read word <go; exec {PATIENT} spin 600000")
        explain = self.watch(shell.pid)
        (self.folder / "go").write_text("go\n")
        name = Path(f"/proc/{shell.pid}/comm")
        self.eventually(lambda: name.read_text() == "patient\n", "the exec")
        self.assertEqual(self.conclude(explain)["program"]["name"], "patient")

    def test_the_trace_shows_who_held_the_cpu(self):
        script = f"{PATIENT} bully 3 hog >/dev/null & exec {PATIENT} spin 600"
        result = self.explain("taskset", "-c", LAST, "sh", "-c", script,
                              options=["--output", "windows.trace"])
        events = json.loads((self.folder / "windows.trace").read_text())["traceEvents"]
        track = [event for event in events
                 if event["ph"] == "X" and event["tid"] == result["program"]["pid"]]
        held = [event["dur"] for event in track if event["name"] == f"hog holds CPU {LAST}"]
        self.assertGreater(sum(held), 25000)
        for first, second in zip(track, track[1:]):
            self.assertLessEqual(first["ts"] + first["dur"], second["ts"] + 0.001)

    def test_report_limits_and_comparison(self):
        for name in ("before", "after"):
            live = self.explain(PATIENT, "tick", 200, options=["--output", f"{name}.json"])
        self.assertEqual(self.json("report", "after.json"), live)
        self.quietcore("report", "after.json", "--limit", "p99=1h,stall=1h")
        self.assertIn("The limit of 1 ns on p50 was exceeded in patient/",
                      self.json("report", "after.json", "--limit", "p50=1ns", status=3)["verdict"])
        both = self.json("report", "before.json", "after.json", "--output", "both.html",
                         "--output", "both.trace")
        self.assertRegex(both["verdict"], "^Stalls took .* a second in before.json, and ")
        # Which statistic is named depends on how these two runs happened to differ.
        self.assertRegex(both["verdict"], r"before.json: patient/\d+ .*after.json: patient/\d+")
        self.assertRegex(both["verdict"], r" (p[\d.]+|max) (rose|fell|changed)")
        self.assertEqual(len(both["changes"]), 1)


class Spikes(TracingCase):
    def test_the_python_example_writes_a_file(self):
        result = self.checked(self.quietcore(
            "explain", "--json", "--spikes", "slow.csv", "--", "python3",
            ROOT / "docs/examples/worker.py", "samples", "--spikes", "slow.csv").stdout)
        self.assertEqual(len(result["spikes"]), 20)
        self.assertIn("own", [cause["cause"] for cause in result["spike_causes"]])
        self.assertNotIn("unknown", [spike["cause"] for spike in result["spikes"]])

    def test_times_since_1970_and_no_tid(self):
        offset = time.time_ns() - time.monotonic_ns()
        rewrite = f"tail -n +2 | while IFS=, read s l t; do echo \"$((s + {offset}));$l\"; done"
        result = self.explain("sh", "-c", f"echo 'Start (ns);Length (ns)'; "
                                          f"{PATIENT} mutex 3 holder | {rewrite}")
        self.assert_spikes(result, "wait", "holder", 3)
        self.assertEqual({(spike["thread"], spike["thread_guessed"]) for spike in result["spikes"]},
                         {("patient", True)})

    def test_another_clock_or_time_is_an_error_that_keeps_the_result(self):
        for start_ns, phrase in ((5, "on CLOCK_MONOTONIC, the last began"),
                                 (time.time_ns() - 3600 * 10**9, "since 1970, the last began"),
                                 (time.time_ns() // 1000, "after the watch")):
            self.write("old.csv", f"start_ns,length_ns\n{start_ns},1000\n")
            done = self.quietcore("explain", "--json", "--spikes", "old.csv", "--", "true",
                                  status=2)
            self.assertIn("from another time or on another clock", done.stderr)
            self.assertIn(phrase, done.stderr)
            self.assertIsNone(self.checked(done.stdout)["spikes"])

    def test_only_the_longest_of_many_are_explained(self):
        sleeper = self.start("cat")
        explain = self.watch(sleeper.pid, "--spikes", "many.csv")
        now = time.monotonic_ns()
        rows = "".join(f"{now + step},{step + 1}\n" for step in range(12000))
        self.write("many.csv", f"start_ns,length_ns\n1,1\n{rows}")
        result = self.conclude(explain)
        self.assertEqual([spike["length_ns"] for spike in result["spikes"]],
                         list(range(7001, 12001)))
        self.assertIn("1 of the file's 12,001 spikes fell outside", " ".join(result["notes"]))


class WithoutRoot(Case):
    def unprivileged(self, *words):
        shutil.copy(PROGRAM, self.folder)
        shutil.copy(PATIENT, self.folder)
        nobody = {} if os.geteuid() else {"user": 65534, "group": 65534, "extra_groups": []}
        return self.call("./quietcore", "explain", *words, **nobody).stdout

    def test_proc_gives_counts_and_the_rest_is_null(self):
        script = "./patient spin 300 & ./patient spin 300; wait"
        result = json.loads(self.unprivileged("--json", "--", "taskset", "-c", LAST, "sh", "-c",
                                              script))
        self.assertIs(result["traced"], False)
        self.assertIn("Running as root would add", result["notes"][0])
        for series in result["series"][:2]:
            self.assertEqual(series["name"], "patient")
            self.assertGreater(series["time_ns"]["runnable"], 50e6)
            self.assertGreater(series["switches"]["involuntary"], 5)
            self.assertGreater(series["page_faults"], 0)
            self.assertIsNotNone(series["migrations"])
            for missing in (series["time_ns"]["sleeping"], series["latency_ns"]["max"],
                            series["causes"], series["stall_count"], series["lost_events"]):
                self.assertIsNone(missing)
        self.assertRegex(re.sub(r"\s+", " ", self.unprivileged("--", "./patient", "tick", 20)),
                         "waited for a CPU for .* needs root")

    def test_bad_input(self):
        me = os.getpid()
        for words, phrase in [("", "needs one of"), (f"{me} --unit x", "needs one of"),
                              (f"{me} -- true", "needs one of"), ("--", "needs a command"),
                              (f"{me} --in worker", "needs one of"),
                              ("--in no-such-partition", "there is no partition"),
                              ("true", "Put -- before a command"),
                              ("4194305", "no running process"),
                              ("--unit no-such-unit", "no-such-unit.service is not running"),
                              ("-- /nonexistent", "cannot run"),
                              (f"{me} --user nobody", "only for a command"),
                              (f"{me} --spikes none/s.csv", "No such file"),
                              (f"{me} --spikes .", "is a folder"),
                              (f"{me} --spikes s.csv --output s.csv", "would overwrite"),
                              ("--threads rx -- true", "no thread of true matches 'rx'")]:
            self.refused(["explain", *words.split()], phrase)
        self.refused(["explain", ""], "PID: it is empty")
        self.refused(["explain", "--in", ""], "there is no partition ''")
