"""Clocks that the benchmarks share."""

import subprocess
import sys
import time

import numpy as np


def timed(job, clock=time.perf_counter):
    start = clock()
    result = job()
    return clock() - start, result


def best_time(job, repeats=3, clock=time.perf_counter):
    """The least of a few tries; of one, if that is long."""
    times = [timed(job, clock)[0]]
    while len(times) < repeats and times[-1] < 3:
        times.append(timed(job, clock)[0])
    return np.min(times)


# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def process(*command):
    """The wall seconds and the peak megabytes of a command."""
    report = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command])
    return tuple(map(float, report.split()))
