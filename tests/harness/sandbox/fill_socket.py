"""fill_socket.py PATH: sends datagrams to a Unix socket until its receive queue is full."""

import socket
import sys

MAX_DATAGRAM_COUNT = 100_000

for _ in range(MAX_DATAGRAM_COUNT):
    # A new sender each time, so that the receiver's limit is reached and not the sender's.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        try:
            sender.sendto(b"filler", socket.MSG_DONTWAIT, sys.argv[1])
        except BlockingIOError:
            sys.exit(0)
sys.exit(f"{sys.argv[1]} is not full after {MAX_DATAGRAM_COUNT} datagrams")
