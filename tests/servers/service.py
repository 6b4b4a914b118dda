"""A service with a pool and a lock. With an argument it keeps them busy."""
import concurrent.futures
import sys
import threading

lock = threading.Lock()


def add(count):
    with lock:
        return sum(range(count))


with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(add, range(100)))
    print("ready", flush=True)
    while len(sys.argv) > 1:
        list(pool.map(add, range(1000)))
    threading.Event().wait()
