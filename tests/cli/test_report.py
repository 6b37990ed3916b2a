import csv
import json
import resource
import shutil
import xml.etree.ElementTree as xml

from support import DATA, Case

SAVED = sorted((DATA / "results").glob("*.json"))
HOSTILE = "=1+1 </title><script>&\"\x1b[2J\n"
FORMATS = ["html", "svg", "csv", "hgrm", "prom", "txt"]
EVERY_OUTPUT = [word for kind in FORMATS for word in ("--output", f"out.{kind}")]


class Report(Case):
    def out(self, kind):
        return (self.folder / f"out.{kind}").read_text()

    def figures(self, name, *words):
        return [(s["samples"], *[s["latency_ns"][k] for k in ("min", "p50", "p99", "p99.9", "max")])
                for s in self.json("report", *words, DATA / name)["series"]]

    def test_a_saved_result_of_each_kind_opens_whole(self):
        self.assertEqual({json.loads(path.read_text())["kind"] for path in SAVED},
                         {"spin", "wake", "work", "migrate", "placement", "recording", "samples",
                          "cyclictest", "oslat", "report"})
        for path in SAVED:
            saved, shown = json.loads(path.read_text()), self.json("report", path, *EVERY_OUTPUT)
            self.assertEqual({key: shown[key] for key in saved if key != "verdict"},
                             {key: saved[key] for key in saved if key != "verdict"})
            xml.fromstring(self.out("svg"))
            self.assertNotRegex(self.out("html") + self.out("txt"),
                                r"\b(nan|inf)\b|<script|src=|href=")
            self.assertLess(self.out("html").index("class=verdict"), self.out("html").index("<svg"))
            self.assertLessEqual(max(map(len, self.out("txt").splitlines())), 80)

    def test_both_of_cyclictests_formats_agree_and_overflow_is_a_bound(self):
        expected = [(1000, 3000, 4000, 9000, None, 250000), (1000, 4000, 4000, 4000, 4000, 5000)]
        self.assertEqual(self.figures("cyclictest.json"), expected)
        self.assertEqual(self.figures("cyclictest.hist"), expected)
        self.assertIn(">=10.0 us", self.quietcore("report", DATA / "cyclictest.hist").stdout)
        limit = self.json("report", DATA / "cyclictest.hist", "--limit", "p99.9=20us", status=3)
        self.assertEqual([check["state"] for check in limit["limits"]], ["unknown", "held"])

    def test_cyclictest_in_nanoseconds_without_a_histogram(self):
        text = json.dumps({"rt_test_version:": "2.40", "resolution_in_ns": 1, "thread": {
            "0": {"histogram": {}, "cycles": 9, "min": 33, "max": 70, "avg": 50.5, "cpu": 1}}})
        self.assertEqual(self.figures(self.write("c", text)), [(9, 33, None, None, None, 70)])

    def test_oslat_has_upper_edges_and_changes_unit_unannounced(self):
        self.assertEqual(self.figures("oslat.json"), [(1000, 1000, 1000, 7000, None, 109000)])
        text = json.dumps({"rt_test_version:": "2.60", "thread": {"0": {
            "freq": 1, "min": 100, "max": 300, "histogram": {"0.100": 1, "0.300": 9}}}})
        self.assertEqual(self.figures(self.write("o", text)), [(10, 100, 300, 300, 300, 300)])

    def test_a_comparison_gives_changes_warnings_and_differences(self):
        self.write("before.txt", "us\n" + "0.2\n" * 100)
        self.write("after.txt", "us\n" + "0.05\n" * 100)
        result = self.json("report", "before.txt", "after.txt")
        self.assertEqual(result["changes"][0]["ratio"]["p99"], 0.25)
        self.assertIn("fell by a factor of 4.00", result["verdict"])
        self.assertIn("too few samples for p99", result["notes"][0])
        other = json.loads((DATA / "results/work.json").read_text())
        other["machine"]["kernel"] = "9.9"
        self.assertRegex(self.quietcore("report", DATA / "results/work.json",
                                        self.write("other", json.dumps(other))).stdout,
                         r"kernel +\S+ +9\.9")

    def test_labels_name_the_files_and_leave_their_fields_alone(self):
        self.write("a.txt", "us\n" + "0.2\n" * 100)
        self.write("b.txt", "us\n" + "0.05\n" * 100)
        result = self.json("report", "a.txt", "b.txt", "--label", "old", "--label", " new ")
        self.assertRegex(result["verdict"], "^From old to new, ")
        self.assertNotIn(".txt", " ".join(result["notes"]))
        self.assertEqual([(s["file"], s["label"]) for s in result["sources"]],
                         [("a.txt", "old"), ("b.txt", "new")])
        self.assertEqual([(s["name"], s["source"], s["label"]) for s in result["series"]],
                         [("a.txt", "a.txt", "old"), ("b.txt", "b.txt", "new")])

    def test_a_saved_label_lasts_until_it_is_replaced(self):
        self.quietcore("report", DATA / "results/wake.json", "--label", "old", "--limit", "max=1s",
                       "--output", "old.json")
        self.assertRegex(self.json("report", "old.json")["verdict"], "On old: cpu1")
        renamed = self.json("report", "old.json", "--label", "new")
        self.assertEqual(renamed["series"][0]["label"], "new: cpu1")
        self.assertEqual(renamed["limits"][0]["series"], "new: cpu1")
        twice = self.json("report", "old.json", "old.json")
        self.assertEqual([s["label"] for s in twice["series"]], ["old: cpu1", "old (2): cpu1"])

    def test_each_file_needs_a_label_of_its_own(self):
        for labels, phrase in ((["a"], "1 distinct label for 2 files"),
                               (["a", "a "], "1 distinct label for 2 files"),
                               (["a", "b", "c"], "3 distinct labels for 2 files"),
                               (["a", " "], "cannot be empty")):
            self.refused(["report", *SAVED[:2], *[f"--label={label}" for label in labels]], phrase)

    def test_users_text_stays_text(self):
        result = json.loads((DATA / "results/spin.json").read_text())
        series = result["series"][0]
        series["name"] = series["stalls"][0]["name"] = series["causes"][0]["name"] = HOSTILE
        result["settings"]["load"] = result["machine"]["hostname"] = result["kind"] = HOSTILE
        path = self.write(HOSTILE.replace("/", "") + "\udcff", json.dumps(result))
        for files in ([path], [path, path]):
            shown = self.quietcore("report", *files, *EVERY_OUTPUT).stdout
            for text in [shown, *map(self.out, FORMATS)]:
                self.assertNotIn("\x1b", text)
            self.assertNotIn("<script>", self.out("html"))
            self.assertIn("</title><script>", "".join(xml.fromstring(self.out("svg")).itertext()))
            self.assertEqual(list(csv.reader(self.out("csv").splitlines()))[1][0][:5], "'=1+1")

    def test_the_page_stays_under_a_megabyte(self):
        result = json.loads((DATA / "results/spin.json").read_text())
        result["series"][0]["timeline"]["points"] = [[i << 40, 1, 9, 99 * i] for i in range(1024)]
        result["series"] = [dict(result["series"][0], name="<" * 300)] * 400
        self.quietcore("report", self.write("big", json.dumps(result)), "--output", "out.html")
        self.assertLess(len(self.out("html")), 1000000)

    def test_hgrm_is_cumulative(self):
        self.quietcore("report", DATA / "cyclictest.json", "--output", "out.hgrm")
        self.assertEqual([line.split() for line in self.out("hgrm").splitlines()[2:6]],
                         [["3.000", "0.100000000000", "100", "1.11"],
                          ["4.000", "0.900000000000", "900", "10.00"],
                          ["9.000", "0.995000000000", "995", "200.00"],
                          ["250.000", "1.000000000000", "1000"]])
        self.assertIn("5.000 1.0000", self.out("2.hgrm"))

    def prometheus(self, name):
        """Each sample's value by its name and labels, for a saved result."""
        self.quietcore("report", DATA / "results" / name, "--output", "out.prom")
        lines = [line.rpartition(" ") for line in self.out("prom").splitlines() if line[0] != "#"]
        samples = {key.removeprefix("quietcore_"): float(value) for key, _, value in lines}
        self.assertEqual(len(samples), len(lines), "a sample is repeated")
        return samples

    def test_prometheus_gives_a_measurement_in_seconds(self):
        labels = 'series="cpu1",kind="wake",isolation="affinity"}'
        self.assertEqual(self.prometheus("wake.json"), {
            'result_valid{kind="wake",isolation="affinity"}': 1,
            'latency_seconds{statistic="min",' + labels: 28561e-9,
            'latency_seconds{statistic="p50",' + labels: 50047e-9,
            'latency_seconds{statistic="p99",' + labels: 841727e-9,  # with the missed period
            'latency_seconds{statistic="p99.9",' + labels: 1082554e-9,
            'latency_seconds{statistic="max",' + labels: 1082554e-9,
            "samples{" + labels: 99,
            "duration_seconds{" + labels: 100117100e-9,
            "migrations{" + labels: 0,
            'switches{type="voluntary",' + labels: 99,
            'switches{type="involuntary",' + labels: 0,
            "stalls{" + labels: 15,
            "lost_seconds{" + labels: 4966242e-9,
            "missed_periods{" + labels: 1})

    def test_prometheus_keeps_series_and_bounds_apart(self):
        samples, labels = self.prometheus("migrate.json"), 'kind="migrate",isolation="affinity"}'
        for start, value in (('migration_ratio{bound="estimate",', 3.25496353742),
                             ('migration_ratio{bound="low",', 3.09654353894),
                             ('migration_ratio{bound="high",', 3.42635876207),
                             ('migrations{series="pinned",', 0),
                             ('migrations{series="migrating",', 9),
                             ('latency_seconds{statistic="p99",series="pinned",', 833535e-9),
                             ('latency_seconds{statistic="p99.9",series="pinned",', 1291497e-9)):
            self.assertEqual(samples[start + labels], value, start)

    def test_prometheus_has_no_sample_for_what_is_unknown(self):
        samples = self.prometheus("cyclictest.json")
        labels = 'series="thread0",kind="cyclictest",isolation=""}'
        self.assertEqual({key: samples[key] for key in samples if key.endswith(labels)}, {
            'latency_seconds{statistic="min",' + labels: 3e-6,
            'latency_seconds{statistic="p50",' + labels: 4e-6,
            'latency_seconds{statistic="p99",' + labels: 9e-6,
            'latency_seconds{statistic="max",' + labels: 250e-6,
            "samples{" + labels: 1000})

    def with_names(self, *names):
        result = json.loads((DATA / "results/spin.json").read_text())
        result["series"] = [{"name": name, "samples": i, "latency_ns": {}}
                            for i, name in enumerate(names)]
        return self.write("names.json", json.dumps(result))

    def test_prometheus_numbers_series_of_one_name(self):
        path = self.with_names("a", "a", "a (2)", "a", "a (2)", "\n", "\\n", "", "")
        self.assertEqual(
            {key.split('"')[1]: value for key, value in self.prometheus(path).items()
             if key.startswith("samples")},
            {"a": 0, "a (3)": 1, "a (2)": 2, "a (4)": 3, "a (2) (2)": 4,
             "\\\\n": 5, "\\\\n (2)": 6, "": 7, " (2)": 8})
        self.assertEqual(len(self.prometheus(self.with_names(*["a"] * 16000))), 16001)

    def test_prometheus_gives_the_peak_memory_of_a_command(self):
        result = json.loads((DATA / "results/spin.json").read_text()) | {"kind": "compare"}
        result["series"][0].update(name="ls", peak_memory_bytes={"p50": 4096, "max": 8192})
        samples = self.prometheus(self.write("compare.json", json.dumps(result)))
        self.assertEqual({key.partition(",")[0]: samples[key] for key in samples if "peak" in key},
                         {'peak_memory_bytes{statistic="p50"': 4096,
                          'peak_memory_bytes{statistic="max"': 8192})

    def test_prometheus_accepts_results_and_status(self):
        if not shutil.which("promtool"):
            self.skipTest("promtool is not installed; Debian has it in the package prometheus")
        twins = self.with_names("a", "a", "\n", "\\n")
        for words in [["status"], ["report", twins, twins], *(["report", path] for path in SAVED)]:
            self.quietcore(*words, "--output", "out.prom")
            self.assertIn("# TYPE quietcore_", self.out("prom"))
            self.call("promtool", "check", "metrics", input=self.out("prom"))

    def test_a_failed_write_keeps_the_old_file(self):
        self.write("out.html", "precious")
        self.refused(["report", SAVED[0], "--output", "out.html"], "File too large", status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
        self.assertEqual([path.read_text() for path in self.folder.iterdir()], ["precious"])
        self.write("in.csv", "us\n1\n")
        self.refused(["report", "in.csv", "--output", "in.csv"], "overwrite the input")

    def test_input_past_the_limits_is_refused(self):
        with open(self.write("huge", '{"a": "' + "x" * 300000), "r+") as file:
            file.truncate(65 << 20)
        self.refused(["report", "huge"], "limit of 64 MiB")
        self.refused(["report", self.write("wide", "us\n1\n2\n3\n" * 200 + "x" * 70000)],
                     "limit of 64 KiB")
        self.refused(["report", "/dev/zero"], "not text")
