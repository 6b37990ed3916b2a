"""What report, --limit and --max-change may claim."""
import csv
import json
import random
import signal
import time

from cli.plain import PlainCase
from support import DATA, PROGRAM, Case


def saved(name):
    return json.loads((DATA / "results" / name).read_text())


class VerdictCase(Case):
    def samples(self, name, values):
        return self.write(name, "ns\n" + "".join(f"{value:.0f}\n" for value in values))

    def noise(self, name, count, factor=1.0, spread=0.5):
        source = random.Random(name)
        return self.samples(name, [factor * source.lognormvariate(10, spread)
                                   for _ in range(count)])


class Changes(VerdictCase):
    def test_noise_cannot_be_told_apart_and_asks_for_more(self):
        result = self.json("report", self.noise("a", 1000), self.noise("b", 1000))
        self.assertRegex(result["verdict"], r"^Cannot tell .* About \d+ times as many samples")
        intervals = result["changes"][0]["intervals"]
        self.assertEqual({each["change"] for each in intervals.values()}, {"cannot tell"})
        self.assertTrue(intervals["p50"]["low"] < 1 < intervals["p50"]["high"])
        self.assertEqual([intervals[name]["low"] for name in ("min", "p99.9", "max")], [None] * 3)
        self.assertIn("too few", intervals["p99.9"]["reason"])

    def test_a_real_change_has_its_interval(self):
        files = self.noise("a", 10000), self.noise("b", 10000, 2)
        for order, word in ((files, "rose"), (files[::-1], "fell")):
            self.assertRegex(self.json("report", *order)["verdict"],
                             rf"{word} by a factor of [12]\.\d\d \(95% interval 1\.\d\d to 2\.")

    def test_the_headline_is_the_worst_news(self):
        calm = [10000] * 10000
        stalled = [500e6 if place % 500 == 0 else 5000 for place in range(10000)]
        files = self.samples("a", calm), self.samples("b", stalled)
        self.assertRegex(self.json("report", *files)["verdict"], r"^[^:]*p99\.9.*500 ms.* fell")
        self.assertRegex(self.json("report", files[1])["verdict"], r"500 ms.*99%")
        spin = saved("spin.json")
        spin["series"][0]["lost_share"] = 0.94
        path = self.write("spin", json.dumps(spin))
        for files in ([path], [DATA / "results/spin.json", path]):
            self.assertRegex(self.json("report", *files)["verdict"], r"^\S* ?cpu\d lost 94%")

    def test_max_change_fails_only_a_sure_regression(self):
        before = self.noise("before", 200000, spread=0.05)
        for count, factor, state, status in [(200000, 1.2, "exceeded", 3), (200000, 1, "held", 0),
                                             (200000, 0.5, "held", 0), (3, 1.2, "unknown", 0)]:
            after = self.noise("after", count, factor, spread=0.05)
            result = self.json("report", before, after, "--max-change", "5%", status=status)
            self.assertEqual(result["max_change"], {"limit": 0.05, "state": state})
        self.refused(["report", before, "--max-change", "5%"], "two files")
        for text in ("5", "-5%", "nan%", "0x5%", "5%%"):
            self.refused(["report", before, before, "--max-change", text], "not a percentage")

    def test_a_file_without_order_says_what_is_assumed(self):
        notes = self.json("report", DATA / "cyclictest.json", DATA / "cyclictest.hist")["notes"]
        self.assertIn("cyclictest.json, cyclictest.hist: the file does not keep the order",
                      " ".join(notes))

    def test_only_tunes_in_force_differ(self):
        for name, asked, in_force in [("a", "none", []), ("b", "governor", []),
                                      ("c", "mce", ["mce"])]:
            result = saved("work.json")
            result["settings"]["tune"], result["machine"]["tunes"] = asked, in_force
            self.write(name, json.dumps(result))
        self.assertEqual(self.json("report", "a", "b")["differences"], [])
        self.assertRegex(self.quietcore("report", "a", "c").stdout, r"\ntunes +none +mce\n")

    def test_placement_gives_plain_affinity_its_credit(self):
        result = json.loads((DATA / "results/placement.json").read_text())
        by_name = {series["name"]: series for series in result["series"]}
        by_name["exclusive"]["latency_ns"]["p99"] = 123000
        sentence = "Plain affinity (exclusive) gave a p99 of 123 us."
        apart = [by_name["free"], by_name["exclusive"]]
        for more in ([], [dict(by_name["exclusive"], name="isolated")]):
            path = self.write("placement.json", json.dumps(dict(result, series=apart + more)))
            self.assertEqual(sentence in self.json("report", path)["verdict"], bool(more))

    def test_each_file_keeps_its_isolation(self):
        for name in ("own", "machine"):
            self.write(name, json.dumps(dict(saved("work.json"), isolation=name)))
        self.quietcore("report", "own", "machine", "--output", "o.csv", "--output", "o.prom")
        rows = csv.DictReader((self.folder / "o.csv").read_text().splitlines())
        self.assertEqual([row["isolation"] for row in rows], ["own", "machine"])
        self.assertRegex((self.folder / "o.prom").read_text(),
                         r'series="machine: cpu\d",kind="report",isolation="machine"')

    def test_series_are_matched_by_name_among_thousands(self):
        series = [{"name": f"s{place}", "samples": 1, "latency_ns": {"max": 1 + place}}
                  for place in range(8000)]
        for name, order in (("a", series), ("b", series[::-1])):
            self.write(name, json.dumps({"schema": 1, "kind": "samples", "series": order}))
        result = self.json("report", "a", "b")
        self.assertEqual([change["ratio"]["max"] for change in result["changes"]], [1] * 8000)
        self.assertLess(len(result["notes"]), 20)

    def test_markdown_keeps_users_text_as_text(self):
        result = saved("work.json")
        result["series"][0]["name"] = "a|b <img> [x](y) *z* @me\n`"
        self.quietcore("report", self.write("r", json.dumps(result)), "--output", "o.md")
        rows = [line for line in (self.folder / "o.md").read_text().splitlines() if line[:1] == "|"]
        self.assertEqual({row.replace("\\|", "").count("|") for row in rows[:3]}, {8})
        self.assertIn(r"| a\|b \<img\> \[x\](y) \*z\* \@&#8288;me\\n\` |", rows[2])


class Runs(VerdictCase):
    FAST = [21.3, 21.5, 21.5, 21.7, 21.8, 24.4, 21.5, 21.5, 22.2, 22.0]
    SLOW = [101.4, 104.7, 101.7, 101.6, 104.7, 103.8, 101.6, 106.3, 101.6, 101.7]

    def hyperfine(self, name, commands):
        return self.write(name, json.dumps({"results": [
            {"command": command, "times": [ms / 1000 for ms in times]}
            for command, times in commands.items()]}))

    def gate(self, old, new, *words, status=0):
        return self.json("report", "--max-change", "5%", self.hyperfine("old", old),
                         self.hyperfine("new", new), *words, status=status)

    def test_ten_runs_are_judged_by_their_median(self):
        result = self.gate({"sleep 0.02": self.FAST}, {"sleep 0.1": self.SLOW}, status=3)
        self.assertRegex(result["verdict"], r"^This is a sure regression.* p50 rose by a factor "
                                            r"of 4\.7\d .* from 21\.5 ms to 102 ms\.$")
        self.assertEqual((result["changes"][0]["judged_by"], result["notes"]), (["p50"], []))
        self.gate({"a": self.FAST}, {"a": [1.15 * ms for ms in self.FAST]}, status=3)
        same = self.gate({"a": self.SLOW}, {"a": self.SLOW[::-1]}, "--strict")
        self.assertRegex(same["verdict"], "^There is no regression.* Cannot tell whether p50")
        self.gate({"a": self.SLOW[:3]}, {"a": self.SLOW[:3]}, "--strict", status=3)

    def test_few_runs_against_many(self):
        many = self.noise("many", 5000, spread=0.05)
        few = self.noise("few", 10, 1.3, spread=0.05)
        result = self.json("report", "--max-change", "5%", many, few, status=3)
        p50 = result["changes"][0]["intervals"]["p50"]
        self.assertTrue(1.15 < p50["low"] < 1.3 < p50["high"] < 1.45, p50)

    def test_named_series_match_by_name_and_the_rest_are_listed(self):
        result = self.gate({"parse": self.FAST, "sort": self.FAST},
                           {"parse": self.FAST, "newbench": self.SLOW})
        self.assertEqual([(c["before"], c["after"]) for c in result["changes"]],
                         [("old: parse", "new: parse")])
        self.assertEqual((result["new_series"], result["gone_series"]),
                         (["new: newbench"], ["old: sort"]))
        self.assertRegex(result["verdict"], r"not compared: new: newbench\. Gone: old: sort\.$")
        self.gate({"x a": self.FAST, "x b": self.FAST}, {"x a": self.FAST, "x c": self.SLOW})
        self.gate({"x a": self.FAST, "x b": self.SLOW}, {"X b": self.SLOW, "X a": self.FAST},
                  status=2)
        self.gate({"./old a": self.FAST, "./old b": self.FAST},
                  {"./new a": self.FAST, "./new b": self.SLOW}, status=3)
        self.gate({"a": self.FAST, "b": self.SLOW}, {"b": self.SLOW, "a": self.SLOW}, status=3)

    def test_a_gate_that_compared_nothing_does_not_pass(self):
        result = self.gate({"sort": self.FAST}, {"newbench": self.SLOW}, status=2)
        self.assertEqual((result["changes"], result["max_change"]["state"]), ([], "unknown"))
        self.assertIn("no series in common", result["verdict"])

    def test_series_that_are_named_for_their_cpu_match_by_place(self):
        moved = saved("work.json")
        moved["series"][0]["name"] = "cpu77"
        result = self.json("report", DATA / "results/work.json", self.write("m", json.dumps(moved)))
        self.assertEqual(result["changes"][0]["after"], "m: cpu77")

    def test_series_that_are_named_after_their_files_are_compared(self):
        for name in ("intervals.hlog", "sockperf.out", "counts.csv", "samples.csv"):
            files = [self.write(side, (DATA / name).read_text()) for side in ("old", "new")]
            result = self.json("report", "--max-change", "5%", *files)
            self.assertEqual([(c["before"], c["after"]) for c in result["changes"]],
                             [("old", "new")], name)

    def test_the_commands_of_one_file_are_compared(self):
        path = self.hyperfine("two", {"a": self.FAST, "b": [1.3 * ms for ms in self.FAST]})
        self.assertIn("From a to b, p50 rose by a factor of 1.30",
                      self.json("report", path, "--max-change", "5%", status=3)["verdict"])


class Limits(VerdictCase):
    def check(self, path, limit):
        done = self.quietcore("report", path, "--limit", limit, "--json", status=None)
        check = json.loads(done.stdout)["limits"][0]
        self.assertEqual(done.returncode, 0 if check["state"] == "held" else 3)
        return check["state"], check["reason"]

    def test_a_percentile_needs_a_sample_beyond_it(self):
        path = self.samples("ten", range(1, 11))
        self.assertEqual(self.check(path, "p90=1s"), ("held", None))
        self.assertEqual(self.check(path, "p100=1s"), ("held", None))
        self.assertEqual(self.check(path, "p99.99=5ns"), ("exceeded", None))
        self.assertRegex(" ".join(self.check(path, "p99.99=1s")), "^unknown .*too few")

    def test_a_limit_inside_the_deciding_bucket(self):
        path = self.samples("three", [1000, 1003000, 9000000])  # its bucket: 999,424 to 1,003,519
        self.assertEqual([self.check(path, f"p50={ns}ns")[0]
                          for ns in (999423, 999424, 1002000, 1003519)],
                         ["exceeded", "unknown", "unknown", "held"])

    def test_a_limit_inside_another_tools_bounds(self):
        result = saved("cyclictest.json")
        del result["series"][1:]
        result["series"][0]["bounds"].update(max={"at_least": 250000, "at_most": 260000},
                                             p50={"at_least": 4000, "at_most": 6000})
        path = self.write("wide", json.dumps(result))
        self.assertEqual([self.check(path, limit)[0] for limit in
                          ("max=249us", "max=255us", "max=260us", "p50=5us", "p50=6us")],
                         ["exceeded", "unknown", "held", "unknown", "held"])

    def test_a_run_that_was_cut_short_holds_nothing(self):
        path = self.write("short", json.dumps(dict(saved("work.json"), interrupted=True)))
        self.assertEqual(self.check(path, "max=1h"), ("unknown", "the run was cut short"))
        self.assertEqual(self.check(path, "max=1ns"), ("exceeded", None))
        both = self.json("report", DATA / "results/work.json", path, "--limit", "max=1h", status=3)
        self.assertEqual([check["state"] for check in both["limits"]], ["held", "unknown"])


class Measured(PlainCase):
    def test_a_frozen_meter_fails_its_limit(self):
        wake = self.start(PROGRAM, "measure", "wake", "--interval", "100us", "--duration", "1h",
                          "--limit", "p99=200ms", "--json")
        sampler = self.sampler_of(wake)
        self.call("kill", f"-{signal.SIGSTOP.value}", sampler)
        time.sleep(1)
        self.call("kill", f"-{signal.SIGCONT.value}", sampler)
        result = self.interrupt(wake, status=3)
        series, check = result["series"][0], result["limits"][0]
        self.assertEqual(check["state"], "exceeded")
        self.assertEqual(check["value_ns"], series["corrected_latency_ns"]["p99"])
        self.assertLess(series["latency_ns"]["p99"], check["value_ns"] / 2)
        self.assertIn("missed periods", result["verdict"])

    def test_placement_with_few_samples_cannot_tell(self):
        for samples in (1, 4):
            result = self.json("experiment", "placement", "--samples", samples, "--rounds", "1")
            self.assertRegex(result["verdict"], "^Cannot tell .* times as many samples")
            self.assertIsNone(result["changes"][0]["intervals"]["p99"]["low"])
