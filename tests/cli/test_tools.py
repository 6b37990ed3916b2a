"""What is particular to each tool's files. test_formats.py has the figures of the plain samples."""
import base64
import json
import math
import struct
import zlib
from collections import Counter

from support import DATA, ROOT, Case


def sample(name):
    return (DATA / name).read_text()


class Tool(Case):
    def read(self, content, *words, **options):
        return self.json("report", self.write("file", content), *words, **options)

    def figures(self, content, keys, *words):
        return [(series["name"], series["samples"],
                 *[series["latency_ns"].get(key) for key in keys.split()])
                for series in self.read(content, *words)["series"]]

    def states(self, content, limits):
        return [check["state"] for check in
                self.read(content, "--limit", limits, status=None)["limits"]]

    def refuses(self, content, *phrases):
        """No option makes the file a table of times, and the message offers none."""
        for options in ([], ["--unit", "us", "--column", "2"]):
            message = self.quietcore("report", self.write("file", content), *options,
                                     status=2).stderr
            self.assertNotRegex(message, "--column|--unit")
            for phrase in phrases:
                self.assertIn(phrase, message)


class Oslat(Tool):
    GAPS_US = [0.03] * 900 + [1.5] * 95 + [6.5] * 4 + [20.25]

    def both_forms(self, version, row_of, extreme_of):
        rows = Counter(row_of(us) for us in self.GAPS_US)
        low, high = extreme_of(self.GAPS_US[0]), extreme_of(self.GAPS_US[-1])
        lines = [f"{row:03} (us):\t {rows[row]}" for row in range(1, 33)]
        thread = {"freq": 1, "min": low, "max": high, "histogram": rows}
        return ["\n".join([f"oslat V {version}", *lines, f"Minimum: {low}", f"Maximum: {high}"]),
                json.dumps({"rt_test_version:": version, "thread": {"0": thread}})]

    def test_equal_runs_give_the_same_figures_in_every_version(self):
        early = (math.ceil, math.ceil)
        middle = (lambda us: math.ceil(us) + 1, math.ceil)
        late = (math.ceil, math.floor)
        for version, rounding in (("2.10", early), ("2.40", early), ("2.50", middle),
                                  ("2.60", middle), ("2.60", late), ("2.70", late), ("2.10", late)):
            for text in self.both_forms(version, *rounding):
                self.assertEqual(self.figures(text, "min p50 p99 p99.9 max"),
                                 [("thread0", 1000, 1000, 1000, 2000, 7000, 21000)], text)

    def test_the_labels_of_the_first_versions(self):
        text = sample("oslat-0.1.txt")
        later = text.replace("core_i", "Core").replace("runtime", "Duration")
        later = later.replace("maxlat", "Min Latency: 1 1 (us)\nMax Latency")
        for series in (self.read(text)["series"], self.read(later)["series"]):
            self.assertEqual([(s["cpu"], s["duration_ns"], s["latency_ns"]["max"]) for s in series],
                             [(4, 10002000000, 5000), (5, 10002000000, 7000)])


class Jitterdebugger(Tool):
    def test_each_layout_and_its_unit(self):
        cpus = json.loads(sample("jitterdebugger.json"))
        system = {"nodename": "box", "release": "6.1.0", "machine": "x86_64"}
        for head, unit in (({"version": 1}, 1000), ({"version": 2, "sysinfo": system}, 1000),
                           ({"version": 3, "sysinfo": {**system, "resolution_in_ns": 1000}}, 1000),
                           ({"version": 3, "sysinfo": {**system, "resolution_in_ns": 1}}, 1)):
            self.assertEqual(self.figures(json.dumps({**head, **cpus}), "p99 max")[0],
                             ("thread0", 5000, 6 * unit, 41 * unit))

    def test_samples_beyond_the_histogram_are_a_bound(self):
        document = json.loads(sample("jitterdebugger.json"))
        document["cpu"]["0"].update(count=5100, max=3000)
        self.assertEqual(self.read(json.dumps(document))["series"][0]["bounds"]["p99"],
                         {"at_least": 42000, "at_most": 3000000})


class Rtla(Tool):
    MISSED = "4611870 (83.20%) events missed, results might not be accurate\n"
    ANALYSIS = """rtla timerlat hit stop tracing
## CPU 1 hit stop tracing, analyzing it ##
  IRQ handler delay:                                 1.23 us (3.01 %)
    Blocking thread:
                  kworker/1:0:41                     9.21 us
------------------------------------------------------------------------
  Thread latency:                                   41.00 us (100%)
"""

    @staticmethod
    def screen(count, longest):
        group = " |      cur       min       avg       max"
        return (f"\033c\033[2;37;40m      Timer Latency   \033[0;0;0m\n  0 00:00:02   |"
                " IRQ Timer Latency (ns) | Thread Timer Latency (ns) | Ret user Timer Latency (ns)"
                f"\n\033[2;30;47mCPU COUNT     {group * 3}\033[0;0;0m\n"
                f"  1 #{count} | 700 500 800 900 | 2100 2000 2500 {longest} | - - - -\n"
                "---------------|--------------------|--------------------|--------\n"
                f"ALL #{count} e0 | 500 800 900 | 2000 2500 {longest} | - - - |\n")

    def test_top_gives_its_last_screen(self):
        text = self.screen(1000, 3000) + self.screen(2000, 41000) + self.ANALYSIS
        self.assertEqual(self.figures(text, "min mean max p50", "--unit", "us"),
                         [("IRQ-001", 2000, 500, 800, 900, None),
                          ("Thr-001", 2000, 2000, 2500, 41000, None),
                          ("Usr-001", 0, None, None, None, None)])
        series = self.read(sample("timerlat-top.txt"))["series"][1]
        self.assertEqual((series["cpu"], series["duration_ns"], series["latency_ns"]["mean"]),
                         (3, 180 * 10**9, 5000))

    def test_osnoise_and_hwnoise_give_the_time_lost(self):
        lines = sample("osnoise-top.txt").splitlines()
        hardware = "\n".join(line.rsplit(None, 3)[0] for line in lines[2:])
        for text in (sample("osnoise-top.txt"), hardware):
            series = self.read(text)["series"][0]
            self.assertEqual((series["lost_ns"], series["duration_ns"]), (118 * 10**6, 59 * 10**9))
            self.assertEqual(self.states(text, "max=10us,p99=1s"),
                             ["exceeded", "unknown", "held", "unknown"])

    def test_a_part_of_top_or_two_runs_are_refused(self):
        lines = sample("timerlat-top.txt").splitlines(keepends=True)
        self.refuses("".join(lines[:3]), "no row of any CPU")
        self.refuses("".join(lines[3:]), "lacks its headings")
        self.refuses("".join(lines)[:-12], "line 6", "cut short")
        self.refuses(self.screen(2000, 3000) + self.screen(1000, 3000), "a file of its own")
        self.refuses("".join(lines) + sample("osnoise-top.txt"), "a file of its own")

    def test_no_limit_holds_once_events_were_missed(self):
        for name in ("rtla-osnoise.txt", "osnoise-top.txt"):
            self.assertEqual(self.states(sample(name), "max=1s"), ["held", "held"])
            for line, share in ((self.MISSED, 0.832), (self.MISSED.replace("83.2", "0.0"), 0),
                                ("unknown number of events missed, results might not\n", None)):
                result = self.read(sample(name) + line, "--limit", "max=1s,max=1us", status=3)
                self.assertAlmostEqual(result["missed_event_share"], share)
                self.assertIn("rtla missed", result["notes"][0])
                self.assertEqual([(c["state"], c["reason"]) for c in result["limits"][:2]],
                                 [("unknown", "rtla missed events"), ("exceeded", None)])

    def test_missed_events_follow_their_file_into_a_report(self):
        self.write("whole", sample("rtla-osnoise.txt"))
        self.write("lossy", sample("rtla-osnoise.txt") + self.MISSED)
        self.write("both", json.dumps(self.json("report", "whole", "lossy")))
        for second, unknown in (("lossy", 2), ("both", 4)):
            result = self.json("report", "whole", second, "--limit", "max=1s", status=3)
            self.assertEqual([check["state"] for check in result["limits"]],
                             ["held"] * 2 + ["unknown"] * unknown)


class Summaries(Tool):
    def test_only_a_stated_percentile_can_hold_a_limit(self):
        self.assertEqual(self.states(sample("sockperf.out"), "p99.99=49us,p90=12us,p95=1s"),
                         ["held", "exceeded", "unknown"])
        few = sample("sockperf.out").replace("Total 260796", "Total 500")
        self.assertEqual(self.states(few, "p99=1s,p99.9=1s"), ["held", "unknown"])

    def test_sockperf_in_colour_and_its_full_log(self):
        text = sample("sockperf.out").replace("====> avg-latency", "\033[2;35m====> avg-rtt")
        text = text.replace("Total 260796 observations", "\033[2;35mTotal 9 observations\033[0m")
        self.assertEqual(self.figures(text, "mean"), [("file", 9, 11579)])
        log = text + "packet, txTime(sec), rxTime(sec), latency(usec)\n" + "".join(
            f"{i}, 2.{i}01, 2.{i}02, {us}\n" for i, us in enumerate([26.805, 27.2, 36.639]))
        self.assertEqual(self.figures(log, "max", "--column", "4"), [("file", 3, 36639)])

    def test_a_part_of_sockperfs_summary_or_two_are_refused(self):
        lines = sample("sockperf.out").splitlines(keepends=True)
        for part in (lines[4:], lines[:-1], lines[:1]):
            self.refuses("".join(part), "sockperf ping-pong")
        self.refuses("".join(lines * 2), "line 16", "a file of its own")

    def test_fios_summary_is_refused(self):
        lines = sample("fio.out").splitlines(keepends=True)
        for part in (lines, lines[:4], lines[4:]):
            self.refuses("".join(part), "fio", "--write_lat_log")


def interval(numbers, digits=3, lowest=1, cookie=0x1c849314):
    """A line of an interval log. A negative number is a run of empty buckets."""
    counts = bytearray()
    for number in numbers:
        code = 2 * number if number >= 0 else -2 * number - 1
        while code > 127:
            counts.append(code & 127 | 128)
            code >>= 7
        counts.append(code)
    packed = zlib.compress(struct.pack(">IIIIQQd", 0x1c849313, len(counts), 0, digits, lowest,
                                       10**12, 1) + counts)
    text = base64.b64encode(struct.pack(">II", cookie, len(packed)) + packed).decode()
    return f"0.000,1.000,0.001,{text}\n"


class IntervalLog(Tool):
    def test_the_unit_is_nanoseconds_unless_given(self):
        text = sample("intervals.hlog")
        self.assertAlmostEqual(self.figures(text, "p99.9")[0][2], 396000, delta=500)
        self.assertEqual(self.states(text, "p99=100us,max=7ms"), ["held", "exceeded"])
        self.assertIn("--unit", self.read(text)["notes"][0])
        self.assertEqual(self.figures(text, "min", "--unit", "us"), [("file", 8000, 26000000)])

    def test_each_tag_is_a_series_with_its_own_precision(self):
        text = (interval([-5, 2]) + "Tag=a:b," + interval([-300, 1], digits=2, lowest=1000)
                + interval([-7, 1, 0, 1]) + "Tag=idle," + interval([0]))
        self.assertEqual(self.figures(text, "min p50 max"),
                         [("file", 4, 5, 5, 9), ("a:b", 1, 176128, 177151, 177151),
                          ("idle", 0, None, None, None)])

    def test_damage_and_other_encodings_are_refused(self):
        good = sample("intervals.hlog")
        for text, phrase in ((good[:-9], "line 11: its histogram is damaged"),
                             (good + "8.000,1.0", "line 12: it is cut short"),
                             (interval([1], digits=9), "damaged"),
                             (good + interval([1], digits=2), "precision changes"),
                             (interval([1], cookie=0x1c849382), "HistogramLogProcessor"),
                             (interval([0]), "no samples"),
                             (interval([0] * (2 << 20)), "bytes in one histogram"),
                             (interval([-2**40, 1]), "buckets"),
                             (interval([-10**6, 1]), "too large"),
                             (interval([2**60]), "damaged count")):
            self.refuses(text, phrase)


class Hyperfine(Tool):
    def test_a_series_has_its_command_beside_its_name(self):
        result = self.read(sample("hyperfine-2.json"))
        self.assertEqual([(s["name"], s["command"], s["values"][1]) for s in result["series"]],
                         [("sleep 0.01", "sleep 0.01", 46276499), ("new", "./new --fast", 25e7)])
        self.assertEqual(result["notes"], ["2 runs of 'new' failed, and are among its samples."])
        self.assertEqual(self.read(sample("hyperfine.json"))["series"][1]["command"], "./new")

    def test_other_units_and_summaries_are_refused(self):
        self.refuses(sample("hyperfine-2.json").replace("second", "tick"), "run 1 of 'sleep 0.01'")
        self.refuses("command,mean,stddev,median,user,system,min,max\na,2,1,2,1,1,1,3\n",
                     "--export-json")
        self.refuses("| Command | Mean [s] | Min [s] | Max [s] | Relative |\n", "--export-json")
        self.refuses("Benchmark 1: a\n  Time (mean ± σ):  1.5 ms ±  0.2 ms\n", "--export-json")


class GoogleBenchmark(Tool):
    def build(self, name):
        self.call("g++", "-O1", ROOT / "tests" / "programs" / f"{name}.cc", "-lbenchmark",
                  "-pthread", "-o", name)
        return lambda *flags: self.call(f"./{name}", "--benchmark_min_time=0.001",
                                        *[f"--benchmark_{flag}" for flag in flags]).stdout

    def test_each_repetition_is_a_sample_and_summaries_are_refused(self):
        run = self.build("sorting")
        text = run("format=json", "repetitions=6", "enable_random_interleaving=true")
        result = self.read(text)
        self.assertEqual((len(result["series"]), result["notes"]), (2, []))
        for series in result["series"]:
            times = [row["real_time"] for row in json.loads(text)["benchmarks"]
                     if row["name"] == series["name"]]
            self.assertEqual(len(series["values"]), 6)
            for value, time in zip(series["values"], times):
                self.assertAlmostEqual(value, time, delta=0.5)
        console = run("out=saved.json", "repetitions=5")
        self.assertIn("--benchmark_repetitions=10", self.json("report", "saved.json")["notes"][0])
        for summary in (console, run("color=true"), run("format=csv")):
            self.refuses(summary, "--benchmark_out", "--benchmark_format=json")
        self.refuses(run("format=json", "repetitions=2", "report_aggregates_only=true"),
                     "--benchmark_report_aggregates_only")

    def test_what_is_no_repetition_is_left_out(self):
        result = self.read(self.build("awkward")("format=json", "repetitions=6"))
        self.assertEqual([(s["name"].partition("/it")[0], s["values"]) for s in result["series"]],
                         [(name, [0.25] * 6) for name in ("NaN/1", "NaN/2", "tiny/3")])
        self.assertRegex("\n".join(result["notes"]),
                         r"^'summed/4.* only aggregates.*\n'broken' .* failed: no device\.$")

    def test_skipped_benchmarks_and_those_of_one_name(self):
        text = sample("benchmark.json")
        result = self.read(text.replace('0.25,', '0, "skipped": true, "skip_message": "later",'))
        self.assertEqual(len(result["series"]), 1)
        self.assertEqual(result["notes"][0], "'add' is left out, as it was skipped: later.")
        self.assertEqual(self.figures(text.replace('"add"', '"sort/8"'), ""),
                         [("sort/8", 3), ("sort/8", 2)])
        self.refuses(text.replace("12.5", "NaN"), "run 1 of 'sort/8'")
