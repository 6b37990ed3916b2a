import re
import signal

from cli.plain import CPUS, LAST, PlainCase
from support import PROGRAM, cpus_of, is_running


class Run(PlainCase):
    def test_it_gives_the_status_as_a_shell_would(self):
        for command, status in [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137),
                                (["/nonexistent"], 127), (["/dev/null"], 126)]:
            self.quietcore("run", "--cpus", LAST, "--", *command, status=status)
        self.refused(["run", "true"], "no partition is up", "--cpus", status=125)
        self.refused(["run", "--cpus", LAST, "--user", "no such", "true"], "no user", status=125)

    def test_it_pins_steps_aside_and_forwards_signals(self):
        run, pid = self.start_in("--cpus", LAST)
        self.assertEqual(cpus_of(pid), {LAST})
        self.assertNotIn(LAST, cpus_of(run.pid))
        run.terminate()
        self.assertEqual(run.wait(), 128 + signal.SIGTERM)
        self.assertIn("(isolation: affinity): 0 migrations", run.stderr.read())

    def test_kill_after_leaves_nothing_behind(self):
        run = self.start(PROGRAM, "run", "--cpus", LAST, "--kill-after", "100ms", "--", "sh", "-c",
                         "trap '' TERM; setsid sleep 999 & echo $!; wait")
        stray = int(run.stdout.readline())
        run.terminate()
        self.assertEqual(run.wait(), 128 + signal.SIGKILL)
        self.assertFalse(is_running(stray))

    def test_a_thread_that_migrates_and_exits_is_not_zero(self):
        report = self.quietcore("run", "--cpus", LAST, "--", "python3", "-c", f"""
import os, threading, time
def wander():
    for step in range(100): os.sched_setaffinity(0, {{({CPUS[0]}, {LAST})[step % 2]}})
    time.sleep(1)
thread = threading.Thread(target=wander); thread.start(); thread.join(); time.sleep(0.1)""").stderr
        self.assertIn(int(re.search(r"(\d+) migrations\.", report)[1]), range(100, 105))
        self.assertIn("exited unobserved", report)

    def test_refused_memory_policy_is_said_plainly(self):
        for error, words in (("EPERM", "not permitted"), ("ENOSYS", "not implemented")):
            deny = ["strace", "-fo", "/dev/null", "-e",
                    f"inject=set_mempolicy,mbind,move_pages:error={error}", PROGRAM]
            self.assertRegex(self.call(*deny, "run", "--cpus", LAST, "true").stderr,
                             f"could not be bound.*{words}")
            shown = self.call(*deny, "measure", "work", "--duration", "20ms").stdout
            self.assertIn("could not be bound", shown)
            self.assertNotIn("100% on node", shown)
