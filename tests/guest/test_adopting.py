"""Running programs that get a partition where they stand."""
import os
import re
import unittest

from guest import judge
from guest.machine import (MOUNT, NESTS, SYSTEMD, THREADED, V2, WORKER, MachineCase, cgroups_of,
                           only_in_place, threads_of, write)
from support import cpus_of

# Older kernels can adopt on v2 only by moving the program.
HOW = ["--leave-cgroup"] if V2 and not NESTS else []
only_units = unittest.skipUnless(SYSTEMD and not HOW, "it needs systemd, and v1 or Linux 6.8")
# There the tests' own processes share a service, which they may not leave.
not_in_a_service = unittest.skipIf(SYSTEMD and V2, "test_homes adopts processes under systemd")


class Adopting(MachineCase):
    def program(self):
        process = self.start("taskset", "-c", "0-3", "python3", "-c", THREADED, "hot-1", "cold")
        for _ in range(2):
            process.stdout.readline()
        if not SYSTEMD:
            home = self.group("home")
            if not V2:  # Pages go to no node that the process's own cpuset rules out.
                (home / "cpuset.mems").write_text("0-1")
            (home / "cgroup.procs").write_text(str(process.pid))
        return process, threads_of(process.pid)

    def remote_pages(self, pid):
        lines = [line for line in judge.read(f"/proc/{pid}/numa_maps").splitlines()
                 if "anon=" in line and "file=" not in line]
        return sum(int(pages) for line in lines for pages in re.findall(r"N0=(\d+)", line))

    @not_in_a_service
    def test_hot_threads_move_and_get_their_cgroup_and_pin_back(self):
        process, threads = self.program()
        os.sched_setaffinity(threads["hot-1"], {1, 2})
        before, home = judge.state(), cgroups_of(process.pid)
        self.assertGreater(self.remote_pages(process.pid), 1000)
        adopted = self.json("adopt", process.pid, "--threads", "hot-*", "--name", "engine", *HOW)
        self.assertEqual([(m["pid"], m["threads"]) for m in adopted["partitions"][0]["members"]],
                         [(process.pid, [threads["hot-1"]])])
        self.assertEqual((cpus_of(threads["hot-1"]), cpus_of(threads["cold"])),
                         (WORKER, {0, 1, 2, 3}))
        self.assertEqual(self.remote_pages(process.pid), 0)
        if not HOW:
            cold = cgroups_of(threads["cold"])
            self.assertEqual(cold.replace("quietcore-housekeeping", ""), home)
        print("hot-2", file=process.stdin, flush=True)
        late = int(process.stdout.readline())
        self.quietcore("status", status=3)
        self.quietcore("repair")
        self.assertEqual(cpus_of(late), WORKER)
        result = self.json("measure", "work", "--in", "engine", "--duration", "50ms")
        self.assertEqual(result["isolation"], "machine")
        self.tear_down_to(before)
        self.assertEqual((cgroups_of(late), cpus_of(late)), (home, {0, 1, 2, 3}))

    @not_in_a_service
    def test_the_cpus_go_back_when_the_program_exits(self):
        process, threads = self.program()
        bystander = self.sleeper({1, 7})
        before = judge.state()
        self.quietcore("adopt", process.pid, *HOW)
        self.assertEqual([cpus_of(tid) for tid in threads.values()], [WORKER] * 3)
        self.assertEqual(cpus_of(bystander), {1})
        process.kill()
        self.eventually(lambda: cpus_of(bystander) == {1, 7}, "the CPUs came back")
        self.assertIn(f"process {process.pid} (python3) has exited",
                      " ".join(self.json("status")["remarks"]))
        self.assertEqual(judge.read("/proc/irq/default_smp_affinity"), "ff")
        self.tear_down_to(before)

    @not_in_a_service
    def test_a_pid_means_its_descendants_too(self):
        master = self.start("sh", "-c", "sh -c 'cat <&3 & echo $!; wait' 3<&0; exit")
        worker = int(master.stdout.readline())
        before = judge.state()
        self.quietcore("adopt", master.pid)
        self.assertEqual((cpus_of(master.pid), cpus_of(worker)), (WORKER, WORKER))
        self.tear_down_to(before)

    @not_in_a_service
    def test_two_programs_of_one_name_each_get_a_partition(self):
        pids = [self.sleeper(), self.sleeper()]
        before = judge.state()
        for pid in pids:
            self.quietcore("adopt", pid, *HOW)
        self.assertFalse(self.json("adopt", pids[0], *HOW)["changed"])
        self.assertEqual(sorted(self.partitions()), ["cat", "cat-2"])
        self.quietcore("teardown", "cat")
        self.assertEqual([cpus_of(pid) for pid in pids], [{0, 1, 2, 3, 6, 7}, {4, 5}])
        self.tear_down_to(before)

    @not_in_a_service
    def test_what_cannot_be_adopted_is_refused_by_name(self):
        process, threads = self.program()
        before = judge.state()
        for words, phrase in [([4000000], "no running process 4000000"),
                              ([2], "(kthreadd) is a kernel thread"),
                              ([threads["cold"]], f"is a thread of process {process.pid}"),
                              ([process.pid, "--cpus", "7-x", *HOW], " --cpus: "),
                              ([process.pid, "--threads", "warm", *HOW], "no thread of process")]:
            self.refused(["adopt", *words], phrase, "Nothing was changed")
        if HOW:
            self.refused(["adopt", process.pid], "--leave-cgroup", "escapes its limits", status=1)
        self.assert_restored(before)

    @only_units
    def test_one_thread_of_a_service_keeps_its_limits(self):
        self.service("app")
        threads = self.threads_of_service("app")
        before = judge.state()
        self.quietcore("adopt", "--unit", "app", "--threads", "hot-*")
        self.systemctl("daemon-reload")
        self.assertEqual((cpus_of(threads["hot-1"]), cpus_of(threads["cold"])),
                         (WORKER, set(range(6))))
        self.assertIn("0::/system.slice/app.service", cgroups_of(threads["hot-1"]))
        self.assertEqual(self.main_pid("app"), threads["python3"])
        self.tear_down_to(before)

    def adopt_and_stop_a_service(self):
        """Gives the state before the adoption."""
        self.service("app")
        self.threads_of_service("app")
        before = judge.state()
        self.quietcore("adopt", "--unit", "app")
        self.systemctl("stop", "app")
        self.eventually(lambda: judge.read("/proc/irq/default_smp_affinity") == "ff",
                        "the CPUs came back")
        return before

    @only_units
    def test_a_service_that_stops_gives_its_cpus_back(self):
        before = self.adopt_and_stop_a_service()
        self.assertIn("app.service has stopped", " ".join(self.json("status")["remarks"]))
        self.systemctl("start", "app")
        threads = self.threads_of_service("app")
        if not V2:
            self.quietcore("status", status=3)
            self.quietcore("repair")
        self.assertEqual(cpus_of(threads["cold"]), WORKER)
        self.tear_down_to(before)

    @only_in_place
    def test_nothing_is_amiss_when_systemd_switches_cpuset_off_for_a_stopped_service(self):
        before = self.adopt_and_stop_a_service()
        self.quietcore("repair")
        # systemd does this in its own time, before or after quietcore has seen the service stop.
        for cgroup in ("system.slice", ""):
            write(f"{MOUNT}/{cgroup}/cgroup.subtree_control", "-cpuset")
        self.assertEqual(self.json("status")["problems"], [])
        self.assertFalse(self.json("repair")["changed"])
        self.systemctl("start", "app")
        threads = self.threads_of_service("app")
        self.assertEqual(cpus_of(threads["cold"]), WORKER)
        self.assertTrue(self.json("status")["holds"])
        self.tear_down_to(before)
