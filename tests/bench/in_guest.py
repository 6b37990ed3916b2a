"""Setup plus teardown against its peers, among thousands of sleeping threads."""
import os
import subprocess
import sys
import time
from statistics import median

from bench.figures import missed, output, show
from guest.machine import V2

OURS = "quietcore setup --worker-cpus 6-7 --load-cpus 4-5 && quietcore teardown"
CSET = "cset shield --cpu 6-7 --kthread on && cset shield --reset"
# The same cgroup, watchdog and IRQ writes from shell built-ins: no journal, no pins, no checks.
BARE = """cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control; mkdir w l
echo +cpuset >w/cgroup.subtree_control; echo +cpuset >l/cgroup.subtree_control
echo 6-7 >w/cpuset.cpus; echo 1 >w/cpuset.mems; echo isolated >w/cpuset.cpus.partition
echo 4-5 >l/cpuset.cpus; echo 1 >l/cpuset.mems; echo root >l/cpuset.cpus.partition
echo 0 >w/cgroup.pressure
echo 0-3 >/proc/sys/kernel/watchdog_cpumask; echo 0-7 >/proc/sys/kernel/watchdog_cpumask
echo 0f >/proc/irq/default_smp_affinity; echo ff >/proc/irq/default_smp_affinity
for irq in /proc/irq/*/smp_affinity_list; do echo 0-3 >$irq; done 2>/dev/null
for irq in /proc/irq/*/smp_affinity_list; do echo 0-7 >$irq; done 2>/dev/null
echo member >l/cpuset.cpus.partition; echo member >w/cpuset.cpus.partition
rmdir w l; echo -cpuset >cgroup.subtree_control"""


def seconds(script):
    began = time.monotonic()
    output("sh", "-c", script)
    return time.monotonic() - began


def add_sleepers(processes, threads):
    sleepers = subprocess.Popen(["sleepers", str(processes), str(threads)], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)
    assert sleepers.stdout.readline() == b"ready\n"
    return sleepers


def cost():
    took = median(seconds(OURS) for _ in range(3))
    peak = int(output("sh", "-c", "time -f %M quietcore setup 2>&1 >/dev/null | tail -n 1"))
    output("quietcore", "teardown")
    return took, peak / 1024


kind = "v2" if V2 else "v1"
crowd = [add_sleepers(2000, 1)]
seconds(OURS)
pairs = [(seconds(OURS), seconds(BARE if V2 else CSET)) for _ in range(15 if V2 else 5)]
peer = "the bare writes" if V2 else "cset shield and reset"
show(f"{kind}, 2,000 processes: setup and teardown, s", median(ours for ours, _ in pairs))
show(f"{kind}, 2,000 processes: {peer}, s", median(theirs for _, theirs in pairs))
show(f"{kind}: ours over {peer}", median(a / b for a, b in pairs), 2 if V2 else 0.2)
if not V2:
    with open("/sys/fs/cgroup/cpuset/cpuset.sched_load_balance", "w") as balance:
        balance.write("1")
for path in ("/proc/sys/kernel/threads-max", "/proc/sys/kernel/pid_max"):
    with open(path, "w") as limit:
        limit.write("100000")
costs = {2000: cost()}
for threads in (11000, 20000):
    crowd.append(add_sleepers(9, 1000))
    costs[threads] = cost()
for threads, (took, mib) in costs.items():
    show(f"{kind}, {threads} threads: s", took)
    show(f"{kind}, {threads} threads: MiB", mib)
show(f"{kind}: time at ten times the threads, over that at 2,000", costs[20000][0] / costs[2000][0],
     12)
sys.stdout.flush()
os._exit(bool(missed))  # ending the sleepers would take longer than all of this
