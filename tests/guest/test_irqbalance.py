"""Beside the real irqbalance, which scans every 10 s. Debian 12's is deaf that long after a ban."""
import os
import re
import socket
import time
from pathlib import Path

from guest.machine import SYSTEMD, MachineCase
from support import PROGRAM

STEERING = "[partition feed]\ncpus = 6-7\nirqs = 4\n"
SETTINGS = Path("/etc/default/irqbalance")
# Without a stall these take well under a second, but emulation is slow.
PROMPT_S = 1.9


class Irqbalance(MachineCase):
    def start_irqbalance(self, settings=""):
        if not SYSTEMD:
            self.skipTest("it needs systemd")
        old = SETTINGS.read_text()
        SETTINGS.write_text(f"IRQBALANCE_ARGS=\n{settings}")
        self.undo += [lambda: SETTINGS.write_text(old), self.stop_irqbalance]
        self.systemctl("start", "irqbalance")
        self.pid = self.main_pid("irqbalance")
        self.address = f"/run/irqbalance/irqbalance{self.pid}.sock"
        self.eventually(lambda: os.path.exists(self.address), "it listened")

    def stop_irqbalance(self):
        """A deaf one would keep the next test waiting."""
        self.systemctl("kill", "--signal=KILL", "irqbalance")
        self.systemctl("stop", "irqbalance")
        self.systemctl("reset-failed")

    def request(self, command):
        with socket.socket(socket.AF_UNIX) as channel:
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            channel.connect(self.address)
            channel.send(command.encode())
            return channel.recv(1 << 16).decode()

    def bans(self):
        reply = self.request("setup")
        return int(reply.split("BANNED")[1], 16), sorted(map(int, re.findall(r"IRQ (\d+)", reply)))

    def is_deaf(self):
        return "nanosleep" in Path(f"/proc/{self.pid}/wchan").read_text()

    def await_scan(self, mask):
        """Until it has taken the ban: which Debian 12's shows by going deaf."""
        if "1.9.2" in self.call("dpkg-query", "-W", "irqbalance").stdout:
            self.eventually(self.is_deaf, "it went deaf")
        else:
            self.eventually(lambda: self.bans()[0] == mask, "it took the ban")

    def await_bans(self, mask, irqs=()):
        self.eventually(lambda: self.bans() == (mask, list(irqs)), f"it banned {mask:#x}, {irqs}")

    def test_it_is_released_while_it_is_deaf(self):
        self.start_irqbalance("IRQBALANCE_BANNED_CPULIST=1\nIRQBALANCE_ARGS=--banirq=8\n")
        self.apply(STEERING)
        self.await_scan(0xc2)
        for words in (["status"], ["status"], ["status"], ["repair"]):
            began = time.monotonic()
            self.assertNotIn("irqbalance", self.quietcore(*words).stdout)
            self.assertLess(time.monotonic() - began, PROMPT_S, words)
        self.apply(STEERING + "[partition other]\ncpus = 4-5\n")
        self.quietcore("teardown")
        self.await_bans(0x2, [8])

    def test_a_ban_that_it_still_shows_is_not_taken_for_its_own(self):
        self.start_irqbalance()
        self.request("settings cpus 2")
        self.await_bans(0x4)
        self.quietcore("setup", "--worker-cpus", "6-7", "--load-cpus", "none")
        self.await_bans(0xc4)
        self.quietcore("teardown")
        self.quietcore("setup", "--worker-cpus", "5", "--load-cpus", "none")
        self.await_bans(0x24)
        self.quietcore("teardown")
        self.await_bans(0x4)

    def test_keep_tells_one_that_was_deaf_from_the_start(self):
        self.start_irqbalance("IRQBALANCE_ARGS=-i 8\n")
        self.request("settings cpus NULL")
        self.await_scan(0)
        keep = self.start(PROGRAM, "keep", self.write("spec", STEERING))
        self.await_bans(0xc0, [4, 8])
        keep.terminate()
        self.assertNotIn("irqbalance", "".join(keep.communicate(timeout=60)))
        self.await_bans(0, [8])

    def test_a_long_list_is_not_cut_inside_a_number(self):
        """With these the command has 498 bytes, so only one more IRQ fits."""
        own = [10, 11, *range(1000, 1095)]
        self.start_irqbalance(f"IRQBALANCE_ARGS={' '.join(f'-i {irq}' for irq in own)}\n")
        done = self.quietcore("apply", self.write("spec", STEERING.replace("= 4", "= 4, 12")))
        self.assertIn("500 bytes", done.stdout + done.stderr)
        self.assertEqual(set(self.bans()[1]) - {12}, {*own, 4})
        self.quietcore("teardown")
        self.assertEqual(self.bans()[1], sorted(own))
