"""Starts programs so that none outlives the benchmark, however that ends."""
import ctypes
import json
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager

from support import PROGRAM

PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)


class Failure(Exception):
    """The benchmark cannot go on. The text is for the user."""


def end_with(parent, number):
    """Has the kernel send this process a signal when its parent dies, of SIGKILL too."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    LIBC.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(number))
    if os.getppid() != parent:
        os._exit(1)


class Child(subprocess.Popen):
    """It has a session of its own, so that Ctrl-C reaches only us, and we end things in order."""

    def __init__(self, words, errors, **options):
        parent = os.getpid()
        self.complaints = errors
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.DEVNULL)
        super().__init__([str(word) for word in words], stderr=errors, start_new_session=True,
                         preexec_fn=lambda: end_with(parent, signal.SIGTERM), **options)

    def failure(self):
        self.complaints.seek(0)
        said = self.complaints.read().decode(errors="replace").strip()
        return Failure(f"`{' '.join(self.args)}` ended with status {self.wait()}:\n{said}")


@contextmanager
def running(*words, **options):
    with tempfile.TemporaryFile() as errors, Child(words, errors, **options) as child:
        try:
            yield child
        finally:
            # Never SIGKILL: each of our programs has something to tidy.
            child.terminate()
            child.wait()


def answer_of(*words, statuses=(0,)):
    """The JSON that a program prints."""
    with running(*words, stdout=subprocess.PIPE) as child:
        text = child.stdout.read()
        if child.wait() not in statuses:
            raise child.failure()
    return json.loads(text)


def quietcore(*words, **options):
    return answer_of(PROGRAM, *words, "--json", **options)


def status():
    return quietcore("status", statuses=(0, 3))


def is_set_up():
    found = status()
    return bool(found["up"] or found.get("stale"))
