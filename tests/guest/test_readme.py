"""The README's examples, run as written. Only the installing is left out: a guest cannot build."""
import re

from guest import judge
from guest.machine import MachineCase, only_in_place
from guest.walk import our_processes
from support import ROOT


@only_in_place
class Readme(MachineCase):
    def run_example(self, heading):
        text = (ROOT / "README.md").read_text().partition(heading)[2]
        lines = re.search(r"(?s)```sh\n(.*?)```", text)[1].replace("sudo ", "").splitlines()
        script = "\n".join(line for line in lines if "make install" not in line)
        # In an emulator an idle CPU is so slow to wake that the answer may be "harms".
        script = re.sub(r"(quietcore experiment adopt [^#]*)", r"\1|| [ $? = 3 ] ", script)
        before = judge.state()
        done = self.call("bash", "-ec", script, cwd=ROOT)
        self.assertIn("The machine is restored", done.stdout)
        self.assert_restored(before)
        self.eventually(lambda: not our_processes(), "nothing of ours ran any more")
        return " ".join(done.stdout.split())

    def test_the_main_job(self):
        self.assertIn("/bin/bash", self.run_example("**The main job**"))

    def test_redis(self):
        self.undo.append(lambda: self.systemctl("stop", "redis-server"))
        self.systemctl("start", "redis-server")
        pid = self.main_pid("redis-server")
        self.assertIn("cgroup /system.slice/redis-server.service",
                      self.run_example("**A running service**"))
        self.assertEqual(self.main_pid("redis-server"), pid)
        self.assertEqual(self.call("redis-cli", "ping").stdout, "PONG\n")
