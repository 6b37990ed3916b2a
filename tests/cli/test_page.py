"""What a reader is sent: the HTML page, the SVG plot and the Markdown. No test needs a browser."""
import csv
import json
import math
import re
import xml.etree.ElementTree as xml
from html import unescape
from itertools import combinations

from support import DATA, Case

SAVED = sorted((DATA / "results").glob("*.json"))
HOSTILE = "</title><script>*a* [b](c) | www.example.com & \"d\" #"
SVG = "{http://www.w3.org/2000/svg}"
# In ems: about the mean width of a character in a narrow font. Real text is no narrower.
NARROW_CHARACTER = 0.45


def saved(name):
    return json.loads((DATA / "results" / f"{name}.json").read_text())


def with_series(count, name):
    """A result in which each series has a larger maximum than the one before it."""
    result = saved("wake")
    first = result["series"][0]
    latency = first["latency_ns"]
    result["series"] = [dict(first, name=f"{name}{i}",
                             latency_ns=dict(latency, max=latency["max"] + i))
                        for i in range(count)]
    return result


def ratio(estimate, low, high, **more):
    return dict(estimate=estimate, low=low, high=high, **more)


def compared(**fields):
    series = saved("migrate")["series"]
    return dict(saved("wake"), kind="compare", settings={},
                series=[dict(one, side=side) for one, side in zip(series, "AB")]) | fields


def with_metrics(count):
    metrics = [ratio(1 + i / 100, 0.98 + i / 100, 1.02 + i / 100, name=f"metric{i}")
               for i in range(count)]
    return compared(metric_ratios=metrics, ratio=metrics[-1], wall_ratio=ratio(0.5, 0.4, 0.6),
                    cpu_ratio=ratio(1, None, 2), memory_ratio=ratio(1, None, None),
                    max_change={"limit": 0.05, "state": "exceeded"})


def with_missed_periods():
    """One wake-up of 1,000 was 100 periods late. That lifts p99 from 50 us to 90 ms."""
    result = saved("wake")
    result["settings"]["interval_ns"] = 1000000
    result["series"][0].update(
        samples=1000, missed_periods=100,
        histogram={"buckets": [[50000, 50000, 999], [100500000, 100500000, 1]]},
        latency_ns={"min": 50000, "p50": 50000, "p99": 50000, "p99.9": 50000, "max": 100500000,
                    "mean": 150450})
    return result


def pictures(page):
    return [xml.fromstring(text) for text in re.findall(r"<svg.*?</svg>", page, re.S)]


def words_in(picture):
    return [text.text for text in picture.iter(SVG + "text")]


def box_of(text):
    """Left, top, right and bottom."""
    size = float(text.get("font-size", 12))
    width = len(text.text) * size * NARROW_CHARACTER
    share_before_x = {None: 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
    left = float(text.get("x")) - width * share_before_x
    baseline = float(text.get("y"))
    return left, baseline - size, left + width, baseline + size / 4


def overlap(one, other):
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def panel_colours(timeline):
    """Each panel is a bold heading and then a group of strokes."""
    names = [text.text for text in timeline.iter(SVG + "text") if text.get("font-weight")]
    return dict(zip(names, [group.get("stroke") for group in timeline.iter(SVG + "g")]))


def legend_colours(picture):
    """Each entry is its text and then a sample of its line."""
    parts = list(picture)
    return {text.text: line.get("stroke") for text, line in zip(parts, parts[1:])
            if line.tag == SVG + "path" and line.get("stroke-dasharray")}


def ratio_rows(picture):
    """Each row's name and figures, and the x of its upright lines, its bar's ends and its dot."""
    rows, words = [], []
    for part in picture:
        if part.tag == SVG + "text":
            words.append(part.text)
        elif part.tag == SVG + "rect" and part.get("opacity"):
            rows.append({"name": words[-2], "figures": words[-1], "lines": []})
        elif part.tag == SVG + "line":
            rows[-1]["lines"].append(float(part.get("x1")))
        elif part.get("class") == "interval":
            rows[-1]["bar"] = [float(x) for x in re.findall(r"[MH]([\d.]+)", part.get("d"))]
        elif part.get("r") == "4":
            rows[-1]["dot"] = float(part.get("cx"))
    return rows


def curve_of(picture):
    """The points of the first line, as they lie in the picture."""
    points = picture.find(SVG + "polyline").get("points").split()
    return [tuple(map(float, point.split(","))) for point in points]


class Page(Case):
    def render(self, *results, options=()):
        """Gives the page; the plot and the Markdown are in self.svg and self.markdown."""
        files = [self.write(f"{i}.json", json.dumps(result)) for i, result in enumerate(results)]
        self.quietcore("report", *files, *options,
                       *[f"--output=out.{kind}" for kind in ("html", "svg", "md")])
        self.svg = xml.parse(self.folder / "out.svg").getroot()
        self.markdown = (self.folder / "out.md").read_text()
        return (self.folder / "out.html").read_text()

    def test_the_title_and_then_the_verdict_come_first(self):
        page = self.render(dict(saved("wake"), title="Before the upgrade"))
        self.assertIn("<title>Before the upgrade</title>", page)
        self.assertRegex(page, r"<body>\s*<h1[^>]*>Before the upgrade</h1><p class=verdict>On cpu1")
        self.assertEqual(words_in(self.svg)[0], "Before the upgrade")
        self.assertRegex(self.markdown, r"^# Before the upgrade\n\n\*\*On cpu1")

    def test_without_a_title_the_kind_is_the_heading(self):
        for title in ({}, {"title": ""}, {"title": 7}):
            self.assertRegex(self.render(saved("wake") | title), "<h1[^>]*>quietcore wake</h1>")
            self.assertRegex(self.markdown, r"^\*\*On cpu1")

    def test_a_title_and_a_label_stay_text(self):
        page = self.render(dict(saved("wake"), title=HOSTILE), options=["--label", HOSTILE])
        self.assertNotIn("<script", page)
        self.assertEqual(unescape(re.search("<h1[^>]*>([^<]*)</h1>", page)[1]), HOSTILE)
        self.assertEqual(words_in(self.svg)[0], HOSTILE)
        self.assertIn(f"{HOSTILE}: cpu1", words_in(self.svg))
        escaped = r'\</title\>\<script\>\*a\* \[b\](c) \| www\.example.com \& "d" \#&#8288;'
        self.assertEqual(self.markdown.splitlines()[0], f"# {escaped}")
        self.assertIn(f"\n| {escaped}: cpu1 |", self.markdown)

    def test_labels_take_the_place_of_file_names(self):
        for name in ("wake", "migrate", "placement", "sweep"):
            page = self.render(saved(name), saved(name), options=["--label=old", "--label=new"])
            for text in (page, self.markdown, " ".join(words_in(self.svg))):
                self.assertNotRegex(text, r"[01]\.json")
            self.assertIn("Machine: <bdi>new</bdi>", page)
            self.assertRegex(" ".join(words_in(self.svg)), r"\bold\b.*\bnew\b")

    def test_a_series_has_one_colour_in_every_plot_and_table(self):
        result = with_series(64, "cpu")
        del result["series"][58]["timeline"]
        del result["series"][60]["histogram"]
        page = self.render(result)
        timeline, narrow_timeline, percentiles, narrow_percentiles = pictures(page)
        keys = {name: colour for colour, name in
                re.findall(r'class=key style="background:([^"]*)"></span>([^<]*)', page)}
        self.assertEqual(sorted(keys), [f"cpu{i}" for i in range(56, 64)])
        self.assertEqual(len(set(keys.values())), 8)
        for colours in (*map(panel_colours, (timeline, narrow_timeline, self.svg)),
                        *map(legend_colours, (percentiles, narrow_percentiles))):
            self.assertEqual(len(colours), 7)
            self.assertEqual(colours, {name: keys[name] for name in colours})
        self.assertIn("Plotted are 8 of 64 series", page)

    def test_a_bad_file_does_not_crowd_another_out_of_the_plots(self):
        self.render(with_series(1, "quiet"), with_series(64, "loud"))
        self.assertIn("0.json: quiet0", panel_colours(self.svg))

    def test_no_label_overlaps_or_leaves_its_picture(self):
        wordy = dict(with_series(64, "a long name " * 12), title="W" * 300)
        metrics = with_metrics(20)
        metrics["metric_ratios"][-1].update(name=HOSTILE * 20, low=1e-300, high=1e300)
        for result in [wordy, metrics, with_missed_periods(),
                       *(json.loads(path.read_text()) for path in SAVED)]:
            for picture in [*pictures(self.render(result)), self.svg]:
                boxes = {box_of(text): text.text for text in picture.iter(SVG + "text")}
                for (left, top, right, bottom), words in boxes.items():
                    self.assertGreaterEqual(min(left, top), 0, words)
                    self.assertLessEqual(right, float(picture.get("width")), words)
                    self.assertLessEqual(bottom, float(picture.get("height")), words)
                for one, other in combinations(boxes, 2):
                    self.assertFalse(overlap(one, other), (boxes[one], boxes[other]))

    def test_a_long_title_is_wrapped_whole(self):
        title = "The wake-ups of the matching engine, before and after the upgrade. " * 4
        self.render(dict(saved("wake"), title=title))
        lines = [text.text for text in self.svg.iter(SVG + "text") if text.get("font-size")]
        self.assertGreater(len(lines), 1)
        self.assertEqual("".join(lines), title)

    def test_every_table_scrolls_by_itself(self):
        page = self.render(with_series(64, "cpu"))
        self.assertIn(".scroll{overflow:auto", page)
        self.assertEqual(len(re.findall('<div class="scroll[^>]*><table', page)),
                         page.count("<table"))
        self.assertIn("The table has 64 rows.", page)

    def test_every_format_has_the_p99_of_the_verdict(self):
        outputs = [f"--output=out.{kind}" for kind in ("csv", "prom", "hgrm", "txt")]
        for files in (1, 2):
            page = self.render(*[with_missed_periods()] * files, options=outputs)
            self.assertRegex(page, r"class=verdict>[^<]* 89\.\d ms")
            p99 = re.search(r"class=verdict>[^<]* (89\.\d) ms", page)[1]
            for text in (page, " ".join(words_in(self.svg))):
                self.assertEqual(set(re.findall(r", p99 ([^,]*),", text)), {f"{p99} ms"})
                self.assertIn("counting 100 missed periods", text)
            curve = curve_of(pictures(page)[-2])
            at_p99 = curve[round(240 * 2 / math.log10(1100))]
            self.assertAlmostEqual(at_p99[1], curve[-1][1], delta=10)

            out = {kind: (self.folder / f"out.{kind}").read_text()
                   for kind in ("csv", "prom", "txt")}
            rows = list(csv.DictReader(out["csv"].splitlines()))
            self.assertEqual([row["samples"] for row in rows], ["1000"] * files)
            in_ms = [int(row["p99_ns"]) / 1e6 for row in rows]
            in_ms += [float(value) * 1e3 for value in re.findall(r'"p99",.* (.*)', out["prom"])]
            self.assertEqual([f"{value:.1f}" for value in in_ms], [p99] * 2 * files)
            table = self.json("report", "out.hgrm")["series"][0]
            self.assertAlmostEqual(table["latency_ns"]["p99"] / 1e6, float(p99), delta=0.7)
            bars = out["txt"].rpartition("Histogram of")[2]
            self.assertEqual(sum(map(int, re.findall(r"(\d+)  #", bars))), 1100)

    def test_a_comparison_starts_with_its_ratios(self):
        page = self.render(compared(ratio=ratio(1.1, 1.05, 1.21), cpu_ratio=ratio(1, 0.9, None),
                                    max_change={"limit": 0.05, "state": "unknown"}))
        self.assertEqual(re.search("<h2>([^<]*)", page)[1], "How much changed")
        for picture in (*pictures(page)[:2], self.svg):
            wall, cpu = ratio_rows(picture)
            self.assertEqual([wall["name"], wall["figures"], cpu["name"], cpu["figures"]],
                             ["wall time", "1.10x (1.050 to 1.21)",
                              "CPU time", "1.000x (at least 0.900)"])
            same, allowed = wall["lines"]
            self.assertEqual(wall["bar"][0], allowed)
            self.assertAlmostEqual(wall["dot"], (same + wall["bar"][1]) / 2, delta=0.2)
            self.assertEqual((cpu["lines"], cpu["dot"]), ([same], same))
            self.assertGreater(cpu["bar"][1], wall["bar"][1])
            self.assertIn("allowed: +5%", words_in(picture))

    def test_the_worst_metrics_come_before_the_other_ratios(self):
        self.render(with_metrics(300))
        rows = ratio_rows(self.svg)
        self.assertEqual([row["name"] for row in rows],
                         [*(f"metric{i}" for i in range(299, 291, -1)),
                          "wall time", "CPU time", "peak memory"])
        self.assertEqual([row["figures"] for row in rows[-3:]],
                         ["0.500x (0.400 to 0.600)", "1.000x (at most 2.00)",
                          "1.000x (no interval)"])
        self.assertEqual([len(row["lines"]) for row in rows], [2] * 8 + [1] * 3)
        self.assertIn("Plotted are the worst 8 of 300 metrics.", words_in(self.svg))

    def test_a_report_starts_with_the_changes_that_have_an_interval(self):
        page = self.render(saved("work"), saved("work"))
        change, = self.json("report", "0.json", "1.json")["changes"]
        names = [f"{name} of {change['after']}" for name, ends in change["intervals"].items()
                 if ends["low"] or ends["high"]]
        self.assertTrue(names)
        for picture in (pictures(page)[0], self.svg):
            self.assertEqual([row["name"] for row in ratio_rows(picture)], names)

    def test_what_compares_nothing_has_no_plot_of_ratios(self):
        for result in (compared(), saved("placement"), saved("migrate")):
            self.assertNotIn("How much changed", self.render(result))
            self.assertEqual(ratio_rows(self.svg), [])

    def test_the_csv_of_a_comparison_ends_with_peak_memory(self):
        result = compared()
        result["series"][0]["peak_memory_bytes"] = {"p50": 123456789, "max": 223456789}
        self.render(result, options=["--output=out.csv"])
        rows = list(csv.reader((self.folder / "out.csv").read_text().splitlines()))
        self.assertEqual([row[-2:] for row in rows],
                         [["valid", "peak_memory_bytes"], ["true", "123456789"], ["true", ""]])

    def test_an_iteration_may_take_less_than_a_nanosecond(self):
        values = [0.2, 0.4, 0.3]
        series = {"name": "add", "samples": 3, "values": values,
                  "latency_ns": {"min": 0.2, "max": 0.4}, "histogram": {"buckets": [[0, 0, 3]]},
                  "timeline": {"axis": "sample", "step": 1,
                               "points": [[i, 0, 0, 0] for i in range(3)]}}
        result = dict(saved("samples"), kind="benchmark", series=[series])
        for files in (1, 2):
            timeline, _, percentiles, _ = pictures(self.render(*[result] * files))[-4:]
            for picture in (timeline, percentiles):
                self.assertIn("time of an iteration (logarithmic)", words_in(picture))
                self.assertIn("0.2 ns", words_in(picture))
            self.assertEqual(len({y for _, y in curve_of(percentiles)}), 3)
            strokes = timeline.find(f"{SVG}g/{SVG}path").get("d")
            self.assertEqual(len(set(re.findall(r"V([\d.]+)", strokes))), 3)

    def test_names_that_are_cut_still_differ(self):
        result = with_series(2, "")
        for series, word in zip(result["series"], ("first", "second")):
            series["name"] = f"{'a ' * 300}{word}{' z' * 300}"
        page = self.render(result)
        cells = re.findall(r"class=key[^>]*></span>([^<]*)", page)
        for text in (" ".join(cells), *("".join(words_in(one)) for one in pictures(page))):
            self.assertRegex(text, "first.*second")
