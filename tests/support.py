"""What the command-line tests and the guests' tests share."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
PROGRAM = str(BUILD / "quietcore")
DATA = ROOT / "tests" / "data"
SCREEN_COLUMNS, SCREEN_LINES = 80, 40


def cpus_of(pid):
    return os.sched_getaffinity(pid)


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except (OSError, IndexError):
            continue
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return False


class Case(unittest.TestCase):
    """Each test gets a scratch folder, which is also its commands' working folder."""
    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="quietcore-test-"))
        self.folder.chmod(0o777)
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, *command, status=0, **options):
        options.setdefault("cwd", self.folder)
        done = subprocess.run([str(word) for word in command], capture_output=True, timeout=600,
                              encoding="utf-8", errors="surrogateescape", **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}\n{done.stderr}")
        return done

    def quietcore(self, *words, **options):
        """Every test thereby checks that the text for a terminal fits one screen."""
        done = self.call(PROGRAM, *words, **options)
        if not {"--json", "--verbose", "run"} & set(words):
            self.assertLessEqual(len(done.stdout.splitlines()), SCREEN_LINES, done.stdout)
        return done

    def json(self, *words, **options):
        return json.loads(self.quietcore(*words, "--json", **options).stdout)

    def refused(self, words, *phrases, status=2, **options):
        message = self.quietcore(*words, status=status, **options).stderr
        for phrase in phrases:
            self.assertIn(phrase, message)

    def completions(self, words):
        return self.call("bash", "-c", f"""
            . {ROOT}/scripts/install/completion.bash
            COMP_WORDS=({PROGRAM} {words}) COMP_CWORD={len(words.split())}
            _quietcore; echo ${{COMPREPLY[*]}}""").stdout.strip()

    def start(self, *command, **options):
        """A background process that ends with the test."""
        process = subprocess.Popen([str(word) for word in command], cwd=self.folder, text=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, **options)
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process):
        process.kill()
        process.wait()
        for pipe in (process.stdin, process.stdout, process.stderr):
            pipe.close()

    def start_in(self, *options):
        """A sleeping command under `quietcore run`: run's process, and the command's pid."""
        run = self.start(PROGRAM, "run", *options, "--", "sh", "-c", "echo $$; exec cat")
        return run, int(run.stdout.readline() or self.fail(run.stderr.read()))

    def eventually(self, condition, what):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            self.assertLess(time.monotonic(), deadline, f"never happened: {what}")
            time.sleep(0.05)
        return value

    def sampler_of(self, process):
        """The measuring process, once its loop has run for a while."""
        def find():
            for pid in children_of(process.pid):
                fields = Path(f"/proc/{pid}/stat").read_text().split()
                status = Path(f"/proc/{pid}/status").read_text()
                sleeps = int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])
                if fields[1].startswith(f"(qc{process.pid}/") and (int(fields[13]) >= 40
                                                                   or sleeps >= 10000):
                    return pid
            return None
        return self.eventually(find, "the measurement started")

    def interrupt(self, process, status=0):
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=120)
        self.assertEqual(process.returncode, status, errors)
        return json.loads(output)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
