"""Text for a terminal: the answer first, one screen, and notes that are worth reading."""
import json
import re
from itertools import product

from cli.plain import CPUS, LAST, PlainCase
from support import DATA, SCREEN_COLUMNS, SCREEN_LINES, Case

SAVED = sorted((DATA / "results").glob("*.json"))


def saved(name):
    return json.loads((DATA / "results" / f"{name}.json").read_text())


def unwrapped(text):
    return " ".join(text.split())


class Screens(Case):
    def screen(self, *words, **options):
        text = self.quietcore(*words, **options).stdout
        self.assertLessEqual(len(text.splitlines()), SCREEN_LINES, text)
        self.assertLessEqual(max(map(len, text.splitlines())), SCREEN_COLUMNS, text)
        return text


class Results(Screens):
    def save(self, name, result):
        return self.write(name, json.dumps(result))

    def test_every_kind_of_result_starts_with_its_verdict(self):
        for path in SAVED:
            for files in ([path], [path, path]):
                verdict = self.json("report", *files)["verdict"]
                self.assertEqual(unwrapped(self.screen("report", *files))[:len(verdict)], verdict)

    def test_many_series_are_cut_and_verbose_has_them_all(self):
        result = saved("spin")
        result["series"] = [dict(result["series"][0], name=f"cpu{i}") for i in range(64)]
        path = self.save("many.json", result)
        brief = self.screen("report", path)
        latency = brief.partition("Latency")[2].partition("\n\n")[0]
        shown = len(re.findall(r"(?m)^cpu\d+ ", latency))
        self.assertGreaterEqual(shown, 8)
        self.assertIn(f"... and {64 - shown} more, which --verbose shows.", latency)
        whole = self.quietcore("report", path, "--verbose").stdout
        self.assertEqual(len(set(re.findall(r"(?m)^cpu\d+ ", whole))), 64)
        self.assertNotIn("--verbose", whole)
        self.screen("report", *[path] * 8)

    def shown_names(self, names):
        """The first column of each table of series, by its title."""
        result = saved("spin")
        result["series"] = [dict(result["series"][0], name=name) for name in names]
        text = self.quietcore("report", self.save("names.json", result), "--verbose")
        return {rows[0]: [row.partition("  ")[0] for row in rows[2:] if row[0] != " "]
                for rows in map(str.splitlines, text.stdout.split("\n\n"))
                if rows[1:] and rows[1].startswith("series")}

    def test_long_names_show_where_they_differ(self):
        for padding in (1, 30):
            names = [f"{'./build/release/runner ' * padding}--engine {word}"
                     f"{' --input data/records-large.bin' * padding}" for word in ("old", "new")]
            tables = self.shown_names(names)
            for title in ("Latency", "Stalls", "Migrations and context switches"):
                self.assertRegex("|".join(tables[title]), r"^\./b.*old.*bin\|\./b.*new.*bin$")
            self.assertRegex("|".join(tables["Worst stalls"]), "old|new")

    def test_no_two_names_are_shortened_to_one(self):
        for gap in (" --an-option-that-all-have ", "\u8a9e" * 14, "\xe9" * 30, "x" * 30):
            names = [gap + gap.join(parts) + gap for parts in product("\xe8\xe9", "01", ("", "1"))]
            for title, shown in self.shown_names(names).items():
                if title != "Worst stalls":
                    self.assertEqual(len(set(shown)), 8, shown)
            self.screen("report", "names.json")

    def test_a_note_that_asks_nothing_waits_for_verbose(self):
        notes = ["for the record, it rained.", "the disk is full. Empty it."]
        path = self.save("noted.json", dict(saved("wake"), notes=notes))
        self.assertEqual(re.findall("Note: (.*)", self.screen("report", path)), notes[1:])
        whole = self.quietcore("report", path, "--verbose").stdout
        self.assertEqual(re.findall("Note: (.*)", whole), notes)
        self.assertEqual(self.json("report", path)["notes"], notes)

    def test_a_note_that_files_share_is_given_once(self):
        noted = dict(saved("wake"), notes=["Empty the disk."])
        files = [self.save(name, noted) for name in "abcde"]
        for count, names in ((2, "a, b"), (5, "a, b, c and 2 more")):
            notes = self.json("report", *files[:count])["notes"]
            self.assertEqual([note for note in notes if "disk" in note],
                             [f"{names}: Empty the disk."])

    def test_a_title_is_saved_and_stays_text(self):
        title = "Friday \x1b[2J run"
        self.quietcore("report", SAVED[0], "--title", title, "--output", "titled.json")
        self.assertEqual(self.json("report", "titled.json")["title"], title)
        self.assertIn("(Friday \\x1b[2J run, ", self.screen("report", "titled.json"))


class Commands(Screens, PlainCase):
    def test_what_only_reads_fits(self):
        for command in ("--help", "plan", "status", "setup --dry-run --scope own"):
            self.screen(*command.split(), status=None)

    def test_doctor_leads_with_its_count(self):
        count = len(self.json("doctor")["findings"])
        self.assertRegex(self.quietcore("doctor").stdout.partition("\n")[0], rf"^{count} ")

    def test_what_measures_leads_with_its_verdict(self):
        pair = f"{CPUS[0]},{LAST}"
        for command in (f"measure spin --cpus {pair} --duration 100ms",
                        f"measure wake --cpus {pair} --duration 100ms",
                        f"measure work --cpus {pair} --duration 100ms",
                        "experiment placement --duration 200ms --rounds 1",
                        "compare --runs 6 true true"):
            text = self.screen(*command.split(), "--output", "result.json")
            verdict = json.loads((self.folder / "result.json").read_text())["verdict"]
            self.assertEqual(unwrapped(text)[:len(verdict)], verdict)

    def test_a_program_with_many_threads_fits(self):
        crowd = self.start("python3", "-uc", """
import threading, time
def tick():
    while True: time.sleep(0.02)
for _ in range(100): threading.Thread(target=tick).start()
print()""")
        crowd.stdout.readline()
        for command in ("watch", "explain"):
            words = [command, crowd.pid, "--duration", "200ms"]
            brief = self.quietcore(*words).stdout
            self.assertLessEqual(len(brief.splitlines()), SCREEN_LINES, brief)
            self.assertRegex(brief, r"\d+ more")
            self.assertGreater(len(self.quietcore(*words, "--verbose").stdout.splitlines()), 100)
