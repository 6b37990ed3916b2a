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
    def test_a_wait_for_a_sleeping_spinlock_is_blocked(self):
        """Here the lock of a pipe's queue of waiters sleeps, as does any spinlock_t."""
        self.need_kernel("6.12")
        script = "for i in 1 2 3 4; do yes & done | timeout 3 dd of=/dev/null bs=512"
        result = self.checked(self.quietcore("explain", "--json", "--threshold", "0s", "--", "sh",
                                             "-c", script).stdout)
        locks = [cause["name"] for cause in result["causes"] if cause["cause"] == "lock"]
        self.assertTrue([name for name in locks if "pipe" not in name], result["causes"])

    def test_it_still_traces(self):
        self.need_kernel("6.12")
        self.assertTrue(self.explain(PATIENT, "churn", 30, "brief")["traced"])
