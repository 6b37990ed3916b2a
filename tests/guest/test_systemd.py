"""Beside systemd and irqbalance, and installed from the package."""
import re
import shutil
import socket
import time
import unittest
from pathlib import Path

from guest import judge
from guest.machine import JOURNAL, MOUNT, WORKER, MachineCase, write
from support import PROGRAM, ROOT, cpus_of, is_running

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

    def test_a_change_outlasts_cpuset_being_switched_off_midway(self):
        before = judge.state()
        control = MOUNT / "cgroup.subtree_control"
        self.assertNotIn("cpuset", control.read_text())
        spec = self.write("spec", "[partition feed]\ncpus = 6-7\n")
        # systemd may do this until a unit has a limit. Slow calls to it widen that moment.
        apply = self.start("strace", "-o", "trace", "-e", "trace=connect",
                           "-e", "inject=connect:delay_enter=2s", PROGRAM, "apply", spec)
        self.eventually(lambda: JOURNAL.exists() and b"started" in JOURNAL.read_bytes(),
                        "the slice was about to start")
        write(control, "-cpuset")
        _, errors = apply.communicate()
        self.assertEqual(apply.returncode, 0, errors)
        self.assert_isolated()
        self.tear_down_to(before)

    def test_killing_the_whole_unit_of_an_isolate_command_still_restores(self):
        before = judge.state()
        self.call("systemd-run", "--unit=doomed", "--collect", ROOT / "build/quietcore", "run",
                  "--isolate", "machine", "--perf-paranoid", "1", "--kill-after", "1s", "--",
                  "sh", "-c", f"touch {self.folder}/up; exec sleep 999")
        self.eventually((self.folder / "up").exists, "the command started")
        self.call("systemctl", "kill", "--signal=KILL", "doomed")
        self.eventually(lambda: not judge.differences(before), "the machine was restored")

    def irqbalance_bans(self):
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(str(next(Path("/run/irqbalance").iterdir())))
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            channel.send(b"setup")
            reply = channel.recv(4096).decode()
        return int(reply.split("BANNED")[1], 16), re.findall(r"IRQ (\d+)", reply)

    def test_irqbalance_is_told_and_released(self):
        Path("/etc/default/irqbalance").write_text("IRQBALANCE_ARGS=--interval=1\n")
        self.undo.append(lambda: self.systemctl("stop", "irqbalance"))
        self.systemctl("start", "irqbalance")
        self.eventually(lambda: list(Path("/run/irqbalance").iterdir()), "it listened")
        self.assertIn("irqbalance", [f["check"] for f in self.json("doctor")["findings"]])
        self.apply("[partition feed]\ncpus = 6-7\nirqs = 4\n")
        self.assertIn("irqbalance", self.json("doctor")["fine"])
        self.eventually(lambda: self.irqbalance_bans() == (0xc0, ["4"]), "it took the bans")
        time.sleep(4)
        self.assertEqual(judge.intruders(WORKER), ["/proc/irq/4/smp_affinity_list"])
        self.quietcore("status")
        self.quietcore("teardown")
        self.eventually(lambda: self.irqbalance_bans() == (0, []), "it was released")

    def test_status_works_in_a_sandbox(self):
        self.quietcore("setup")
        for sandbox in ("ProtectControlGroups=yes", "ProtectSystem=strict"):
            shown = self.call("systemd-run", "--pipe", "-qp", sandbox, PROGRAM, "status").stdout
            self.assertIn("It holds", shown)

    @unittest.skipUnless(PACKAGES, "only a package built on Debian 12 fits the guest")
    def test_the_service_keeps_without_a_file_and_adoptions_outlast_its_restart(self):
        self.call("dpkg", "-i", PACKAGES[0])
        self.undo.append(lambda: self.call("dpkg", "-r", "quietcore", cwd="/"))
        self.unit("app")
        self.systemctl("start", "quietcore")
        write("/proc/irq/4/smp_affinity_list", 6)
        self.eventually(lambda: not judge.intruders(WORKER), "the IRQ was moved back")
        self.quietcore("adopt", "--unit", "app")
        self.systemctl("restart", "quietcore")
        self.assertEqual(sorted(self.partitions()), ["app", "load", "worker"])
        spec = Path("/etc/quietcore.conf")
        spec.write_text("[partition feed]\ncpus = 6-7\n")
        self.addCleanup(spec.unlink)
        self.systemctl("reload", "quietcore")
        self.eventually(lambda: sorted(part["name"] for part in self.json(
            "status", status=None)["partitions"]) == ["app", "feed"], "the file was applied")
        self.systemctl("stop", "quietcore")
        self.assertFalse(self.json("status")["up"])
        self.assertIn("partition app", self.call("journalctl", "-u", "quietcore").stdout)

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
        self.assertEqual(self.systemctl("is-active", "quietcore"), "active")
        self.call("systemctl", "stop", "worker")
        self.assertEqual([is_running(pid) for pid in pids], [False, False])
        self.call("systemctl", "reload", "quietcore")
        self.assert_isolated()
        shown = self.call("/usr/bin/quietcore", "measure", "work", "--duration", "300ms", "--load",
                          "/usr/bin/quietcore prog").stdout
        self.assertIn("isolation: machine", shown)
        self.call("systemctl", "stop", "quietcore")
        self.assert_restored(before)

        self.call("/usr/share/doc/quietcore/scripts/setup.sh")
        self.assert_isolated()
        self.call("/usr/share/doc/quietcore/scripts/teardown.sh")
        self.assert_restored(before)

        self.call("systemctl", "start", "quietcore")
        self.call("dpkg", "-r", "quietcore")
        self.assert_restored(before)
