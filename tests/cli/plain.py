"""The base of tests that run things here. They use only plain affinity."""
import os

from support import Case

CPUS = sorted(os.sched_getaffinity(0))
LAST = CPUS[-1]


class PlainCase(Case):
    def setUp(self):
        super().setUp()
        if len(CPUS) < 2:
            self.skipTest("it needs two CPUs")
        if '"up": false' not in self.quietcore("status", "--json", status=None).stdout:
            self.skipTest("partitions are up on this machine, and are not ours to use")
