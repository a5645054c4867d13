"""Ways to wait that a shell lacks: waiter.py late GO FILE... | poll FILE | crowd COUNT FILE."""

import os
import pathlib
import select
import sys
import threading
import time


def open_at_once(path):
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def late(go, *paths):
    """Opens the files now, and reads them once GO exists."""
    descriptors = [open_at_once(path) for path in paths]
    pathlib.Path(f"{go}.opened").touch()
    while not os.path.exists(go):
        time.sleep(0.005)
    for descriptor in descriptors:
        os.set_blocking(descriptor, True)
        sys.stdout.buffer.write(os.read(descriptor, 4096))


def poll(path):
    """Says "polling" on standard error once it has seen that the file is not ready."""
    descriptor = open_at_once(path)
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    assert poller.poll(0) == []
    try:
        sys.exit(f"read {os.read(descriptor, 4096)} early")
    except BlockingIOError:
        print("polling", file=sys.stderr, flush=True)
    poller.poll()
    sys.stdout.buffer.write(os.read(descriptor, 4096))
    assert os.read(descriptor, 4096) == b""


def crowd(count, path):
    """Blocks COUNT threads, and prints how many read each answer."""
    answers = []
    threading.stack_size(64 * 1024)
    # Or thousands of threads that wait for the interpreter would each wake 200 times a second.
    sys.setswitchinterval(60)
    readers = [
        threading.Thread(target=lambda: answers.append(pathlib.Path(path).read_text().strip()))
        for _ in range(int(count))
    ]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    for answer in set(answers):
        print(answers.count(answer), answer)


if __name__ == "__main__":
    {"late": late, "poll": poll, "crowd": crowd}[sys.argv[1]](*sys.argv[2:])
