"""doctor, on a made-up machine of four CPUs."""
from support import Case

CPU = "tree/sys/devices/system/cpu"
SPEC = "[partition feed]\ncpus = 1\n[partition engine]\ncores = 1\n"


class Doctor(Case):
    def setUp(self):
        super().setUp()
        self.write(f"{CPU}/online", "0-3\n")
        self.write(f"{CPU}/nohz_full", "\n")
        self.write("tree/proc/cmdline", "ro quiet\n")
        for cpu in range(4):
            for name in ("thread_siblings", "core_cpus"):
                self.write(f"{CPU}/cpu{cpu}/topology/{name}", f"{1 << cpu:x}\n")

    def doctor(self, *options):
        return self.json("doctor", "--sysroot", "tree", *options)

    def test_the_boot_line_follows_the_spec(self):
        self.write("my spec", SPEC)
        for options, cpus, rest in (([], "3", "0-2"), (["--cpus", "2-3"], "2-3", "0-1"),
                                    (["--config", "my spec"], "1,3", "0,2")):
            self.assertEqual(self.doctor(*options)["boot"]["line"],
                             f"nohz_full={cpus} rcu_nocbs={cpus} irqaffinity={rest} "
                             f"isolcpus=managed_irq,{cpus}")
        self.assertIsNone(self.doctor("--cpus", "0-3")["boot"]["line"])
        self.refused(["doctor", "--config", self.write("bad", "[partition a]\ncpu = 1\n")],
                     "line 2")

    def test_a_command_line_that_no_kernel_has_is_unavailable(self):
        self.assertIs(self.doctor()["boot"]["in_force"], False)
        self.write("tree/proc/cmdline", "a " * 500000)
        self.assertIsNone(self.doctor()["boot"]["in_force"])

    def test_a_command_is_never_wrapped(self):
        name = "a long name " * 8
        self.write(name, SPEC)
        self.write("tree/proc/sys/kernel/numa_balancing", "1\n")
        shown = self.quietcore("doctor", "--sysroot", "tree", "--config", name).stdout
        self.assertIn(f" sudo quietcore apply '{name}'\n", shown)

    def test_a_copy_shows_its_partitions_or_nothing(self):
        effective = "tree/sys/fs/cgroup/cpuset.cpus.effective"
        self.assertIn("partition", self.doctor()["unavailable"])
        self.write(effective, "0-2\n")
        self.assertIn("partition", self.doctor()["fine"])
        self.write(effective, "0-3\n")
        self.assertEqual(self.doctor()["findings"][0]["command"],
                         "sudo quietcore setup --worker-cpus 3")
