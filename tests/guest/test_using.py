"""A program can use what it is given: all its CPUs, and more memory than one node has."""
import os
import re
import signal
import time
import unittest
from pathlib import Path

from guest import judge
from guest.machine import MOUNT, SLICES, V2, MachineCase, only_in_place, only_slices, write
from support import PROGRAM, cpus_of

FOUR = "4-7"
SPIN = "while :; do :; done"
# Four at a time, each of which lives for a moment only.
FORKING = ("for lane in 1 2 3 4; do while :; do "
           "sh -c 'i=0; while [ $i -lt 2000 ]; do i=$((i + 1)); done'; done & done; wait")
HOG = "import sys; block = b'x' * (560 << 20); print(len(block) >> 20, flush=True); input()"


def idle_seconds():
    """Of the four CPUs together. Busy time is counted in ticks, most of which an emulator loses."""
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()[5:9]]
    return sum(int(row[4]) + int(row[5]) for row in rows) / os.sysconf("SC_CLK_TCK")


def cpus_used(seconds):
    idle, began = idle_seconds(), time.monotonic()
    time.sleep(seconds)
    return 4 - (idle_seconds() - idle) / (time.monotonic() - began)


def cpu_of(pid):
    return int(judge.read(f"/proc/{pid}/stat").rpartition(")")[2].split()[36])


class UsingCase(MachineCase):
    def assert_as_much(self, name, ours, plain):
        print(f"     {name}: {ours:.2f} CPUs, against {plain:.2f} in a plain cpuset: "
              f"{ours / plain:.2f}x")
        self.assertGreater(plain, 2, "the load must need more CPUs than one")
        self.assertGreater(ours, 0.9 * plain)

    def worker_type(self):
        return self.partitions()["worker"]["type"]


class Commands(UsingCase):
    def use_of(self, *options, seconds=4):
        run = self.start(PROGRAM, "run", "--quiet", "--kill-after", "1s", *options, "--", "sh",
                         "-c", f"nproc; {FORKING}")
        self.assertEqual(run.stdout.readline(), "4\n")
        time.sleep(3)
        used = cpus_used(seconds)
        run.terminate()
        run.wait()
        return used

    def test_a_forking_command_gets_its_cpus_and_leaves_the_partition_isolated(self):
        before = judge.state()
        self.quietcore("setup", "--scope", "own", "--worker-cpus", FOUR, "--load-cpus", "none")
        plain = self.use_of()
        self.quietcore("teardown")
        self.quietcore("setup", "--worker-cpus", FOUR, "--load-cpus", "none")
        self.assert_as_much("a forking command", self.use_of(), plain)
        self.assertEqual(self.worker_type(), "isolated" if V2 else None)
        self.assertLess(self.use_of("--no-spread", seconds=1), 1.3)
        self.tear_down_to(before)

    def test_commands_that_start_together_each_get_a_cpu(self):
        self.apply(f"[partition ci]\ncpus = {FOUR}\n")
        runs = [self.start(PROGRAM, "run", "--exec", "--in", "ci", "--", "sh", "-c",
                           f"echo $$; {SPIN}") for _ in range(3)]
        pids = [int(run.stdout.readline()) for run in runs]
        self.assertEqual(len({cpu_of(pid) for pid in pids}), 3)
        self.assertEqual([cpus_of(pid) for pid in pids], [{4, 5, 6, 7}] * 3)

    def two_threads_apart(self, *options):
        run = self.start(PROGRAM, "run", "--kill-after", "1s", *options, "--", "sh", "-c",
                         f"echo $$; exec {PROGRAM} prog --threads 2")
        pid = int(run.stdout.readline())

        def tids():
            return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]
        self.eventually(lambda: len({cpu_of(tid) for tid in tids()}) == 2 == len(tids()),
                        "they were apart")
        time.sleep(1)
        return tids()

    def test_two_threads_are_moved_apart_with_no_pin_and_no_balancing(self):
        self.quietcore("setup")
        tids = self.two_threads_apart()
        self.assertEqual([cpus_of(tid) for tid in tids], [{6, 7}] * 2)
        self.assertFalse(self.partitions()["worker"]["balance"])
        self.quietcore("teardown")
        self.assertEqual([cpus_of(tid) for tid in tids], [set(range(8))] * 2)

    def test_threads_that_were_moved_apart_grow_with_their_partition_unless_pinned(self):
        for options, cpus in (([], {4, 5, 6, 7}), (["--cpus", "6-7"], {6, 7})):
            self.apply("[partition ci]\ncpus = 6-7\n")
            tids = self.two_threads_apart("--in", "ci", *options)
            self.apply(f"[partition ci]\ncpus = {FOUR}\n")
            self.assertEqual([cpus_of(tid) for tid in tids], [cpus] * 2, options)
            os.kill(tids[0], signal.SIGKILL)

    def test_what_a_command_forks_hears_of_all_the_cpus(self):
        lanes = "for lane in 1 2 3 4; do timeout 1 sh -c 'while :; do nproc; done' & done; wait"
        self.apply(f"[partition ci]\ncpus = {FOUR}\n")
        for _ in range(20):
            heard = self.quietcore("run", "--in", "ci", "--", "sh", "-c", lanes).stdout
            self.assertEqual(set(heard.split()), {"4"})

    def test_status_names_threads_that_pile_up_but_not_pinned_ones(self):
        self.quietcore("setup")
        for options, piled in ((["--no-spread"], 1), (["--cpus", "6"], 0)):
            run = self.start(PROGRAM, "run", "--exec", *options, "--", PROGRAM, "prog", "--threads",
                             "2")
            self.eventually(lambda: len(os.listdir(f"/proc/{run.pid}/task")) == 2, "it started")
            status = self.json("status")
            self.assertEqual((len(status["partitions"][0]["piled_up"]),
                              sum("pile up" in remark for remark in status["remarks"])),
                             (piled, piled))
            run.kill()
            run.wait()


class Memory(UsingCase):
    def test_a_program_larger_than_its_node_runs_unless_it_is_bound(self):
        self.quietcore("setup")
        run = self.start(PROGRAM, "run", "--", "python3", "-c", HOG)
        self.assertEqual(run.stdout.readline(), "560\n")
        self.assertNotIn("pages", self.partitions()["worker"])
        pages = self.json("status", "--pages")["partitions"][0]["pages"]
        self.assertTrue(250 << 20 < pages["local_bytes"] < 512 << 20 < pages["total_bytes"], pages)
        run.communicate("\n")
        self.quietcore("run", "--memory", "bind", "--", "python3", "-c", HOG, status=137,
                       input="\n")

    def test_huge_pages_of_the_other_node_serve(self):
        self.change("/sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages", 2)
        self.quietcore("setup")
        touch = "import mmap; mmap.mmap(-1, 2 << 20, mmap.MAP_PRIVATE | 0x40000)[0] = 1"
        self.quietcore("run", "--", "python3", "-c", touch)
        self.assertIn("Cannot allocate", self.quietcore("run", "--memory", "bind", "--", "python3",
                                                        "-c", touch, status=1).stderr)

    def test_pages_follow_a_partition_to_another_node(self):
        self.apply("[partition feed]\ncpus = 6-7\n")
        run = self.start(PROGRAM, "run", "--in", "feed", "--", "python3", "-c",
                         HOG.replace("560", "20"))
        run.stdout.readline()
        self.apply("[partition feed]\ncpus = 2-3\n")
        pages = self.json("status", "--pages")["partitions"][0]["pages"]
        self.assertGreater(pages["local_bytes"], 20 << 20)

    @only_slices
    def test_a_service_larger_than_its_node_runs(self):
        self.unit("app", "Type=oneshot", start=False,
                  *[f"ExecStart=python3 -c \"{HOG.replace('; input()', '')}\""])
        self.apply("[partition a]\nunits = app\n")
        self.systemctl("start", "app")


@unittest.skipUnless(SLICES, "it needs systemd on cgroup v2")
class Services(UsingCase):
    def use_under(self, *load):
        client = self.start(*load)
        time.sleep(4)
        used = cpus_used(8)
        self.assertIsNone(client.poll(), "the load ended early")
        client.terminate()
        client.wait()
        return used

    def check(self, unit, *load):
        cgroup = MOUNT / self.systemctl("show", "-P", "ControlGroup", unit).lstrip("/")
        load = ["taskset", "-c", "0-3", *load]
        self.systemctl("set-property", "--runtime", unit, f"AllowedCPUs={FOUR}")
        self.assertEqual(judge.read(cgroup / "cpuset.cpus.effective"), FOUR)
        plain = self.use_under(*load)
        self.systemctl("revert", unit)
        self.systemctl("restart", unit)
        for key in ("adopt", "units"):
            self.apply(f"[partition service]\ncpus = {FOUR}\n{key} = {unit}\n", "--restart")
            self.assert_as_much(f"{unit} by {key}", self.use_under(*load), plain)
            self.quietcore("teardown", "--restart")

    @only_in_place
    def test_nginx(self):
        # Compressing is what makes its workers, and not the client, the bottleneck.
        Path("/var/www/html/big.html").write_text(os.urandom(100_000).hex())
        config = Path("/etc/nginx/sites-enabled/default")
        text = config.read_text()
        self.undo += [lambda: write(config, text), lambda: self.systemctl("stop", "nginx")]
        config.write_text(re.sub(r"listen 80 default_server", r"\g<0> reuseport", text))
        self.systemctl("start", "nginx")
        self.check("nginx", "wrk", "-t1", "-c32", "-d60", "--timeout", "30", "-H",
                   "Accept-Encoding: gzip", "http://127.0.0.1/big.html")

    @only_in_place
    def test_postgresql(self):
        unit = f"postgresql@{os.listdir('/etc/postgresql')[0]}-main"
        script = self.write("count.sql", "SELECT count(*) FROM generate_series(1, 20000);")
        script.chmod(0o644)
        self.undo.append(lambda: self.systemctl("stop", unit))
        self.systemctl("start", unit)
        self.check(unit, "setpriv", "--reuid=postgres", "pgbench", "-n", "-c8", "-T60", "-f",
                   script, "-U", "postgres", "postgres")
