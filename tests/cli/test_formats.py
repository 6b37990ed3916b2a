"""Other tools' files, as they are written and as they reach us."""
import json
import re
import resource

from support import DATA, Case

# Each series' name, count, min, p50, p99 and max, in microseconds.
FILES = {
    "rtla-timerlat.txt": ("rtla", [
        ("IRQ-001", 1000, 0, 0, 1, 5), ("Thr-001", 1000, 2, 2, 5, 9),
        ("Usr-001", 0, None, None, None, None),
        ("IRQ-003", 1000, 0, 1, 2, 5), ("Thr-003", 1000, 5, 5, None, 410),
        ("Usr-003", 0, None, None, None, None)]),
    "rtla-osnoise.txt": ("rtla", [("CPU-000", 100, 5, 5, 6, 14), ("CPU-012", 4, 5, 5, 14, 14)]),
    "cyclictest.hist": ("cyclictest", [("thread0", 1000, 3, 4, 9, 250),
                                       ("thread1", 1000, 4, 4, 4, 5)]),
    "cyclictest-summary.txt": ("cyclictest", [("thread0", 60000, 1, None, None, 24),
                                              ("thread1", 40000, 2, None, None, 131)]),
    "cyclictest-verbose.txt": ("cyclictest", [("thread0", 4, 2, 3, 9, 9),
                                              ("thread1", 4, 20, 20, 70, 70)]),
    "oslat.txt": ("oslat", [("thread0", 1000, 1, 1, 2, 7), ("thread1", 1000, 1, 2, None, 88)]),
    "wrk2.txt": ("hgrm", [("recorded", 2000, 250, 1500, 4500, 9000),
                          ("uncorrected", 2000, 125, 500, 2000, 6000)]),
    "counts.csv": ("counts", [("file", 1000, 2, 3, 4, 15)]),
    "hyperfine.json": ("hyperfine", [('sort -n "in put"', 3, 10000, 20000, 30000, 30000),
                                     ("./new", 3, 250000, 500000, 1500000, 1500000)]),
    "oslat-0.1.txt": ("oslat", [("thread0", 108125003, 1, 1, 1, 5),
                                ("thread1", 130620716, 1, 1, 1, 7)]),
    "jitterdebugger.json": ("jitterdebugger", [("thread0", 5000, 4, 4, 6, 41),
                                               ("thread1", 5000, 5, 5, 10, 42)]),
    "timerlat-top.txt": ("rtla", [
        ("IRQ-003", 179999, 0, None, None, 12), ("Thr-003", 179999, 3, None, None, 261),
        ("IRQ-004", 179999, 0, None, None, 22), ("Thr-004", 179999, 3, None, None, 398),
        ("IRQ-006", 179999, 0, None, None, 38), ("Thr-006", 179999, 3, None, None, 374)]),
    "osnoise-top.txt": ("rtla", [("CPU-002", 59, None, None, None, 42),
                                 ("CPU-011", 60, None, None, None, 7)]),
    "sockperf.out": ("sockperf", [("file", 260796, 8.822, 11.027, 16.541, 360.557)]),
    "intervals.hlog": ("hlog", [("file", 8000, 26, 28.599, 38.991, 7003)]),
    "hyperfine-2.json": ("hyperfine", [
        ("sleep 0.01", 3, 29508.874, 46276.499, 67072.796, 67072.796),
        ("new", 3, 250000, 500000, 1500000, 1500000)]),
    "benchmark.json": ("benchmark", [("sort/8", 3, 11, 12.5, 30.5, 30.5),
                                     ("add", 2, 0.00025, 0.00025, 0.0005, 0.0005)]),
    "log.txt": ("samples", [("file", 3, 11, 12, 30, 30)]),
}
STAMPS = ["Jan 02 03:04:05 box prog[700]: ", "2026-01-02T03:04:05+0100 box prog[7]: ",
          "Fri 2026-01-02 03:04:05 CET box prog[7]: ", "[  812.345678] box prog[7]: ",
          "1767323045.123456 box prog[7]: ", "Jan  2 03:04:05 box root: ", "[    8.345678] ",
          "2026-01-02T03:04:05.1234567Z ", "[2026-01-02T03:04:05.123Z] ", "03:04:05 ",
          "2026-01-02T03:04:05.123456Z 01O ", "2026-01-02T03:04:05.123456789Z stdout F ",
          "bench\tRun the test\t2026-01-02T03:04:05.1234567Z "]
LIVE = "T: 0 (  900) P:80 I:1000 C:%7d Min:      3 Act:    4 Avg:    4 Max:       9\n"
WIDE = "T: 0 (  900) P:80 I:1000 C:      2 Min:    800 Act:     800 Avg:     850 Max:     900\n"


def sample(name):
    return (DATA / name).read_text()


def without(text, pattern):
    return re.sub(rf"(?m)^({pattern}).*\n", "", text)


class Formats(Case):
    def read(self, content, *words, **options):
        return self.json("report", self.write("file", content), *words, **options)

    def expect(self, content, rows, *words):
        """Samples that are read one by one give percentiles within 0.4%, and all else exactly."""
        result = self.read(content, *words)
        self.assertEqual([(s["name"], s["samples"]) for s in result["series"]],
                         [row[:2] for row in rows])
        for series, row in zip(result["series"], rows):
            for key, us in zip(("min", "p50", "p99", "max"), row[2:]):
                ns = series["latency_ns"][key]
                if us is None:
                    self.assertIsNone(ns, (row, key))
                    continue
                share = 0.004 if "timeline" in series and key[0] == "p" else 1e-9
                self.assertAlmostEqual(ns, us * 1000, delta=us * 1000 * share, msg=(row, key))
        return result

    def refuses(self, content, phrase, *words, **options):
        self.refused(["report", self.write("file", content), *words], phrase, **options)

    def test_each_format_gives_its_values_and_opens_again_once_saved(self):
        for name, (kind, rows) in FILES.items():
            result = self.expect(sample(name), rows, "--output", "out.html")
            self.assertEqual(result["kind"], kind)
            self.assertEqual(self.read(json.dumps(result))["series"], result["series"])

    def test_each_format_as_windows_saves_it(self):
        for name, (_, rows) in FILES.items():
            text = "\ufeff" + sample(name).replace("\n", "\r\n")
            for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le"):
                self.expect(text.encode(encoding), rows)

    def test_each_text_format_as_a_spreadsheet_saves_it(self):
        for name in [name for name in FILES if name.endswith((".txt", ".hist")) and name[0] != "l"]:
            table = [[re.sub(r"^0+(?=\d)", "", word) for word in line.split()]
                     for line in sample(name).splitlines()]
            for separator, mark, quote in ((",", ".", ""), (";", ",", ""), ("\t", ",", ""),
                                           (",", ",", '"')):
                lines = [separator.join(quote + cell.replace(".", mark).upper() + quote
                                        for cell in row + [""] * (20 - len(row))) for row in table]
                rows = [(title.upper() if name[0] == "r" else title, *figures)
                        for title, *figures in FILES[name][1]]
                self.expect("\n".join(["Night run", *lines]), rows)

    def test_text_that_was_copied_from_a_web_page(self):
        for name in ("rtla-osnoise.txt", "wrk2.txt", "cyclictest-summary.txt"):
            self.expect(sample(name).replace(" ", "\xa0"), FILES[name][1])

    def test_each_format_from_a_log(self):
        for name in [*FILES, "cyclictest.json", "samples.csv", "results/wake.json"]:
            clean = self.read(sample(name))["series"]
            for stamp in STAMPS if name != "log.txt" else []:
                text = "".join(stamp + line for line in sample(name).splitlines(keepends=True))
                self.assertEqual(self.read(text)["series"], clean, (name, stamp))

    def test_each_tool_among_other_lines_of_a_log(self):
        for name in set(FILES) - {"log.txt", "counts.csv"}:
            lines = ["##[group]Run the test", "4", *sample(name).splitlines(), "Done in 12 s"]
            self.expect("".join(f"03:04:05 {line}\n" for line in lines), FILES[name][1])

    def test_a_column_of_timestamps_keeps_its_number_and_heading(self):
        rows = "".join(f"2026-01-02T03:04:0{i}Z {cpu} {us}\n"
                       for i, (cpu, us) in enumerate([(7, 12), (3, 30), (7, 11)]))
        expected = [("file", 3, 11, 12, 30, 30)]
        self.expect("time cpu latency_us\n" + rows, expected)
        self.expect(rows, expected, "--column", "3", "--unit", "us")
        self.refuses(rows, "one of: 2, 3")

    def test_rtla_names_cpus_and_bounds_its_overflow(self):
        series = self.read(sample("rtla-timerlat.txt"))["series"][4]
        self.assertEqual((series["cpu"], series["duration_ns"], series["bounds"]["p99"]),
                         (3, 100 * 10**9, {"at_least": 10000, "at_most": 410000}))
        self.assertEqual(self.read(sample("rtla-osnoise.txt"))["series"][0]["latency_ns"]["mean"],
                         5480)

    def test_rtlas_options(self):
        text, rows = sample("rtla-osnoise.txt"), FILES["rtla-osnoise.txt"][1]
        in_ns = [(name, count, *[us / 1000 for us in figures]) for name, count, *figures in rows]
        self.expect(text.replace("microseconds (us)", "nanoseconds (ns)"), in_ns, "--unit", "us")
        self.expect(without(text, "#|Index"),
                    [(f"column{i + 1}", *row[1:]) for i, row in enumerate(rows)])
        result = self.expect(without(text, "count|min|avg|max"), rows)
        self.assertIsNone(result["series"][0]["latency_ns"]["mean"])
        self.refuses(without(sample("rtla-timerlat.txt"), "count|min|avg|max|ALL"), "--no-summary")
        self.refuses(re.sub(r"(?m)^(Index|\d+|\w+:)", "", text), "--no-index")
        self.refuses("# RTLA osnoise histogram\nIndex\nover: 0\ncount: 0\nmin: 0\navg: 0\nmax: 0\n",
                     "none fell in")

    def test_rtlas_wide_buckets_give_bounds(self):
        text = "Index Thr-000\n0 10\n10 80\n20 9\n50 1\nover: 0\n"
        series = self.read(text + "count: 100\nmin: 4\navg: 15\nmax: 57\n")["series"][0]
        self.assertEqual(series["bounds"]["p99"], {"at_least": 20000, "at_most": 29000})
        self.assertEqual(series["latency_ns"]["max"], 57000)
        noise = text.replace("Thr", "CPU") + "count: 100\nmin: 0\navg: 10.30\nmax: 50\n"
        series = self.read(noise)["series"][0]
        self.assertEqual((series["bounds"]["max"], series["latency_ns"]["mean"]),
                         ({"at_least": 50000, "at_most": 59000}, None))
        result = self.read(text, "--limit", "max=55us", status=3)
        self.assertIsNone(result["series"][0]["latency_ns"]["max"])
        self.assertEqual(result["limits"][0]["state"], "unknown")

    def test_cyclictests_live_lines(self):
        live = "".join("\x1b[3Apolicy: fifo: loadavg: 0.10 0.10 0.10 1/90 900\n\n" + LIVE % cycles
                       for cycles in range(1, 1001))
        self.expect(live + sample("cyclictest.hist"), FILES["cyclictest.hist"][1])
        self.expect(live, [("thread0", 1000, 3, None, None, 9)])
        self.expect(LIVE % 0, [("thread0", 0, None, None, None, None)])

    def test_cyclictest_in_nanoseconds(self):
        self.expect(WIDE, [("thread0", 2, 0.8, None, None, 0.9)])
        self.expect(LIVE % 5, [("thread0", 5, 0.003, None, None, 0.009)], "--unit", "ns")
        cycles = "       0:       0:     900\n       0:       1:     800\n"
        self.refuses(cycles + WIDE, "--unit ns")
        self.expect(cycles + WIDE, [("thread0", 2, 0.8, 0.8, 0.9, 0.9)], "--unit", "ns")

    def test_cycles_that_were_not_printed_keep_their_maximum(self):
        result = self.expect("       0:       0:       4\n" + LIVE % 5,
                             [("thread0", 1, 3, 4, 4, 9)])
        self.assertIn("1 of the 5 cycles", result["notes"][1])

    def test_samples_keep_their_order(self):
        for name, order in (("cyclictest-verbose.txt", [30, 20, 70, 20]),
                            ("hyperfine.json", [500000, 250000, 1500000])):
            points = self.read(sample(name))["series"][1]["timeline"]["points"]
            self.assertEqual([point[3] / 1000 for point in points], order)

    def test_hyperfine_tells_of_failed_runs(self):
        self.assertEqual(self.read(sample("hyperfine.json"))["notes"],
                         ["1 run of './new' failed, and is among its samples."])

    def test_oslats_text_agrees_with_its_json(self):
        text = ("Core: 1\nCPU Freq: 2445 (Mhz)\n001 (us): 980\n007 (us): 15\n"
                "032 (us): 5 (including overflows)\nMinimum: 1 (us)\nAverage: 1.200 (us)\n"
                "Maximum: 109 (us)\nDuration: 1.999 (sec)\n")
        self.assertEqual(self.read(text)["series"], self.read(sample("oslat.json"))["series"])
        self.expect("0.100 (us): 1\n0.200 (us): 9\nMinimum: 0.050 (us)\nMaximum: 0.200 (us)\n",
                    [("thread0", 10, 0.05, 0.2, 0.2, 0.2)])

    def test_hgrm_bounds_what_lies_between_its_rows(self):
        self.assertEqual(self.read(sample("wrk2.txt"))["series"][0]["bounds"],
                         {"p99": {"at_least": 3000000, "at_most": 4500000},
                          "p99.9": {"at_least": 4500000, "at_most": 8000000}})

    def test_hgrm_needs_a_unit_unless_it_is_ours(self):
        table = ('"Value","Percentile","TotalCount","1/(1-Percentile)"\n1.000,0.0,1,1.00\n'
                 "2.500,0.5,60,2.00\n7.000,0.99,99,100.00\n40.000,1.0,100,Infinity\n")
        self.refuses(table, "--unit")
        self.expect(table, [("file", 100, 1000, 2500, 7000, 40000)], "--unit", "ms")
        self.quietcore("report", DATA / "cyclictest.hist", "--output", "out.hgrm")
        self.expect((self.folder / "out.hgrm").read_text(), [("file", 1000, 3, 4, 9, 250)],
                    "--unit", "s")

    def test_a_file_that_is_cut_short_or_doubled_is_refused(self):
        for name, pattern, phrase in (
                ("rtla-osnoise.txt", "over|count|min|avg|max", "cut short"),
                ("rtla-osnoise.txt", "max", "cut short"),
                ("rtla-osnoise.txt", "6 ", "add up to 61, but its count is 100"),
                ("oslat.txt", " *Maximum", "cut short"),
                ("wrk2.txt", " *9.000", "cut short")):
            self.refuses(without(sample(name), pattern), phrase)
        self.refuses(sample("cyclictest-summary.txt")[:-20], "line 3: C, Min, Avg or Max")
        for name in ("rtla-osnoise.txt", "oslat.txt", "cyclictest.hist", "cyclictest-verbose.txt"):
            self.refuses(sample(name) * 2, "each run in a file of its own")
        self.refuses(LIVE % 9 + LIVE % 5, "each run in a file of its own")
        self.refuses("Run 1\n" + sample("hyperfine.json") * 2, "more than one JSON document")
        self.refuses('{"results": [{"command": "a", "mean": 1}]}', "no 'times'")

    def test_a_table_of_counts_is_read_as_one(self):
        rows = [(2, 30), (3, 9000), (4, 960), (6, 9), (15, 1)]
        expected = [("file", 10000, 2, 3, 4, 15)]
        for header, line in (("", "{:06}\t{:06}"), ("Bucket;Samples", "{};{}"),
                             ("# Latency (us) Count", "{} {}"), ("count,value", "{1},{0}"),
                             ("us\tfrequency\tshare", "{}\t{:,}\t0.5"), ("bin,hits,", "{},{},")):
            text = "\n".join([header, *[line.format(*row) for row in rows]])
            self.expect(text, expected, "--unit", "us")
        self.expect("bucket_us;cpu0\n1;2.200\n2;1\n4;9\n", [("file", 2210, 1, 1, 1, 4)])
        self.expect("latency_us,cpu0,cpu1\n1,5,0\n2,1,2\n4,0,1\nTotal,6,3\n",
                    [("cpu0", 6, 1, 1, 2, 2), ("cpu1", 3, 2, 2, 4, 4)])

    def test_rows_that_can_be_read_in_two_ways_name_the_option(self):
        for text in ("0 0\n1 0\n2 30\n3 900\n4 60\n5 0\n6 9\n7 1\n",
                     "     30 2\n    900 3\n     60 4\n      9 6\n      1 7\n",
                     "count,latency_us\n900,3\n60,4\n30,2\n9,6\n1,7\n",
                     "latency_us,Anzahl\n2,30\n3,900\n4,60\n6,9\n7,1\n"):
            self.refuses(text, "--rows counts; if each is one sample, --rows samples",
                         "--unit", "us")
            self.expect(text, [("file", 1000, 2, 3, 4, 7)], "--unit", "us", "--rows", "counts")
        for text in ("0 1\n1 90\n2 900\n3 2\n", "count,latency_us\n1,1\n2,2\n3,90\n4,900\n"):
            self.refuses(text, "two ways", "--unit", "us")
            self.expect(text, [("file", 4, 1, 2, 900, 900)], "--unit", "us", "--rows", "samples")
        for text in ("from_us,to_us,count\n0,9,50\n9,20,70\n20,30,3\n",
                     "le_us,count\n1,50\n2,70\n5,73\n"):
            self.refuses(text, "two ways")
        self.expect("from_us,to_us,count\n0,9,50\n9,20,70\n20,30,3\n",
                    [("file", 123, 9, 20, 30, 30)], "--rows", "counts", "--column", "to_us")
        self.expect("latency_us,cpu0,cpu1\n1,5,0\n2,1,2\n4,0,1\n", [("file", 3, 2, 2, 4, 4)],
                    "--column", "cpu1")

    def test_what_is_no_table_of_samples_gets_no_hint(self):
        for text in ("0-9,50\n10-19,70\n20-29,3\n", "Count\n50\n70\n3\n",
                     "[2, 4) 50 |@@|\n[4, 8) 70 |@@@|\n[8, 16) 3 | |\n",
                     "range,count\n<1,5\n>1,7\n",
                     "metric,value_us\nmin,1\nmean,2\np99,4\nmax,5\n",
                     "Latency Distribution\n50% 250us\n75% 491us\n90% 700us\n99% 5.80ms\n",
                     "percentile,latency_us\n50,11\n90,12\n99,16\n99.9,25\n",
                     "Percentage served,Time in ms\n0,0.1\n1,0.2\n2,0.25\n3,0.3\n",
                     "test,rps,avg_latency_ms,min_latency_ms,max_latency_ms\nGET,9000,0.3,0.1,2\n",
                     "".join(f"probe: ---> percentile {p} = {us}\n"
                             for p, us in ((99.9, 25.3), (99, 16.5), (90, 12.7), (50, 11))),
                     "".join(f"64 bytes from host: seq={n} time={n}.5 ms\n" for n in range(9)),
                     "real 0.50\nuser 0.25\nsys 0.10\n"):
            for words in ([], ["--unit", "us"]):
                said = self.quietcore("report", self.write("file", text), *words, status=2).stderr
                self.assertNotIn("--", said, text)
        self.expect("took 12 us\ntook 30 us\ntook 11 us\n", FILES["log.txt"][1], "--column", "2",
                    "--unit", "us")

    def test_a_table_past_the_limit_of_columns_is_not_pooled(self):
        def table(columns, rows, header=""):
            return header + "".join(f"{1700000000 + row}" + ",5" * (columns - 1) + "\n"
                                    for row in range(rows))
        header = "ts," + ",".join(f"c{i}_us" for i in range(256)) + "\n"
        for text in (table(257, 3), table(257, 1, header), table(257, 40, header), table(90000, 2),
                     "ts,x_us\n" + table(2, 600) + table(257, 1)):
            self.refuses(text, "limit of 256 columns", "--unit", "us")
        self.expect(table(256, 3), [("file", 3, 5, 5, 5, 5)], "--unit", "us", "--column", "256")
        self.expect("5," * 90000 + "\n\n", [("file", 90000, 5, 5, 5, 5)], "--unit", "us")

    def test_a_table_without_a_header_is_not_pooled(self):
        for text in ("1700000000,12,\n1700000001,30,\n1700000002,11,\n",
                     "1700000000,12\n1700000001,30\n1700000002,11\n1700000003"):
            self.refuses(text, "give --", "--unit", "us")
            self.expect(text, FILES["log.txt"][1], "--unit", "us", "--column", "2")

    def test_a_header_says_which_column_holds_the_samples(self):
        expected = [("file", 4, 1, 2, 900, 900)]
        for text in ("seq,latency_us\n000001,000002\n000002,000900\n000003,000001\n000004,000003\n",
                     "12:00: 2\n12:01: 900\n12:02: 1\n12:03: 3\n",
                     "op,latency_us\nmax_pool,2\np1,900\navg_pool,1\np2,3\n",
                     "count,latency_us\n# warm\n1,2\n2,900\n3,1\n4,3\n",
                     "time_s,duration_us\n1,2\n2,900\n3,1\n4,3\n",
                     "timestamp_ms,value\n11,2\n12,900\n13,1\n14,3\n",
                     "index,latency_us\n7,1\n2,2\n9,3\n4,900\n",
                     "| run | latency (us) |\n|--|--:|\n"
                     "| 1 | 2 |\n| 2 | 900 |\n| 3 | 1 |\n| 4 | 3 |\n",
                     "time_s,latency_us,count\n1,2,7\n2,900,5\n3,1,9\n4,3,5\n"):
            self.expect(text, expected, "--unit", "us")
        self.refuses("time_s,duration_us\n3,1\n1,2\n4,3\n2,900\n", "--column")
        self.expect("time_s,cpu0,cpu1\n1,2,5\n2,900,6\n3,1,5\n4,3,5\n", expected,
                    "--unit", "us", "--column", "cpu0")

    def test_a_total_is_left_out_and_a_label_that_may_be_a_name_asks(self):
        rows = "op,latency_us\nget,10\nput,20\nget,31\n"
        result = self.expect(rows + "Total:,61\naverage,20.3\n", [("file", 3, 10, 20, 31, 31)])
        self.assertEqual(len(result["notes"]), 2)
        self.expect(rows + "subtotal,61\nget,5\nsubtotal,5\ntotal,66\n",
                    [("file", 4, 5, 10, 31, 31)])
        self.expect("index,latency_us\n0,10\n1,20\n2,31\nSum,61\nMax,31\n",
                    [("file", 3, 10, 20, 31, 31)])
        for label in ("count", "sum", "max"):
            text = rows + f"{label},900\nput,12\n"
            self.refuses(text, "line 5: it may be a total", "--limit", "max=100us")
            self.expect(text, [("file", 5, 10, 20, 900, 900)], "--rows", "samples")

    def test_a_name_in_a_heading_is_no_unit(self):
        self.refuses("us-east-1\n12\n30\n11\n", "--unit")
        self.expect("us-east-1\n12\n30\n11\n", [("file", 3, 11000, 12000, 30000, 30000)],
                    "--unit", "ms")

    def test_a_first_row_without_a_number_does_not_hide_the_header(self):
        for first in ("10:00,a,\n", "10:00,a,warm-up\n", "9:59,a,\n10:00,c,skipped\n"):
            result = self.expect("time,host,latency_us\n" + first
                                 + "10:01,a,12.5\n10:02,b,15.5\n10:03,b,11.5\n",
                                 [("file", 3, 11.5, 12.5, 15.5, 15.5)], "--unit", "ms")
            self.assertRegex(" ".join(result["notes"]), "no value|left out 1 word")
        self.expect("latency_us\nwarmup\n12\n30\n11\n", [("file", 3, 11, 12, 30, 30)])
        for damaged in ("1x", "NaN"):
            self.refuses(f"host,latency_us\na,{damaged}\na,12\nb,30\nb,11\n",
                         f"line 2: '{damaged}'")

    def test_json_is_refused_before_it_fills_the_memory(self):
        def within(mebibytes):
            return lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)

        for value in ("{},", "[],", "0,", '"",'):
            text = '{"schema": 1, "series": [' + value * ((63 << 20) // len(value)) + "0]}"
            self.refuses(text, "limit of 896 MiB of memory", preexec_fn=within(1024))
        self.refuses("[" + "{}," * (2 << 20) + "0]", "not enough memory", status=1,
                     preexec_fn=within(200))
