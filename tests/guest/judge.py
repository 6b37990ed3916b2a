"""An independent judge of isolation and of restoring. It shares no code with quietcore."""
import glob
import os

PF_NO_SETAFFINITY = 0x04000000
CGROUP_FILES = {"cgroup.subtree_control", "cpuset.cpus", "cpuset.mems", "cpuset.cpus.partition",
                "cpuset.cpus.exclusive", "cpuset.cpus.effective", "cpuset.cpu_exclusive",
                "cpuset.sched_load_balance", "cpus", "mems", "cpu_exclusive", "sched_load_balance",
                "memory.swap.max"}
SETTINGS = ["/proc/irq/default_smp_affinity", "/proc/irq/*/smp_affinity_list",
            "/sys/devices/virtual/workqueue/cpumask", "/sys/devices/virtual/workqueue/*/cpumask",
            "/sys/devices/virtual/workqueue/cpumask_requested",
            "/proc/sys/kernel/perf_event_paranoid", "/proc/sys/kernel/*watchdog*",
            "/proc/sys/kernel/sched_*", "/proc/sys/kernel/timer_migration",
            "/proc/sys/kernel/numa_balancing", "/proc/sys/vm/stat_interval",
            "/sys/devices/system/cpu/cpu*/power/pm_qos_resume_latency_us",
            "/sys/devices/system/cpu/cpu*/cpufreq/scaling_governor",
            "/sys/devices/system/machinecheck/machinecheck0/check_interval",
            "/sys/class/net/*/queues/*/?ps_cpus", "/proc/sys/vm/compaction_proactiveness",
            "/proc/sys/vm/compact_unevictable_allowed", "/sys/kernel/mm/ksm/run",
            "/sys/kernel/mm/transparent_hugepage/enabled",
            "/sys/kernel/mm/transparent_hugepage/defrag",
            "/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs",
            "/sys/kernel/rcu_normal", "/sys/devices/system/cpu/online",
            "/sys/devices/system/cpu/cpufreq/boost",
            "/sys/devices/system/node/node*/hugepages/*/nr_hugepages",
            "/sys/kernel/debug/sched/fair_server/cpu*/runtime"]
UNIT_FOLDERS = "/run/systemd/system*/"


def read(path):
    """The file's text, or "" if it has gone. Raw descriptors: the sweeps call this very often."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 65536).decode(errors="backslashreplace").strip()
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def cpu_set(text):
    bounds = [part.split("-") for part in text.split(",") if part]
    return {cpu for bound in bounds for cpu in range(int(bound[0]), int(bound[-1]) + 1)}


def movable_threads():
    """Each thread whose affinity can be set: a label unique over time, its CPUs, and its
    cgroups and policy."""
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            for tid in os.listdir(f"/proc/{process}/task"):
                head, _, tail = read(f"/proc/{process}/task/{tid}/stat").rpartition(")")
                fields = tail.split()
                if fields and fields[0] != "Z" and not int(fields[6]) & PF_NO_SETAFFINITY:
                    groups = read(f"/proc/{process}/task/{tid}/cgroup").splitlines()
                    yield (f"thread {head!r} born {fields[19]}", os.sched_getaffinity(int(tid)),
                           [*(line for line in groups if not line.endswith(":/")),
                            f"policy {os.sched_getscheduler(int(tid))} at {fields[37]}"])
        except OSError:
            continue


def unit_files():
    """Units, drop-ins, links and folders that were given to systemd for this boot."""
    for top in glob.glob(UNIT_FOLDERS):
        for folder, folders, files in os.walk(top):
            for name in folders + files:
                path = os.path.join(folder, name)
                if os.path.islink(path):
                    yield path, f"link to {os.readlink(path)}"
                else:
                    yield path, "present" if name in folders else read(path)


def state(paths=None):
    paths = paths or [path for pattern in SETTINGS for path in glob.glob(pattern)]
    found = {path: read(path) for path in paths}
    found["mounts"] = [m for m in read("/proc/mounts").splitlines()
                       if "cgroup" in m or "tracefs" in m]
    for folder, _, files in os.walk("/sys/fs/cgroup"):
        found[folder] = "present"
        found.update({f"{folder}/{f}": read(f"{folder}/{f}") for f in CGROUP_FILES & set(files)})
    found.update(unit_files())
    for label, cpus, groups in movable_threads():
        found[label] = f"{sorted(cpus)} {groups}"
    return found


def differences(before):
    after = state([key for key in before if key.startswith(("/proc/", "/sys/"))
                   and not key.startswith("/sys/fs/cgroup")])
    keys = [key for key in sorted(before.keys() | after.keys())
            if not key.startswith("thread ") or (key in before and key in after)]
    return [f"{key}: {before.get(key)} -> {after.get(key)}" for key in keys
            if before.get(key) != after.get(key)]


def irq_is_movable(path):
    try:
        value = read(path)
        with open(path, "w") as file:
            file.write(value)
    except OSError:
        return False
    return True


def intruders(reserved):
    """What could be moved off the reserved CPUs, and was not."""
    found = [label for label, cpus, _ in movable_threads() if cpus & reserved]
    found += [path for path in glob.glob("/proc/irq/*/smp_affinity_list")
              if cpu_set(read(path)) & reserved and irq_is_movable(path)]
    for path in ("/proc/irq/default_smp_affinity", "/sys/devices/virtual/workqueue/cpumask"):
        if any(int(read(path).replace(",", ""), 16) >> cpu & 1 for cpu in reserved):
            found.append(path)
    return found
