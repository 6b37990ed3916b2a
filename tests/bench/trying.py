"""In a guest: the gain that explain foresees, beside what experiment adopt then measures."""
import json
import subprocess
from contextlib import ExitStack

from bench.explaining import running
from bench.figures import output
from bench.predicting import compare
from explaining import PATIENT
from guest.programs import Postgres, systemctl

FETCH = """import http.client, time
server = http.client.HTTPConnection("127.0.0.1")
while True:
    server.request("GET", "/")
    server.getresponse().read()
    time.sleep(0.01)"""
QUERY = r"""printf %s 'select sum(i) from generate_series(1, 3000) i \watch 0.01' >/tmp/query
exec setpriv --reuid postgres psql -f /tmp/query"""
# Each program's unit, and its client.
PROGRAMS = {
    "Redis, short requests": ("redis-server", ["redis-cli", "-r", -1, "-i", 0.002, "ping"]),
    "Redis, long requests": ("redis-server", ["redis-cli", "-r", -1, "-i", 0.01, "eval",
                                              "for i = 1, 1e5 do end", 0]),
    "nginx": ("nginx", ["python3", "-c", FETCH]),
    "PostgreSQL": (Postgres().unit, ["sh", "-c", QUERY]),
    "a timer loop": ("loop", None),
    "a batch job": ("batch", None),
}


def result(*words):
    return json.loads(subprocess.run(["quietcore", *words, "--json"], capture_output=True).stdout)


def try_program(name, unit, client):
    with ExitStack() as stack:
        if client:
            systemctl("start", unit)
        else:
            output("systemd-run", "-q", "-u", unit, PATIENT, *(["spin", 900000] if unit == "batch"
                                                               else ["tick", 900000]))
        stack.callback(systemctl, "stop", unit)
        for command in [[PATIENT, "spin", 900000]] * 4 + [client] * bool(client):
            stack.enter_context(running(*command, stderr=subprocess.DEVNULL))
        foreseen = result("explain", "--unit", unit)
        measured = result("experiment", "adopt", "--unit", unit, "--cores", "1")
    compare(name, foreseen["removable_ns"] / foreseen["lost_ns"], 1 - measured["ratio"]["estimate"])
    print(f"    {foreseen['outlook']}; {measured['verdict']}", flush=True)


for name, (unit, client) in PROGRAMS.items():
    try_program(name, unit, client)
