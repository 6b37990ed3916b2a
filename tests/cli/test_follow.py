"""explain --follow, and experiment adopt as far as it changes nothing."""
import json
import os
import re
import resource
import select
import shutil
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

from explaining import LAST, PATIENT, TracingCase
from freezing import Redis, TimedCase
from support import DATA, PROGRAM, Case, children_of


def counters_in(path):
    return {key: float(value) for key, value in
            (line.rsplit(" ", 1) for line in path.read_text().splitlines() if line[0] != "#")}


def promtool(case, *words, **options):
    if not shutil.which("promtool"):
        case.skipTest("promtool is not installed")
    return case.call("promtool", *words, **options)


class Following(TimedCase):
    def follow(self, pid, *words, **options):
        follower = self.start(PROGRAM, "explain", pid, "--follow", *words, **options)
        while "watching" not in (said := follower.stderr.readline()):
            if "refuses BPF" in said:
                self.skipTest("this container may not use BPF")
            self.assertIn("carrying on", said)
        return follower

    def redis(self):
        return Redis(self, 1000)

    def next_line(self, follower, seconds=20):
        """Unbuffered, so that select tells the truth."""
        line = b""
        while not line.endswith(b"\n"):
            self.assertTrue(select.select([follower.stdout], [], [], seconds)[0], "no line came")
            line += os.read(follower.stdout.fileno(), 1) or self.fail(follower.stderr.read())
        return line.decode()

    def next_moment(self, follower, name):
        while (moment := json.loads(self.next_line(follower)))["name"] != name:
            pass
        return moment

    def freeze(self, redis, seconds=0.1):
        redis.work(0.2)
        redis.ask(f"DEBUG SLEEP {seconds}")

    def count(self, file, cause="wait", metric="stalls_total", program="redis-server"):
        return counters_in(self.folder / file)[
            f'quietcore_{metric}{{program="{program}",cause="{cause}"}}']

    def test_a_freeze_is_logged_with_its_time_and_its_stack(self):
        redis = Redis(self)
        follower = self.follow(redis.process.pid)
        redis.work(0.3)
        began = time.time()
        redis.ask("KEYS nothing*")
        while "keysCommand" not in (line := self.next_line(follower)):
            pass
        self.assertRegex(line, rf"^\S+Z redis-server/{redis.process.pid} froze for [\d.]+ ms: "
                               r"own: its own code, in keysCommand.*; in .*call < ")
        logged = datetime.fromisoformat(line.split()[0].replace("Z", "+00:00"))
        self.assertAlmostEqual(logged.timestamp(), began, delta=0.05)

    def test_a_stall_is_logged_once_with_its_culprit(self):
        redis = self.redis()
        os.sched_setaffinity(redis.process.pid, {LAST})
        follower = self.follow(redis.process.pid, "--json", "--output", "a.prom")
        # More rivals of one name than a report tells apart.
        for _ in range(10):
            redis.work(0.15)
            rival = self.start("chrt", "-f", 1, "taskset", "-c", LAST, PATIENT, "spin", 200)
            rival.wait()
            stall = self.next_moment(follower, "patient")
            self.assertEqual((stall["kind"], stall["cause"], stall["pid"]),
                             ("stall", "task", rival.pid), stall)
            self.assertIn("aeMain", stall["stack"])
        follower.terminate()
        self.assertNotIn("patient", follower.communicate()[0])
        self.assertEqual(self.count("a.prom", "task"), 10)

    def test_a_hang_is_logged_before_it_ends_and_counts_once(self):
        redis = self.redis()
        follower = self.follow(redis.process.pid, "--json", "--output", "a.prom")
        redis.work(0.3)
        print("DEBUG SLEEP 6.5", file=redis.stream, flush=True)
        first = self.next_moment(follower, "(not woken)")
        self.assertFalse(first["ended"])
        self.assertIn("debugCommand", first["stack"])
        last = self.next_moment(follower, "timer")
        self.assertEqual((last["ended"], last["time"]), (True, first["time"]))
        follower.terminate()
        follower.wait()
        self.assertEqual(self.count("a.prom"), 1)
        self.assertAlmostEqual(self.count("a.prom", metric="stall_seconds_total"), 6.5, delta=0.1)

    def test_a_rival_that_raises_its_own_priority_is_named_with_it(self):
        redis = self.redis()
        os.sched_setaffinity(redis.process.pid, {LAST})
        follower = self.follow(redis.process.pid, "--json")
        self.call("taskset", "-c", LAST, sys.executable, "-c", """import os, time
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(5))
end = time.monotonic() + 0.3
while time.monotonic() < end: pass""")
        self.assertEqual(json.loads(self.next_line(follower))["priority"], "real-time 5")

    def test_a_stop_of_several_threads_is_one_freeze_of_its_own_length(self):
        # Each sleeps with a timeout, which the kernel resumes as another call after SIGCONT.
        server = self.start(sys.executable, "-c", """import ctypes, threading
def tick(us):
    while True: ctypes.CDLL(None).usleep(us)
for us in (5000, 6000, 200000): threading.Thread(target=tick, args=[us]).start()""")
        follower = self.follow(server.pid, "--json", "--output", "a.json")
        time.sleep(2.5)
        for seconds in (0.5, 5.6):
            server.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            server.send_signal(signal.SIGCONT)
            time.sleep(1)
        follower.terminate()
        follower.wait()
        result = json.loads((self.folder / "a.json").read_text())
        self.assertEqual([(round(freeze["length_ns"] / 1e9, 1), freeze["threads"])
                          for freeze in result["freezes"]], [(5.6, 3), (0.5, 3)])
        self.assertEqual(result["freeze_count"], 2)
        self.refused(["explain", self.start("cat").pid, "--follow", "--output", "a.json"],
                     "is the log of python")

    def test_a_storm_is_summed_up_and_counted_in_full(self):
        redis = self.redis()
        follower = self.follow(redis.process.pid, "--json", "--output", "a.json", "--threshold",
                               "10ms")
        redis.work(0.3)
        for _ in range(150):
            redis.ask("DEBUG SLEEP 0.015")
            for _ in range(20):
                redis.request()
                time.sleep(0.0003)
        follower.terminate()
        lines = [json.loads(line) for line in follower.communicate()[0].splitlines()]
        result = json.loads((self.folder / "a.json").read_text())
        self.assertLess(len(lines), 35)
        self.assertEqual(sum(line.get("summed", {"count": 1})["count"] for line in lines),
                         result["freeze_count"] + result["stall_count"])
        self.assertGreaterEqual(result["freeze_count"], 140)

    def test_the_worst_is_on_disk_after_a_kill_and_the_next_run_carries_on(self):
        redis = self.redis()
        outputs = [word for kind in ("json", "html", "prom") for word in ("--output", f"a.{kind}")]
        follower = self.follow(redis.process.pid, *outputs)
        helpers = children_of(follower.pid)
        self.freeze(redis, 0.3)
        self.eventually(lambda: self.count("a.prom") and all(
            "debugCommand" in (self.folder / name).read_text() for name in ("a.html", "a.json")),
            "the files had it")
        follower.kill()
        self.eventually(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in helpers),
                        "its helpers ended")
        follower = self.follow(redis.process.pid, "--limit", "stall=200ms", *outputs)
        self.freeze(redis)
        follower.terminate()
        self.assertEqual(follower.wait(), 3)
        self.assertEqual(self.count("a.prom"), 2)
        self.assertRegex((self.folder / "a.html").read_text(), r"A freeze of 30\d ms at 20\d\d-")
        self.assertIn("had 2 freezes", re.sub(r"\d+ stalls? and ", "", self.json(
            "report", "a.json", status=None)["verdict"]))
        self.assertEqual(sorted(os.listdir(self.folder)),
                         ["a.html", "a.json", "a.prom", "redis.log"])

    def test_a_log_that_cannot_be_read_is_not_written_over(self):
        pid = self.start("cat").pid
        self.write("a.json", "")
        self.follow(pid, "--duration", "0.1s", "--output", "a.json").wait()
        log = (self.folder / "a.json").read_text()
        for text, cause in ((log[:-20], "is not JSON"), ("// mine\n" + log, "line 1"),
                            (json.dumps({**json.loads(log), "schema": 2}), "cannot carry on")):
            self.write("a.json", text)
            self.refused(["explain", pid, "--follow", "--duration", "0.1s", "--output", "a.json"],
                         cause)
            self.assertEqual((self.folder / "a.json").read_text(), text)

    def test_files_are_rewritten_in_time_and_on_a_signal(self):
        def stamp(name):
            return (self.folder / name).stat().st_ino, (self.folder / name).stat().st_mtime_ns
        sleeper = self.start("cat")
        asked = self.follow(sleeper.pid, "--output", "asked.prom", "--every", "1h")
        self.follow(sleeper.pid, "--output", "timed.prom", "--every", "100ms")
        first = stamp("asked.prom")
        for _ in range(3):
            timed = stamp("timed.prom")
            self.eventually(lambda: stamp("timed.prom") != timed, "it was rewritten")
        self.assertEqual(stamp("asked.prom"), first)
        asked.send_signal(signal.SIGUSR1)
        self.eventually(lambda: stamp("asked.prom") != first, "it was rewritten")
        both = [counters_in(self.folder / name) for name in ("asked.prom", "timed.prom")]
        self.assertEqual(both[0].keys() & both[1].keys(), set())
        self.assertEqual(self.count("timed.prom", program="cat (2)"), 0)
        self.assertNotIn(str(sleeper.pid), " ".join(both[0]))
        promtool(self, "check", "metrics", input=(self.folder / "timed.prom").read_text())

    def test_a_closed_pipe_and_a_file_that_does_not_fit_cost_nothing_else(self):
        redis = self.redis()
        follower = self.follow(redis.process.pid, "--output", "a.html", "--output", "a.prom")
        self.eventually((self.folder / "a.html").exists, "the page was written")
        page = (self.folder / "a.html").read_text()
        resource.prlimit(follower.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        follower.stdout.close()
        for count in (1, 2):
            self.freeze(redis, 0.1 * count)
            self.eventually(lambda: self.count("a.prom") == count, "it was counted")
        self.assertIn("cannot write a.html", follower.stderr.readline())
        self.assertEqual((self.folder / "a.html").read_text(), page)
        resource.prlimit(follower.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        follower.terminate()
        self.assertEqual(follower.wait(), 0)
        self.assertNotIn("cannot write", follower.stderr.read(), "it says so once")
        self.assertIn("debugCommand", (self.folder / "a.html").read_text())

    def test_a_log_that_is_not_read_holds_nothing_up(self):
        redis = self.redis()
        follower = self.follow(redis.process.pid, "--output", "a.prom")
        filler = os.open(f"/proc/{follower.pid}/fd/1", os.O_WRONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, filler)
        filled = os.write(filler, b"\n" * (1 << 20))
        self.freeze(redis)
        self.eventually(lambda: self.count("a.prom"), "it was counted")
        os.read(follower.stdout.fileno(), filled)
        self.assertIn("redis-server", self.next_line(follower))

    def test_with_no_file_it_ends_with_its_reader(self):
        redis = self.redis()
        follower = self.follow(redis.process.pid)
        follower.stdout.close()
        self.freeze(redis)
        self.assertEqual(follower.wait(timeout=20), 0)


class Usage(Case):
    def test_bad_usage(self):
        pid = self.start("cat").pid
        self.refused(["explain", pid, "--every", "1s"], "--every needs --follow")
        self.refused(["explain", pid, "--follow", "--spikes", "a.csv"], "--spikes")
        self.refused(["explain", pid, "--follow", "--threshold", "1us"], "at least 100 us")
        self.refused(["explain", pid, "--follow", "--output", "no/a.prom"], "no/a.prom")
        self.refused(["explain", pid, "--follow", "--limit", "max=1ms"], "stall=TIME")
        self.refused(["experiment", "adopt"], "needs one process id")
        self.refused(["experiment", "adopt", pid, "--control", "--metric", "(.)"], "need --probe")
        self.refused(["experiment", "adopt", pid, "--control", "--keep"], "no partition")
        self.refused(["experiment", "adopt", pid, "--control", "--probe", " "], "empty")

    def test_the_alerts(self):
        promtool(self, "test", "rules", DATA / "stalls.test.yml")


class Control(TracingCase):
    def trial(self, pid, *words, **options):
        return self.json("experiment", "adopt", pid, "--control", "--budget", "1s", *words,
                         **options)

    def test_a_server_is_judged_by_what_it_sends_and_by_its_probe(self):
        redis = Redis(self, 1)
        redis.ask(f"SET page {'x' * 10000}")
        result = self.trial(redis.process.pid, "--metric", "took ([0-9]+)", "--output", "a.html",
                            "--output", "a.csv", "--output", "a.json", "--probe",
                            f"redis-cli -p {redis.port} -r 100 get page >/dev/null; echo took 7 ms")
        self.assertEqual((result["kind"], result["outcome"]), ("adopt-trial", "unclear"))
        self.assertEqual([(figure["name"], figure["free"]) for figure in result["probe"]],
                         [("took", 7e6)])
        # Before Linux 6.3 the kernel does not tell what is sent.
        self.assertIn(result["throughput"]["name"], ("bytes sent", "bytes read and written"))
        self.assertGreater(result["throughput"]["free"], 1e6)
        self.assertIn("raise --budget", result["verdict"])
        self.assertIn("isolated over free", (self.folder / "a.html").read_text())
        self.assertEqual(self.json("report", "a.json")["verdict"], result["verdict"])

    def test_the_time_lost_is_what_a_rival_took(self):
        pid, _ = (self.start("taskset", "-c", LAST, PATIENT, "spin", 600000).pid for _ in range(2))
        result = self.trial(pid)
        self.assertEqual(result["throughput"]["name"], "CPU time")
        self.assertAlmostEqual(result["lost"]["free"] + result["throughput"]["free"], 1e9,
                               delta=5e7)
        self.assertGreater(result["lost"]["free"], 4e8)
        self.assertEqual(result["series"][0]["causes"][0]["name"], "patient")

    def test_a_probe_that_fails_is_shown(self):
        self.refused(["experiment", "adopt", self.start("cat").pid, "--control", "--probe",
                      "echo refused; exit 4"], "the probe exited with status 4", "refused\n",
                     "Nothing was changed", status=1)

    def test_a_program_that_ends_makes_the_run_invalid(self):
        sleeper = self.start("cat")
        trial = self.start(PROGRAM, "experiment", "adopt", sleeper.pid, "--control", "--json")
        self.assertTrue(any("round 1" in line for line in trial.stderr))
        self.end(sleeper)
        result = json.loads(trial.communicate()[0])
        self.assertEqual((trial.returncode, result["valid"], result["outcome"]),
                         (3, False, "unclear"))
