"""Signals and job control through `run`, which must be as they are through taskset."""
import os
import pty
import select
import signal
import time
from pathlib import Path

from cli.plain import LAST, PlainCase
from support import PROGRAM, children_of, is_running

RUN = f"{PROGRAM} run --quiet --cpus {LAST} --"
FENCE = signal.SIGRTMAX
COUNTER = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(os.getpid(), flush=True)
while True:
    number = signal.sigwaitinfo(signal.valid_signals() - {signal.SIGCONT}).si_signo
    print(f"got {number}", flush=True)
"""
SOME = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGUSR1,
        signal.SIGPIPE, signal.SIGTERM, signal.SIGCHLD, signal.SIGTSTP, signal.SIGPWR,
        signal.SIGRTMIN, signal.SIGRTMIN + 5]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def kill_quietly(pid):
    if is_running(pid):
        os.kill(pid, signal.SIGKILL)


class Signals(PlainCase):
    def counter(self):
        run = self.start(*RUN.split(), "python3", "-c", COUNTER, start_new_session=True)
        worker = int(run.stdout.readline())
        self.addCleanup(kill_quietly, worker)
        return run, worker

    def hold(self, run):
        """While run is stopped, its copy of a signal cannot merge with the worker's own."""
        run.send_signal(signal.SIGSTOP)
        self.eventually(lambda: state_of(run.pid) == "T", "run stopped")

    def expect(self, run, number):
        self.assertTrue(select.select([run.stdout], [], [], 10)[0], f"no signal {number}")
        self.assertEqual(run.stdout.readline(), f"got {number}\n")

    def expect_no_more(self, run):
        run.send_signal(FENCE)
        self.expect(run, FENCE)

    def test_each_signal_to_run_arrives_once(self):
        run, _ = self.counter()
        for number in SOME:
            run.send_signal(number)
            self.expect(run, number)
            self.expect_no_more(run)

    def test_each_signal_to_the_group_arrives_once(self):
        run, _ = self.counter()
        for number in [signal.SIGTERM, signal.SIGINT, signal.SIGPWR, signal.SIGRTMIN] * 2:
            self.hold(run)
            os.killpg(run.pid, number)
            self.expect(run, number)
            run.send_signal(signal.SIGCONT)
            self.expect_no_more(run)
            run.send_signal(number)
            self.expect(run, number)

    def test_a_signal_to_all_of_our_processes_is_not_lost(self):
        """As systemd sends one, to a unit that the worker has left."""
        run, worker = self.counter()
        self.hold(run)
        for pid in {run.pid, *children_of(run.pid)} - {worker}:
            os.kill(pid, signal.SIGTERM)
        run.send_signal(signal.SIGCONT)
        self.expect(run, signal.SIGTERM)
        self.expect_no_more(run)

    def test_a_group_that_was_stopped_goes_on_with_run(self):
        run, worker = self.counter()
        os.killpg(run.pid, signal.SIGSTOP)
        self.eventually(lambda: state_of(worker) == state_of(run.pid) == "T", "it stopped")
        run.send_signal(signal.SIGCONT)
        self.expect_no_more(run)

    def test_sigkill_to_the_group_leaves_nothing(self):
        run, _ = self.counter()
        family = children_of(run.pid)
        os.killpg(run.pid, signal.SIGKILL)
        self.eventually(lambda: not any(map(is_running, family)), "all ended")

    def test_only_sigint_is_raised_again(self):
        for name, status in (("INT", -signal.SIGINT), ("TERM", 143), ("HUP", 129), ("PWR", 158)):
            self.call(*RUN.split(), "bash", "-c", f"kill -{name} $$", status=status)
        self.call(*RUN.split(), "sh", "-c", "exit 130", status=130)


class Terminal(PlainCase):
    def setUp(self):
        super().setUp()
        self.shell, self.terminal = pty.fork()
        if not self.shell:
            os.chdir(self.folder)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-ib"],
                       {"PATH": os.environ["PATH"], "PS1": "prompt>", "HISTFILE": ""})
        self.addCleanup(os.waitpid, self.shell, 0)
        self.addCleanup(os.close, self.terminal)
        self.unread = ""
        self.see("prompt>")
        self.type("stty -echo\n")
        self.see("prompt>")

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def see(self, text):
        """Gives what came before it."""
        deadline = time.monotonic() + 15
        while text not in self.unread:
            self.assertLess(time.monotonic(), deadline, f"no '{text}' in: {self.unread}")
            if select.select([self.terminal], [], [], 0.1)[0]:
                self.unread += os.read(self.terminal, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before

    def test_ctrl_c_reaches_a_command_with_a_group_of_its_own(self):
        self.type(f"{RUN} timeout 30 sh -c 'echo up; exec sleep 30'\n")
        self.see("up")
        self.type("\x03")
        self.see("prompt>")

    def test_ctrl_c_ends_a_loop(self):
        self.write("loop", f"for i in 1 2; do {RUN} sh -c 'echo up; exec sleep 3'; done\n")
        self.type("bash loop\n")
        self.see("up")
        self.type("\x03")
        self.assertNotIn("up", self.see("prompt>"))

    def test_ctrl_c_before_the_fork_is_not_lost(self):
        self.type(f"strace -o trace -e inject=socketpair:delay_enter=1s:when=1 {RUN} echo ran\n")
        trace = self.folder / "trace"
        self.eventually(lambda: trace.exists() and "socketpair" in trace.read_text(), "the delay")
        self.type("\x03")
        self.assertNotIn("ran", self.see("prompt>"))

    def test_ctrl_c_arrives_once(self):
        self.write("counter.py", COUNTER)
        self.type(f"{RUN} python3 counter.py\n")
        worker = int(self.see("\r\n"))
        self.addCleanup(kill_quietly, worker)
        self.type("\x03")
        self.see("got 2\r\n")
        os.kill(os.tcgetpgrp(self.terminal), FENCE)
        self.assertEqual(self.see(f"got {FENCE}"), "")

    def test_a_job_stops_reads_and_goes_on(self):
        for wrapper in ("", "timeout 60"):
            self.type(f"{RUN} {wrapper} sh -c 'echo up; exec sed -u s/^/read:/'\n")
            self.see("up")
            for _ in range(2):
                self.type("one\n")
                self.see("read:one")
                self.type("\x1a")
                self.see("Stopped")
                self.see("prompt>")
                if not wrapper:  # timeout ignores SIGTTIN, so only its child would stop
                    self.type("bg\n")
                    self.see("Stopped")
                self.type("   fg\n")  # a reader that has yet to stop may take a byte
                self.see("read:/'")
            self.type("two\n\x04")
            self.see("read:two")
            self.see("prompt>")

    def test_the_rest_of_a_pipeline_keeps_the_terminal(self):
        self.type(f"{RUN} yes | (read line; echo up; read line </dev/tty; echo read:$line)\n")
        self.see("up")
        self.type("one\n")
        self.see("read:one")
