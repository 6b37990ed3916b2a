"""What is particular to each tool's files. test_formats.py has the figures of the plain samples."""
import json
import math
from collections import Counter

from support import DATA, Case


def sample(name):
    return (DATA / name).read_text()


class Tool(Case):
    def read(self, content, *words, **options):
        return self.json("report", self.write("file", content), *words, **options)

    def figures(self, content, keys, *words):
        return [(series["name"], series["samples"],
                 *[series["latency_ns"].get(key) for key in keys.split()])
                for series in self.read(content, *words)["series"]]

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
