"""keep, by hand and as the installed unit."""
import os
import shutil
import signal
import time
import unittest
from pathlib import Path

from guest import judge
from guest.machine import (NESTS, STAT_INTERVAL, SYSTEMD, V2, WORKER, MachineCase, threads_of,
                           write)
from guest.test_services import REDIS_SPEC, RedisChecks
from support import PROGRAM, ROOT, cpus_of

IRQ = "/proc/irq/4/smp_affinity_list"
SPEC = "[machine]\ntune = stat-interval\n[partition feed]\ncpus = 6-7\n"


class Keeping(MachineCase):
    def keep(self, spec, program=PROGRAM):
        keeper = self.start(program, "keep", self.write("spec", spec))
        self.await_line(keeper, "applied")
        return keeper

    def await_line(self, keeper, phrase):
        """Gives the lines that came before it."""
        lines = []
        signal.alarm(90)
        while phrase not in (line := keeper.stderr.readline()):
            lines.append(line)
            self.assertTrue(line, lines)
        signal.alarm(0)
        return lines

    def test_it_repairs_rereads_survives_a_crash_and_tears_down(self):
        self.pin_things()
        before = judge.state()
        keeper = self.keep(SPEC)
        for path, value, phrase in ((IRQ, 6, "irq 4"), (STAT_INTERVAL, 1, "stat-interval")):
            write(path, value)
            self.assertEqual(self.await_line(keeper, phrase), [])
        self.offline(7)
        self.await_line(keeper, "CPU 7 is offline")
        write("/sys/devices/system/cpu/cpu7/online", 1)
        self.eventually(lambda: self.json("status", status=None)["holds"], "hotplug was mended")
        self.write("spec", SPEC + "cpu = 3\n")
        keeper.send_signal(signal.SIGHUP)
        self.await_line(keeper, "keeping the old spec")
        self.write("spec", SPEC + "[partition engine]\ncpus = 2-3\n")
        keeper.send_signal(signal.SIGHUP)
        self.await_line(keeper, "feed, engine")
        keeper.kill()
        self.assert_isolated({2, 3, 6, 7})
        keeper = self.start(PROGRAM, "keep", "spec")
        self.assertIn("in 0 steps", keeper.stderr.readline())
        keeper.terminate()
        self.assertEqual(keeper.wait(), 0)
        # Hotplug itself changes the affinity of some threads and of managed IRQs.
        ours = ("/sys", "/run", "/proc/sys", "/proc/irq/default")
        self.assertEqual([line for line in judge.differences(before) if line.startswith(ours)], [])

    def test_it_backs_off_from_a_fight_and_says_so(self):
        keeper = self.keep(SPEC)
        rival = self.start("sh", "-c", f"while sleep 1.5; do echo 6 >{IRQ}; done")
        self.assertIn(len(self.await_line(keeper, "backing off")), range(4, 7))
        self.eventually(lambda: judge.read(IRQ) == "6", "the rival wrote again")
        rival.kill()
        time.sleep(2)
        self.assertEqual(judge.read(IRQ), "6")

    def test_it_hands_over_to_an_upgrade(self):
        program = shutil.copy(PROGRAM, "/usr/local/sbin")
        keeper = self.keep(SPEC, program)
        os.rename(shutil.copy(PROGRAM, "/usr/local/sbin/new"), program)
        self.await_line(keeper, "carrying on")
        self.assertEqual(os.readlink(f"/proc/{keeper.pid}/exe"), program)
        write(IRQ, 6)
        self.await_line(keeper, "repaired")

    def test_it_waits_for_an_upgrade_that_is_half_way(self):
        """A rename unlinks the old file before the name leads to the new. A mount holds that."""
        program = shutil.copy(PROGRAM, "/usr/local/sbin")
        old = shutil.copy(PROGRAM, "/usr/local/sbin/old")
        self.call("mount", "--bind", old, program)
        keeper = self.keep(SPEC, program)
        os.unlink(old)
        time.sleep(3)
        self.call("umount", "--lazy", program)
        self.await_line(keeper, "carrying on")
        self.assertEqual(os.readlink(f"/proc/{keeper.pid}/exe"), program)

    def test_it_runs_no_upgrade_that_a_user_could_have_written(self):
        program = shutil.copy(PROGRAM, self.folder)
        keeper = self.keep(SPEC, program)
        planted = self.write("new", f"#!/bin/sh\ntouch {self.folder}/ran\necho carrying on >&2\n")
        planted.chmod(0o755)
        os.rename(planted, program)
        self.assertIn("others than root can write", keeper.stderr.readline())
        write(IRQ, 6)
        self.await_line(keeper, "repaired")
        self.assertFalse((self.folder / "ran").exists())

    def test_it_sees_a_cpu_go_off_and_straight_on(self):
        keeper = self.keep(SPEC)
        time.sleep(3)
        keeper.send_signal(signal.SIGSTOP)
        for online in (0, 1):
            write("/sys/devices/system/cpu/cpu7/online", online)
        keeper.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + 10
        while judge.intruders(WORKER) and time.monotonic() < deadline:
            time.sleep(0.2)
        self.assertEqual(judge.intruders(WORKER), [])

    def test_after_a_crash_a_typo_does_not_end_the_keeping(self):
        self.keep(SPEC).kill()
        keeper = self.start(PROGRAM, "keep", self.write("spec", SPEC + "cpu = 3\n"))
        self.await_line(keeper, "keeping the old spec")
        write(IRQ, 6)
        self.await_line(keeper, "repaired")

    @unittest.skipUnless(SYSTEMD and (NESTS or not V2), "it needs systemd, and adoption in place")
    def test_restarts_of_an_adopted_service_are_no_fight(self):
        self.service("app", "[Unit]", "StartLimitIntervalSec=0", "[Service]")
        keeper = self.keep("[partition engine]\nadopt = app\nthreads = hot-*\n")
        for _ in range(7):
            self.systemctl("restart", "app")
            hot = self.threads_of_service("app")["hot-1"]
            self.eventually(lambda: cpus_of(hot) == WORKER, "it was adopted again")
        keeper.terminate()
        self.assertNotIn("backing off", keeper.stderr.read())

    @unittest.skipUnless(SYSTEMD and (NESTS or not V2), "it needs systemd, and adoption in place")
    def test_it_follows_an_adopted_service(self):
        pipe = self.service("app")
        self.threads_of_service("app")
        before = judge.state()
        keeper = self.keep("[partition engine]\nadopt = app\nthreads = hot-*\n")
        pipe.write_text("hot-2\n")
        self.await_line(keeper, "repaired")
        self.assertEqual(cpus_of(threads_of(self.main_pid("app"))["hot-2"]), WORKER)
        self.systemctl("restart", "app")
        threads = self.threads_of_service("app")
        self.eventually(lambda: cpus_of(threads["hot-1"]) == WORKER, "it was adopted again")
        self.systemctl("daemon-reload")
        self.eventually(lambda: len(judge.intruders(WORKER)) == 1, "only the hot thread was there")
        keeper.terminate()
        keeper.wait()
        self.assert_restored(before)


class BeforeReboot(MachineCase, RedisChecks):
    def tearDown(self):
        """It all stays up, so that shutting down is tested too."""

    def test_install_and_enable(self):
        shutil.copy(ROOT / "lib/libcgroup.so.2", "/usr/lib/x86_64-linux-gnu")
        self.call("dpkg", "-i", "--ignore-depends=libcgroup2", *(ROOT / "build").glob("*.deb"))
        Path("/etc/quietcore.conf").write_text(REDIS_SPEC)
        self.systemctl("set-property", "redis-server", "MemoryMax=200M")
        for unit in ("quietcore", "redis-server"):
            self.systemctl("enable", "--now", unit)
        self.assert_redis_is_isolated()


class AfterReboot(MachineCase, RedisChecks):
    def test_redis_came_up_isolated_and_stays_so(self):
        redis = self.assert_redis_is_isolated()
        keeper = self.main_pid("quietcore")
        os.kill(keeper, signal.SIGKILL)
        self.eventually(lambda: self.main_pid("quietcore") not in (0, keeper), "keep came back")
        self.systemctl("daemon-reload")
        self.systemctl("reload", "quietcore")
        self.eventually(lambda: self.json("status", "--config", "/etc/quietcore.conf",
                                          status=None)["matches"], "the machine matched")
        self.assertEqual(self.assert_redis_is_isolated(), redis)
        self.systemctl("stop", "quietcore")
        self.assertEqual(cpus_of(redis), set(range(8)))
