"""explain's freezes and stacks on each kernel, with the stock servers of --debian 13."""
import os
import time
from pathlib import Path

import freezing


class Freezes(freezing.Freezes):
    def setUp(self):
        super().setUp()
        self.call("busybox", "ip", "link", "set", "lo", "up")


class Tickless(freezing.TimedCase):
    def test_a_cpu_with_no_tick_is_interrupted_for_its_stacks(self):
        def ticks():
            return freezing.interrupts("LOC")[1]
        tickless = Path("/sys/devices/system/cpu/nohz_full")
        if not tickless.exists() or tickless.read_text() != "1\n":
            self.skipTest("it needs nohz_full=1")
        subject = freezing.Quoter(self, "taskset", "-c", 0, freezing.QUOTER, "own")
        os.sched_setaffinity(subject.process.pid, {1})  # its other thread's timers stay behind

        def disturb():
            before, began = ticks(), time.monotonic()
            account_ns = subject.disturb()
            self.assertLess(ticks() - before, 100 * (time.monotonic() - began), "it ticks")
            return account_ns
        self.assert_freeze(subject, disturb, "own", "reprice_everything", "quote")
        prods = [cause["interrupts"] for cause in self.result["causes"]
                 if cause["cause"] == "ipi" and "test_run" in cause.get("function", "")]
        self.assertGreater(sum(prods), 0, self.result["causes"])
