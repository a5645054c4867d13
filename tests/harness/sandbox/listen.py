"""listen.py PATH: prints each datagram that is sent to a new Unix socket, on a line."""

import socket
import sys

with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
    listener.bind(sys.argv[1])
    while True:
        print(listener.recv(65536).decode(), flush=True)
