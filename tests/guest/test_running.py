"""Programs, measurements and experiments on a machine with several cores and nodes."""
import json
import os
import re
import signal
from pathlib import Path

from guest import judge
from guest.machine import AS_NOBODY, PARANOID, MachineCase, write
from support import PROGRAM, ROOT, cpus_of, is_running

BRIEF_TRIAL = ["experiment", "migrate", "--size", "4K", "--passes", "200"]


class Running(MachineCase):
    def test_busy_threads_are_pinned_apart_on_request(self):
        self.quietcore("setup")
        prog = ["--", PROGRAM, "prog", "--threads", "2", "--iterations", "40000000"]
        for options, cpus in ((["--spread"], {"6", "7"}), (["--in", "load"], {"4", "5"})):
            report = self.quietcore("run", *options, *prog).stderr
            seen = re.findall(r"(?m)^quietcore +\d+ +\(?(\d+)", report)
            self.assertEqual(len(seen), 2, report)
            self.assertLessEqual(set(seen), cpus, report)
            if "--spread" in options:
                self.assertEqual(set(seen), cpus, report)
        run = self.start(PROGRAM, "run", "--spread", "--", "sh", "-c",
                         f"echo $$; exec {PROGRAM} prog --threads 2")
        pid = int(run.stdout.readline())
        self.eventually(lambda: sorted(sorted(cpus_of(int(tid))) for tid in
                                       os.listdir(f"/proc/{pid}/task")) == [[6], [7]], "spread")
        os.kill(pid, signal.SIGKILL)

    def test_a_stubborn_load_ends_and_a_users_program_lives_on(self):
        before = judge.state()
        self.quietcore("setup")
        _, worker = self.start_in()
        self.quietcore("measure", "wake", "--duration", "1s", "--load",
                       "trap '' TERM; (setsid sh -c 'echo $$ >load; exec sleep 999' &)")
        self.assertFalse(is_running(int(judge.read(self.folder / "load"))))
        self.tear_down_to(before)
        self.assertEqual(judge.read(f"/proc/{worker}/cgroup"), judge.read("/proc/self/cgroup"))

    def test_fifo_is_set_with_a_warning_or_refused(self):
        done = self.quietcore("run", "--cpus", "7", "--fifo", "9", "--", "chrt", "-p", "0")
        self.assertRegex(done.stdout, r"(?s)SCHED_FIFO.*: 9")
        self.assertIn("fair server can stop", done.stderr)
        refused = self.call(*AS_NOBODY, PROGRAM, "measure", "wake", "--fifo", "9", status=1)
        self.assertIn("SCHED_FIFO at priority 9 was refused", refused.stderr)

    def test_run_repairs_warns_or_refuses_and_tells_of_a_later_break(self):
        irq = "/proc/irq/4/smp_affinity_list"
        self.quietcore("setup")
        write(irq, "6")
        self.refused(["run", "--if-broken", "refuse", "true"], "does not hold", status=125)
        self.assertRegex(self.quietcore("run", "--if-broken", "warn", "true").stderr,
                         r"(?s)starting although.*isolation: affinity")
        run, _ = self.start_in()
        self.assertIn("repaired the isolation first", run.stderr.readline())
        self.quietcore("status")
        write(irq, "7")
        self.assertIn("no longer holds: 1 movable intruder", run.stderr.readline())
        run, _ = self.start_in()
        run.stderr.readline()
        self.quietcore("teardown")
        self.assertIn("partition worker was torn down", run.stderr.readline())

    def test_measuring_takes_free_cpus_or_names_the_tenant(self):
        self.quietcore("setup")
        _, tenant = self.start_in("--cpus", "6")
        brief = ["measure", "work", "--duration", "100ms"]
        self.assertEqual([s["cpu"] for s in self.json(*brief)["series"]], [7])
        done = self.quietcore(*brief, "--json", "--cpus", "6")
        self.assertIn(f"in use by cat ({tenant})", done.stderr)
        self.assertEqual([t["pid"] for t in json.loads(done.stdout)["tenants"]], [tenant])

    def test_an_ordinary_user_is_told_what_needs_root(self):
        self.assertRegex(self.call(*AS_NOBODY, PROGRAM, "setup", status=1).stderr,
                         "needs root.*Without root.*plan")
        self.call(*AS_NOBODY, PROGRAM, "doctor")
        self.assertIn("needs root", self.call(*AS_NOBODY, PROGRAM, "measure", "spin", "--explain",
                                              status=1).stderr)
        self.quietcore("setup")
        status = json.loads(self.call(*AS_NOBODY, PROGRAM, "status", "--json").stdout)
        self.assertEqual((status["worker"]["cpus"], status["holds"]), ([6, 7], True))
        self.assertIn("needs root", self.call(*AS_NOBODY, PROGRAM, "measure", "work",
                                              status=1).stderr)
        inside = self.quietcore("run", "--user", "nobody", "--", PROGRAM, "measure", "work",
                                "--cpus", "7", "--duration", "100ms", "--json")
        self.assertEqual(json.loads(inside.stdout)["isolation"], "machine")

    def test_a_denied_counter_differs_from_a_missing_one(self):
        for level, states in ((1, ["missing", "counted"]), (2, ["missing", "denied"]),
                              (3, ["denied", "denied"])):
            self.change(PARANOID, level)
            result = json.loads(self.call(*AS_NOBODY, PROGRAM, *BRIEF_TRIAL, "--mode", "migrating",
                                          "--json").stdout)
            counters = result["series"][0]["counters"]
            self.assertEqual([counters[name]["state"] for name in
                              ("cache-misses", "cpu-migrations")], states)
            self.assertEqual(counters["cpu-migrations"]["value"], 3 if level == 1 else None)
            self.assertEqual("--perf-paranoid 1" in " ".join(result["notes"]), level > 1)

    def test_a_small_memlock_limit_is_said_plainly(self):
        result = json.loads(self.call("prlimit", "--memlock=65536", *AS_NOBODY, PROGRAM, "measure",
                                      "work", "--duration", "100ms", "--json").stdout)
        self.assertFalse(result["series"][0]["memory"]["locked"])
        self.assertIn("memlock", " ".join(result["notes"]))

    def test_a_missing_sched_file_gives_no_zero(self):
        pid = self.sleeper()
        watched = json.loads(self.call(
            "unshare", "-m", "sh", "-c", f"mount --bind /dev/null /proc/{pid}/sched; "
            f"quietcore watch {pid} --duration 10ms --json").stdout)
        self.assertEqual((watched["migrations"], watched["counts_source"]),
                         (None, "/proc/PID/status"))

    def test_dma_latency_is_held_for_the_run(self):
        def in_force():
            with open("/dev/cpu_dma_latency", "rb", buffering=0) as device:
                return int.from_bytes(device.read(4), "little")
        before = in_force()
        measure = self.start(PROGRAM, "measure", "wake", "--duration", "1h", "--dma-latency", "7",
                             "--json")
        self.eventually(lambda: in_force() == 7, "the latency was held")
        self.interrupt(measure)
        self.assertEqual(in_force(), before)

    def test_migrate_runs_inside_a_partition_of_two_cores(self):
        before = judge.state()
        result = self.json(*BRIEF_TRIAL, "--budget", "1s", "--isolate", "machine")
        self.assertEqual((result["isolation"], [s["migrations"] for s in result["series"]]),
                         ("machine", [0, 3]))
        self.assert_restored(before)
        self.assertIn("share an L2", " ".join(
            self.json(*BRIEF_TRIAL, "--mode", "migrating", "--cpus", "6,7")["notes"]))
        self.quietcore("setup")
        outside = self.json(*BRIEF_TRIAL, "--mode", "migrating")
        self.assertEqual(outside["isolation"], "affinity")
        self.assertIn("outside the worker partition", " ".join(outside["notes"]))

    def test_the_sweep_crosses_nodes(self):
        sweep = self.json("experiment", "migrate", "--sweep", "--size", "16K",
                          "--budget", "1s")["sweep"]
        self.assertEqual([(point["pair"], point["node"]) for point in sweep],
                         [("SMT sibling", 1), ("shared L3", 1), ("other node", 1),
                          ("remote memory", 0)])
        self.assertEqual([cpu // 4 for cpu in sweep[2]["cpus"]], [1, 0])

    def test_placement_has_four_scenarios(self):
        before = judge.state()
        brief = ["experiment", "placement", "--duration", "400ms", "--rounds", "2"]
        results = [self.json(*brief, "--isolate", "machine")]
        self.assert_restored(before)
        self.quietcore("setup")
        results.append(self.json(*brief))
        for result in results:
            self.assertEqual([(s["name"], s["isolation"], s["rounds"]) for s in result["series"]],
                             [("free", "none", 2), ("shared", "affinity", 2),
                              ("exclusive", "affinity", 2), ("isolated", "machine", 2)])
            self.assertEqual((result["valid"], result["series"][3]["migrations"]), (True, 0))

    def test_the_library_finds_the_partition(self):
        self.quietcore("setup")
        self.quietcore("run", "--user", "nobody", "--", ROOT / "build/control_loop", "loop.json")
        result = self.json("report", "loop.json")
        self.assertEqual((result["isolation"], result["series"][0]["cpu"]), ("machine", 6))


class Causes(MachineCase):
    def explain(self, cpu, plant):
        measure = self.start(PROGRAM, "measure", "spin", "--cpus", cpu, "--duration", "1h",
                             "--explain", "--threshold", "20us", "--json")
        self.sampler_of(measure)
        planted = plant()
        return self.interrupt(measure)["series"][0], planted

    def test_a_fifo_task_is_found_with_its_length(self):
        before = judge.state()
        hog = self.start("python3", "-uc", """
import os, resource, time
def switches(): return resource.getrusage(resource.RUSAGE_SELF)[-2:]
open("/proc/self/comm", "w").write("hog <&>")
os.sched_setaffinity(0, {7})
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
print(); input()
before = None
while before != switches():  # a burst that gave up the CPU, as for a page fault, is two stalls
    time.sleep(0.2)
    before, began = switches(), time.monotonic_ns()
    while (length := time.monotonic_ns() - began) < 400_000_000: pass
print(length); input()""")
        hog.stdout.readline()

        def plant():
            print(file=hog.stdin, flush=True)
            return int(hog.stdout.readline())
        series, length = self.explain(7, plant)
        stall = next(stall for stall in series["stalls"] if stall["name"] == "hog <&>")
        self.assertEqual(stall["cause"], "task")
        self.assertTrue(length <= stall["length_ns"] < 1.5 * length, (length, stall))
        self.assertIn(("timer", "tick"), [(c["cause"], c["name"]) for c in series["causes"]])
        print(f"     planted {length / 1e6:.1f} ms, found {stall['length_ns'] / 1e6:.1f} ms")
        self.assert_restored(before)

    def test_disk_interrupts_are_named(self):
        # The slow disk answers on the CPU that asked, once the reader sleeps. A batch task does
        # not preempt as it wakes, so each answer is a stall of its own.
        reads = 100
        series, _ = self.explain(7, lambda: self.call(
            "chrt", "-b", "0", "taskset", "-c", "7", "dd", "if=/dev/vdb", "of=/dev/null", "bs=4K",
            f"count={reads}", "iflag=direct"))
        disk = Path("/sys/block/vdb")
        queue = next(disk.glob("mq/*/cpu7")).parent.name
        name = f"{(disk / 'device').resolve().name}-req.{queue}"
        counted = {row["name"]: row["count"] for row in series["activity"]["interrupts"]}
        causes = {(cause["cause"], cause["name"]): cause for cause in series["causes"]}
        self.assertIn(("task", "dd"), causes)
        self.assertEqual(counted[name], reads)
        found = causes["irq", name]
        # Those that fall in a pause of the emulator are rightly put down to that.
        self.assertTrue(reads / 2 <= found["stalls"] <= reads, series["causes"])
        self.assertLess(found["lost_ns"] / found["stalls"], 20e6, "it is not the wait for the disk")
        print(f"     planted {reads} interrupts, found {found['stalls']} stalls of "
              f"{found['lost_ns'] / found['stalls'] / 1000:.0f} us on average")
