"""Runs test modules or single tests, with a line for each and the totals last."""
import signal
import sys
import time
import unittest


class Result(unittest.TestResult):
    told = []

    def startTest(self, test):
        super().startTest(test)
        self.began, self.before = time.monotonic(), len(self.failures) + len(self.errors)
        self.skips = len(self.skipped)

    def tell_faults(self):
        """As they come, so that a guest that times out has told of them."""
        for case, trace in self.failures + self.errors:
            if (case, trace) not in self.told:
                self.told.append((case, trace))
                print(f"\n--- {case}\n{trace}", flush=True)

    def stopTest(self, test):
        failed = len(self.failures) + len(self.errors) > self.before
        skipped = len(self.skipped) > self.skips and not failed
        totals["FAIL" if failed else "skip" if skipped else "ok"] += 1
        print(f"{'FAIL' if failed else 'skip' if skipped else 'ok':4} {test.id()}",
              f"({self.skipped[-1][1]})" if skipped else f"({time.monotonic() - self.began:.1f} s)",
              flush=True)
        self.tell_faults()


# `&` and nohup ignore these. The programs under test would inherit that, but not an idle handler.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

totals = {"ok": 0, "FAIL": 0, "skip": 0}
sys.dont_write_bytecode = True
result = Result()
unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]).run(result)
result.tell_faults()
good = result.wasSuccessful() and result.testsRun > 0
print(f"{totals['ok']} passed, {max(totals['FAIL'], not good)} failed, {totals['skip']} skipped")
sys.exit(not good)
