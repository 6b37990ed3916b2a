"""Where a command goes when it names no partition: never beside somebody else's program."""
import json

from guest.machine import AS_NOBODY, WORKER, SYSTEMD, MachineCase, only_slices
from support import PROGRAM

MEASURE = ["measure", "work", "--duration", "50ms"]
WHERE = ["grep", "Cpus_allowed_list", "/proc/self/status"]
BRIEF_COMMANDS = [
    [*MEASURE, "--load", "sleep 1"],
    ["experiment", "migrate", "--size", "4K", "--passes", "200", "--mode", "migrating"],
    ["experiment", "placement", "--duration", "100ms", "--rounds", "1"],
]


def cpus_used(result):
    return {*result["layout"]["worker"]["cpus"], *result["layout"]["load"]["cpus"]}


class DefaultPartition(MachineCase):
    def assert_kept_off(self, cpus, name, commands=BRIEF_COMMANDS):
        for words in commands:
            result = self.json(*words)
            self.assertEqual((cpus_used(result) & cpus, result.get("partition")), (set(), None),
                             words)
            self.assertRegex(" ".join(result["notes"]), f"partition {name} .*plain affinity")

    def assert_compare_keeps_our_cpus(self):
        result = self.json("compare", "--runs", 2, "--warmup", 0, "true", " ".join(WHERE) + " >at")
        self.assertEqual((self.folder / "at").read_text(), self.call(*WHERE).stdout)
        self.assertEqual((result["isolation"], result.get("partition")), ("none", None))
        return cpus_used(result)

    def test_an_adopted_process_is_left_alone_unless_named(self):
        pid = self.scope("engine", "sleep", "999") if SYSTEMD else self.sleeper()
        self.quietcore("adopt", pid, "--cpus", "4-7", "--name", "engine")
        self.assert_kept_off({4, 5, 6, 7}, "engine")
        self.assertEqual(self.assert_compare_keeps_our_cpus(), {0, 1, 2, 3})
        self.assertEqual(self.json(*MEASURE, "--in", "engine")["partition"], "engine")
        self.assertEqual(self.json(*MEASURE, "--cpus", "7")["partition"], "engine")
        placement = self.json(*BRIEF_COMMANDS[-1], "--cpus", "0-1")
        self.assertNotIn("isolated", [series["name"] for series in placement["series"]])
        unprivileged = json.loads(self.call(*AS_NOBODY, PROGRAM, *MEASURE, "--json").stdout)
        self.assertLessEqual(cpus_used(unprivileged), {0, 1, 2, 3})

        self.refused(["run", "true"], "--in engine", "--cpus 0-3", status=125)
        for way_out, cpus in ((["--in", "engine"], "4-7"), (["--cpus", "0-3"], "0-3")):
            self.assertEqual(self.quietcore("run", *way_out, *WHERE).stdout.split()[1], cpus)

    def test_a_partition_with_a_tenant(self):
        self.apply("[partition feed]\ncpus = 6-7\n")
        self.assertEqual(self.json(*MEASURE)["partition"], "feed")
        self.assertFalse(self.assert_compare_keeps_our_cpus() & WORKER)
        self.start_in("--cpus", "6")
        self.assert_kept_off(WORKER, "feed", BRIEF_COMMANDS[:1])
        self.quietcore("run", "true")

    def test_the_worker_lends_only_its_free_cpus(self):
        self.quietcore("setup", "--worker-cpus", "5-6", "--load-cpus", "3")
        self.start_in("--cpus", "6")
        self.assertEqual(cpus_used(self.json(*MEASURE)), {5})
        self.assert_kept_off({5, 6}, "worker", BRIEF_COMMANDS[1:2])
        self.start_in("--cpus", "5")
        self.assert_kept_off({5, 6}, "worker", BRIEF_COMMANDS[:1])
        self.refused(["run", "--in", "load", "--", PROGRAM, *MEASURE], "--in worker")

    @only_slices
    def test_a_service_keeps_its_partition_while_it_is_stopped(self):
        self.service("engine")
        for key in ("units", "adopt"):
            self.systemctl("start", "engine")
            self.apply(f"[partition worker]\ncpus = 6-7\n{key} = engine.service\n", "--restart")
            self.assert_kept_off(WORKER, "worker", [MEASURE])
            self.refused(["run", "true"], "--in worker", status=125)
            self.systemctl("stop", "engine")
            self.quietcore("repair")
            self.assert_kept_off(WORKER, "worker", [MEASURE])
            self.quietcore("teardown")

    @only_slices
    def test_a_service_named_load_gets_no_load(self):
        self.service("engine")
        self.apply("[partition worker]\ncpus = 6-7\n"
                   "[partition load]\ncpus = 4-5\nunits = engine.service\n", "--restart")
        self.assertFalse(cpus_used(self.json(*BRIEF_COMMANDS[0])) & {4, 5})
