"""Asks systemd over its bus. Under emulation, each systemctl takes half a second to start."""
import ctypes
import subprocess
import threading
import time
from pathlib import Path

SERVICE = b"org.freedesktop.systemd1"
MANAGER = (SERVICE, b"/org/freedesktop/systemd1", SERVICE + b".Manager")
library = ctypes.CDLL("libsystemd.so.0")
bus = ctypes.c_void_p()
lock = threading.Lock()


def use(function, *arguments):
    with lock:
        if not bus and (code := library.sd_bus_open_system(ctypes.byref(bus))) < 0:
            raise OSError(-code, "cannot reach the system bus")
        if (code := function(bus, *arguments)) < 0:
            raise OSError(-code, f"systemd refused {arguments}")


def unit_property(unit, name, interface="Unit"):
    path = "".join(letter if letter.isalnum() else f"_{ord(letter):02x}" for letter in unit)
    value = ctypes.c_char_p()
    use(library.sd_bus_get_property_string, SERVICE, MANAGER[1] + b"/unit/" + path.encode(),
        SERVICE + b"." + interface.encode(), name.encode(), None, ctypes.byref(value))
    return value.value.decode()


def state_of(unit):
    kind = unit.rpartition(".")[2].capitalize()
    return (f"{unit_property(unit, 'ActiveState')} ({unit_property(unit, 'SubState')}), "
            + unit_property(unit, "Result", kind))


def await_jobs():
    count, deadline = ctypes.c_uint32(), time.monotonic() + 120
    while time.monotonic() < deadline:
        use(library.sd_bus_get_property_trivial, *MANAGER, b"NJobs", None, ord("u"),
            ctypes.byref(count))
        if not count.value:
            return
        time.sleep(0.1)
    raise AssertionError("systemd's jobs never ended")


def run_job(verb, unit):
    use(library.sd_bus_call_method, *MANAGER, f"{verb.capitalize()}Unit".encode(), None, None,
        b"ss", unit.encode(), b"replace")
    await_jobs()


def reload():
    use(library.sd_bus_call_method, *MANAGER, b"Reload", None, None, b"")


def mask_idle_units():
    """Makes daemon-reload quicker for the rest of this guest's life."""
    done = Path("/run/idle-units-masked")
    if done.exists():
        return
    done.touch()
    # It subscribes, so systemd would tell the bus of every change to every unit.
    run_job("stop", "systemd-logind.service")
    listed = subprocess.run(["systemctl", "list-units", "--all", "--plain", "--no-legend",
                             "--type=service,socket,path", "--state=inactive,exited"],
                            capture_output=True, text=True, check=True).stdout
    for unit in (line.split()[0] for line in listed.splitlines()):
        if unit.startswith(("systemd-", "emergency", "rescue", "initrd-", "kmod", "getty")):
            if "oomd" not in unit:
                Path("/etc/systemd/system", unit).touch()
