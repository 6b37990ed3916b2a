"""What a reader is sent: the HTML page, the SVG plot and the Markdown. No test needs a browser."""
import json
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
        for result in [wordy, *(json.loads(path.read_text()) for path in SAVED)]:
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
