"""Times one command, or one Python call, in a process of its own, with the peak memory of it and its children."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

HEADER = "| Step | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|"
SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Measured:
    seconds: float  # of the whole process, imports included
    cpu_seconds: float
    megabytes: float
    output: str  # standard output and error together

    def row(self, step):
        return f"| {step} | {self.seconds:,.1f} | {self.cpu_seconds:,.1f} | {self.megabytes:,.0f} |"


def measure_command(*arguments, **options):
    """`pipeline ARGUMENTS...`"""
    return measure([sys.executable, "-m", "pipeline", *arguments], **options)


def measure_call(code, **options):
    """Python code, after `import pipeline`."""
    return measure([sys.executable, "-c", f"import pipeline\n{code}"], **options)


def measure(command, *, env=None, cwd=None, until=None):
    """Raises if the command fails. `env` adds to the environment. A server is stopped once it has printed `until`.

    Linux starts a process's peak at its parent's, so call this from a small process.
    """
    started = time.perf_counter()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(list(map(str, command)), text=True, env=os.environ | (env or {}), cwd=cwd, **pipes)
    ended, totals, ready, output = threading.Event(), [0], None, ""
    threading.Thread(target=_sample, args=(psutil.Process(process.pid), totals, ended), daemon=True).start()
    with process.stdout:
        for line in process.stdout:
            output += line
            if until and until in line and not ready:
                ready = time.perf_counter()
                os.kill(process.pid, signal.SIGTERM)  # Popen's own would reap it, and lose its usage
    _, status, usage = os.wait4(process.pid, 0)
    seconds = (ready or time.perf_counter()) - started
    process.returncode = os.waitstatus_to_exitcode(status)
    ended.set()
    if process.returncode and not ready:
        raise RuntimeError(f"{' '.join(process.args)} ended with {process.returncode}:\n{output[-3000:]}")
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(seconds, usage.ru_utime + usage.ru_stime, max(largest, *totals) / 1e6, output)


def _sample(process, totals, ended):
    """The system keeps the peak of the largest process only. Pages that processes share count once for each here."""
    while not ended.wait(SAMPLE_SECONDS):
        with suppress(psutil.Error):
            totals.append(sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
