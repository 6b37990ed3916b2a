"""Starting commands as root, in a partition and under systemd."""
import shutil
import unittest
from pathlib import Path

from guest.machine import MOUNT, SYSTEMD, WORKER, MachineCase
from support import PROGRAM, cpus_of

LIMITS = ["prlimit", "--rtprio", "--memlock", "--noheadings", "--output=SOFT,HARD"]


class Launching(MachineCase):
    def limits(self, *options):
        return self.quietcore("run", "--cpus", "7", *options, "--", *LIMITS).stdout.split()

    def test_a_user_has_the_limits_of_a_login(self):
        rules = Path("/etc/security/limits.d/quietcore-test.conf")
        rules.write_text("nobody soft rtprio 70 # the closest wins\n@nogroup - rtprio 80\n"
                         "* - rtprio 5\n65534: - memlock unlimited\ndaemon - memlock 1\n")
        self.undo.append(rules.unlink)
        self.assertEqual(self.limits("--user", "nobody"), ["70", "80", "unlimited", "unlimited"])
        self.quietcore("run", "--cpus", "7", "--user", "nobody", "--", "chrt", "-f", "70", "true")
        self.assertEqual(self.limits("--user", "daemon"), ["5", "5", *self.limits()[2:]])
        self.assertEqual(self.limits("--user", "nobody", "--rtprio", "9", "--memlock", "1G"),
                         ["9", "9", str(1 << 30), str(1 << 30)])
        denied = self.call("setpriv", "--bounding-set=-sys_resource", PROGRAM, "run", "--cpus", "7",
                           "--user", "nobody", "true")
        self.assertRegex(denied.stderr, "warning.*--rtprio and --memlock")

    def test_exec_joins_the_partition(self):
        self.quietcore("setup")
        run, pid = self.start_in("--exec", "--user", "nobody")
        self.assertEqual((pid, cpus_of(pid)), (run.pid, WORKER))

    def test_pages_are_counted_on_request(self):
        self.quietcore("setup")
        report = self.quietcore("run", "--pages", "--", "python3", "-c",
                                "import time; held = b'x' * (20 << 20); time.sleep(3)").stderr
        self.assertRegex(report, r"pages, as last seen: .*MiB on node 1")

    def assert_left(self, report):
        self.assertIn("left the partition", report)
        self.assertIn("podman run --cgroup-parent CGROUP", report)
        self.assertNotIn("(isolation: machine)", report)

    def test_work_that_moves_to_another_cgroup_is_named(self):
        self.quietcore("setup")
        move = f"echo $$ >{MOUNT}/cgroup.procs"
        for script in (move, f"sh -c '{move}; sleep 2'; true"):
            report = self.quietcore("run", "--", "sh", "-c", script).stderr
            self.assert_left(report)
            self.assertRegex(report, r"sh \(\d+\) is on CPUs 0-[37], in cgroup /")

    @unittest.skipUnless(SYSTEMD, "it needs systemd")
    def test_work_that_a_daemon_starts_is_named(self):
        self.quietcore("setup")
        for how in ("--scope", "--wait"):
            self.assert_left(self.quietcore("run", "--", "systemd-run", how, "true").stderr)

    @unittest.skipUnless(SYSTEMD, "it needs systemd")
    def test_stopping_a_unit_signals_its_worker_once(self):
        self.quietcore("setup")
        log = self.folder / "log"
        self.call("systemd-run", "--unit=counted", "--collect", "-p", "KillSignal=SIGRTMIN",
                  PROGRAM, "run", "--", shutil.which("python3"), "-c", f"""
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
log = open("{log}", "w")
signal.sigwait([signal.SIGRTMIN])
log.write("twice" if signal.sigtimedwait([signal.SIGRTMIN], 2) else "once")
log.close()""")
        self.eventually(log.exists, "the worker started")
        self.call("systemctl", "stop", "counted")
        self.assertEqual(log.read_text(), "once")
