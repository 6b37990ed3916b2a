"""Thread rules, by every way in, as threads come and go."""
import json
import os
import re
import signal
import time
from pathlib import Path

from guest import judge
from guest.engines import ENGINE, OTHER, PIPE, EngineCase, places, processes_named
from guest.machine import (AS_NOBODY, JOURNAL, NESTS, only_in_place, only_slices, threads_of,
                           write)
from guest.programs import priority_of
from support import PROGRAM

ALL = set(range(8))
EACH = "[threads hot]\nmatch = match-*\ncpus = each\nfifo = 80\n"
FREE = (ALL, OTHER)
REST = ({5, 7}, OTHER)
# A core each, from the top.
PLACED = {"match_1": ({6}, 80), "match_2": ({4}, 80), "log": REST, "engine": REST}


class Commands(EngineCase):
    """Under `run`, so on any kernel and either version of cgroups."""

    def begin(self, rules, *threads, cpus="4-7"):
        self.make_pipe()
        self.before = judge.state()
        self.apply(f"[partition a]\ncpus = {cpus}\n{rules}")
        run = self.start(PROGRAM, "run", "--in", "a", "--exec", "--", ENGINE, PIPE, *threads)
        self.await_threads(lambda: run.pid, threads)
        return run.pid

    def test_threads_are_placed_as_they_are_born_renamed_and_ended(self):
        pid = self.begin(EACH, "match-1", "log")
        rest = ({4, 5, 7}, OTHER)
        self.assert_places(pid, match_1=({6}, 80), log=rest, engine=rest)
        self.order("engine start match-2")
        self.assert_places(pid, **PLACED)
        self.order("match-1 rename idle")
        rest = ({5, 6, 7}, OTHER)
        self.assert_places(pid, idle=rest, match_2=({4}, 80), log=rest, engine=rest)
        self.order("match-2 end")
        whole = ({4, 5, 6, 7}, OTHER)
        self.assert_places(pid, idle=whole, log=whole, engine=whole)
        self.assertTrue(self.json("status")["holds"])

    def test_a_spinners_children_leave_its_cpu_and_teardown_frees_them_all(self):
        pid = self.begin(EACH, "match-1", "match-2", "log")
        self.assert_places(pid, **PLACED)
        self.order("match-1 start helper", "match-1 fork child", "match-1 spin", "log start late")
        self.assert_places(pid, **PLACED, helper=REST, child=REST, late=REST)
        self.addCleanup(os.kill, processes_named("child")[0], signal.SIGKILL)
        self.quietcore("teardown")
        self.assertEqual(set(map(str, places(pid).values())), {str(FREE)})
        self.assertEqual(os.sched_getscheduler(threads_of(pid)["match-1"]), os.SCHED_OTHER)
        self.assert_no_placer()

    def test_a_thread_that_pins_itself_is_left_alone(self):
        pid = self.begin(EACH, "match-1", "match-2", "log")
        self.assert_places(pid, **PLACED)
        # The new thread asks for the very CPU that a rule has given away.
        self.order("log pin 5", "match-2 pin 7", "engine pinned 6")
        self.assert_soon(lambda: places(pid).get("pinned"), ({6}, OTHER))
        self.quietcore("repair")
        self.assert_places(pid, match_1=({4}, 80), match_2=({7}, 80), log=({5}, OTHER),
                           pinned=({6}, OTHER), engine=({5, 6}, OTHER))
        placed = self.partitions()["a"]["rules"][0]["threads"]
        self.assertEqual({thread["name"]: thread["pinned_itself"] for thread in placed},
                         {"match-1": False, "match-2": True})

    def test_more_threads_than_cpus_is_drift_and_the_rest_get_no_priority(self):
        pid = self.begin(EACH, "match-1", "match-2", "match-3", cpus="6-7")
        shared = ({6, 7}, OTHER)
        self.assert_places(pid, match_1=({6}, 80), match_2=({7}, 80), match_3=shared, engine=shared)
        said = " ".join(self.quietcore("status", status=3).stdout.split())
        self.assertIn("rule hot matches 3 threads, and partition a has a CPU for 2 of them", said)
        self.assertNotIn("quietcore repair", said)
        blind = json.loads(self.call(*AS_NOBODY, PROGRAM, "status", "--json", status=3).stdout)
        self.assertEqual(len(blind["partitions"][0]["rules"][0]["unplaced"]), 1)
        self.order("match-1 end")
        self.assert_soon(lambda: places(pid).get("match-3"), ({6}, 80))
        self.assertIn("One more CPU", self.quietcore("status").stdout.replace("\n", " "))
        self.assertIn("priorities", [f["check"] for f in self.json("doctor")["findings"]])

    def test_a_list_and_a_changed_rule(self):
        pid = self.begin("[threads logs]\nmatch = log\ncpus = 5\n" + EACH, "match-1", "log")
        self.assert_places(pid, match_1=({6}, 80), log=({5}, OTHER), engine=({4, 7}, OTHER))
        self.apply("[partition a]\ncpus = 4-7\n[threads logs]\nmatch = log\ncpus = 4\nfifo = 5\n")
        rest = ({5, 6, 7}, OTHER)
        self.assertEqual(places(pid), {"match-1": rest, "log": ({4}, 5), "engine": rest})
        self.apply("[partition a]\ncpus = 2-3\n" + EACH)
        self.assert_places(pid, match_1=({2}, 80), log=({3}, OTHER), engine=({3}, OTHER))
        self.apply("[partition a]\ncpus = 2-7\n")
        self.assertEqual(set(map(str, places(pid).values())), {str((set(range(2, 8)), OTHER))})
        self.assert_no_placer()

    def test_status_tells_of_a_rule_that_is_too_late_and_of_a_master(self):
        pid = self.begin("[threads all]\nmatch = engine, worker\ncpus = each\n"
                         "[threads late]\nmatch = engine\n")
        self.assertEqual(self.json("status", status=None)["remarks"],
                         ["rule late has no thread, as rule all matches first."])
        self.order("engine fork worker")
        self.assert_places(pid, engine=({6}, OTHER), worker=({4}, OTHER))
        self.addCleanup(os.kill, processes_named("worker")[0], signal.SIGKILL)
        self.assertIn(f"engine[{pid}], which starts", self.json("status")["remarks"][1])

    def test_a_priority_that_someone_takes_is_drift(self):
        pid = self.begin(EACH, "match-1", "match-2", "log")
        self.assert_places(pid, **PLACED)
        hot = threads_of(pid)["match-1"]
        self.assertFalse(self.apply((self.folder / "spec").read_text())["changed"])
        time.sleep(1)  # Or the placer's last look would mend it.
        os.sched_setscheduler(hot, os.SCHED_BATCH, os.sched_param(0))
        self.assertFalse(self.json("status", status=3)["partitions"][0]["holds"])
        self.quietcore("repair")
        self.assertEqual(priority_of(hot), 80)
        self.quietcore("teardown")
        self.assertEqual(os.sched_getscheduler(hot), os.SCHED_BATCH)

    def test_keep_starts_a_placer_that_was_killed(self):
        pid = self.begin(EACH, "match-1", "log")
        os.kill(*processes_named("qc-placer"), signal.SIGKILL)
        self.assert_no_placer()
        self.assertIn("has died", self.json("status", status=3)["problems"][-1])
        self.order("engine start match-2")
        self.start(PROGRAM, "keep", "spec")
        self.assert_places(pid, **PLACED)
        first, = self.eventually(lambda: processes_named("qc-placer"), "a placer started")
        os.kill(first, signal.SIGKILL)
        self.eventually(lambda: set(processes_named("qc-placer")) - {first}, "another started")

    def test_the_journal_does_not_grow_with_threads_that_have_ended(self):
        pid = self.begin(EACH, "match-1")
        for _ in range(8):
            self.order(*["engine start brief"] * 30)
            self.eventually(lambda: len(os.listdir(f"/proc/{pid}/task")) == 32, "they started")
            self.quietcore("status", status=None)
            self.order("brief end")
            self.eventually(lambda: len(os.listdir(f"/proc/{pid}/task")) == 2, "they ended")
        self.assertLess(JOURNAL.read_text().count("\nruled"), 200)


class Doctor(EngineCase):
    def finding(self, *lines):
        spec = self.write("spec", "\n".join(["[partition a]", *lines]))
        findings = self.json("doctor", "--config", spec)["findings"]
        return "".join(f["summary"] + f["fix"] for f in findings if f["check"] == "priorities")

    def test_it_names_what_a_priority_would_starve(self):
        self.assertIn("starves the main thread", self.finding("cpus = 7", EACH))
        if "PREEMPT_RT" in os.uname().version:
            return self.assertIn("timers and RCU", self.finding("cpus = 6-7", EACH))
        self.assertEqual(self.finding("cpus = 6-7", EACH), "")
        said = self.finding("cpus = 6-7", "irqs = 4", EACH)
        self.assertIn("works for IRQ 4", said)
        match = re.search(r"'(match = .*?)'", said)[1]
        self.assertEqual(self.finding("cpus = 6-7", "irqs = 4", EACH, "[threads first]", match,
                                      "kernel = yes", "fifo = 81"), "")


class Kernel(EngineCase):
    def rule(self, match, *lines):
        return "\n".join([f"[threads {match[:3]}]", f"match = {match}", "kernel = yes", *lines, ""])

    def test_a_drivers_thread_comes_in_and_a_bound_one_gets_its_priority(self):
        swapper, = processes_named("kswapd0")
        softirqs = {cpu: processes_named(f"ksoftirqd/{cpu}")[0] for cpu in (0, 6)}
        before = judge.state()
        self.apply("[partition a]\ncpus = 6-7\n" + self.rule("kswapd0", "cpus = each", "fifo = 7")
                   + self.rule("ksoftirqd/*", "fifo = 9"))
        self.assertEqual(places(swapper), {"kswapd0": ({6}, 7)})
        self.assertEqual({cpu: priority_of(tid) for cpu, tid in softirqs.items()}, {0: 0, 6: 9})
        self.assertTrue(self.json("status")["holds"])
        self.apply("[partition a]\ncpus = 6-7\n")
        self.assertEqual(places(swapper), {"kswapd0": ({0, 1, 2, 3}, OTHER)})
        self.apply("[partition a]\ncpus = 6-7\n" + self.rule("kswapd0", "fifo = 7"))
        self.quietcore("teardown")
        self.assert_restored_soon(before)
        self.assertEqual(priority_of(softirqs[6]), 0)

    def test_a_vhost_worker_of_a_member(self):
        if not os.path.exists("/dev/vhost-net"):
            self.skipTest("it needs vhost_net, which comes with the network cards")
        self.apply("[partition a]\ncpus = 6-7\n" + self.rule("vhost-*", "cpus = each", "fifo = 8"))
        owner = self.start(PROGRAM, "run", "--exec", "--", "python3", "-c", "import fcntl, sys\n"
                           "device = open('/dev/vhost-net', 'r+b', 0)\n"
                           "fcntl.ioctl(device, 0xAF01)\n"
                           "print(flush=True)\nsys.stdin.read()")
        self.assertEqual(owner.stdout.readline(), "\n")
        name = f"vhost-{owner.pid}"
        pid, = processes_named(name) or [owner.pid]
        self.assert_soon(lambda: places(pid).get(name), ({6}, 8))
        self.quietcore("teardown")
        self.assertEqual(places(pid)[name], FREE)

    def test_an_irqs_thread_follows_its_irq(self):
        if not (found := processes_named("irq/9-acpi")):
            self.skipTest("this kernel has no such thread without threadirqs")
        thread, = found
        before = judge.state()
        spec = "[partition a]\ncpus = 6-7\nirqs = 9\n" + self.rule("irq/*-acpi", "in = a",
                                                                   "fifo = 90")
        for more in ("", "[partition b]\ncpus = 4-5\n"):
            self.apply(spec + more)
            self.assertEqual(priority_of(thread), 90)
            self.assertEqual(judge.read("/proc/irq/9/smp_affinity_list"), "6-7")
            # The IRQ itself moves at its next interrupt. So does the thread, on an older kernel.
            if NESTS:
                served = judge.cpu_set(judge.read("/proc/irq/9/effective_affinity_list"))
                self.assert_soon(lambda: os.sched_getaffinity(thread), served)
        self.assertTrue(self.json("status")["holds"])
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def test_a_napi_thread_that_is_born_later(self):
        threaded = Path("/sys/class/net/eth1/threaded")
        if not threaded.exists():
            self.skipTest("it needs a network card, and Linux 5.12")
        self.apply("[partition a]\ncpus = 6-7\n"
                   + self.rule("napi/eth1-*", "cpus = each", "fifo = 60"))
        self.undo.append(lambda: write(threaded, 0))
        write(threaded, 1)
        thread, = self.eventually(lambda: processes_named("napi/eth1"), "it started")
        self.assert_soon(lambda: list(places(thread).values()), [({6}, 60)])
        self.quietcore("teardown")
        self.assertEqual(list(places(thread).values()), [FREE])


@only_slices
class Services(EngineCase):
    THREADS = ("match-1", "match-2", "log")

    def live_through(self, **placed):
        self.assert_places(self.main_pid("engine"), **placed)
        self.assert_holds_for_anyone()
        for verbs in (["restart"], ["stop", "start"]):
            for verb in verbs:
                self.systemctl(verb, "engine")
            self.assert_places(self.main_pid("engine"), **placed)
        self.quietcore("teardown")
        self.assert_places(self.main_pid("engine"), **dict.fromkeys(placed, FREE))
        self.assert_no_placer()

    def test_units(self):
        self.engine_service(*self.THREADS)
        self.apply("[partition a]\ncpus = 4-7\nunits = engine\n" + EACH, "--restart")
        self.live_through(**PLACED)

    @only_in_place
    def test_adopt(self):
        self.engine_service(*self.THREADS)
        steps = self.apply("[partition a]\ncpus = 4-7\nadopt = engine\n" + EACH,
                           "--dry-run")["steps"]
        self.assertEqual(steps[-1],
                         "place the threads of rule hot in a (match-*: a CPU each, SCHED_FIFO 80)")
        self.quietcore("apply", "spec")
        self.assertRegex(self.quietcore("status").stdout, r"match-1\[\d+\] on 6\n")
        self.live_through(**PLACED)

    @only_in_place
    def test_only_some_threads(self):
        pid = self.engine_service(*self.THREADS)
        self.apply("[partition a]\ncpus = 6-7\nadopt = engine\nthreads = match-*\n" + EACH)
        outside = (set(range(6)), OTHER)
        placed = {"match_1": ({6}, 80), "match_2": ({7}, 80), "log": outside, "engine": outside}
        self.order("match-1 start helper")
        self.assert_places(pid, **placed, helper=outside)
        self.order("helper end")
        self.live_through(**placed)

    @only_in_place
    def test_pin_takes_as_many_cores_as_it_needs_and_gives_back_pins_and_policies(self):
        pid = self.engine_service(*self.THREADS)
        threads = threads_of(pid)
        os.sched_setaffinity(threads["match-1"], {1})
        os.sched_setscheduler(threads["match-2"], os.SCHED_RR, os.sched_param(3))
        before = judge.state()
        self.refused(["adopt", "--unit", "engine", "--pin", "none"], "--pin: no thread", "match-1")
        self.refused(["adopt", "--unit", "engine", "--pin", "*", "--node", 1], "needs 5 CPUs")
        self.quietcore("adopt", "--unit", "engine", "--pin", "match-*", "--fifo", 80)
        self.assertEqual(places(pid),
                         {name.replace("_", "-"): place for name, place in PLACED.items()})
        self.tear_down_to(before)

    @only_in_place
    def test_a_kernel_thread_stays_out_of_a_programs_cgroup(self):
        self.engine_service(*self.THREADS)
        spec = "[partition a]\nadopt = engine\n[threads k]\nmatch = kswapd0\nkernel = yes\n"
        self.refused(["apply", self.write("spec", spec + "cpus = each\n")], "line 6: cpus",
                     "of its own")
        self.apply(spec + "fifo = 3\n")
        self.assertEqual(places(*processes_named("kswapd0")), {"kswapd0": ({0, 1, 2, 3}, 3)})
