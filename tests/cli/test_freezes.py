"""explain's freezes and stacks, on programs that these tests start."""
import datetime
import json
import os
import random
import shutil
import signal
import socket
import struct
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import freezing
from explaining import LAST, PATIENT
from freezing import QUOTER, FreezeCase, Quoter, TimedCase, java, node, quoter
from support import PROGRAM, children_of


class Freezes(freezing.Freezes):
    def test_a_holder_that_is_gone_before_its_stack_is_unwound(self):
        postgres = freezing.Postgres(self)
        explain = self.watch(postgres.process.pid)
        postgres.work(0.5)
        unwinder, = children_of(explain.pid)
        os.kill(unwinder, signal.SIGSTOP)
        holder = self.start(*postgres.psql, "-c", "begin; lock book; select pg_backend_pid()",
                            "-c", "select pg_sleep(0.3); commit")
        backend = Path(f"/proc/{int(holder.stdout.readline())}")
        postgres.request()
        self.eventually(lambda: not backend.exists(), "the backend ends")
        os.kill(unwinder, signal.SIGCONT)
        postgres.work(0.1)
        self.assert_holder(self.conclude(explain)["freezes"][0], "pg_sleep")

    def test_a_holder_that_works_just_before_it_lets_go(self):
        postgres = freezing.Postgres(self)
        explain = self.watch(postgres.process.pid)
        pauses = "".join(f"\\! sleep {seconds}\nset work_mem = '8MB';\n"
                         for seconds in [0.003] * 10 + [0.2])
        # A tick takes a sample of that work in its last millisecond only now and then.
        for _ in range(12):
            postgres.work(0.2)
            postgres.wait_for_lock(pauses + "select count(*) from generate_series(1, 50000);")
        postgres.work(0.1)
        waits = [each for each in self.conclude(explain)["freezes"] if each["cause"] == "wait"]
        self.assertGreaterEqual(len(waits), 12)
        for freeze in waits[:12]:
            self.assert_holder(freeze, "ProcReleaseLocks")

    def test_senders_are_traced_again_when_shootdowns_begin(self):
        def traces_senders(explain):
            return any("csd_queue_cpu" in path.read_text()
                       for path in Path(f"/proc/{explain.pid}/fdinfo").iterdir()
                       if "bpf_link" in os.path.realpath(str(path).replace("fdinfo", "fd")))

        def calls():
            return sum(freezing.interrupts("CAL"))

        def wake_idle_cpus(explain):
            if not traces_senders(explain):
                self.skipTest("this kernel lacks the tracepoint, or is busy already")
            before, began = calls(), time.monotonic()
            self.call("taskset", "-c", min(os.sched_getaffinity(0)), "bash", "-c",
                      f"coproc taskset -c {LAST} cat; for _ in {{1..10000}}; do "
                      "echo >&${COPROC[1]}; read -ru ${COPROC[0]}; done")
            if (calls() - before) / (time.monotonic() - began) < 5000:
                self.skipTest("idle CPUs are woken with no IPI here")
            self.assertFalse(traces_senders(explain))
            subject.process.send_signal(signal.SIGCONT)
        subject = quoter("tlb")(self)
        subject.process.send_signal(signal.SIGSTOP)
        self.assert_shootdowns(subject, wake_idle_cpus)


class Runtimes(TimedCase):
    def test_a_blocked_node_loop(self):
        self.assert_freeze(node(self, line="hash"), None, "own", "(?i:.*(pbkdf2|hmac|sha512).*)",
                           "PBKDF2.*uv_run")
        self.assert_freeze(node(self, "--perf-basic-prof"), None, "own", ".*repriceEverything.*",
                           "uv_run")

    def test_compiled_code_with_no_perf_map_gets_a_note(self):
        self.assert_freeze(node(self), None, "own", r"\[JIT\]", "uv_run")
        self.assertIn("--perf-basic-prof", " ".join(self.result["notes"]))

    def test_a_python_handler_that_sleeps(self):
        subject = Quoter(self, sys.executable, "-u", "-c", """if print("ready") is None:
            import select, sys, time
            while True:
                if select.select([0], [], [], 0.002)[0] and input() == "":
                    began = time.monotonic_ns()
                    time.sleep(0.1)
                    print(time.monotonic_ns() - began)""")
        self.assert_freeze(subject, None, "wait", "timer", "nanosleep")

    def test_a_full_collection_of_the_jvm(self):
        freeze = self.assert_freeze(java(self), None, "wait", "VM Thread", "Safepoint")
        self.assertEqual(freeze["thread"], "quotes")
        self.assert_holder(freeze, "(?i)full|MarkSweep")


class Undisturbed(FreezeCase):
    def test_no_freeze_and_no_command(self):
        """A shared machine has freezes of its own now and then, so each gets three tries."""
        for name, start in freezing.UNDISTURBED.items():
            with self.subTest(name):
                subject = start(self)
                for _ in range(3):
                    if not (said := self.undisturbed(subject, 0.7)):
                        break
                self.doCleanups()
                self.setUp()
                self.assertEqual(said, [])


class Results(TimedCase):
    def test_a_limit_counts_a_freeze_and_every_format_shows_it(self):
        outputs = [f"--output=result.{name}" for name in ("json", "html", "trace", "txt")]
        began = datetime.datetime.now(datetime.timezone.utc)
        result, _ = self.observe(quoter("mutex")(self), None, *outputs)
        freeze = result["freezes"][0]
        moment = datetime.datetime.strptime(freeze["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
        self.assertTrue(0 < (moment - began).total_seconds() < 60, freeze["time"])
        checks = self.json("report", "result.json", "--limit", "stall=80ms", status=3)["limits"]
        self.assertEqual((checks[0]["state"], checks[0]["value_ns"]),
                         ("exceeded", freeze["length_ns"]))
        self.assertRegex(" ".join(self.quietcore("report", "result.json").stdout.split()),
                         r"waited for thread janitor/\d+, .* in .*quote.*; "
                         "the holder in .*rebuild_book")
        page = (self.folder / "result.html").read_text()
        self.assertRegex(page, r"(?s)The whole watch.*#CC3311\"><title>.*The worst moments"
                               r".*<li>quote.*the holder, janitor.*<li>rebuild_book")
        self.assertNotIn("not woken", page)
        events = json.loads((self.folder / "result.trace").read_text())["traceEvents"]
        begin, end = [event for event in events if event.get("cat") == "freeze"][:2]
        self.assertAlmostEqual(end["ts"] - begin["ts"], freeze["length_ns"] / 1e3, delta=1)
        self.assertEqual(begin["args"]["holder"]["stack"], freeze["holder"]["stack"])

    def test_idle_threads_fill_no_lanes(self):
        result, _ = self.observe(node(self))
        self.assertGreater(len(result["series"]), 5)
        self.assertLess(len(result["overview"]["lanes"]), 4)
        self.assertLess(len(result["windows"][0]["lanes"]), 4)

    def test_the_worst_stall_has_a_stack_and_a_rival_with_a_pid(self):
        patient = self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        explain = self.watch(patient.pid)
        rival = self.start("taskset", "-c", LAST, PATIENT, "bully", 3, "logrotate")
        rival.wait()
        result = self.conclude(explain)
        stall = next(stall for stall in result["series"][0]["stalls"]
                     if stall["name"] == "logrotate")
        self.assertEqual((stall["pid"], stall["priority"]), (rival.pid, "real-time 1"))
        self.assertIn(f":{stall['cgroup']}\n", Path("/proc/self/cgroup").read_text())
        self.assertIn("spin", stall["stack"])
        self.assertIn("schedule", stall["kernel_stack"])
        self.assertEqual(result["freezes"], [], "it always spins")

    def test_the_worst_spikes_have_stacks(self):
        spike = self.explain(PATIENT, "mutex", 3, "holder")["spikes"][1]
        self.assertIn("mutex", spike["stack"])
        self.assertIn("hold_lock", spike["holder"]["stack"])

    def test_several_processes_with_their_descendants(self):
        parent = self.start("sh", "-c", "sleep 600 & echo $!; wait")
        child, other = int(parent.stdout.readline()), self.start("cat")
        self.addCleanup(os.kill, child, signal.SIGKILL)
        result = self.conclude(self.watch(parent.pid, f"{other.pid} {child}\n"))
        self.assertCountEqual([series["tid"] for series in result["series"]],
                              [parent.pid, child, other.pid])
        self.assertEqual(result["program"]["pids"], [parent.pid, other.pid, child])

    def test_each_vfork_is_a_stall_of_its_own(self):
        result = self.checked(self.quietcore("explain", "--json", "--threshold", "1ms", "--",
                                             PATIENT, "vfork", 6).stdout)
        vfork, = [cause for cause in result["causes"] if cause["name"] == "vfork"]
        self.assertEqual(vfork["stalls"], 6)

    def test_rivals_of_one_name_are_added_up_after_the_first_few(self):
        patient = self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        explain = self.watch(patient.pid, "--output", "result.txt")
        for _ in range(16):
            self.call("taskset", "-c", LAST, PATIENT, "bully", 1, "cron")
        rows = [cause for cause in self.conclude(explain)["causes"] if cause["name"] == "cron"]
        self.assertEqual([("pid" in row, row["namesakes"]) for row in rows if "namesakes" in row],
                         [(False, True)])
        self.assertIn("other processes of that name", (self.folder / "result.txt").read_text())

    def test_it_never_watches_itself(self):
        script = f"{PROGRAM} explain $$ --duration 200ms --json; true"
        result = self.checked(self.call("sh", "-c", script).stdout)
        self.assertEqual([series["name"] for series in result["series"]], ["sh"])

    def test_a_program_that_does_not_fit_gets_no_command(self):
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) != os.cpu_count() or len(cpus) > 8:
            self.skipTest("it would have to fill a large machine")
        script = "".join(f"taskset -c {cpu} {PATIENT} spin 1000 >/dev/null & " for cpu in cpus)
        self.start("taskset", "-c", LAST, PATIENT, "spin", 600000)
        result = self.checked(self.quietcore("explain", "--json", "--", "sh", "-c",
                                             script + "wait").stdout)
        self.assertEqual(result["outlook"], "too-large", result["verdict"])
        self.assertNotIn("sudo", json.dumps(result))


def sections_of(image):
    """The place of each section's header, by its name."""
    start, = struct.unpack_from("<Q", image, 40)
    count, names = struct.unpack_from("<HH", image, 60)
    text, = struct.unpack_from("<Q", image, start + 64 * names + 24)

    def name_of(header):
        return bytes(image[text + struct.unpack_from("<I", image, header)[0]:]).split(b"\0")[0]
    return {name_of(header).decode(): header for header in range(start, start + 64 * count, 64)}


class Files(TimedCase):
    def copy_of_quoter(self, change):
        image = bytearray(Path(QUOTER).read_bytes())
        change(image)
        self.write("quoter", bytes(image)).chmod(0o755)
        return Quoter(self, self.folder / "quoter", "own")

    def worst_of(self, subject):
        result, account_ns = self.observe(subject)
        self.assertAlmostEqual(result["freezes"][0]["length_ns"], account_ns, delta=account_ns / 2)
        return result["freezes"][0], " ".join(result["notes"])

    def test_with_no_symbols_it_gives_the_file_and_offset_and_asks_no_server(self):
        self.call("strip", "-o", "quoter", QUOTER)
        with socket.create_server(("127.0.0.1", 0)) as server:
            os.environ["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.getsockname()[1]}"
            self.addCleanup(os.environ.pop, "DEBUGINFOD_URLS")
            freeze, _ = self.worst_of(Quoter(self, self.folder / "quoter", "own"))
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)
        name, offset = freeze["name"].split("+")
        self.assertEqual(name, "quoter")
        self.assertIn("reprice_everything", self.call("addr2line", "-fie", QUOTER, offset).stdout)

    def test_a_file_that_only_its_own_mount_namespace_has(self):
        script = (f"mkdir hidden && mount -t tmpfs none hidden && cp {QUOTER} hidden && "
                  "exec hidden/quoter own")
        if self.call("unshare", "--mount", "true", status=None).returncode:
            self.skipTest("this container may not make a mount namespace")
        subject = Quoter(self, "unshare", "--mount", "sh", "-c", script)
        self.assertEqual(self.worst_of(subject)[0]["name"], "reprice_everything")

    def test_a_file_that_has_been_replaced(self):
        subject = self.copy_of_quoter(lambda image: None)
        (self.folder / "quoter").unlink()
        shutil.copy(PATIENT, self.folder / "quoter")
        self.assertEqual(self.worst_of(subject)[0]["name"], "reprice_everything")

    def test_a_huge_table_of_symbols_gives_a_note(self):
        def enlarge(image):
            struct.pack_into("<Q", image, sections_of(image)[".symtab"] + 32, 24 << 28)
        subject = self.copy_of_quoter(enlarge)
        self.assertRegex(self.worst_of(subject)[1], "symbols of .*quoter were not read.* damaged")
        self.end(subject.process)
        os.truncate(self.folder / "quoter", 8 << 30)
        freeze, notes = self.worst_of(Quoter(self, self.folder / "quoter", "own"))
        self.assertIn("over 1,000,000 symbols", notes)
        self.assertRegex(freeze["name"], r"^quoter\+0x")

    def test_damage_to_any_table_costs_only_names(self):
        for seed, name in enumerate(".symtab .strtab .eh_frame .eh_frame_hdr .shstrtab".split()):
            def damage(image):
                start, size = struct.unpack_from("<QQ", image, sections_of(image)[name] + 24)
                noise = random.Random(seed)
                for _ in range(size // 8):
                    image[start + noise.randrange(size)] = noise.randrange(256)
            subject = self.copy_of_quoter(damage)
            self.assertEqual(self.worst_of(subject)[0]["cause"], "own", name)
            self.end(subject.process)

    def test_a_file_that_kills_the_unwinder_is_left_alone(self):
        """A mapped file that is cut short raises SIGBUS in whoever reads its end."""
        shutil.copy(QUOTER, self.folder)
        image = Path(QUOTER).read_bytes()
        loader, = struct.unpack_from("<Q", image, sections_of(image)[".interp"] + 24)
        start, = struct.unpack_from("<Q", image, sections_of(image)[".symtab"] + 24)
        # A file that the kernel itself has started could not be written to.
        subject = Quoter(self, image[loader:].split(b"\0")[0].decode(), "./quoter", "own")

        def disturb():
            subject.disturb()
            subject.work(0.3)
            os.truncate(self.folder / "quoter", start & -4096)
            subject.disturb()
        result, _ = self.observe(subject, disturb)
        self.assertRegex(" ".join(result["notes"]), "quoter could not be read.*Bus error")
        self.assertGreaterEqual(len([freeze for freeze in result["freezes"] if freeze["stack"]]), 2)

    def test_an_unwinder_that_hangs_does_not_hang_the_watch(self):
        subject = quoter("own")(self)
        explain = self.watch(subject.process.pid)
        unwinder, = children_of(explain.pid)
        os.kill(unwinder, signal.SIGSTOP)
        subject.work(0.3)
        subject.disturb()
        result = self.conclude(explain)
        self.assertEqual((result["freezes"][0]["cause"], result["freezes"][0]["stack"]),
                         ("own", None))
        self.assertIn("ran out of time", " ".join(result["notes"]))

    def test_a_perf_map_is_untrusted(self):
        hostile = "<b>\x1b[2J" + "long" * 100000
        subject = node(self)
        path = Path(f"/tmp/perf-{subject.process.pid}.map")
        path.write_text("".join(f"{place:x} ffffffff {hostile[:300]}\n"
                                for place in self.code_of(subject)) + f"1 1 {hostile}\n")
        result, _ = self.observe(subject, None, "--output=result.html", "--output=result.txt")
        self.assertEqual(result["freezes"][0]["name"], hostile[:158])
        tags, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, _: tags.append(tag)
        parser.feed((self.folder / "result.html").read_text())
        self.assertNotIn("b", tags)
        self.assertNotIn("\x1b", (self.folder / "result.txt").read_text())
        os.chown(path, 65534, 65534)
        self.assertEqual(self.worst_of(subject)[0]["name"], "[JIT]", "another user planted it")
        os.chown(path, 0, 0)
        os.truncate(path, 1 << 40)
        self.assertIn("too large to read", self.worst_of(subject)[1])

    @staticmethod
    def code_of(subject):
        subject.disturb()
        time.sleep(0.1)
        lines = Path(f"/proc/{subject.process.pid}/maps").read_text().splitlines()
        return [int(line.split("-")[0], 16) for line in lines
                if "x" in line.split()[1] and len(line.split()) == 5]

    def test_nothing_of_its_memory_but_return_addresses_is_written(self):
        secret = "hunter2-" * 512
        subject = Quoter(self, "env", f"TOKEN={secret}", QUOTER, "own")
        result, _ = self.observe(subject, None, "--output=result.html", "--output=result.trace")
        self.assertIn("main", result["freezes"][0]["stack"], "the copy reached the environment")
        for text in (json.dumps(result), *(path.read_text() for path in self.folder.iterdir())):
            self.assertNotIn("hunter", text)
            self.assertNotIn(b"hunter2-"[::-1].hex()[2:], text)
