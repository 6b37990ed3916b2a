"""explain --follow as a service, and through restarts."""
import json
import os
import shutil
import signal
from pathlib import Path

from explaining import LAST, PATIENT
from guest.hosting import needs_engines, prepare_engine, run_container
from guest.machine import MachineCase, only_slices
from guest.programs import call
from support import PROGRAM, ROOT

WATCHER = "quietcore-explain@redis-server"
PAGE = Path("/var/lib/quietcore/redis-server.html")
TEXTFILE = Path("/var/lib/prometheus/node-exporter/quietcore-redis-server.prom")
PACKAGES = list((ROOT / "build").glob("*.deb"))


def stall_seconds(path, program):
    key = f'quietcore_stall_seconds_total{{program="{program}",cause="task"}} '
    return float(path.read_text().partition(key)[2].split()[0])


class FollowingCase(MachineCase):
    def plant(self, pid, name):
        """A real-time task of that name takes the program's CPU for half a second."""
        os.sched_setaffinity(pid, {LAST})
        shutil.copy(PATIENT, self.folder / name)
        self.call("chrt", "-f", 1, "taskset", "-c", LAST, self.folder / name, "spin", 500)


@only_slices
class Unit(FollowingCase):
    def setUp(self):
        super().setUp()
        if not PACKAGES:
            self.skipTest("the package is built only on Debian 12")
        if not Path("/usr/lib/x86_64-linux-gnu/libcgroup.so.2").exists():
            shutil.copy(ROOT / "lib/libcgroup.so.2", "/usr/lib/x86_64-linux-gnu")
        self.call("dpkg", "-i", "--ignore-depends=libcgroup2", PACKAGES[0])
        self.undo += [lambda: self.call("dpkg", "-r", "quietcore", cwd="/"),
                      lambda: self.systemctl("stop", "redis-server")]

    def journal(self, unit=WATCHER):
        return self.call("journalctl", "-o", "cat", "-u", unit).stdout

    def restart_redis(self):
        self.systemctl("restart", "redis-server")
        self.eventually(lambda: not self.call("systemctl", "reload", WATCHER).returncode and
                        '.service"} 0\n# HELP quietcore_follow_updated' not in TEXTFILE.read_text(),
                        "it had threads")
        return self.main_pid("redis-server")

    def assert_recorded(self, name):
        self.eventually(lambda: f"task: its CPU went to {name}, pid " in self.journal()
                        and stall_seconds(TEXTFILE, "redis-server.service") > 0.3
                        and f"{name} holds CPU {LAST}" in PAGE.read_text(), "it was recorded")

    def test_a_stall_after_a_restart_is_recorded_and_outlasts_a_kill(self):
        self.systemctl("enable", "--now", WATCHER)
        self.assertIn("once it runs", self.journal())
        self.restart_redis()
        self.plant(self.restart_redis(), "nightly-job")
        self.assert_recorded("nightly-job")
        line, = [line for line in self.journal().splitlines() if "nightly-job" in line]
        print(f"     {line}")
        self.assertRegex(line, r"^20\S+Z redis-server/\d+ stalled for \d+ ms.*aeMain")
        killed = self.main_pid(WATCHER)
        self.systemctl("kill", "--signal", "KILL", WATCHER)
        self.assert_recorded("nightly-job")
        self.eventually(lambda: self.journal().count("watching") == 2, "it was restarted")
        self.assertNotIn(self.main_pid(WATCHER), (0, killed))
        self.plant(self.main_pid("redis-server"), "second-job")
        self.assert_recorded("second-job")
        self.assert_recorded("nightly-job")
        self.assertGreater(stall_seconds(TEXTFILE, "redis-server.service"), 0.7)
        self.assertEqual(PAGE.parent.stat().st_mode & 0o077, 0)
        self.call("dpkg", "-r", "quietcore")
        self.assertEqual(self.call("systemctl", "is-active", WATCHER, status=None).stdout,
                         "inactive\n")
        self.assertFalse(list(Path("/etc/systemd/system").glob("*/quietcore-explain@*")))

    def test_a_misspelt_unit_is_refused(self):
        self.call("systemctl", "start", "quietcore-explain@reddis", status=1)
        self.eventually(lambda: "there is no unit reddis.service" in
                        self.journal("quietcore-explain@reddis"), "it said why")
        self.systemctl("reset-failed")


class Commands(FollowingCase):
    def follow(self, *words):
        follower = self.start(PROGRAM, "explain", "--follow", "--json", *words)
        self.said = ""
        while "watching" not in self.said:
            self.said += follower.stderr.readline() or self.fail(self.said)
        return follower

    def await_line(self, follower, name):
        signal.alarm(120)
        self.assertTrue(any(json.loads(line)["name"] == name for line in follower.stdout))
        signal.alarm(0)

    def test_a_full_disk_loses_only_its_own_file(self):
        self.mount("-t", "tmpfs", "-o", "size=256k", "none", "/mnt")
        self.call("dd", "if=/dev/zero", "of=/mnt/ballast", status=1)
        pid = self.start(PATIENT, "spin", 600000).pid
        follower = self.follow(pid, "--output", "/mnt/a.html", "--output", "a.prom", "--every",
                               "1s")
        self.plant(pid, "nightly-job")
        self.await_line(follower, "nightly-job")
        self.eventually(lambda: stall_seconds(self.folder / "a.prom", "patient") > 0.3,
                        "it counted")
        Path("/mnt/ballast").unlink()
        follower.terminate()
        self.assertEqual((self.said + follower.communicate()[1]).count("No space left"), 1)
        self.assertEqual((follower.returncode, os.listdir("/mnt")), (0, ["a.html"]))
        self.assertIn("nightly-job", Path("/mnt/a.html").read_text())

    @needs_engines
    def test_a_container_that_is_made_anew(self):
        script = ("/bin/sh", "-c", "while :; do :; done")
        for engine in ("docker", "podman"):
            prepare_engine(engine)
            self.undo.append(lambda engine=engine: call(engine, "rm", "--force", "web"))
            run_container(engine, "web")
            follower = self.follow("--container", "web", "--output", "a.json", "--every", "1s")
            call(engine, "rm", "--force", "web")

            def threads():
                return json.loads((self.folder / "a.json").read_text())["follow"]["threads"]
            self.eventually(lambda: (self.folder / "a.json").exists() and not threads(), "it went")
            pid = run_container(engine, "web", command=script)
            self.eventually(threads, "the new one was found")
            self.plant(pid, "nightly-job")
            self.await_line(follower, "nightly-job")
            self.end(follower)
            call(engine, "rm", "--force", "web")
            (self.folder / "a.json").unlink()
