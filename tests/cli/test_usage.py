"""Help, bad input, and commands that only read."""
import os
import re

from support import PROGRAM, ROOT, Case

EIGHT = dict(os.environ, HWLOC_SYNTHETIC="pack:2 [numa] core:2 pu:2")


class Usage(Case):
    def commands(self):
        overview = self.quietcore("--help").stdout.split("Example:")[0]
        return re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  ", overview)

    def test_every_command_has_help_with_an_example_and_is_in_the_manual(self):
        manual = (ROOT / "docs/man/quietcore.1.scd").read_text()
        self.assertEqual(len(self.commands()), 22)
        for command in self.commands():
            text = self.quietcore(*command.split(), "--help").stdout
            self.assertRegex(text, f"Example:\n  (sudo )?quietcore {command}")
            self.assertLessEqual(max(map(len, text.splitlines())), 80, text)
            whole = self.quietcore(*command.split(), "--help", "--verbose").stdout
            for option in re.findall(r"(?m)^  (--[a-z-]+)", whole):
                self.assertIn(option, text)
                self.assertIn(f"*{option}*", manual)

    def test_help_groups_the_commands_by_job(self):
        groups = dict(re.findall(r"(?m)^(\w.*):\n  (\w+)", self.quietcore("--help").stdout))
        self.assertEqual(groups, {"Isolate": "plan", "Measure and explain": "explain",
                                  "Compare": "compare", "Example": "quietcore"})

    def test_version_and_suggestions(self):
        self.assertRegex(self.quietcore("--version").stdout, r"^quietcore \d+\.\d+\.\d+\n$")
        self.refused(["stauts"], "Did you mean 'status'?")
        self.refused(["spin"], "Did you mean 'measure spin'?")
        self.refused(["measure", "wkae"], "Did you mean 'wake'?")
        self.refused(["plan", "--core", "1"], "Did you mean --cores?")

    def test_plan_gives_the_contracted_json(self):
        plan = self.json("plan", env=EIGHT)
        self.assertEqual((plan["schema"], plan["worker"], plan["load"]["cpus"],
                          plan["housekeeping"]),
                         (1, {"cpus": [6, 7], "mems": [1]}, [4, 5], {"cpus": [0, 1, 2, 3]}))
        self.assertEqual(self.json("plan", "--worker-cpus", "6, 7", env=EIGHT)["warnings"], [])
        self.assertIn("split a physical core",
                      self.quietcore("plan", "--worker-cpus", "0-7:2", env=EIGHT).stderr)

    def test_bad_lists_name_the_fault_and_the_range(self):
        for text, fault in [("99", "CPU 99 is offline"), ("6-99", "8-99"), ("7-6", "backwards"),
                            ("abc", "not a number"), ("1,,2", "missing"), ("", "empty"),
                            ("0-7", "every CPU")]:
            for command in (["plan"], ["setup", "--dry-run"]):
                self.refused([*command, "--worker-cpus", text], fault, "0-7", env=EIGHT)
        self.refused(["plan", "--worker-cpus", "5-7", "--load-cpus", "4-5"], "overlap in 5",
                     env=EIGHT)

    def test_other_bad_input(self):
        for words, phrase in [("measure work --duration 10", "a unit"),
                              ("measure work --limit p99", "not a limit"),
                              ("measure wake --interval 2s --duration 1s", "longer than"),
                              ("measure work --duration", "needs a value"),
                              ("setup --dry-run --tune everything", "Choose among all, watchdog"),
                              ("setup --dry-run --scope own --tune all", "needs machine scope"),
                              ("experiment migrate --size 100", "multiple of 64"),
                              ("experiment placement --cpus 0", "too few CPUs"),
                              ("plan --sysroot /nonexistent", "not a machine's root"),
                              ("watch 4194305", "no running process")]:
            self.refused(words.split(), phrase)

    def test_an_option_that_is_given_twice_means_both_or_is_refused(self):
        lists = {"--output", "--limit", "--label", "--name", "--prepare"}
        values = {"T": "1s", "N": "6", "PRIO": "1", "SIZE": "1M", "US": "1"}
        tried = 0
        for command in self.commands():
            whole = self.quietcore(*command.split(), "--help", "--verbose").stdout
            for option, value in re.findall(r"(?m)^  (--[a-z-]+) ?(\S*)", whole):
                if option in ("--help", "--verbose") or (option in lists and command != "adopt"):
                    continue
                once = [option, values.get(value, value.split("|")[0])] if value else [option]
                once[1:] = ["1"] if option == "--perf-paranoid" else once[1:]
                # The last word keeps the command from running, should the guard be lost.
                said = self.quietcore(*command.split(), *once, *once, "--no-such", status=None)
                self.assertIn(f"{option} is given twice", said.stderr, command)
                tried += 1
        self.assertGreater(tried, 200)
        self.refused(["explain", "--unit", "a", "--unit=b"], "--unit is given twice")
        both = self.json("report", self.write("f", "us\n1\n2\n"), "--limit", "max=1s", "--limit",
                         "min=1ns", "--output", "a.md", "--output", "b.md", status=3)
        self.assertEqual([check["statistic"] for check in both["limits"]], ["max", "min"])
        self.assertEqual(len(list(self.folder.glob("*.md"))), 2)

    def test_the_setup_scripts_own_option_yields_to_the_users(self):
        script = self.write("setup.sh", (ROOT / "scripts/setup.sh").read_text())
        self.write("quietcore.sh", '#!/bin/sh\necho "$@"').chmod(0o755)
        for words, passed in (("--cores 1", "--perf-paranoid 1 --cores 1"),
                              ("--perf-paranoid 0",) * 2, ("--json --perf-paranoid=2",) * 2):
            self.assertEqual(self.call("sh", script, *words.split()).stdout, f"setup {passed}\n")

    def test_a_bad_output_path_is_reported_before_measuring(self):
        for path, phrase in (("none/r.json", "No such file"), ("r.xyz", ".html")):
            self.refused(["measure", "work", "--duration", "1d", "--output", path], path, phrase)

    def test_doctor_gives_an_effect_and_a_fix_worst_first(self):
        report = self.json("doctor")
        ranks = [["high", "medium", "low"].index(f["severity"]) for f in report["findings"]]
        self.assertEqual(ranks, sorted(ranks))
        self.assertTrue(all(f["effect"] and f["fix"] for f in report["findings"]))
        self.assertEqual(len(ranks) + len(report["fine"]) + len(report["unavailable"]), 37)

    def test_prog_gives_pi_whatever_its_threads(self):
        for threads in (1, 3):
            self.assertRegex(self.quietcore("prog", "--threads", threads, "--iterations",
                                            "1000000").stdout, r"^pi = 3\.14159265359\d in .* ms")

    def test_completion(self):
        for words, expected in [("st", "status"), ("measure s", "spin"),
                                ("measure wake --int", "--interval"), ("setup --scope o", "own"),
                                ("ex", "explain experiment"), ("experiment t", "tune"),
                                ("run --worker-c", "--worker-cpus"), ("report --la", "--label")]:
            self.assertEqual(self.completions(words), expected)


class Watch(Case):
    def test_a_thread_that_migrates_is_counted_whatever_its_name(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("it needs two CPUs")
        actor = self.start("python3", "-uc", r"""
import os, threading
def wander():
    open(f"/proc/self/task/{threading.get_native_id()}/comm", "wb").write(b"x) R 1 (\n\xff<b>")
    cpus = sorted(os.sched_getaffinity(0))
    for step in range(101): os.sched_setaffinity(0, {cpus[step % 2]})
    print(); input()
threading.Thread(target=wander).start()""")
        actor.stdout.readline()
        watched = self.json("watch", actor.pid, "--duration", "20ms")
        thread = next(t for t in watched["threads"] if t["tid"] != actor.pid)
        self.assertEqual(thread["name"], "x) R 1 (\n\\xff<b>")
        self.assertTrue(100 <= thread["lifetime"]["migrations"] <= 120, thread)
        self.assertIn("x) R 1 (\\n\\xff<b>",
                      self.quietcore("watch", actor.pid, "--duration", "0s").stdout)

    def test_it_ends_with_the_process(self):
        sleeper = self.start("cat")
        watch = self.start(PROGRAM, "watch", sleeper.pid)
        self.eventually(lambda: not re.search(r"SigCgt:\s+0+\n", self.call(
            "cat", f"/proc/{watch.pid}/status").stdout), "it caught Ctrl-C, so it has started")
        sleeper.kill()
        self.assertIn("until it ended", watch.stdout.read())
