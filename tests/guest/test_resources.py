"""Devices, huge pages and swap. The devices need a guest with --cards."""
import os
import sys
import unittest
from pathlib import Path

from guest import judge
from guest.engines import EngineCase
from guest.machine import V2, only_in_place, only_slices, write
from support import PROGRAM

POOL = "/sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages"
USE_HUGE_PAGES = """import mmap, sys
pages = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE | 0x40000)
pages.write(b"x" * (8 << 20))
print(flush=True)
sys.stdin.read()
"""


def function_of(card):
    folder = Path(f"/sys/class/net/{card}/device").resolve()
    return folder if (folder / "msi_irqs").exists() else folder.parent


def irq_cpus(card):
    """The CPUs of each IRQ of a card that is in use."""
    lists = [judge.read(f"/proc/irq/{number}/smp_affinity_list")
             for number in sorted(os.listdir(function_of(card) / "msi_irqs"), key=int)]
    return [judge.cpu_set(text) for text in lists if text]


def pools():
    return [int(judge.read(POOL.format(node))) for node in (0, 1)]


@unittest.skipUnless(os.path.exists("/sys/class/net/eth1"), "it needs network cards")
class Devices(EngineCase):
    def link(self, card, is_up):
        flags = f"/sys/class/net/{card}/flags"
        write(flags, int(judge.read(flags), 16) & ~1 | is_up)

    def test_near_and_all_irqs_of_a_card_whose_handlers_have_other_names(self):
        before = judge.state()
        status = self.apply("[partition far]\ncores = 1\n"
                            "[partition a]\ncores = 2\nnear = eth0\nirqs = eth0\n")
        self.assertEqual(status["partitions"][1]["cpus"], [4, 5, 6, 7])
        self.assertEqual(irq_cpus("eth0"), [{5}, {7}, {4}])
        self.assertTrue(self.json("status", "--config", "spec")["matches"])
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def test_irqs_that_come_later(self):
        address = function_of("eth1").name
        keep = self.start(PROGRAM, "keep",
                          self.write("spec", f"[partition a]\ncpus = 6-7\nirqs = {address}\n"))
        self.eventually(self.partitions, "keep began")
        self.undo.append(lambda: self.link("eth1", False))
        self.link("eth1", True)
        self.assert_soon(lambda: irq_cpus("eth1"), [{7}, {6}, {7}])
        keep.terminate()
        self.assertEqual(keep.wait(), 0)
        self.assertEqual(irq_cpus("eth1"), [set(range(8))] * 3)
        # Those moves now wait for an interrupt, and the kernel shows no other until then.
        self.link("eth1", False)
        self.quietcore("apply", "spec")
        self.assertTrue(self.json("status")["holds"])
        self.link("eth1", True)
        self.quietcore("repair")
        self.assertEqual(irq_cpus("eth1"), [{7}, {6}, {7}])
        self.link("eth1", False)
        self.assertIn("cannot move while its device is down", self.quietcore("teardown").stderr)
        self.link("eth1", True)
        for number in os.listdir(function_of("eth1") / "msi_irqs"):
            write(f"/proc/irq/{number}/smp_affinity_list", "0-7")

    def test_what_is_not_there_is_named(self):
        self.refused(["apply", self.write("spec", "[partition a]\nnear = eth7\n")],
                     "spec: line 2: near: there is no device eth7")
        said = self.quietcore("apply", "--dry-run",
                              self.write("spec", "[partition a]\nnear = eth1\n"))
        self.assertIn("does not say which node eth1 is on", said.stderr)


class HugePages(EngineCase):
    SPEC = "[partition a]\ncpus = 6-7\nhugepages = {}\n"

    def test_they_come_on_top_of_the_nodes_own_and_go_back(self):
        self.change(POOL.format(1), 3)
        before = judge.state()
        self.assertIn(f"write 19 to {POOL.format(1)}",
                      self.apply(self.SPEC.format("32M"), "--dry-run")["steps"])
        self.quietcore("apply", "spec")
        self.assertEqual(pools(), [0, 19])
        self.assert_holds_for_anyone()
        self.apply(self.SPEC.format("15M") + "[partition b]\ncpus = 3-4\nhugepages = 8M\n")
        self.assertEqual(pools(), [2, 13])
        write(POOL.format(1), 5)
        self.assertIn("huge pages", self.json("status", status=3)["problems"][0])
        self.quietcore("repair")
        self.assertEqual(pools(), [2, 13])
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def test_more_than_the_node_has_is_refused(self):
        self.refused(["apply", self.write("spec", self.SPEC.format("2G"))], "line 3: hugepages",
                     "too little memory", "Nothing was changed", status=1)

    def test_too_few_are_rolled_back(self):
        # The node seems to have room, as it does where its memory is in pieces.
        self.mount("--bind", self.write("meminfo", "MemTotal: 9000000 kB\nMemFree: 9000000 kB\n"),
                   "/sys/devices/system/node/node1/meminfo")
        self.refused(["apply", self.write("spec", self.SPEC.format("2G"))],
                     "too few huge pages", "rolled back", status=1)
        self.assertEqual(pools(), [0, 0])

    def test_a_program_keeps_those_that_it_uses(self):
        self.apply(self.SPEC.format("16M"))
        user = self.start(PROGRAM, "run", "--exec", "--", sys.executable, "-c", USE_HUGE_PAGES)
        self.assertEqual(user.stdout.readline(), "\n")
        self.assertIn("4 huge pages will go back only once", self.quietcore("teardown").stderr)
        self.assertEqual(user.communicate("")[1], "")
        self.assertEqual((user.returncode, pools()), (0, [0, 0]))


class Swap(EngineCase):
    def limit_of(self, pid):
        group = Path(judge.read(f"/proc/{pid}/cgroup").partition("::/")[2])
        limits = [judge.read(f"/sys/fs/cgroup/{folder}/memory.swap.max")
                  for folder in (group, *group.parents)]
        return "0" if "0" in limits else limits[0]

    def test_a_command_stays_in_memory(self):
        spec = "[partition a]\ncpus = 7\nswap = no\n[partition b]\ncpus = 6\n"
        if not V2:
            return self.refused(["apply", self.write("spec", spec)], "line 3: swap", "cgroup v2")
        swap = "/var/tmp/swap"
        self.call("sh", "-ec", f"umask 077; head -c 32M /dev/zero >{swap}; mkswap {swap}")
        self.call("swapon", swap)
        self.undo.append(lambda: self.call("swapoff", swap, cwd="/"))
        before = judge.state()
        self.apply(spec)
        page_out = """import mmap
block = mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE)
block.write(b"x" * (4 << 20))
block.madvise(21)
print(open("/proc/self/status").read().partition("VmSwap:")[2].split()[0])"""
        swapped = {name: int(self.quietcore("run", "--in", name, "--", sys.executable, "-c",
                                            page_out).stdout)
                   for name in "ab"}
        self.assertEqual(swapped["a"], 0)
        self.assertGreater(swapped["b"], 2000)
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def live_through(self, key, *options):
        self.unit("app", "MemorySwapMax=5M")
        self.apply(f"[partition a]\ncpus = 7\nswap = no\n{key} = app\n", *options)
        for words in (["is-active", "app"], ["daemon-reload"], ["restart", "app"]):
            self.systemctl(*words)
            self.assertEqual(self.limit_of(self.main_pid("app")), "0", words)
        self.quietcore("teardown")
        for words in (["is-active", "app"], ["daemon-reload"]):
            self.systemctl(*words)
            self.assertEqual(self.limit_of(self.main_pid("app")), str(5 << 20), words)
        self.quietcore("apply", "spec", *options)
        self.assert_holds_for_anyone()
        self.systemctl("set-property", "--runtime", "app", "MemorySwapMax=9M")
        self.undo.append(lambda: self.systemctl("revert", "app"))
        self.quietcore("repair")
        self.quietcore("teardown")
        self.assert_soon(lambda: self.limit_of(self.main_pid("app")), str(9 << 20))

    @only_slices
    def test_a_slice(self):
        self.live_through("units", "--restart")

    @only_in_place
    def test_an_adopted_unit(self):
        self.live_through("adopt")
