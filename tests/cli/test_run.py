import json
import os
import re
import signal

from cli.plain import CPUS, LAST, PlainCase
from support import PROGRAM, children_of, cpus_of, is_running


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
                             f"policy could not be set.*{words}")
            shown = self.call(*deny, "measure", "work", "--duration", "20ms").stdout
            self.assertIn("could not be bound", shown)
            self.assertNotIn("100% on node", shown)

    def test_pages_are_counted_only_on_request(self):
        def trace(*options):
            done = self.call("strace", "-fo", "trace", "-e", "trace=%file", PROGRAM, "run",
                             "--cpus", LAST, *options, "--", "sleep", "0.3")
            opened = re.findall(r'"/proc/\d+/(?:task/\d+/)?(\w+)"',
                                (self.folder / "trace").read_text())
            return set(opened), done.stderr
        opened, report = trace()
        self.assertLessEqual(opened, {"task", "stat", "sched", "status", "children", "cgroup"})
        self.assertIn("--pages counts them", report)
        opened, report = trace("--pages")
        self.assertIn("numa_maps", opened)
        self.assertNotIn("--pages", report)

    def test_exec_leaves_no_supervisor(self):
        run, pid = self.start_in("--cpus", LAST, "--exec")
        self.assertEqual((pid, cpus_of(pid), children_of(pid)), (run.pid, {LAST}, []))
        run.terminate()
        self.assertEqual(run.wait(), -signal.SIGTERM)
        self.quietcore("run", "--cpus", LAST, "--exec", "/nonexistent", status=127)
        for option in ("--isolate=own", "--spread", "--kill-after=1s", "--pages"):
            self.refused(["run", "--exec", option, "true"], option.partition("=")[0],
                         "no supervisor", status=125)

    def test_kill_after_spares_inherited_children_and_their_orphans(self):
        self.write("elder", "until [ -e up ]; do sleep 0.05; done\n"
                            "(sleep 60 & echo $! >new); mv new orphan; exec sleep 60\n")
        run = self.start("sh", "-c", f"sh elder & echo $!; exec {PROGRAM} run --cpus {LAST} "
                         "--kill-after 100ms -- sh -c 'setsid sleep 60 & echo $!; >up; wait'")
        elder, stray = int(run.stdout.readline()), int(run.stdout.readline())
        self.eventually((self.folder / "orphan").exists, "the orphan was left")
        orphan = int((self.folder / "orphan").read_text())
        run.terminate()
        self.assertEqual(run.wait(), 128 + signal.SIGTERM)
        self.assertEqual([is_running(pid) for pid in (elder, orphan, stray)], [True, True, False])
        for pid in (elder, orphan):
            os.kill(pid, signal.SIGKILL)

    def spread(self, pins):
        """The affinities of threads that pin themselves so, or for None do not."""
        return json.loads(self.quietcore("run", "--cpus", f"{CPUS[0]},{LAST}", "--spread", "--",
                                         "python3", "-c", f"""
import os, threading, time
def work(cpu, place):
    if cpu is not None: os.sched_setaffinity(0, {{cpu}})
    time.sleep(1)
    place += os.sched_getaffinity(0)
places = [[] for _ in {pins}]
threads = [threading.Thread(target=work, args=pair) for pair in zip({pins}, places)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(places)""").stdout)

    def test_spread_leaves_the_programs_own_pins(self):
        for cpu in (CPUS[0], LAST):
            self.assertEqual(self.spread([cpu] * 4), [[cpu]] * 4)
        self.assertEqual(sorted(self.spread([None] * 2)), [[CPUS[0]], [LAST]])

    def test_a_container_client_is_not_said_to_be_on_our_cpus(self):
        self.write("podman", "#!/bin/sh\nsleep 0.5\n").chmod(0o755)
        for command in (["./podman", "run"], ["sh", "-c", "./podman run; true"]):
            report = self.quietcore("run", "--cpus", LAST, "--", *command).stderr
            self.assertIn("podman run --cgroup-parent CGROUP", report)
            self.assertNotIn("(isolation:", report)
