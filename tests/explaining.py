"""The tests of explain that plant a cause with no change to the machine. Guests run them too."""
import json
import os
import shlex
from pathlib import Path

from support import BUILD, PROGRAM, Case

PATIENT = str(BUILD / "patient")
LAST = max(os.sched_getaffinity(0))


def rows_of(text):
    """The moments that the patient printed, as (start_ns, length_ns)."""
    return [tuple(map(int, line.split(",")[:2])) for line in text.splitlines() if line[0].isdigit()]


def share_of(spike, cause, name):
    return sum(part["length_ns"] for part in spike["parts"]
               if (part["cause"], part["name"]) == (cause, name)) / spike["length_ns"]


class TracingCase(Case):
    def setUp(self):
        super().setUp()
        if os.geteuid():
            self.skipTest("tracing needs root")
        if not os.path.exists("/sys/kernel/btf/vmlinux"):
            self.skipTest("this kernel has no BTF")

    def checked(self, text):
        result = json.loads(text)
        if not result["traced"] and "refuses BPF" in result["notes"][0]:
            self.skipTest("this container may not use BPF")
        self.assertTrue(result["traced"], result["notes"])
        for series in result["series"]:
            self.assertEqual(sum(series["time_ns"].values()), series["duration_ns"], series)
        return result

    def explain(self, *command, options=(), before=""):
        """Explains a command, with what it prints for its spikes."""
        script = f"{before}\nexec {shlex.join(map(str, command))} >spikes.csv"
        return self.checked(self.quietcore("explain", "--json", "--spikes", "spikes.csv", *options,
                                           "--", "sh", "-c", script).stdout)

    def watch(self, *words):
        """An explain that is watching by the time that this returns."""
        explain = self.start(PROGRAM, "explain", "--json", "--duration", "1h", *words)
        self.assertIn("watching", explain.stderr.readline())
        return explain

    def conclude(self, explain):
        return self.checked(json.dumps(self.interrupt(explain)))

    def assert_spikes(self, result, cause, name, count):
        """Noise may take some, so it is enough that a third have that cause, to within 10%."""
        shares = sorted((share_of(spike, cause, name) for spike in result["spikes"]
                         if (spike["cause"], spike["name"]) == (cause, name)), reverse=True)
        self.assertEqual(len(result["spikes"]), count)
        self.assertGreaterEqual(sum(share >= 0.9 for share in shares), count / 3, result["spikes"])
        print(f"     {cause} ({name}) is named in {len(shares)} of {count} spikes, with a median "
              f"of {shares[len(shares) // 2]:.1%} of their length")

    def assert_isolation_is_no_help(self, result, topic):
        self.assertEqual(result["advice"][0]["topic"], topic, result["verdict"])
        self.assertIn("Isolation will not help", result["verdict"])
        self.assertNotIn("sudo", result["verdict"])


class Planted(TracingCase):
    def test_a_competing_task(self):
        # Only a program with a cgroup to itself can be adopted.
        alone = ["systemd-run", "-q", "--scope"] * os.path.exists("/run/systemd/system")
        # It outweighs a busy machine's other tasks, whose turns would lengthen each stall.
        patient = self.start(*alone, "nice", "-n", -20, "taskset", "-c", LAST, PATIENT, "spin",
                             600000)
        self.eventually(lambda: Path(f"/proc/{patient.pid}/comm").read_text() == "patient\n",
                        "it started")
        explain = self.watch(patient.pid)
        bursts = rows_of(self.call("taskset", "-c", LAST, PATIENT, "bully", 6, "logrotate").stdout)
        result = self.conclude(explain)
        errors = []
        for start_ns, length_ns in bursts:
            middle_ns = start_ns + length_ns // 2 - result["began_ns"]
            stall, = [stall for stall in result["series"][0]["stalls"]
                      if 0 < middle_ns - stall["at_ns"] < stall["length_ns"]]
            self.assertEqual((stall["cause"], stall["name"]), ("task", "logrotate"))
            errors.append(stall["length_ns"] / length_ns - 1)
        self.assertTrue(0 <= min(errors) < 0.1, errors)
        print(f"     the stalls are {sorted(errors)[3]:+.1%} longer than the bursts, at the median")
        self.assertRegex(result["verdict"], "could remove about .*%.* Try it: sudo quietcore "
                                            f"experiment adopt {patient.pid} --cores 1$")
        self.assertGreater(result["removable_ns"], sum(length for _, length in bursts))

    def test_a_held_mutex(self):
        result = self.explain(PATIENT, "mutex", 6, "holder")
        self.assert_spikes(result, "wait", "holder", 6)
        self.assert_isolation_is_no_help(result, "lock")
        self.assertNotIn("wait", [cause["cause"] for cause in result["causes"]], "it is no stall")

    def test_a_slow_loop_of_its_own(self):
        result = self.explain("chrt", "-f", 1, PATIENT, "loop", 6)
        self.assert_spikes(result, "own", "its own code", 6)
        self.assert_isolation_is_no_help(result, "own-code")

    def test_minor_faults(self):
        result = self.explain("chrt", "-f", 1, PATIENT, "minor", 32)
        self.assertEqual([(spike["cause"], spike["name"]) for spike in result["spikes"]],
                         [("fault", "minor")])
        self.assertGreaterEqual(result["series"][0]["page_faults"],
                                (32 << 20) // os.sysconf("SC_PAGESIZE"))

    def test_an_undisturbed_program_gets_no_culprit(self):
        sleeper = self.start("cat")
        self.eventually(lambda: "(cat) S" in self.call("cat", f"/proc/{sleeper.pid}/stat").stdout,
                        "it fell asleep")
        result = self.checked(self.quietcore("explain", sleeper.pid, "--duration", "300ms",
                                             "--threshold", "0s", "--json").stdout)
        series, = result["series"]
        self.assertEqual((series["stalls"], series["causes"], result["advice"]), ([], [], []))
        self.assertEqual(series["time_ns"]["sleeping"], result["duration_ns"])
        self.assertIsNone(series["latency_ns"]["max"])
        self.assertIn("had no stall", result["verdict"])

    def test_migrations_agree_with_proc(self):
        def migrations():
            text = self.call("grep", "nr_migrations", f"/proc/{patient.pid}/sched").stdout
            return int(text.split()[2])
        patient = self.start(PATIENT, "roam", 100)
        explain = self.watch(patient.pid)
        before = migrations()
        print(file=patient.stdin, flush=True)
        patient.stdout.readline()
        series, = self.conclude(explain)["series"]
        self.assertEqual(series["migrations"], migrations() - before)
        self.assertGreaterEqual(series["migrations"], 99)
        self.assertGreaterEqual(series["samples"], 50)

    def test_new_threads_are_followed_and_the_many_ended_ones_added_up(self):
        result = self.explain(PATIENT, "churn", 300, "brief", options=["--threads", "bri*"])
        names = [series["name"] for series in result["series"]]
        self.assertEqual(set(names), {"brief", "(other ended threads)"})
        self.assertIn(f"{300 - names.count('brief')} ended threads", " ".join(result["notes"]))
        self.assertGreaterEqual(sum(series["samples"] for series in result["series"]), 450)
