"""Containers and virtual machines by name, and one spec for all that a machine may need."""
import os
import pickle
import shutil
from pathlib import Path

from guest import judge
from guest.engines import ENGINE, OTHER, PIPE, EngineCase, places
from guest.hosting import (HUGE, container_pid, define_vm, make_quadlet, must, needs_engines,
                           prepare_engine, prepare_libvirt, remove_vm, run_container,
                           run_engine_container, vm_pid, vm_places)
from guest.programs import UNITS, call, put
from guest.test_resources import irq_cpus, pools
from guest.twin import settled_state
from support import ROOT, cpus_of

ALL = set(range(8))
EXAMPLES = ROOT / "docs/examples"


@needs_engines
class Containers(EngineCase):
    def use(self, engine, *names):
        prepare_engine(engine)
        self.undo.append(lambda: call(engine, "rm", "--force", *names))

    def assert_alone_on(self, pid, cpus):
        self.assert_soon(lambda: (cpus_of(pid), cpus_of(1)), (cpus, ALL - cpus))

    def follow_the_name(self, engine):
        self.use(engine, "web", "other")
        other = run_container(engine, "other")
        pid = run_container(engine, "web")
        before = settled_state()
        self.quietcore("adopt", "--container", "web", "--cpus", "6-7")
        self.assert_alone_on(pid, {6, 7})
        self.assertEqual(container_pid(engine, "web"), pid)
        self.assertIn("6-7", must(engine, "exec", "web", "/bin/grep", "Cpus_allowed_list",
                                  "/proc/self/status"))
        result = self.json("explain", "--container", "web", "--duration", "200ms")
        self.assertEqual([thread["tid"] for thread in result["series"]], [pid])
        self.quietcore("teardown")
        self.assert_restored_soon(before)
        self.apply("[partition a]\ncpus = 6-7\ncontainer = web\n")
        must(engine, "restart", "web")
        self.assert_alone_on(container_pid(engine, "web"), {6, 7})
        must(engine, "rm", "--force", "web")
        self.assert_soon(lambda: cpus_of(1), ALL)
        self.assertIn("container web is not running", self.json("status")["remarks"][0])
        self.assert_alone_on(run_container(engine, "web"), {6, 7})
        self.assertEqual(cpus_of(other), ALL - {6, 7})
        self.assert_soon(lambda: self.json("status", "--config", "spec", status=None)["problems"],
                         [])
        self.assert_holds_for_anyone()
        # A successor starts under the name; then the first takes it back, which no event tells.
        self.undo.append(lambda: call(engine, "rm", "--force", "old"))
        first = container_pid(engine, "web")
        must(engine, "rename", "web", "old")
        second = run_container(engine, "web")
        self.assert_alone_on(second, {6, 7})
        self.assertEqual(cpus_of(first), ALL - {6, 7})
        must(engine, "rm", "--force", "other")
        must(engine, "rename", "web", "other")
        must(engine, "rename", "old", "web")
        self.quietcore("repair")
        self.assert_alone_on(first, {6, 7})
        self.assertEqual(cpus_of(second), ALL - {6, 7})

    def test_podman(self):
        self.follow_the_name("podman")

    def test_docker(self):
        self.follow_the_name("docker")

    def test_rules_hold_in_a_container_that_starts_later(self):
        self.use("podman", "late")
        self.make_pipe()
        self.apply("[partition a]\ncpus = 6-7\ncontainer = late\nswap = no\n"
                   "[threads hot]\nmatch = hot\ncpus = each\nfifo = 10\n")
        pid = run_engine_container("podman", "late", "hot")
        self.assert_places(pid, hot=({6}, 10), engine=({7}, OTHER))
        self.assert_soon(lambda: self.json("status", status=None)["holds"], True)
        limit = Path("/sys/fs/cgroup" + self.partitions()["a"]["cgroup"]) / "memory.swap.max"
        self.systemctl("daemon-reload")
        self.assertEqual(judge.read(limit), "0")
        self.quietcore("teardown")
        self.assertEqual(judge.read(limit), "max")
        self.assert_places(pid, hot=(ALL, OTHER), engine=(ALL, OTHER))

    def test_quadlet(self):
        prepare_engine("podman")
        make_quadlet("quad")
        self.undo.append(lambda: self.systemctl("stop", "quad"))
        self.systemctl("start", "quad")
        for name in ("quad", "systemd-quad", "quad.container"):
            self.apply(f"[partition a]\ncpus = 6-7\ncontainer = {name}\n")
            self.assertEqual(self.partitions()["a"]["adopted"]["unit"], "quad.service")
        self.systemctl("restart", "quad")
        self.assert_alone_on(container_pid("podman", "systemd-quad"), {6, 7})

    def test_a_name_is_one_containers_and_only_a_name(self):
        for engine in ("podman", "docker"):
            self.use(engine, "twin")
            pid = run_container(engine, "twin")
        self.refused(["adopt", "--container", "twin"], "podman:twin or docker:twin")
        start_of_id = must("docker", "inspect", "--format", "{{.Id}}", "twin")[:2]
        self.refused(["adopt", "--container", start_of_id], "is not running")
        for name in ("a;touch hacked", "$(touch hacked)", "--help"):
            self.refused(["adopt", f"--container={name}"], "not the name of one container")
        self.refused(["adopt", "--vm", "$(touch hacked)"], "is not running")
        self.assertFalse((self.folder / "hacked").exists())
        self.quietcore("adopt", "--container", "docker:twin")
        self.assertEqual(cpus_of(pid), {6, 7})


@needs_engines
class VirtualMachines(EngineCase):
    def start_vm(self, name, *how, **more):
        define_vm(name, *how, **more)
        self.undo.append(lambda: remove_vm(name))
        must("virsh", "start", name)

    def test_each_vcpu_gets_a_cpu_and_the_emulator_stays_outside(self):
        self.start_vm("my vm-1", 3)
        before = settled_state()
        self.refused(["adopt", "--vm", "my vm-1", "--cores", 1], "has 3 vCPUs")
        self.quietcore("adopt", "--vm", "my vm-1")
        self.assertEqual(vm_places("my vm-1"), ([({4}, 0), ({6}, 0), ({7}, 0)], {0, 1, 2, 3}))
        status = self.json("status")
        self.assertEqual((status["holds"], status["partitions"][0]["home"]), (True, "in-place"))
        for target in (["--vm", "my vm-1"], ["--in", "my_vm-1"]):
            result = self.json("explain", *target, "--duration", "200ms")
            self.assertCountEqual([thread["name"] for thread in result["series"]],
                                  ["CPU 0/TCG", "CPU 1/TCG", "CPU 2/TCG"])
        self.systemctl("daemon-reload")
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def test_the_example_from_before_the_guest_starts(self):
        define_vm("plant", more=HUGE)
        self.undo.append(lambda: remove_vm("plant"))
        self.quietcore("apply", EXAMPLES / "vm.conf")
        fixes = {found["check"]: found["fix"] for found in self.json("doctor")["findings"]}
        self.assertIn("Start virtual machine plant", fixes["partition"])
        for _ in range(2):
            must("virsh", "start", "plant")
            self.assert_soon(lambda: vm_places("plant"), ([({6}, 1), ({7}, 1)], set(range(6))))
            self.assert_soon(lambda: self.json("status", status=None)["holds"], True)
            must("virsh", "destroy", "plant")
            self.assert_soon(lambda: cpus_of(1), ALL)
        self.quietcore("teardown")
        self.assertEqual(pools(), [0, 0])

    def test_vcpus_that_are_added(self):
        self.start_vm("growing", 3, current=1, more="<features><acpi/></features>")
        self.quietcore("adopt", "--vm", "growing", "--node", 1)
        must("virsh", "setvcpus", "growing", 2, "--live")
        self.assert_soon(lambda: vm_places("growing")[0], [({6}, 0), ({7}, 0)])
        must("virsh", "setvcpus", "growing", 3, "--live")
        self.assert_soon(lambda: vm_places("growing")[0], [({6}, 0), ({7}, 0), (set(range(6)), 0)])
        self.assertIn("too few CPUs for the vCPUs", self.json("status", status=3)["problems"][0])

    def test_libvirts_own_pins_are_kept(self):
        pins = "<cputune><vcpupin vcpu='0' cpuset='7'/><vcpupin vcpu='1' cpuset='6'/></cputune>"
        self.start_vm("pinned", more=pins)
        before = settled_state()
        self.quietcore("adopt", "--vm", "pinned", "--cpus", "6-7", "--fifo", 2)
        self.assertEqual(vm_places("pinned"), ([({7}, 2), ({6}, 2)], set(range(6))))
        self.quietcore("teardown")
        self.assert_restored_soon(before)

    def test_a_vhost_thread(self):
        self.start_vm("netted", 1, devices="<vsock model='virtio'><cid auto='yes'/></vsock>")
        name = f"vhost-{vm_pid('netted')}"
        before = settled_state()
        rule = "[threads net]\nin = {}\nmatch = vhost-*\nkernel = yes\nfifo = 4\n"
        self.apply("[partition a]\ncpus = 7\nvm = netted\n" + rule.format("a"))
        self.assertEqual(places(vm_pid("netted"))[name], (set(range(7)), 4))
        self.apply("[partition a]\ncpus = 7\nvm = netted\n[partition b]\ncpus = 6\nvm = netted\n"
                   "threads = vhost-*\n" + rule.format("b"))
        self.assertEqual(places(vm_pid("netted"))[name], ({6}, 4))
        self.quietcore("teardown")
        self.assert_restored_soon(before)


@needs_engines
class Trading(EngineCase):
    def test_the_example(self):
        pid = self.engine_service("match-1", "match-2", "log")
        before = settled_state()
        self.quietcore("apply", EXAMPLES / "trading.conf")
        self.assert_places(pid, match_1=({6}, 80), match_2=({4}, 80), log=({5, 7}, 0),
                           engine=({5, 7}, 0))
        self.assertEqual((irq_cpus("eth0"), pools()), ([{3}, {2}, {3}], [0, 32]))
        self.assertIn("priorities", self.json("doctor")["fine"])
        self.quietcore("teardown")
        self.assert_restored_soon(before)


EVERYTHING = """[partition engine]
cpus = 5-7
irqs = eth0
adopt = engine.service
hugepages = 32M
swap = no
[threads first]
in = engine
match = match-1
cpus = each
fifo = 80
[threads second]
in = engine
match = rx
cpus = each
fifo = 70
[partition web]
cpus = 4
container = web
[partition plant]
cpus = 2-3
vm = plant
"""


class Everything(EngineCase):
    def assert_all_in_place(self):
        self.assert_places(self.main_pid("engine"), match_1=({6}, 80), rx=({7}, 70),
                           engine=({5}, 0))
        self.assert_soon(lambda: irq_cpus("eth0"), [{5}, {7}, {6}])
        self.assertEqual(pools(), [0, 16])
        self.assert_soon(lambda: cpus_of(container_pid("docker", "web")), {4})
        self.assert_soon(lambda: vm_places("plant"), ([({2}, 0), ({3}, 0)], {0, 1}))
        self.assert_soon(lambda: self.json("status", "--config", "/etc/quietcore.conf",
                                           status=None)["problems"], [])
        self.assert_holds_for_anyone()
        self.assertEqual(cpus_of(1), {0, 1})


@needs_engines
class BeforeReboot(Everything):
    def tearDown(self):
        """It all stays up, so that shutting down is tested too."""

    def test_one_spec_holds_through_restarts(self):
        shutil.copy(ROOT / "lib/libcgroup.so.2", "/usr/lib/x86_64-linux-gnu")
        self.call("dpkg", "-i", "--ignore-depends=libcgroup2", *(ROOT / "build").glob("*.deb"))
        put(UNITS / "engine.service", "[Service]", f"ExecStartPre=-/usr/bin/mkfifo {PIPE}",
            f"ExecStart={ENGINE} {PIPE} match-1 rx", "[Install]", "WantedBy=multi-user.target")
        prepare_engine("docker")
        run_container("docker", "web", "--restart", "always")
        define_vm("plant")
        must("virsh", "autostart", "plant")
        must("virsh", "start", "plant")
        self.systemctl("enable", "--now", "engine", "docker", "libvirtd")
        Path("/etc/quietcore.conf").write_text(EVERYTHING)
        self.await_threads(lambda: self.main_pid("engine"), ["match-1", "rx"])
        before = settled_state()
        self.systemctl("start", "quietcore")
        self.assert_all_in_place()
        self.systemctl("stop", "quietcore")
        self.assert_restored_soon(before)
        self.systemctl("enable", "--now", "quietcore")
        self.systemctl("restart", "engine")
        must("docker", "rm", "--force", "web")
        run_container("docker", "web", "--restart", "always")
        must("virsh", "destroy", "plant")
        must("virsh", "start", "plant")
        self.assert_all_in_place()
        Path("/var/tmp/before").write_bytes(pickle.dumps(before))


@needs_engines
class AfterReboot(Everything):
    def test_all_is_back_and_teardown_leaves_nothing(self):
        prepare_libvirt()
        self.eventually(lambda: vm_pid("plant"), "the guest started")
        self.assert_all_in_place()
        self.systemctl("stop", "quietcore")
        self.assert_no_placer()
        self.assertEqual(pools(), [0, 0])
        for pid in (self.main_pid("engine"), container_pid("docker", "web"), vm_pid("plant")):
            self.assertEqual(set(map(str, places(pid).values())), {str((ALL, OTHER))})
        # Threads and the engines' cgroups are another boot's, and all else is as it was then.
        before, now = pickle.loads(Path("/var/tmp/before").read_bytes()), settled_state()
        keys = [key for key in before.keys() & now.keys() if key.startswith("/")]
        self.assertEqual({key: now[key] for key in keys if now[key] != before[key]}, {})
        self.assertEqual([key for key in now if "quietcore" in key], [])
        self.assertFalse(os.path.exists("/run/quietcore.json"))
