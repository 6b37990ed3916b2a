"""The commands that quietcore suggests are run as they stand."""
import re
import shlex

from guest import judge
from guest.machine import MOUNT, MachineCase, only_in_place, only_slices, only_v2
from support import PROGRAM, cpus_of

CROWD = "for i in 1 2 3 4 5 6 7 8; do while :; do :; done & done; wait"


class Advice(MachineCase):
    @only_v2
    def test_own_scope_is_offered_only_as_the_command_can_take_it(self):
        self.enable_cpuset()
        self.group("greedy", "0-7")
        for words in (["setup"], ["run", "--isolate", "machine", "true"]):
            advice = self.quietcore(*words, status=None).stderr
            option = re.search(r"or use (--\S+ own)", advice)[1].split()
            self.quietcore(words[0], *option, *words[3:])
            self.quietcore("teardown")
        self.assertNotIn("own", self.quietcore("setup", "--tune", "mce", status=1).stderr
                         .replace("teardown", ""))

    @only_in_place
    def test_explain_offers_the_cores_that_a_program_needs_or_none(self):
        def commands(unit):
            advice = self.json("explain", "--unit", unit, "--duration", "2s")["advice"]
            return [entry["command"] for entry in advice if entry["command"]]
        self.unit("pair", f"ExecStart=/bin/sh -c '{CROWD.replace(' 3 4 5 6 7 8', '')}'")
        self.unit("crowd", f"ExecStart=/bin/sh -c '{CROWD}'")
        self.unit("rival", f"ExecStart=/bin/sh -c '{CROWD}'")
        self.assertEqual(commands("crowd"), [])
        command, = commands("pair")
        self.systemctl("stop", "rival", "crowd")
        self.call(*shlex.split(command)[1:])
        self.assertEqual(cpus_of(self.main_pid("pair")), {4, 5, 6, 7})

    @only_in_place
    def test_a_parent_whose_work_is_elsewhere_names_the_process_to_adopt(self):
        parent = self.scope("parent", "sh", "-c", "systemd-run -q --scope --unit work cat; exit")
        work = int(self.eventually(
            lambda: judge.read(MOUNT / "system.slice/work.scope/cgroup.procs"), "it started"))
        self.follow(self.quietcore("adopt", parent, status=1).stderr)
        self.assertEqual(cpus_of(work), {6, 7})

    @only_slices
    def test_a_teardown_is_not_taken_for_the_command_leaving(self):
        self.quietcore("setup")
        run, _ = self.start_in()
        self.quietcore("teardown")
        self.assertNotIn("podman", run.communicate()[1])

    @only_slices
    def test_run_does_not_take_a_command_out_of_its_units_limits(self):
        self.quietcore("setup")
        limited = ["systemd-run", "-q", "--pipe", "-p", "MemoryMax=50M", PROGRAM, "run"]
        self.assertRegex(self.call(*limited, "true", status=125).stderr,
                         "escape the memory.max.*--leave-cgroup")
        self.call(*limited, "--leave-cgroup", "true")
