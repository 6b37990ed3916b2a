"""Programs that must come to no harm: Debian's own services, a container, and small odd units.

A program's stages are its methods start, idle, reload, signal, crash, restart and stop. Each does
what an administrator would, and gives what it noticed. Nothing here knows of quietcore.
"""
import contextlib
import itertools
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from guest import judge, manager
from guest.machine import MOUNT
from support import is_running

FOLDER = Path("/run/programs")
UNITS = Path("/etc/systemd/system")
SCRIPT = "/usr/local/bin/two-processes"
PATIENCE = 30
LIMITS = ["MemoryMax=300M", "CPUQuota=400%", "TasksMax=200"]
# A main process and a worker, which needs GRACE seconds after SIGTERM. Each answers on a pipe.
# Given an exit status, the main process passes SIGTERM on to the worker and waits for it.
TWO_PROCESSES = f"""#!/bin/sh
base={FOLDER}/$1 status=$2
note() {{ echo "$*" >>"$base.log"; }}
serve() {{
    trap "note $1 got USR1" USR1
    exec <>"$base.$1"
    while :; do read -r word && echo "$word $1 $$" >"$base.reply"; done
}}
grep -h Cpus_allowed_list /proc/self/status /proc/1/status >"$base.born"
(
    printf hot >/proc/self/comm
    trap 'trap "" TERM; sleep ${{GRACE:-2}}; note worker flushed; exit' TERM
    serve worker
) &
trap 'note main reloaded' HUP
trap 'note main got TERM; [ "$status" ] && kill $! && wait; exit ${{status:-0}}' TERM
serve main
"""
tokens = map("token{}".format, itertools.count(os.getpid() * 1000000))


def call(*command):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=300, cwd="/", stdin=subprocess.DEVNULL)


def systemctl(*words):
    return call("systemctl", *words).returncode


def until(condition, patience=PATIENCE):
    """The condition's first true value, or its last false one."""
    deadline = time.monotonic() + patience
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return value


def tree_of(pid):
    if not pid or not is_running(pid):
        return []
    children = [int(child) for tid in tids_of(pid)
                for child in judge.read(f"/proc/{pid}/task/{tid}/children").split()]
    return [pid] + [process for child in children for process in tree_of(child)]


def tids_of(pid):
    try:
        return [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def limits_of(pid):
    """The tightest limits on the way up from the cgroup that the process is really in."""
    group = Path(judge.read(f"/proc/{pid}/cgroup").partition("::/")[2])
    limits = {}
    for name in ("memory.max", "cpu.max", "pids.max"):
        values = [judge.read(MOUNT / folder / name).partition(" ")[0]
                  for folder in (group, *group.parents)]
        limits[name] = min((int(value) for value in values if value.isdigit()), default="max")
    return limits


def exchange(port, request, is_complete):
    """A loopback server's reply, or b"" if it gives none."""
    reply = b""
    try:
        with socket.socket() as channel:
            channel.settimeout(PATIENCE)
            channel.connect(("127.0.0.1", port))
            channel.sendall(request)
            while not is_complete(reply):
                if not (part := channel.recv(65536)):
                    return b""
                reply += part
    except OSError:
        return b""
    return reply


def install(*programs):
    """systemd reads a unit when it is first named, so this needs no daemon-reload."""
    manager.mask_idle_units()
    FOLDER.mkdir(exist_ok=True)
    if not os.path.exists(SCRIPT):
        Path(SCRIPT).write_text(TWO_PROCESSES)
        os.chmod(SCRIPT, 0o755)
    for program in programs:
        program.install()
        program.log.write_text("")


def put(path, *lines):
    """An unchanged file keeps its time, or systemd would ask for a daemon-reload."""
    path.parent.mkdir(exist_ok=True)
    if judge.read(path) != "\n".join(lines):
        path.write_text("\n".join(lines) + "\n")


class Program:
    name = ""
    stages = {"start", "idle", "reload", "signal", "crash", "restart", "stop"}
    runs = True
    restarts_itself = True
    hot = "hot"  # The threads that `threads` is to take.
    affinity = None  # What its unit asks for.

    def __init__(self):
        self.unit = f"{self.name}.service"  # It has the processes.
        self.handle = self.unit  # The administrator names this one.
        self.log = FOLDER / f"{self.name}.log"
        self.pid = None

    def units(self):
        return sorted({self.unit, self.handle})

    def common_lines(self):
        return ["[Unit]", "StartLimitIntervalSec=0", "[Service]", *LIMITS,
                "ExecStopPost=+/bin/sh -c 'echo ended: $$SERVICE_RESULT $$EXIT_CODE $$EXIT_STATUS "
                f">>{self.log}'"]

    def install(self):
        put(UNITS / f"{self.unit}.d/limits.conf", *self.common_lines())

    def uninstall(self):
        pass

    def answer(self):
        """Asks the program itself, and gives its main PID if it answers."""
        raise NotImplementedError

    def born_with(self):
        """Its own CPUs and those of PID 1 as it started, if it notes them."""
        return None

    def events(self):
        lines = sorted(judge.read(self.log).splitlines())
        self.log.write_text("")
        return lines

    def look(self):
        before, self.pid = self.pid, self.answer()
        seen = {"answers": bool(self.pid), "events": self.events()}
        seen.update({unit: manager.state_of(unit) for unit in self.units()})
        if self.pid:
            seen["same main PID"] = self.pid == before
            seen.update(limits_of(self.pid))
            if self.affinity:
                seen["CPUs"] = sorted(os.sched_getaffinity(self.pid))
        return seen

    def await_answer(self, status):
        if status == 0 and self.runs:
            until(self.answer)
        return {"exit status": status}

    def start(self):
        return self.await_answer(systemctl("start", *self.units()))

    def restart(self):
        return self.await_answer(systemctl("restart", *self.units()))

    def idle(self):
        return {}

    def reload(self):
        return {"exit status": systemctl("reload", self.handle)}

    def kill(self, name):
        return {"exit status of kill": systemctl("kill", "-s", name, self.unit)}

    def halt(self):
        return {"exit status": systemctl("stop", *self.units())}

    def stop(self):
        processes = tree_of(self.pid)
        seen = self.halt()
        return {**seen, "survivors": sum(map(is_running, processes))}

    def ended_well(self, seen):
        return seen.get("flushed", True) and not seen["survivors"]

    def has_ended(self):
        return manager.unit_property(self.unit, "ActiveState") in ("failed", "inactive")

    def crash(self):
        processes = tree_of(self.pid)
        if not processes:
            return {"crashed": "it was not running"}
        os.kill(self.pid, signal.SIGKILL)
        until(lambda: not is_running(self.pid))
        if self.restarts_itself:
            seen = {"came back": bool(until(self.answer))}
        else:
            seen = {"ended": until(self.has_ended)}
        # Where it came back by itself, this waits for systemd to finish the job.
        return {**seen, **self.start(), "survivors": sum(map(is_running, processes))}

    def clear(self):
        """Leaves nothing of it, whatever state it is in."""
        for verb, needless in (("stop", {"inactive", "failed"}), ("reset-failed", {"inactive"})):
            if {manager.unit_property(unit, "ActiveState") for unit in self.units()} - needless:
                systemctl(verb, *self.units())


class Slow(Program):
    """Its main process ends at once, and leaves it to systemd to wait for the worker."""
    name = "slow"
    lines = []
    arguments = ""
    replies = None

    def install(self):
        self.make_pipes()
        put(UNITS / self.unit, *self.common_lines(), "Restart=on-failure", "TimeoutStopSec=20",
            f"ExecStart={SCRIPT} {self.name} {self.arguments}",
            "ExecReload=/bin/sh -c 'kill -HUP $$MAINPID'",
            f"ExecStop=/bin/sh -c 'echo ExecStop ran >>{self.log}'", *self.lines)

    def make_pipes(self):
        for role in ("main", "worker", "reply"):
            if not (pipe := FOLDER / f"{self.name}.{role}").exists():
                os.mkfifo(pipe)
        self.replies = open(FOLDER / f"{self.name}.reply", "r+b", buffering=0)

    def ask(self, role):
        token, heard = next(tokens), ""
        try:
            pipe = os.open(FOLDER / f"{self.name}.{role}", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None
        try:
            os.write(pipe, f"{token}\n".encode())
            # The pipe reports an error once its reader has gone.
            poll = select.poll()
            poll.register(pipe, 0)
            poll.register(self.replies, select.POLLIN)
            while self.replies.fileno() in dict(poll.poll(PATIENCE * 1000)):
                heard += self.replies.read(4096).decode()
                if found := re.search(rf"{token} {role} (\d+)\n", heard):
                    return int(found[1])
        except BrokenPipeError:
            pass
        finally:
            os.close(pipe)
        return None

    def answer(self):
        pid = self.ask("main")
        return pid if pid and self.ask("worker") == pid else None

    def born_with(self):
        words = judge.read(FOLDER / f"{self.name}.born").split()
        return [judge.cpu_set(word) for word in words[1::2]]

    def signal(self):
        return self.kill("USR1")

    def ended_well(self, seen):
        return super().ended_well(seen) and "worker flushed" in seen["events"]


class Delegating(Slow):
    name = "delegating"
    lines = ["Delegate=yes"]


class Mixed(Slow):
    """Only its main process gets SIGTERM, and that waits for the worker."""
    name = "mixed"
    lines = ["KillMode=mixed"]
    arguments = "0"


class Watched(Mixed):
    name = "watched"
    lines = [*Mixed.lines, "ManagedOOMMemoryPressure=kill"]


class Sliced(Slow):
    name = "sliced"
    lines = ["Slice=machine.slice"]

    def clear(self):
        super().clear()
        systemctl("stop", "machine.slice")


class Pinned(Slow):
    name = "pinned"
    lines = ["CPUAffinity=2 3"]
    affinity = {2, 3}

    def uninstall(self):
        """Even stopped, it keeps quietcore off its CPUs."""
        (UNITS / self.unit).unlink()


class PinnedHigh(Pinned):
    """It asks for the CPUs that quietcore likes best."""
    name = "pinnedhigh"
    lines = ["CPUAffinity=6 7"]
    affinity = {6, 7}


class Wrapped(Slow):
    """It is started and stopped through a oneshot unit that has no process."""
    name = "wrapped"
    lines = ["[Unit]", "PartOf=wrapper.service", "ReloadPropagatedFrom=wrapper.service",
             "Before=wrapper.service"]

    def __init__(self):
        super().__init__()
        self.handle = "wrapper.service"

    def install(self):
        super().install()
        put(UNITS / self.handle, "[Unit]", f"Wants={self.unit}", "[Service]", "Type=oneshot",
            "RemainAfterExit=yes", "ExecStart=/bin/true", "ExecReload=/bin/true")


class Waiting(Program):
    """It has failed, and waits out RestartSec."""
    name = "waiting"
    stages = {"start", "idle", "stop"}
    runs = False

    def install(self):
        put(UNITS / self.unit, "[Service]", "ExecStart=/bin/false", "Restart=always",
            "RestartSec=1h")

    def answer(self):
        return None

    def start(self):
        seen = super().start()
        until(lambda: manager.unit_property(self.unit, "SubState") == "auto-restart")
        return seen


class Command(Slow):
    """A child of the test, with an exit status of its own."""
    name = "command"
    stages = {"start", "idle", "signal", "restart", "stop"}
    arguments = "7"
    prefix = []
    process = None

    def units(self):
        return []

    def install(self):
        self.make_pipes()

    def start(self):
        self.process = subprocess.Popen([*self.prefix, SCRIPT, self.name, self.arguments], cwd="/",
                                        stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                        start_new_session=True)
        until(lambda: self.answer() or self.process.poll() is not None)
        return {"exit status": self.process.poll()}

    def signal(self):
        self.process.send_signal(signal.SIGUSR1)
        return {"delivered": bool(until(lambda: judge.read(self.log)))}

    def halt(self):
        self.process.terminate()
        return {"exit status": self.process.wait(PATIENCE)}

    def restart(self):
        return {"first ended with": self.halt(), **self.start()}

    def clear(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None


class Scope(Command):
    name = "scoped"
    stages = {"start", "idle", "signal", "stop"}
    arguments = ""
    prefix = ["systemd-run", "--quiet", "--scope", "--unit=scoped",
              *(f"--property={limit}" for limit in LIMITS)]

    def __init__(self):
        super().__init__()
        self.unit = self.handle = "scoped.scope"

    def units(self):
        return [self.unit]

    def signal(self):
        return self.kill("USR1")

    def halt(self):
        return {**Program.halt(self), "main ended with": self.process.wait(PATIENCE)}

    def clear(self):
        Program.clear(self)
        super().clear()


class Container(Slow):
    name = "container"
    stages = {"start", "idle", "reload", "signal", "stop"}
    root = Path("/var/tmp/container")
    pid_file = FOLDER / "container.pid"

    def units(self):
        return []

    def podman(self, *words):
        return call("podman", "--storage-driver", "vfs", "--events-backend", "none", *words)

    def install(self):
        self.make_pipes()
        if not self.root.exists():
            (self.root / "bin").mkdir(parents=True)
            shutil.copy("/usr/bin/busybox", self.root / "bin")
            shutil.copy(SCRIPT, self.root / "bin/program")
            for tool in ("sh", "grep", "sleep", "kill"):
                (self.root / "bin" / tool).symlink_to("busybox")

    def answer(self):
        return super().answer() and int(judge.read(self.pid_file) or 0)

    def born_with(self):
        return None

    def start(self):
        return self.await_answer(self.podman(
            "run", "--detach", "--name", self.name, "--network", "none", "--pidfile", self.pid_file,
            "--memory", "300m", "--cpus", "4", "--pids-limit", "200", "--volume",
            f"{FOLDER}:{FOLDER}", "--rootfs", self.root, "/bin/program", self.name, "7").returncode)

    def reload(self):
        return {"exit status": self.podman("exec", self.name, "/bin/kill", "-HUP", "1").returncode}

    def signal(self):
        return {"exit status of kill": self.podman("kill", "-s", "USR1", self.name).returncode}

    def halt(self):
        seen = {"exit status": self.podman("stop", "--time", PATIENCE, self.name).returncode,
                "init ended with": self.podman("wait", self.name).stdout.strip()}
        self.podman("rm", self.name)
        return seen

    def clear(self):
        if self.answer():
            self.podman("rm", "--force", "--time", "0", self.name)
        systemctl("stop", "machine.slice")


class Nginx(Program):
    name = hot = "nginx"
    restarts_itself = False

    def install(self):
        super().install()
        # Eight workers would only cost time.
        config = Path("/etc/nginx/nginx.conf")
        config.write_text(config.read_text().replace("processes auto", "processes 2"))
        put(Path("/etc/nginx/sites-enabled/default"),
            "server { listen 127.0.0.1:80; root /var/www/html; return 200 served; }")

    def answer(self):
        served = exchange(80, b"GET / HTTP/1.0\r\n\r\n", lambda reply: reply.endswith(b"served"))
        return served and int(judge.read("/run/nginx.pid") or 0) or None

    def await_answer(self, status):
        seen = super().await_answer(status)
        until(lambda: status or len(tree_of(self.answer())) == 3)
        return seen

    def reload(self):
        old = set(tree_of(self.pid)[1:])
        seen = super().reload()
        return {**seen, "new workers": until(lambda: not old & set(tree_of(self.pid)))}

    def signal(self):
        log = Path("/var/log/nginx/access.log")
        log.unlink(missing_ok=True)
        return {**self.kill("USR1"), "log reopened": until(log.exists)}


class Redis(Program):
    name = hot = "redis-server"
    stages = Program.stages - {"reload"}

    def answer(self):
        reply = exchange(6379, b"INFO server\r\nPING\r\n", lambda text: text.endswith(b"PONG\r\n")
                         or b"-LOADING" in text)
        found = reply.endswith(b"PONG\r\n") and re.search(rb"process_id:(\d+)", reply)
        return int(found[1]) if found else None

    def signal(self):
        """Redis shows no sign of any harmless signal but this."""
        seen = self.kill("STOP")
        if self.pid:
            seen["delivered"] = until(lambda: ") T " in judge.read(f"/proc/{self.pid}/stat"))
            os.kill(self.pid, signal.SIGCONT)
        return seen

    def halt(self):
        token = next(tokens).encode()
        exchange(6379, b"SET key %s\r\n" % token, bool)
        seen, dump = super().halt(), Path("/var/lib/redis/dump.rdb")
        return {**seen, "flushed": dump.exists() and token in dump.read_bytes()}


class Postgres(Program):
    name = hot = "postgres"
    restarts_itself = False

    def __init__(self):
        super().__init__()
        self.version = os.listdir("/etc/postgresql")[0]
        self.unit = self.handle = f"postgresql@{self.version}-main.service"
        self.data = Path(f"/var/lib/postgresql/{self.version}/main")

    def install(self):
        put(UNITS / f"{self.unit}.d/limits.conf", *self.common_lines())
        config = Path(f"/etc/postgresql/{self.version}/main")
        put(config / "pg_hba.conf", "local all all trust", "host all all 127.0.0.1/32 trust")
        put(config / "conf.d/quick.conf", "fsync = off", "shared_buffers = 8MB", "ssl = off",
            "autovacuum = off")

    def query(self, text):
        login = struct.pack("!I", 3 << 16) + b"user\0postgres\0\0"
        query = f"select '<' || {text} || '>'\0".encode()
        request = (struct.pack("!I", len(login) + 4) + login
                   + b"Q" + struct.pack("!I", len(query) + 4) + query)
        reply = exchange(5432, request, lambda reply: b"SELECT 1\0" in reply)
        return reply and re.findall(rb"<([^<>]*)>", reply)[-1]

    def answer(self):
        if not self.query("1"):
            return None
        return int(judge.read(self.data / "postmaster.pid").split()[0])

    def rereading(self, action):
        def loaded():
            return self.query("pg_conf_load_time()")
        before, seen = loaded(), action()
        return {**seen, "configuration read": bool(before) and until(lambda: loaded() != before)}

    def reload(self):
        return self.rereading(super().reload)

    def signal(self):
        return self.rereading(lambda: self.kill("HUP"))

    def halt(self):
        seen = super().halt()
        # The cluster's state follows an 8-byte identifier and two versions. 1 is "shut down".
        state, = struct.unpack_from("I", (self.data / "global/pg_control").read_bytes(), 16)
        return {**seen, "flushed": state == 1}

    def clear(self):
        super().clear()
        systemctl("stop", "system-postgresql.slice")


class WrappedPostgres(Postgres):
    name = "postgresql"

    def __init__(self):
        super().__init__()
        self.handle = "postgresql.service"

    def install(self):
        super().install()
        # The generator ties the cluster to its wrapper, and the guest has masked it.
        mask = Path("/etc/systemd/system-generators/postgresql-generator")
        if mask.exists():
            mask.unlink()
            systemctl("daemon-reload")


class Threaded(Slow):
    """One process, with a hot and a cold thread."""
    name = "threaded"
    source = f"""import _thread, os, signal
def serve(role, name):
    with open(f"/proc/self/task/{{_thread.get_native_id()}}/comm", "w") as comm:
        comm.write(name)
    for word in open(os.open("{FOLDER}/threaded." + role, os.O_RDWR)):
        with open("{FOLDER}/threaded.reply", "w") as reply:
            reply.write(f"{{word.strip()}} {{role}} {{os.getpid()}}\\n")
signal.signal(signal.SIGHUP, signal.SIG_IGN)
_thread.start_new_thread(serve, ("worker", "hot"))
serve("main", "cold")
"""
    lines = ["ExecStart=", f"ExecStart=/usr/bin/python3 -IS {FOLDER}/threaded.py"]

    def install(self):
        super().install()
        (FOLDER / "threaded.py").write_text(self.source)

    def born_with(self):
        return None


def affinities(pid):
    """The id, name and CPUs of each thread of a process and of its descendants."""
    found = []
    for process in tree_of(pid):
        for tid in tids_of(process):
            try:
                cpus = os.sched_getaffinity(tid)
            except OSError:
                continue
            if name := judge.read(f"/proc/{process}/task/{tid}/comm"):
                found.append((tid, name, cpus))
    return found


def priority_of(tid):
    try:
        return os.sched_getparam(tid).sched_priority
    except ProcessLookupError:
        return 0


def misplaced(pid, cpus, hot=None):
    """What is wrong, if the program, or only its threads named hot, should be on these CPUs."""
    threads = affinities(pid)
    wrong = [f"{name} ({tid}) is on {sorted(has)}" for tid, name, has in threads
             if (not has <= cpus if hot in (None, name) else has & cpus)]
    if not any(hot in (None, name) for _, name, _ in threads):
        wrong.append("it has no thread to isolate")
    return wrong
