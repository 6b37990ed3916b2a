"""explain on PREEMPT_RT kernels. Each class needs the kernel that it names."""
import json
import os

from explaining import PATIENT, TracingCase
from guest.machine import AS_NOBODY, MachineCase
from support import PROGRAM


class RealTimeCase(MachineCase):
    def need_kernel(self, series):
        kernel = os.uname()
        if not kernel.release.startswith(f"{series}.") or "PREEMPT_RT" not in kernel.version:
            self.skipTest(f"it needs --kernel {series}-rt")


class SleepingRing(RealTimeCase):
    def setUp(self):
        super().setUp()
        self.need_kernel("5.10")

    def test_no_ring_is_made_and_proc_stands_in(self):
        shown = self.call("strace", "-fo", "calls", "-e", "trace=bpf", PROGRAM, "explain", "--",
                          "sleep", "0.3").stdout
        self.assertNotIn("bpf(", (self.folder / "calls").read_text())
        self.assertRegex(" ".join(shown.split()), "from /proc alone.*sleeping lock")
        result = json.loads(self.quietcore("explain", "--json", "--", "sh", "-c",
                                           f"exec {PATIENT} churn 300 brief >spikes").stdout)
        self.assertFalse(result["traced"])
        self.assertTrue(result["series"])

    def test_an_ordinary_user_hears_that_root_is_not_enough(self):
        self.assertIn("sleeping lock", self.call(*AS_NOBODY, PROGRAM, "explain", "--json", "--",
                                                 "true").stdout)


class RawRing(RealTimeCase, TracingCase):
    def test_it_still_traces(self):
        self.need_kernel("6.12")
        self.assertTrue(self.explain(PATIENT, "churn", 30, "brief")["traced"])
