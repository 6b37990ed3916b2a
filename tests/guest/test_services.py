"""Partitions as slices: hardened services, containers, and users without root."""
import os
import shutil
import signal
import unittest
from pathlib import Path

from guest import judge
from guest.machine import MOUNT, SLICES, WORKER, MachineCase, cgroups_of, only_slices
from support import PROGRAM, cpus_of

REDIS_SPEC = "[partition redis]\ncores = 1\nunits = redis-server.service\n"


class RedisChecks:
    def assert_redis_is_isolated(self):
        self.eventually(lambda: "PONG" in self.call("redis-cli", "ping", status=None).stdout,
                        "Redis answered")
        pid = self.main_pid("redis-server")
        self.assertEqual(cgroups_of(pid), "0::/quietcore_redis.slice/redis-server.service")
        self.assertEqual(cpus_of(pid), WORKER)
        self.assertRegex(judge.read(f"/proc/{pid}/status"),
                         r"(?s)Seccomp:\t2.*Mems_allowed_list:\t0-1")
        slice_folder = MOUNT / "quietcore_redis.slice"
        self.assertEqual(judge.read(slice_folder / "cpuset.cpus.partition"), "root")
        self.assertEqual(judge.read(slice_folder / "redis-server.service/memory.max"), "209715200")
        return pid


class Services(MachineCase, RedisChecks):
    @only_slices
    def test_the_stock_redis_unit(self):
        self.systemctl("set-property", "redis-server", "MemoryMax=200M")
        self.undo.append(lambda: self.systemctl("stop", "redis-server"))
        self.systemctl("start", "redis-server")
        before, first = judge.state(), self.main_pid("redis-server")
        self.assertEqual(self.apply(REDIS_SPEC)["to_restart"], ["redis-server.service"])
        self.assertEqual(self.main_pid("redis-server"), first)
        self.assertIn("yet to restart",
                      self.quietcore("status", "--config", "spec", status=3).stdout)
        self.quietcore("apply", "spec", "--restart")
        pid = self.assert_redis_is_isolated()
        self.systemctl("daemon-reload")
        os.kill(pid, signal.SIGKILL)
        self.eventually(lambda: self.main_pid("redis-server") not in (0, pid), "it came back")
        pid = self.assert_redis_is_isolated()
        self.quietcore("run", "--in", "redis", "true")
        self.quietcore("status", "--config", "spec")
        self.quietcore("teardown")
        self.assertEqual((self.main_pid("redis-server"), cpus_of(pid)), (pid, set(range(8))))
        self.assertEqual(list(Path("/run/systemd").glob("system*/**/*quietcore*")), [])
        self.systemctl("restart", "redis-server")
        self.assert_restored_soon(before)

    @only_slices
    def test_a_container_takes_the_cgroup_that_status_reports(self):
        self.write("box/bin/busybox", Path("/usr/bin/busybox").read_bytes()).chmod(0o755)
        podman = ["podman", "--storage-driver", "vfs", "run", "--rm", "--network", "none"]
        show = ["--rootfs", self.folder / "box", "/bin/busybox", "grep", "_allowed_list",
                "/proc/self/status"]
        self.call(*podman, *show)
        before = judge.state()
        cgroup = self.apply("[partition box]\ncores = 1\n")["partitions"][0]["cgroup"]
        shown = self.call(*podman, "--cgroup-parent", cgroup, *show).stdout
        self.assertEqual(shown.split()[1::2], ["6-7", "0-1"])
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    @only_slices
    def test_a_service_leaves_one_partition_while_another_stays(self):
        self.service("app")
        before = judge.state()
        self.apply("[partition a]\nunits = app\n[partition b]\n", "--restart")
        pid = self.main_pid("app")
        self.assertEqual(cpus_of(pid), WORKER)
        self.assertEqual(self.json("teardown", "a")["restored"]["lingering"], ["quietcore_a.slice"])
        self.assertEqual(cpus_of(pid), {0, 1, 2, 3, 6, 7})
        again = self.apply("[partition b]\n")
        self.assertEqual((again["changed"], again["steps"]), (False, []))
        self.apply("[partition b]\ncpus = 6-7\n")
        self.assertEqual(cpus_of(pid), set(range(6)))
        self.apply("[partition b]\ncpus = 6-7\nunits = app\n", "--restart")
        self.quietcore("teardown", "--restart")
        self.assert_restored_soon(before)

    @only_slices
    def test_an_existing_slice_is_the_partition(self):
        self.systemctl("set-property", "--runtime", "machine.slice", "AllowedCPUs=4-5")
        self.undo += [lambda: self.systemctl("daemon-reload"),
                      lambda: shutil.rmtree("/run/systemd/system.control/machine.slice.d"),
                      lambda: self.systemctl("stop", "machine.slice")]
        self.call("systemd-run", "--slice=machine.slice", "--unit=vm", "sleep", "999")
        before, vm = judge.state(), self.main_pid("vm")
        partition = self.apply("[partition vms]\nslice = machine.slice\n")["partitions"][0]
        self.assertEqual((partition["cgroup"], partition["cpus"], partition["members"][0]["pid"]),
                         ("/machine.slice", [4, 5], vm))
        self.apply("[partition vms]\nslice = machine.slice\ncpus = 4-7\n")
        self.systemctl("daemon-reload")
        self.quietcore("repair")
        self.assertEqual((cpus_of(vm), self.partitions()["vms"]["holds"]), ({4, 5, 6, 7}, True))
        self.tear_down_to(before)

    @only_slices
    def test_a_narrowed_slice_stays_so_and_a_displaced_unit_is_named(self):
        self.systemctl("set-property", "system.slice", "AllowedCPUs=0-7")
        self.undo += [lambda: self.systemctl("daemon-reload"),
                      lambda: shutil.rmtree("/etc/systemd/system.control/system.slice.d")]
        self.service("app", "AllowedCPUs=6")
        before = judge.state()
        self.quietcore("setup", "--shrink-others")
        self.systemctl("daemon-reload")
        self.assertEqual(judge.read(MOUNT / "system.slice/cpuset.cpus"), "0-3")
        self.assertEqual(judge.read(MOUNT / "quietcore-worker/cpuset.cpus.partition"), "isolated")
        self.assertIn("/system.slice/app.service asks for CPUs 6, but runs on 0-3",
                      " ".join(self.json("status", status=None)["remarks"]))
        self.tear_down_to(before)

    @only_slices
    def test_an_ordinary_user_starts_commands_in_a_partition(self):
        tester = ["setpriv", "--reuid=1000", "--regid=1000", "--init-groups", PROGRAM]
        # A user's manager pulls in systemd-oomd, which on Debian 12 watches every unit.
        self.undo += [lambda: self.systemctl("stop", "systemd-oomd.socket", "systemd-oomd"),
                      lambda: self.systemctl("stop", "user.slice")]
        self.apply("[partition ci]\ncores = 1\nunits = user@1000.service\n")
        self.assertIn("enable-linger", self.call(*tester, "run", "true", status=125).stderr)
        self.systemctl("start", "user@1000")
        self.quietcore("repair")
        done = self.call(*tester, "run", "--in", "ci", "grep", "Cpus_allowed_l",
                         "/proc/self/status")
        self.assertEqual(done.stdout.split()[1], "6-7")
        self.assertIn("isolation: machine", self.call(*tester, "measure", "work", "--duration",
                                                      "100ms").stdout)

    @only_slices
    def test_a_unit_that_does_not_exist_is_refused(self):
        self.refused(["apply", self.write("spec", "[partition a]\nunits = reddis\n")], "line 2",
                     "no unit reddis.service", "Nothing was changed")

    @unittest.skipIf(SLICES, "here units work")
    def test_units_are_refused_with_the_way_out(self):
        before = judge.state()
        self.refused(["apply", self.write("spec", REDIS_SPEC)], "line 3", "adopt")
        self.assert_restored(before)
