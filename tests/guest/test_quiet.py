"""The tunes that quieten a partition, in a guest of four CPUs."""
import time
from pathlib import Path

from guest import disturbances, judge
from guest.machine import MOUNT, STAT_INTERVAL, V2, MachineCase, movable_irqs, write
from support import PROGRAM

SETUP = ["setup", "--worker-cpus", "3", "--load-cpus", "none"]
CPUS = Path("/sys/devices/system/cpu")
WATCHDOG = "/proc/sys/kernel/watchdog_cpumask"
RCU_NORMAL = "/sys/kernel/rcu_normal"
KHUGEPAGED = "/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs"
COMPACTION = "/proc/sys/vm/compaction_proactiveness"
KSM = "/sys/kernel/mm/ksm/run"


class Tunes(MachineCase):
    def times_offline(self, cpu):
        return self.call("dmesg").stdout.count(f"CPU {cpu} is now offline")

    def test_plain_setup_has_the_free_tunes_unless_told_otherwise(self):
        before = judge.state()
        for options, watchdog, pressure in [([], "0-2", "0"), (["--tune", "none"], "0-3", "1")]:
            self.quietcore(*SETUP, *options)
            self.assertEqual((judge.read(WATCHDOG), judge.read(RCU_NORMAL)), (watchdog, "0"))
            if V2:
                self.assertEqual(judge.read(MOUNT / "quietcore-worker/cgroup.pressure"), pressure)
            self.tear_down_to(before)

    def test_all_leaves_out_the_drastic_ones(self):
        self.change(KSM, 1)
        before, cycled = judge.state(), self.times_offline(3)
        paths = [RCU_NORMAL, KHUGEPAGED, COMPACTION, KSM]
        self.quietcore(*SETUP, "--tune", "all")
        self.assertEqual(list(map(judge.read, paths)), ["1", "86400000", "20", "1"])
        self.assertEqual(self.times_offline(3), cycled)
        self.assert_isolated({3})
        self.quietcore(*SETUP, "--tune", "compaction,ksm")
        self.assertEqual(list(map(judge.read, paths)), ["1", "86400000", "0", "0"])
        self.tear_down_to(before)

    def test_cycling_spares_a_cpu_in_use_and_loses_no_pin(self):
        for cpus in ({3}, {2}, {1, 3}):
            self.sleeper(cpus)
        self.change(movable_irqs()[1], 3)
        before, cycled = judge.state(), [self.times_offline(cpu) for cpu in (2, 3)]
        spec = "[machine]\ntune = cycle-cpus\n[partition a]\ncpus = 3\n"
        self.apply(spec)
        self.apply(f"{spec}[partition b]\ncpus = 2\n")
        self.quietcore("repair")
        self.assertEqual([self.times_offline(cpu) - 1 for cpu in (2, 3)], cycled)
        self.assert_isolated({2, 3})
        self.tear_down_to(before)

    def test_teardown_leaves_offline_a_cycled_cpu_that_someone_else_took(self):
        self.quietcore(*SETUP, "--tune", "cycle-cpus")
        self.offline(3)
        self.quietcore("teardown")
        self.assertEqual(judge.read(CPUS / "cpu3/online"), "0")


class StandIns(MachineCase):
    """No guest has a cpufreq driver, so plain files stand in for one's."""

    def test_turbo_goes_off_only_when_named(self):
        boost = CPUS / "cpufreq/boost"
        self.assertIn("skipped turbo", self.quietcore(*SETUP, "--tune", "turbo").stderr)
        self.quietcore("teardown")
        self.mount("-t", "tmpfs", "none", boost.parent)
        write(boost, 1)
        self.quietcore(*SETUP, "--tune", "all")
        self.assertEqual(judge.read(boost), "1")
        self.assertNotIn("skipped turbo", self.quietcore(*SETUP, "--tune", "turbo").stderr)
        self.assertEqual(judge.read(boost), "0")
        self.quietcore("teardown")
        self.assertEqual(judge.read(boost), "1")

    def stand_in_cpufreq(self):
        real, cpu = Path("/run/real-cpu3"), CPUS / "cpu3"
        real.mkdir(exist_ok=True)
        self.mount("--bind", cpu, real)
        self.mount("--make-private", "-t", "tmpfs", "none", cpu)
        for entry in real.iterdir():
            (cpu / entry.name).symlink_to(entry)
        (cpu / "cpufreq").mkdir()
        governor = cpu / "cpufreq/scaling_governor"
        preference = cpu / "cpufreq/energy_performance_preference"
        write(governor, "powersave")
        write(preference, "balance_power")
        return governor, preference

    def test_a_governor_that_cannot_be_read_for_a_while_is_still_owed(self):
        governor, _ = self.stand_in_cpufreq()
        self.quietcore(*SETUP, "--tune", "governor")
        away = governor.rename(governor.with_name("away"))
        governor.mkdir()  # reading fails, as it does while the CPU is offline
        self.quietcore(*SETUP, "--tune", "stat-interval")
        self.assertIn("bring that online", self.quietcore("teardown", status=1).stderr)
        governor.rmdir()
        away.rename(governor)
        self.quietcore("teardown")
        self.assertEqual(judge.read(governor), "powersave")

    def test_the_energy_preference_comes_back_after_the_governor(self):
        governor, preference = self.stand_in_cpufreq()
        self.quietcore(*SETUP, "--tune", "governor")
        write(preference, "performance")  # as the driver does under that governor
        changes = " ".join(self.json("teardown")["restored"]["changes"])
        self.assertEqual(list(map(judge.read, (governor, preference))),
                         ["powersave", "balance_power"])
        self.assertLess(changes.index(governor.name), changes.index(preference.name))


class Disturbances(MachineCase):
    def loop(self):
        process = self.start(PROGRAM, "run", "--exec", "--", "sh", "-c",
                             "echo; while :; do :; done")
        process.stdout.readline()
        time.sleep(2)
        return process

    def fewest_during(self, action, loop):
        """Of three tries, as the kernel disturbs a CPU by itself now and then."""
        counts = []
        while len(counts) < 3 and 0 not in counts:
            before = disturbances.totals(loop.pid, 3)
            action()
            counts.append(disturbances.besides_the_tick(disturbances.totals(loop.pid, 3) - before))
        return min(counts)

    def test_a_container_that_starts_elsewhere_sends_no_ipi_under_rcu_normal(self):
        def start_containers():
            for _ in range(5):
                self.call("unshare", "--mount", "true")
        self.quietcore(*SETUP)
        loop = self.loop()
        self.assertGreaterEqual(self.fewest_during(start_containers, loop), 5)
        self.quietcore(*SETUP, "--tune", "rcu-normal")
        self.assertLess(self.fewest_during(start_containers, loop), 5)

    def test_our_own_commands_cause_none(self):
        spec = "[machine]\ntune = all, cycle-cpus\n[partition worker]\ncpus = 3\n"
        self.apply(spec)
        loop = self.loop()
        for words in (["status"], ["status", "--config", "spec"], ["repair"], ["apply", "spec"],
                      ["plan"], ["doctor"]):
            self.assertEqual(self.fewest_during(lambda: self.quietcore(*words), loop), 0, words)

        def keep_repairs():
            write(STAT_INTERVAL, 119)
            self.eventually(lambda: judge.read(STAT_INTERVAL) == "120", "a repair")
        keep = self.start(PROGRAM, "keep", "spec")
        self.assertEqual(self.fewest_during(keep_repairs, loop), 0)
        self.assertIsNone(keep.poll())
