"""Stock programs that can be made to freeze, and the tests of explain on them. Guests run them too.

A subject is started, given ordinary work, and disturbed. A disturbance gives the program's own
account of its length.
"""
import glob
import http.client
import os
import re
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

from explaining import TracingCase
from support import BUILD, ROOT

QUOTER = str(BUILD / "quoter")
PROGRAMS = ROOT / "tests" / "programs"
# An emulator is so much slower that less work makes as long a freeze, and its noise is longer.
EMULATED = "QUIETCORE_BOOT" in os.environ
SLOWNESS = 10 if EMULATED else 1
PAUSE_S = 1 if EMULATED else 0.3
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def interrupts(kind):
    """Each CPU's count in that row of /proc/interrupts; none if there is no such row."""
    row = re.search(rf"{kind}:([ \d]*)", Path("/proc/interrupts").read_text())
    return [int(count) for count in row[1].split()] if row else []


class Subject:
    def __init__(self, case):
        self.case = case

    def need(self, name):
        path = shutil.which(name, path=os.pathsep.join(
            [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]))
        return path or self.case.skipTest(f"{name} is not installed")

    def connect(self, port):
        def attempt():
            connection = socket.socket()
            if connection.connect_ex(("127.0.0.1", port)):
                return connection.close()
            self.case.addCleanup(connection.close)
            return connection
        return self.case.eventually(attempt, "it listens")

    def stop(self, how=signal.SIGTERM):
        """So that it takes its children along."""
        self.process.send_signal(how)
        self.process.wait()

    def request(self):
        """Those that work by a timer need none."""

    def work(self, seconds):
        end, requests = time.monotonic() + seconds * (3 if EMULATED else 1), 0
        while time.monotonic() < end or requests < 50:
            self.request()
            requests += 1
            time.sleep(0.002)


class Quoter(Subject):
    """Any of the programs that say "ready", and answer a line with nanoseconds."""

    def __init__(self, case, *command, line="", **options):
        super().__init__(case)
        slow = {"SLOW_MS": "600", "HISTORY_MIB": "128"} if EMULATED else {}
        self.line = line
        self.process = case.start(*command, env={**os.environ, **slow}, **options)
        case.assertEqual(self.process.stdout.readline(), "ready\n")

    def disturb(self):
        print(self.line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


def quoter(way):
    return lambda case: Quoter(case, QUOTER, way)


def node(case, *options, line=""):
    subject = Quoter(case, Subject(case).need("node"), *options, PROGRAMS / "quoter.js", line=line)
    case.addCleanup(Path(f"/tmp/perf-{subject.process.pid}.map").unlink, missing_ok=True)
    return subject


def java(case):
    Subject(case).need("javac")
    return Quoter(case, "java", "-XX:-UsePerfData", PROGRAMS / "Quoter.java")


def python(case, *launcher):
    return Quoter(case, *launcher, sys.executable, PROGRAMS / "quoter.py", 1500000 // SLOWNESS)


class Redis(Subject):
    def __init__(self, case, keys=1000000):
        super().__init__(case)
        self.port = free_port()
        self.process = case.start(self.need("redis-server"), "--bind", "127.0.0.1", "--port",
                                  self.port, "--save", "", "--logfile", "redis.log",
                                  "--enable-debug-command", "local")
        case.addCleanup(self.stop)
        self.stream = self.connect(self.port).makefile("rw", newline="\r\n")
        self.ask(f"DEBUG POPULATE {keys // SLOWNESS}")

    def read(self):
        line = self.stream.readline().strip()
        self.case.assertNotEqual(line[0], "-", line)
        if line[0] == "*":
            return [self.read() for _ in range(int(line[1:]))]
        return self.stream.read(int(line[1:]) + 2) if line[0] == "$" and line != "$-1" else line[1:]

    def ask(self, command):
        print(command, file=self.stream, flush=True)
        return self.read()

    def request(self):
        self.ask("GET key:1")

    def slowly(self, command):
        self.ask(command)
        return int(self.ask("SLOWLOG GET 1")[0][2]) * 1000

    def fork(self):
        self.ask("BGSAVE")
        self.work(0.1)
        return int(re.search(r"latest_fork_usec:(\d+)", self.ask("INFO stats"))[1]) * 1000


class Nginx(Subject):
    def __init__(self, case, page="hello"):
        super().__init__(case)
        port = free_port()
        case.write("small.html", page)
        case.write("large.html", bytes((80 << 20) // SLOWNESS))
        temporary = "".join(f"{kind}_temp_path {case.folder}; "
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        case.write("nginx.conf", f"""
            daemon off; worker_processes 2; pid nginx.pid; events {{}}
            http {{ {temporary} access_log access.log;
                    gzip on; default_type text/html; keepalive_requests 1000000;
                    server {{ listen 127.0.0.1:{port}; root {case.folder}; }} }}""")
        self.process = case.start(self.need("nginx"), "-p", case.folder, "-c", "nginx.conf", "-e",
                                  "error.log")
        case.addCleanup(self.stop)
        self.client = http.client.HTTPConnection("127.0.0.1", port)
        self.client.sock = self.connect(port)

    def request(self, path="/small.html"):
        self.client.request("GET", path, headers={"Accept-Encoding": "gzip"})
        self.client.getresponse().read()

    def disturb(self):
        """Its clock stands still during a turn, so its log says 0.000, and the client must tell."""
        began = time.monotonic_ns()
        self.request("/large.html")
        return time.monotonic_ns() - began


class Postgres(Subject):
    TOOK = "extract(epoch from clock_timestamp() - statement_timestamp()) * 1e9"

    def __init__(self, case):
        super().__init__(case)
        binaries = Path(self.need("initdb")).resolve().parent
        case.call(binaries / "initdb", "--no-sync", "-U", "tester", "data", **NOBODY)
        self.process = case.start(binaries / "postgres", "-D", "data", "-k", case.folder, "-h", "",
                                  **NOBODY)
        case.addCleanup(self.stop, signal.SIGQUIT)
        self.psql = [self.need("psql"), "-XAtq", "-h", case.folder, "-U", "tester", "postgres"]
        case.eventually(lambda: not case.call(*self.psql, "-c", "", status=None).returncode,
                        "it accepts connections")
        self.client = case.start(*self.psql)
        self.ask("create table book as select 1 as price; select 1")

    def ask(self, statement, client=None):
        client = client or self.client
        print(f"{statement};", file=client.stdin, flush=True)
        return client.stdout.readline()

    def request(self):
        self.ask("select price from book")

    def disturb(self, client=None):
        rows = f"select generate_series(1, {4000000 // SLOWNESS}) i"
        return float(self.ask(f"select {self.TOOK} from (select sum(i) from ({rows}) r) s",
                              client))

    def wait_for_lock(self, meanwhile=f"select pg_sleep({PAUSE_S});"):
        holder = self.case.start(*self.psql)
        self.holder = int(self.ask("begin; lock book; select pg_backend_pid()", holder))
        print(f"{meanwhile}\ncommit;", file=holder.stdin, flush=True)
        return float(self.ask(f"select {self.TOOK} from book"))


# For the benchmark too, which runs each twenty times.
UNDISTURBED = {
    "Redis": lambda case: Redis(case, 100000), "Node": node, "JVM": java, "Python": python,
    "nginx": Nginx, "PostgreSQL": Postgres, "a mutex": quoter("mutex"),
    "mmap": quoter("convoy"), "a spinner": quoter("tlb"), "a busy loop": quoter("busy"),
    "a pool": quoter("pool"), "a batch job": quoter("batch"),
}


class FreezeCase(TracingCase):
    def observe(self, subject, disturb=None, *options):
        """The result of a watch with one disturbance in it, and the program's own account."""
        explain = self.watch(subject.process.pid, *options)
        subject.work(0.5)
        account = (disturb or subject.disturb)()
        subject.work(0.1)
        return self.conclude(explain), account

    def assert_freeze(self, subject, disturb, cause, name, function, besides=None):
        """name and function are patterns, and besides a cause that its account leaves out."""
        result, account_ns = self.observe(subject, disturb)
        self.assertTrue(result["freezes"], result["verdict"])
        freeze = result["freezes"][0]
        self.assertEqual(freeze["cause"], cause, freeze)
        self.assertRegex(freeze["name"], f"^({name})$", freeze)
        self.assertRegex(" ".join(freeze["stack"] or []), function, (freeze, result["notes"]))
        left_out_ns = sum(part["length_ns"] for part in freeze["parts"] if part["cause"] == besides)
        self.assertAlmostEqual(freeze["length_ns"] - left_out_ns, account_ns,
                               delta=account_ns / 10 + 5e6 * EMULATED)
        self.assertRegex(result["verdict"], "^In [^,]+, [^,]+ froze for .*Isolation will not help")
        print(f"     {freeze['length_ns'] / 1e6:.1f} ms, and {account_ns / 1e6:.1f} by its own "
              f"account: {cause}, {freeze['name']}")
        self.result = result
        return freeze

    def assert_holder(self, freeze, function):
        self.assertNotEqual(freeze["holder"]["tid"], freeze["tid"])
        self.assertRegex(" ".join(freeze["holder"]["stack"] or []), function, freeze)

    def undisturbed(self, subject, seconds):
        """What a watch wrongly says of it: its freezes, and any command."""
        explain = self.watch(subject.process.pid)
        subject.work(seconds)
        result = self.conclude(explain)
        return result["freezes"] + [entry for entry in result["advice"] if entry["command"]]


class TimedCase(FreezeCase):
    def _callTestMethod(self, method):
        """A shared machine freezes programs too, so a test may try again once, and says so."""
        try:
            return method()
        except AssertionError as failure:
            print(f"     trying again after: {str(failure)[:300]}")
        self.doCleanups()
        self.setUp()
        return method()


class Freezes(TimedCase):
    def test_its_own_code(self):
        self.assert_freeze(quoter("own")(self), None, "own", "reprice_everything", "quote")

    def test_a_loop_that_never_sleeps(self):
        self.assert_freeze(quoter("busy")(self), None, "own", "reprice_everything", "quote")

    def test_a_worker_of_a_pool(self):
        self.assert_freeze(quoter("pool")(self), None, "own", "reprice_everything", "quote")

    def test_a_held_mutex(self):
        for way, doing, function in (("mutex", "in", "rebuild_book"),
                                     ("sleeper", "asleep in", "save_book")):
            freeze = self.assert_freeze(quoter(way)(self), None, "wait", "janitor",
                                        "pthread_mutex_lock quote")
            self.assert_holder(freeze, function)
            self.assertIn(f"which was {doing} {function}.", self.result["verdict"])
            self.assertIn("futex", " ".join(freeze["kernel_stack"]))

    def test_a_convoy_on_mmap_lock(self):
        freeze = self.assert_freeze(quoter("convoy")(self), None, "lock", "mmap_lock",
                                    "quote_from_new_page")
        self.assert_holder(freeze, "preload_history")
        self.assertEqual(freeze["holder"]["name"], "janitor")
        self.assertNotIn("disk", self.result["advice"][0]["remedy"])

    def test_a_hang_that_outlasts_the_watch(self):
        subject = quoter("hang")(self)
        result, _ = self.observe(subject, lambda: (subject.disturb(), time.sleep(SLOWNESS / 5)))
        freeze = result["freezes"][0]
        self.assertEqual((freeze["cause"], freeze["ended"]), ("wait", False))
        self.assertIn("quote", freeze["stack"])
        self.assertIn("froze for at least", result["verdict"])

    def assert_shootdowns(self, subject, before=None):
        def shootdowns():
            counts = interrupts("TLB")
            return counts[cpus[1]] if counts else self.skipTest("it needs x86")
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            self.skipTest("it needs two CPUs")
        explain = self.watch(subject.process.pid)
        if before:
            before(explain)
        sent = -shootdowns()
        account_ns = subject.disturb()
        sent += shootdowns()
        result = self.conclude(explain)
        cause = max((cause for cause in result["causes"] if cause["cause"] == "ipi"),
                    key=lambda cause: cause["lost_ns"])
        print(f"     {cause['interrupts']} of {sent} interrupts; {cause['lost_ns'] / 1e6:.1f} ms"
              + f", and {account_ns / 1e6:.1f} by its own account" * (not EMULATED))
        if "does not tell who sent an IPI" in " ".join(result["notes"]):
            self.skipTest("this kernel does not tell who sent an IPI")
        self.assertEqual((cause["name"], cause["sender"]), ("TLB shootdown", "janitor"))
        # The kernel's count has other senders' too, such as those of a search for idle pages.
        self.assertAlmostEqual(sum(each["interrupts"] for each in result["causes"]
                                   if each["name"] == "TLB shootdown"), sent, delta=sent / 10)
        return cause, account_ns

    def test_tlb_shootdowns(self):
        cause, account_ns = self.assert_shootdowns(quoter("tlb")(self))
        # Where each takes longer, a hypervisor's work is nearly all of it, and is only estimated.
        is_brief = account_ns / cause["interrupts"] < 6000
        if not EMULATED:
            self.assertAlmostEqual(cause["lost_ns"] / account_ns, 1, delta=0.1 if is_brief else 0.4)

    def test_pythons_gil(self):
        freeze = self.assert_freeze(python(self), None, "wait", "python.*", "PyEval_RestoreThread")
        self.assert_holder(freeze, "list_sort|PyObject_Vectorcall")

    def test_the_gil_as_it_comes_free_between_two_tries(self):
        """A batch thread does not preempt, so it is often queued, and not asleep, just then."""
        subject = python(self, "chrt", "--batch", 0, "taskset", "-c", max(os.sched_getaffinity(0)))
        for _ in range(1 if EMULATED else 5):
            self.assert_freeze(subject, None, "wait", "python.*", "PyEval_RestoreThread")

    def test_redis_under_keys(self):
        redis = Redis(self)
        self.assert_freeze(redis, lambda: redis.slowly("KEYS none*"), "own", "keysCommand",
                           "keysCommand call processCommand .*main")

    def test_redis_under_a_lua_script(self):
        redis = Redis(self, 1000)
        script = f"for i = 1, {40000000 // SLOWNESS} do local x = i * i end"
        self.assert_freeze(redis, lambda: redis.slowly(f'EVAL "{script}" 0'), "own", "lua.*",
                           "evalGenericCommand")

    def test_redis_under_bgsave(self):
        redis = Redis(self, 1000)
        redis.ask(f"DEBUG POPULATE {63000 if EMULATED else 400000} large 4000")
        if not EMULATED:
            # The child may take its CPU for a while, after Redis has stopped its clock.
            self.assert_freeze(redis, redis.fork, "syscall", "clone", "redisFork rdbSaveBackground",
                               besides="task")
            return
        # There the faults that follow the fork take as long as it does, and are part of the turn.
        result, account_ns = self.observe(redis, redis.fork)
        forks = [freeze for freeze in result["freezes"]
                 if ("syscall", "clone") in [(part["cause"], part["name"])
                                             for part in freeze["parts"]]]
        self.assertEqual(len(forks), 1, result["verdict"])
        self.assertGreater(forks[0]["length_ns"], account_ns)

    def test_nginx_by_its_master(self):
        nginx = Nginx(self)
        freeze = self.assert_freeze(nginx, None, "own", "deflate|ngx_.*", "ngx_output_chain")
        self.assertNotEqual(freeze["tid"], nginx.process.pid)
        self.assertEqual(len(self.result["series"]), 3)

    def test_nginx_streams_faster_than_it_usually_answers(self):
        nginx = Nginx(self, os.urandom(30000 // SLOWNESS).hex())
        self.assert_freeze(nginx, None, "own", "deflate|ngx_.*", "ngx_output_chain")

    def test_a_quiet_worker_is_judged_by_a_busy_one(self):
        postgres = Postgres(self)
        quiet = self.start(*postgres.psql)
        postgres.ask("select 1", quiet)
        self.assert_freeze(postgres, lambda: postgres.disturb(quiet), "own", ".*Exec.*",
                           "PortalRun")

    def test_a_stop_by_a_signal(self):
        redis = Redis(self, 1000)

        def stop():
            began = time.monotonic_ns()
            redis.process.send_signal(signal.SIGSTOP)
            time.sleep(PAUSE_S)
            redis.process.send_signal(signal.SIGCONT)
            return time.monotonic_ns() - began
        self.assert_freeze(redis, stop, "wait", r"\(stopped\)", "aeMain")
        self.assertIn("a signal had stopped it", self.result["verdict"])

    def test_postgresql_by_its_master(self):
        postgres = Postgres(self)
        self.assert_freeze(postgres, None, "own", ".*Exec.*", "PortalRun")
        freeze = self.assert_freeze(postgres, postgres.wait_for_lock, "wait", "postgres",
                                    "ProcSleep")
        self.assertEqual(freeze["holder"]["pid"], postgres.holder)
        self.assert_holder(freeze, "pg_sleep")
        self.assertFalse([cause for cause in self.result["causes"]
                          if cause["name"] == "postgres" and not cause.get("internal")])

    def test_a_holder_that_is_idle_in_its_transaction(self):
        postgres = Postgres(self)
        # By the last pause, explain knows where this session waits for its client. The other one
        # wakes after a second, to look for a deadlock.
        pauses = "".join(f"\\! sleep {PAUSE_S * share}\nset work_mem = '8MB';\n"
                         for share in [0.01] * 10 + [0.5, 4])
        freeze = self.assert_freeze(postgres, lambda: postgres.wait_for_lock(pauses), "wait",
                                    "postgres", "ProcSleep")
        self.assert_holder(freeze, "ProcReleaseLocks")
        self.assertNotIn("function", freeze["holder"])
        self.assertIn(f"postgres/{postgres.holder}, which was asleep", self.result["verdict"])

    def test_a_thread_other_than_the_first_calls_exec(self):
        subject = quoter("exec")(self)

        def become_cat():
            print("\n", end="", file=subject.process.stdin, flush=True)
            name = Path(f"/proc/{subject.process.pid}/comm")
            self.eventually(lambda: name.read_text() == "cat\n", "the exec")
            subject.request = lambda: (print(file=subject.process.stdin, flush=True),
                                       subject.process.stdout.readline())
        result, _ = self.observe(subject, become_cat)
        cat, = [series for series in result["series"] if not series["ended"]]
        self.assertEqual((result["program"]["ended"], cat["name"]), (False, "cat"))
        self.assertGreater(cat["samples"], 20)
