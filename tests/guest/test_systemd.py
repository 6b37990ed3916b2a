"""Beside systemd and irqbalance, and installed from the package."""
import re
import shutil
import unittest
from pathlib import Path

from guest import judge
from guest.machine import WORKER, MachineCase
from support import ROOT, cpus_of, is_running

PACKAGES = list((ROOT / "build").glob("*.deb"))


class Systemd(MachineCase):
    def test_isolation_survives_systemd(self):
        self.quietcore("setup")
        for command in ("systemctl daemon-reexec",
                        "systemd-run --slice=new.slice --wait true",
                        "systemd-run -p Delegate=yes --wait true",
                        "systemd-run -p AllowedCPUs=1 --wait true",
                        "systemctl daemon-reload"):
            self.call(*command.split())
            self.assertTrue(self.json("status")["holds"], command)
        self.assert_isolated()

    def test_killing_the_whole_unit_of_an_isolate_command_still_restores(self):
        before = judge.state()
        self.call("systemd-run", "--unit=doomed", "--collect", ROOT / "build/quietcore", "run",
                  "--isolate", "machine", "--perf-paranoid", "1", "--kill-after", "1s", "--",
                  "sh", "-c", f"touch {self.folder}/up; exec sleep 999")
        self.eventually((self.folder / "up").exists, "the command started")
        self.call("systemctl", "kill", "--signal=KILL", "doomed")
        self.eventually(lambda: not judge.differences(before), "the machine was restored")

    def test_irqbalance_is_named_with_a_fix_that_works(self):
        self.undo.append(lambda: self.call("systemctl", "stop", "irqbalance", cwd="/"))
        self.call("systemctl", "start", "irqbalance")
        fix = re.search(r"irqbalance is running.*Set (\S+) in", self.quietcore("setup").stderr)[1]
        self.assertIn("irqbalance", [f["check"] for f in self.json("doctor")["findings"]])
        Path("/etc/default/irqbalance").write_text(fix + "\n")
        self.call("systemctl", "restart", "irqbalance")
        self.eventually(lambda: "irqbalance" in self.json("doctor")["fine"], "the ban was seen")
        self.assertNotIn("irqbalance", self.quietcore("setup").stderr)
        self.assert_isolated()

    @unittest.skipUnless(PACKAGES, "only a package built on Debian 12 fits the guest")
    def test_the_package_its_unit_and_a_users_service(self):
        self.call("dpkg", "-i", PACKAGES[0])
        worker = Path("/usr/local/bin/worker")
        worker.write_text("#!/bin/sh\ntrap '' TERM\nsetsid sleep 999 &\n"
                          "echo $$ $! >/tmp/worker.pids\nwait\n")
        worker.chmod(0o755)
        shutil.copy(ROOT / "docs/examples/worker.service", "/etc/systemd/system")
        self.call("systemctl", "enable", "quietcore")
        self.assertTrue(Path("/etc/systemd/system/multi-user.target.wants/quietcore.service")
                        .exists())
        self.call("systemctl", "start", "sysinit.target")
        before = judge.state()

        self.call("systemctl", "start", "worker")
        pids = [int(pid) for pid in self.eventually(lambda: judge.read("/tmp/worker.pids").split(),
                                                    "the service started")]
        self.assertEqual([cpus_of(pid) for pid in pids], [WORKER, WORKER])
        self.call("systemctl", "stop", "worker")
        self.assertEqual([is_running(pid) for pid in pids], [False, False])
        self.call("systemctl", "reload", "quietcore")
        self.assert_isolated()
        shown = self.call("/usr/bin/quietcore", "measure", "work", "--duration", "300ms", "--load",
                          "/usr/bin/quietcore prog").stdout
        self.assertIn("isolation: machine", shown)
        self.call("systemctl", "stop", "quietcore")
        self.assert_restored(before)

        self.call("systemctl", "start", "quietcore")
        self.call("dpkg", "-r", "quietcore")
        self.assert_restored(before)
