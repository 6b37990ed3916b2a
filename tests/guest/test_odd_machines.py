"""Each class needs a guest that was booted for it."""
from guest import judge
from guest.machine import MachineCase
from support import PROGRAM, cpus_of


class Isolcpus(MachineCase):
    """isolcpus=6-7 nohz_full=6-7"""

    def test_it_uses_those_cpus_even_under_taskset(self):
        before = judge.state()
        self.call("taskset", "-c", "0", PROGRAM, "setup")
        self.assertEqual(self.json("status")["worker"]["cpus"], [6, 7])
        self.assert_isolated()
        self.assertLessEqual({"nohz-full", "rcu-nocbs"}, set(self.json("doctor")["fine"]))
        self.assertEqual(self.json("measure", "work", "--duration", "100ms")["isolation"],
                         "machine")
        newcomer = self.sleeper()
        self.tear_down_to(before)
        self.assertEqual(cpus_of(newcomer), set(range(6)))

    def test_other_cpus_can_be_named(self):
        before = judge.state()
        self.quietcore("setup", "--worker-cpus", "4-5")
        self.assert_isolated({4, 5})
        self.assertEqual(cpus_of(1), {0, 1})
        self.tear_down_to(before)

    def test_the_layout_that_crashes_the_kernel_is_refused(self):
        before = judge.state()
        for layout in (["--worker-cpus", "0-5"], ["--worker-cpus", "2-5", "--load-cpus", "0-1"]):
            self.refused(["setup", *layout], "crashes the kernel")
        self.assert_restored(before)


class Memoryless(MachineCase):
    """Node 1 has CPUs 4-7, and no memory."""

    def test_the_nearest_node_is_used_with_a_note(self):
        before = judge.state()
        self.assertIn("not local", self.quietcore("setup", "--node", "1").stderr)
        memory = self.json("measure", "work", "--duration", "100ms")["series"][0]["memory"]
        self.assertEqual((memory["node"], memory["local_pages"]), (0, memory["pages"]))
        self.tear_down_to(before)


class TwoCpus(MachineCase):
    def test_the_load_shares_housekeeping(self):
        self.sleeper({1})
        before = judge.state()
        self.assertEqual(self.json("setup")["load"]["cpus"], [0])
        self.assert_isolated({1})
        self.assertEqual(cpus_of(self.start_in("--in", "load")[1]), {0})
        self.refused(["experiment", "placement"], "too few CPUs")
        self.tear_down_to(before)
        result = self.json("experiment", "placement", "--duration", "200ms", "--rounds", "1",
                           "--isolate", "machine")
        self.assertEqual(result["series"][3]["isolation"], "machine")
        self.assert_restored(before)


class NoCpuset(MachineCase):
    """cgroup_disable=cpuset"""

    def test_the_obstacle_is_named_and_affinity_still_works(self):
        before = judge.state()
        self.refused(["setup"], "cgroup_disable=cpuset", "Nothing was changed", status=1)
        self.assertEqual(self.json("measure", "work", "--duration", "100ms")["isolation"],
                         "affinity")
        self.assert_restored(before)
