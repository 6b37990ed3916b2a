"""Real Podman, Docker and libvirt, in the guest that has them. Nothing here knows of quietcore."""
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from guest import judge
from guest.engines import ENGINE, PIPE, places
from guest.programs import FOLDER, UNITS, Program, call, put, systemctl, until

needs_engines = unittest.skipUnless(shutil.which("virsh") and shutil.which("docker"),
                                    "it needs the guest that has Docker and libvirt")
IMAGE = "localhost/box"
DOMAIN = """<domain type='qemu'><name>{name}</name><memory unit='MiB'>32</memory>
<vcpu current='{current}'>{vcpus}</vcpu>
<os><type arch='x86_64' machine='pc'>hvm</type></os>{more}
<devices><memballoon model='none'/><controller type='usb' model='none'/>{devices}</devices>
</domain>"""
HUGE = "<memoryBacking><hugepages/></memoryBacking>"


def must(*command):
    done = call(*command)
    if done.returncode:
        raise AssertionError(f"{command}: {done.stderr}")
    return done.stdout.strip()


def prepare_engine(engine):
    """Starts it, and gives it an image of BusyBox."""
    if engine == "docker":
        put(Path("/etc/docker/daemon.json"),
            '{"iptables": false, "ip6tables": false, "bridge": "none"}')
        must("systemctl", "start", "docker")
    if call(engine, "image", "inspect", IMAGE).returncode == 0:
        return
    root = Path("/var/tmp/box")
    if not root.exists():
        (root / "bin").mkdir(parents=True)
        shutil.copy("/usr/bin/busybox", root / "bin")
        for tool in ("sh", "sleep", "grep"):
            (root / "bin" / tool).symlink_to("busybox")
    subprocess.run(f"tar -C {root} -c . | {engine} import - {IMAGE}", shell=True, check=True,
                   capture_output=True)


def run_container(engine, name, *options, command=("/bin/sleep", "9999")):
    must(engine, "run", "--detach", "--name", name, "--network", "none", "--stop-signal", "KILL",
         *options, IMAGE, *command)
    return container_pid(engine, name)


def run_engine_container(engine, name, *threads):
    return run_container(engine, name, "-v", "/opt/quietcore:/opt/quietcore", "-v",
                         f"{PIPE}:{PIPE}",
                         command=(ENGINE, PIPE, *threads))


def container_pid(engine, name):
    return int(call(engine, "container", "inspect", "--format", "{{.State.Pid}}",
                    name).stdout.strip() or 0)


def make_quadlet(name):
    """The guest has masked systemd's generators, so this runs Quadlet's."""
    put(Path(f"/etc/containers/systemd/{name}.container"), "[Container]", f"Image={IMAGE}",
        "Network=none", "Exec=/bin/sleep 9999", "StopSignal=KILL")
    must("/usr/lib/systemd/system-generators/podman-system-generator", UNITS)


def prepare_libvirt():
    if not os.path.ismount("/dev/hugepages"):
        os.makedirs("/dev/hugepages", exist_ok=True)
        must("mount", "-t", "hugetlbfs", "none", "/dev/hugepages")
    must("systemctl", "start", "libvirtd.socket", "virtlogd.socket")


def define_vm(name, vcpus=2, current=None, more="", devices=""):
    prepare_libvirt()
    Path("/tmp/domain.xml").write_text(DOMAIN.format(
        name=name, vcpus=vcpus, current=current or vcpus, more=more, devices=devices))
    must("virsh", "define", "/tmp/domain.xml")


def remove_vm(name):
    call("virsh", "destroy", name)
    call("virsh", "undefine", name)


def vm_pid(name):
    return int(judge.read(f"/run/libvirt/qemu/{name}.pid") or 0)


def vm_places(name):
    """Those of its vCPUs in order, and that of QEMU's main thread."""
    threads = places(vm_pid(name))
    return ([threads[thread] for thread in sorted(threads) if thread.startswith("CPU ")],
            os.sched_getaffinity(vm_pid(name)) if threads else None)


class DockerContainer(Program):
    """For the twin test. Each start makes it anew."""
    name = "boxed"
    stages = {"start", "idle", "reload", "signal", "stop"}
    script = f"""trap 'echo got USR1 >>{FOLDER}/boxed.log' USR1
trap 'sleep 2; echo flushed >>{FOLDER}/boxed.log; exit 7' TERM
while :; do sleep 999 & wait; done"""

    def units(self):
        return []

    def install(self):
        prepare_engine("docker")

    def answer(self):
        return container_pid("docker", self.name)

    def start(self):
        run_container("docker", self.name, "--stop-signal", "TERM", "--memory", "300m", "--cpus",
                      "4",
                      "-v", f"{FOLDER}:{FOLDER}", command=("/bin/sh", "-c", self.script))
        return {}

    def reload(self):
        return {"exit status": call("docker", "exec", self.name, "/bin/sleep", "0").returncode}

    def signal(self):
        return {"exit status of kill": call("docker", "kill", "-s", "USR1", self.name).returncode,
                "delivered": bool(until(lambda: judge.read(self.log)))}

    def halt(self):
        return {"exit status": call("docker", "stop", self.name).returncode,
                "init ended with": call("docker", "wait", self.name).stdout,
                "removed": call("docker", "rm", self.name).returncode}

    def clear(self):
        call("docker", "rm", "--force", self.name)


class VirtualMachine(Program):
    """For the twin test."""
    name = "machine"
    hot = "CPU 0/TCG"
    stages = {"start", "idle", "reload", "signal", "stop"}

    def units(self):
        return []

    def install(self):
        define_vm(self.name, 1)
        must("systemctl", "start", "systemd-machined", "machine.slice")

    def uninstall(self):
        remove_vm(self.name)

    def virsh(self, verb, *words):
        return {f"exit status of {verb}": call("virsh", verb, self.name, *words).returncode}

    def answer(self):
        return call("virsh", "domstate",
                    self.name).stdout.strip() == "running" and vm_pid(self.name)

    def start(self):
        return self.virsh("start")

    def reload(self):
        return {**self.virsh("reset"), **self.virsh("vcpuinfo"),
                **self.virsh("cpu-stats", "--total")}

    def signal(self):
        return {**self.virsh("suspend"), **self.virsh("resume")}

    def halt(self):
        return self.virsh("destroy")

    def clear(self):
        self.virsh("destroy")
        systemctl("reset-failed")
