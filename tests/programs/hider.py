"""Hides sched_switch from every perf user until its input ends, as a BPF program that returns 0
does. That changes the whole machine, so it is only for guests.
"""
import ctypes
import fcntl
import struct
import subprocess
import sys
from pathlib import Path

BPF, PERF_EVENT_OPEN = 321, 298
LOAD, TRACEPOINT_PROGRAM, TRACEPOINT_EVENT, SET_BPF = 5, 5, 2, 0x40042408
RETURN_ZERO = bytes.fromhex("b700000000000000" "9500000000000000")

syscall = ctypes.CDLL(None).syscall
code, licence = ctypes.create_string_buffer(RETURN_ZERO), ctypes.create_string_buffer(b"MIT")
program = syscall(BPF, LOAD, struct.pack("<IIQQ", TRACEPOINT_PROGRAM, 2, ctypes.addressof(code),
                                         ctypes.addressof(licence)), 24)
Path("tracing").mkdir()
subprocess.run(["mount", "-t", "tracefs", "none", "tracing"], check=True)
number = int(Path("tracing/events/sched/sched_switch/id").read_text())
subprocess.run(["umount", "tracing"], check=True)
event = syscall(PERF_EVENT_OPEN, struct.pack("<IIQ48x", TRACEPOINT_EVENT, 64, number), -1, 0, -1, 0)
fcntl.ioctl(event, SET_BPF, program)
print("ready", flush=True)
sys.stdin.read()
