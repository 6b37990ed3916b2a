"""A machine that 1.0.0 set up, with slices and threaded children, under today's program."""
import unittest

from guest import judge
from guest.machine import JOURNAL, MOUNT, MachineCase, cgroups_of, only_in_place
from support import BUILD, cpus_of

RELEASED = BUILD / "released/84ed93f/quietcore"
SPEC = """[partition feed]
cpus = 2-3
units = feed.service
[partition whole]
cpus = 4-5
adopt = whole.service
[partition engine]
cpus = 6-7
adopt = app.service
threads = hot-*
"""


@only_in_place
@unittest.skipUnless(RELEASED.exists(), "the released program needs git's history")
class Upgrading(MachineCase):
    def set_up_as_released(self):
        self.call(RELEASED, "apply", "--restart", self.write("spec", SPEC))
        self.assertTrue(JOURNAL.read_text().startswith("quietcore-journal\t2\t"))

    def test_it_is_reported_on_taken_over_and_torn_down(self):
        self.unit("feed", "MemoryMax=50M")
        self.unit("whole")
        self.service("app")
        hot, whole = self.threads_of_service("app")["hot-1"], self.main_pid("whole")
        before = judge.state()
        self.set_up_as_released()
        status = self.json("status")
        self.assertEqual([(part["home"], part["memory"], part["holds"])
                          for part in status["partitions"]],
                         [("slice", "bind", True), *[("child", "bind", True)] * 2])
        self.follow(" ".join(status["remarks"]))
        self.assertEqual((cgroups_of(whole), cpus_of(whole)),
                         ("0::/system.slice/whole.service", {4, 5}))
        self.assertEqual([(part["home"], part["memory"], part["type"])
                          for part in self.apply(SPEC)["partitions"]],
                         [("slice", "local", "root"), ("in-place", "local", "root"),
                          ("child", "local", "root")])
        for pid in (self.main_pid("feed"), whole, hot):
            self.assertIn("Mems_allowed_list:\t0-1", judge.read(f"/proc/{pid}/status"))
        self.quietcore("teardown", "--restart")
        self.assert_restored_soon(before)

        self.set_up_as_released()
        self.quietcore("teardown")
        self.call("systemd-run", "-q", "--wait", "-p", "CPUQuota=10%", "true")
        self.assertEqual(judge.read(MOUNT / "quietcore_feed.slice/feed.service/memory.max"),
                         str(50 << 20))
        self.systemctl("restart", "feed")
        self.assert_restored_soon(before)
