"""relay6.py PORT HOST:PORT: passes one connection to [::1]:PORT on to an IPv4 server."""

import select
import socket
import sys

host, port = sys.argv[2].split(":")
listener = socket.create_server(("::1", int(sys.argv[1])), family=socket.AF_INET6)
print("listening", flush=True)
near, _ = listener.accept()
far = socket.create_connection((host, int(port)))
while True:
    ready = select.select([near, far], [], [])[0][0]
    data = ready.recv(65536)
    if not data:
        break
    (far if ready is near else near).sendall(data)
