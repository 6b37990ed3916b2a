"""A program fares the same with quietcore as without, by every way in and every way out."""
import unittest

from guest import judge, programs
from guest.hosting import DockerContainer, VirtualMachine, needs_engines
from guest.machine import NESTS, SLICES
from guest.programs import (Command, Container, Delegating, Mixed, Nginx, Pinned, PinnedHigh,
                            Postgres, Redis, Scope, Sliced, Slow, Waiting, Watched, Wrapped,
                            WrappedPostgres)
from guest.twin import (EXIT, LIFE, PACKAGES, VISIT, AdoptKey, AdoptPid, AdoptUnit, ContainerKey,
                        Drop, FailedChange, RemovePackage, Rename, Restart, Rollback, Run, Slice,
                        StopService, Teardown, Threads, TwinCase, Units, UnitsRestarted, VmKey, Way,
                        clear, perform, settled_state, with_all_keys)
from support import PROGRAM

needs_homes = unittest.skipUnless(SLICES and NESTS, "it needs systemd, cgroup v2 and Linux 6.12")
needs_package = unittest.skipUnless(PACKAGES, "only a package built on Debian 12 fits the guest")


@needs_homes
class Core(TwinCase):
    def test_adopted_units_reload_take_signals_and_stop_in_their_own_time(self):
        self.twin(VISIT, AdoptUnit(Slow), AdoptUnit(Delegating), AdoptUnit(Scope))

    def test_teardown_stops_no_unit_that_has_yet_to_restart(self):
        self.twin(["start", "enter", "leave"], Units(Slow, Waiting, Wrapped))

    def test_a_service_keeps_its_limits_after_teardown(self):
        self.twin(["start", "enter", "leave", "churn"], UnitsRestarted(Slow))


@needs_homes
class SmallUnits(TwinCase):
    def test_units_restarted(self):
        self.twin(LIFE, UnitsRestarted(Slow, Delegating), UnitsRestarted(Wrapped))

    def test_units_not_yet_restarted(self):
        self.twin(["start", "enter", "churn", "reload", "signal", "crash", "stop"],
                  Units(Slow, Delegating, Wrapped, Waiting))

    def test_adopt_by_unit(self):
        self.twin(LIFE, AdoptUnit(Slow), AdoptUnit(Delegating), AdoptUnit(Wrapped))

    def test_adopt_in_a_spec_threads_and_slice(self):
        self.twin(LIFE, AdoptKey(Slow), AdoptKey(Delegating), AdoptKey(Scope), AdoptKey(Waiting),
                  Threads(Mixed), Slice(Sliced))

    def test_adopt_by_pid(self):
        self.twin([*VISIT, "start"], AdoptPid(Slow), AdoptPid(Delegating), AdoptPid(Scope))

    def test_run(self):
        self.twin(["start", "enter", "signal", "stop", "start", "leave", "signal", "stop"],
                  Run(Command))


@needs_homes
class Affinity(TwinCase):
    CYCLE = ["start", "enter", "restart", "leave"]

    def test_a_unit_gets_the_cpus_that_it_asks_for(self):
        self.twin(self.CYCLE, UnitsRestarted(Pinned, cores=1))

    def test_a_unit_can_reload_and_stop_before_it_has_moved(self):
        self.twin(["start", "enter", "reload", "stop"], Units(Pinned, cores=1))

    def test_an_adopted_unit_gets_the_cpus_that_it_asks_for(self):
        self.twin(self.CYCLE, AdoptUnit(Pinned, cores=1))

    def test_the_cpus_that_another_unit_asks_for_are_not_chosen(self):
        self.twin(self.CYCLE, UnitsRestarted(Slow, cores=1), Way(PinnedHigh))


@needs_homes
class Refusals(TwinCase):
    def running(self, *kinds):
        self.cohort = [kind() for kind in kinds]
        programs.install(*self.cohort)
        self.undo += [*(program.uninstall for program in self.cohort), lambda: clear(self.cohort)]
        perform(self.cohort, "start")
        self.before = perform(self.cohort, "idle"), settled_state()
        return self.cohort

    def assert_nothing_changed(self):
        self.assertEqual(judge.differences(self.before[1]), [])
        self.assertEqual(perform(self.cohort, "idle"), self.before[0])

    def assert_refused(self, words, pattern):
        done = self.quietcore(*words, status=None)
        self.assertIn(done.returncode, (1, 2), f"{words}\n{done.stdout}")
        self.assertIn("Nothing was changed", done.stderr)
        self.assertRegex(done.stderr, pattern)

    def test_threads_where_a_child_cgroup_would_do_harm(self):
        self.undo.append(lambda: self.systemctl("stop", "systemd-oomd.socket", "systemd-oomd"))
        self.systemctl("start", "systemd-oomd")
        for program in self.running(Slow, Delegating, Watched, Scope):
            self.assert_refused(["adopt", "--unit", program.unit, "--threads", "hot"],
                                "(?i)adopt|without")
        self.assert_nothing_changed()

    def test_a_process_that_shares_its_cgroup(self):
        command, slow = self.running(Command, Slow)
        for pid in (command.pid, programs.tree_of(slow.pid)[1]):
            self.assert_refused(["adopt", pid], r"\.service")
        self.assert_nothing_changed()

    def test_cpus_that_would_keep_a_unit_from_starting(self):
        self.running(Pinned)
        for keys in ("cpus = 6-7\nunits = pinned", "cpus = 6-7\nadopt = pinned", "cpus = 2-3"):
            self.assert_refused(["apply", self.write("spec", f"[partition a]\n{keys}\n")],
                                "CPUAffinity")
        self.assert_nothing_changed()

    def test_run_that_would_escape_the_limits_of_its_unit(self):
        self.quietcore("setup")
        for limit in ("MemoryMax=100M", "CPUQuota=400%"):
            run = ["systemd-run", "--scope", "--quiet", "-p", limit, PROGRAM, "run"]
            self.assertIn("--leave-cgroup", self.call(*run, "true", status=125).stderr)
        self.call(*run, "--leave-cgroup", "true")


@needs_homes
class WaysOut(TwinCase):
    def every_home(self, out):
        self.twin(EXIT, UnitsRestarted(Slow), Units(Wrapped, Waiting), AdoptKey(Delegating),
                  Threads(Mixed), Slice(Sliced), Run(Command), out=out)

    def test_teardown(self):
        self.every_home(Teardown)

    def test_dropped(self):
        self.every_home(Drop)

    def test_renamed(self):
        self.every_home(Rename)

    def test_rolled_back(self):
        self.every_home(Rollback)

    def test_a_failed_change(self):
        self.every_home(FailedChange)

    @needs_package
    def test_the_service_is_stopped(self):
        self.every_home(StopService)

    @needs_package
    def test_the_package_is_removed(self):
        self.every_home(RemovePackage)


@needs_homes
class Servers(TwinCase):
    def test_units_restarted(self):
        self.twin(LIFE, UnitsRestarted(Nginx), UnitsRestarted(Redis),
                  UnitsRestarted(WrappedPostgres))

    def test_units_not_yet_restarted(self):
        self.twin(EXIT, Units(Nginx, Redis, WrappedPostgres))

    def test_adopt_by_unit(self):
        self.twin(LIFE, AdoptUnit(Nginx), AdoptKey(Redis), AdoptUnit(WrappedPostgres))

    def test_adopt_by_pid(self):
        self.twin(VISIT, AdoptPid(Nginx), AdoptPid(Redis), AdoptPid(Postgres))

    def test_threads(self):
        self.twin(LIFE, Threads(Nginx), Threads(Redis))


@needs_homes
class Containers(TwinCase):
    CYCLE = ["start", "enter", "reload", "signal", "churn"]

    def test_adopt_by_pid(self):
        self.twin([*self.CYCLE, "stop"], AdoptPid(Container))

    def test_adopted_and_torn_down(self):
        self.twin(EXIT, AdoptPid(Container))

    def test_slice(self):
        self.twin([*self.CYCLE, "leave", "stop"], Slice(Container))


@needs_homes
class AllKeys(TwinCase):
    """With a rule, huge pages and no swap."""

    def test_small_units(self):
        self.twin(LIFE,
                  *map(with_all_keys, [UnitsRestarted(Slow), AdoptKey(Delegating), Threads(Mixed)]))

    def test_redis_a_scope_and_a_slice(self):
        self.twin(LIFE, *map(with_all_keys, [AdoptKey(Redis), AdoptKey(Scope), Slice(Sliced)]))

    def test_ways_out(self):
        for out in (Drop, Rename, FailedChange):
            self.twin(EXIT, *map(with_all_keys, [UnitsRestarted(Slow), AdoptKey(Delegating)]),
                      out=out)


@needs_engines
class Hosted(TwinCase):
    CYCLE = ["start", "enter", "reload", "signal", "churn", "stop", "start", "leave", "stop"]

    def test_docker_and_libvirt(self):
        self.twin(self.CYCLE, ContainerKey(DockerContainer), VmKey(VirtualMachine))


@needs_homes
class Controls(TwinCase):
    """With no way in, the twins agree. So a difference elsewhere is quietcore's doing."""

    def test_small_units(self):
        self.twin(LIFE, Restart(Slow, Wrapped, Command, Pinned),
                  Way(Delegating, Mixed, Sliced, Scope, Waiting, PinnedHigh))

    def test_servers(self):
        self.twin(LIFE, Restart(Nginx, WrappedPostgres), Way(Redis))

    def test_a_container(self):
        self.twin(Containers.CYCLE + ["stop"], Way(Container))
