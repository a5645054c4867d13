"""Runs a command, and prints "exit STATUS" or "signal NAME".

A shell shows both as a status. The command's process id is written to ./command.pid.
"""
import pathlib
import signal
import subprocess
import sys

process = subprocess.Popen(sys.argv[1:])
pathlib.Path("command.pid").write_text(f"{process.pid}\n")
status = process.wait()
print(f"signal {signal.Signals(-status).name}" if status < 0 else f"exit {status}")
