"""A loop that speaks as quoter.c does. Each line of input has another thread keep the GIL."""
import random
import sys
import threading
import time

longest = 0


def janitor():
    global longest
    prices = [random.random() for _ in range(int(sys.argv[1]))]
    print("ready", flush=True)
    for _ in sys.stdin:
        longest = 0
        sorted(prices)
        time.sleep(0.05)
        print(longest, flush=True)


threading.Thread(target=janitor, daemon=True).start()
while True:
    began = time.monotonic_ns()
    time.sleep(0.001)
    longest = max(longest, time.monotonic_ns() - began)
