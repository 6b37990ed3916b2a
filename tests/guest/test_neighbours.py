"""Other cgroups, containers and CPU hotplug."""
import json
import os
import re
import unittest

from guest import judge
from guest.machine import MOUNT, NESTS, V2, MachineCase, only_v2, write
from support import PROGRAM, cpus_of


class Neighbours(MachineCase):
    def test_a_sibling_on_every_cpu_is_refused_or_narrowed(self):
        self.enable_cpuset()
        docker = self.group("docker", "0-7")
        resident = self.sleeper({1, 6}, docker if V2 else self.group("docker/one", "0-7"))
        if not V2:
            self.sleeper(group=self.group("docker/two", "6"))
        before = judge.state()
        self.refused(["setup"], "cgroup /docker", "CPUs 4-7", "is 0-7", "--shrink-others",
                     "Nothing was changed", status=1)
        self.assert_restored(before)
        self.quietcore("setup", "--shrink-others")
        self.assert_isolated()
        self.assertEqual((judge.read(docker / "cpuset.cpus"), cpus_of(resident)), ("0-3", {1}))
        self.tear_down_to(before)

    @only_v2
    def test_a_later_sibling_breaks_isolation_and_setup_repairs_it(self):
        self.enable_cpuset()
        late = self.group("late")
        self.pin_things()
        before = judge.state()
        self.quietcore("setup")
        measure = self.start(PROGRAM, "measure", "spin", "--cpus", "7", "--duration", "1h",
                             "--json")
        self.sampler_of(measure)
        write(late / "cpuset.cpus", "0-7")
        self.assertIn("cgroup /late overlaps", " ".join(self.json("status", status=3)["problems"]))
        result = self.interrupt(measure, status=3)
        self.assertFalse(result["valid"])
        self.assertIn("/late", result["invalid_reason"])
        write(late / "cpuset.cpus", "")
        self.quietcore("setup")
        self.assert_isolated()
        self.tear_down_to(before)

    @only_v2
    def test_a_limit_set_meanwhile_keeps_the_controller(self):
        self.quietcore("setup")
        self.undo.append(lambda: write(MOUNT / "cgroup.subtree_control", "-cpuset"))
        limited = self.group("limited", "1")
        self.assertIn("/limited now uses it", self.quietcore("teardown").stderr)
        self.assertEqual(judge.read(limited / "cpuset.cpus"), "1")

    def test_a_container_gets_its_own_cpus_or_the_fallback(self):
        self.enable_cpuset()
        box = self.group("box", "2,4")
        before = judge.state()
        kind = "cgroup2" if V2 else "cgroup -o cpuset"

        def inside(words, access, status):
            return self.call("sh", "-c", f"echo $$ >{box}/cgroup.procs; exec unshare -Cm sh -ec '"
                             f"umount -l {MOUNT}; mount -t {kind} box {MOUNT}; "
                             f"mount -o remount,bind,{access} {MOUNT}; quietcore {words}'",
                             status=status)
        plan = json.loads(inside("plan --json", "ro", 0).stdout)
        self.assertEqual((plan["worker"]["cpus"], plan["housekeeping"]["cpus"]), ([4], [2]))
        self.assertRegex(inside("setup --scope own", "ro", 1).stderr, "read-only.*Plain affinity")
        self.assertRegex(inside("setup", "rw", 1).stderr, "container.*--scope own")
        result = json.loads(inside("measure work --duration 100ms --json", "ro", 0).stdout)
        self.assertEqual((result["isolation"], result["series"][0]["cpu"]), ("affinity", 4))
        self.assert_restored(before)

    def test_offline_cpus_are_not_chosen(self):
        self.offline(1, 3)
        before = judge.state()
        self.refused(["setup", "--worker-cpus", "3"], "CPU 3 is offline", "0,2,4-7")
        self.assertEqual(self.json("setup")["housekeeping"]["cpus"], [0, 2])
        self.assert_isolated()
        activity = self.json("measure", "spin", "--cpus", "7", "--duration", "300ms")["series"][0]
        self.assertIn("LOC", [row["label"] for row in activity["activity"]["interrupts"]])
        self.tear_down_to(before)

    def test_threads_get_cpus_back_that_were_offline_all_the_while(self):
        free, pinned = self.sleeper(range(8)), self.sleeper({0, 3, 6})
        self.offline(3)
        self.quietcore("setup")
        warnings = self.quietcore("teardown").stderr
        write("/sys/devices/system/cpu/cpu3/online", 1)
        whole = [cpus_of(pid) for pid in (free, pinned)] == [set(range(8)), {0, 3, 6}]
        self.assertEqual(whole, "will stay off 3" not in warnings)
        self.assertTrue(whole or not NESTS)

    def test_a_worker_cpu_goes_offline(self):
        before = judge.state()
        self.quietcore("setup")
        self.offline(7, 6)
        self.assertIn("CPU 7 is offline", self.quietcore("status", status=3).stdout)
        for cpu in (6, 7):
            write(f"/sys/devices/system/cpu/cpu{cpu}/online", 1)
        self.quietcore("setup")
        self.assert_isolated()
        self.assertRaises(OSError, os.sched_setaffinity, self.sleeper(), {7})
        self.offline(7)
        self.quietcore("teardown")
        write("/sys/devices/system/cpu/cpu7/online", 1)
        # Hotplug itself changes the affinity of some threads and of managed IRQs.
        self.assertEqual([line for line in judge.differences(before)
                          if line.startswith(("/sys", "/proc/sys", "/proc/irq/default"))], [])

    def test_packet_steering_leaves_the_partition_and_comes_back(self):
        mask = "/sys/class/net/lo/queues/rx-0/rps_cpus"
        self.change(mask, "c3")
        before = judge.state()
        self.quietcore("setup")
        self.assertEqual(judge.read(mask), "03")
        write(mask, "ff")
        self.assertIn(mask, [i["name"] for i in self.json("status", status=3)["intruders"]])
        self.quietcore("repair")
        self.tear_down_to(before)

    def test_cpus_that_our_own_cgroup_was_kept_off_are_chosen(self):
        self.enable_cpuset()
        system = self.group("system", "0-3")
        plan = json.loads(self.call("sh", "-c", f"echo $$ >{system}/cgroup.procs; "
                                    "exec quietcore plan --json").stdout)
        self.assertEqual((plan["worker"], plan["load"]["cpus"]),
                         ({"cpus": [6, 7], "mems": [1]}, [4, 5]))

    @unittest.skipIf(V2, "only cgroup v1 refuses a later cpuset")
    def test_v1_warns_of_later_containers_with_a_way_out_that_works(self):
        cpus = re.search(r"EINVAL.*cpuset CPUs (\S+)", self.quietcore("setup").stderr)[1]
        engine = self.group("engine", cpus)
        self.assertRaises(OSError, write, engine / "cpuset.cpus", "0-7")
        self.quietcore("status")
