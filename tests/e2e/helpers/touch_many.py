"""Touches each path on standard input, many at a time, and fails at the first error."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

with ThreadPoolExecutor(32) as pool:
    paths = sys.stdin.read().splitlines()
    list(pool.map(lambda path: os.close(os.open(path, os.O_WRONLY | os.O_CREAT)), paths))
