"""Runs a command in a process of its own, and makes something go wrong in it.

The process is forked from one that has done the imports, so that a random moment falls in the command's own work.
"""

import io
import multiprocessing
import os
import resource
import signal
import sys
import time
import traceback
from itertools import count
from typing import NamedTuple

from manifests.catalog import Catalog
from pipeline.cli import main
from tests.faults import stand_ins

ENVIRONMENT = {"PIPELINE_CHECK_SPECIES": "0", "PIPELINE_OFFLINE": "0"}  # the only URLs are the test's own
PRELOADED = [
    __name__,
    *("pipeline.ingesting.job", "pipeline.matching.linking", "pipeline.cropping.planning", "pipeline.repairing.job"),
    *("pipeline.exporting.writing", "pipeline.web.session", "pyarrow.json", "pyarrow.dataset", "pandas", "bs4", "cv2"),
    *("pipeline.training.experiment", "pipeline.evaluation.job", "pipeline.evaluation.page.report", "torch._dynamo"),
    *("pipeline.predicting.predictor", "torch.utils.tensorboard", "matplotlib.backends.backend_svg"),
]
FILE_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir"}
FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ctrl-c": lambda: os.kill(os.getpid(), signal.SIGINT),
    "full disk": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),  # from then on no file can be written to
}

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(PRELOADED)


class Ending(NamedTuple):
    code: int
    said: str = ""
    steps: int = 0  # the catalog's statements and the changes to files
    seconds: float = 0


class Running:
    def __init__(self, line, folder, fault=None, step=None):
        """`fault` strikes just before that step."""
        self._ending, theirs = forks.Pipe(duplex=False)
        self._process = forks.Process(target=_run, args=(list(map(str, line)), folder, fault, step, theirs))
        self._process.start()
        theirs.close()
        self._ending.recv()  # it is about to begin

    def kill_after(self, seconds):
        if not self._ending.poll(seconds):
            self._process.kill()
        return self.wait()

    def wait(self):
        try:
            if not self._ending.poll(300):
                self._process.kill()
                raise TimeoutError("The command hangs.")
            return self._ending.recv()
        except EOFError:
            self._process.join()
            return Ending(self._process.exitcode)
        finally:
            self._process.join()
            self._ending.close()


def _run(line, folder, fault, step, ending):
    os.chdir(folder)
    os.environ.update(ENVIRONMENT, PIPELINE_QUOTA_FILE=str(folder / "quotas.sqlite"))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv, sys.stdout = ["pipeline", *line], io.StringIO()
    sys.stderr, sys.dont_write_bytecode = sys.stdout, True
    stand_ins.install()
    steps = count(1)

    def take_step():
        if next(steps) == step:
            FAULTS[fault]()

    def stepping(method):
        return lambda *arguments: take_step() or method(*arguments)

    Catalog.execute, Catalog.execute_many = stepping(Catalog.execute), stepping(Catalog.execute_many)
    sys.addaudithook(lambda event, _: event in FILE_CHANGES and take_step())
    ending.send(None)
    start = time.perf_counter()
    try:
        main()
    except SystemExit as end:
        code = end.code or 0
    except BaseException:  # noqa: BLE001 (which a user would see as a traceback)
        code = traceback.print_exc() or 1
    step = None
    ending.send(Ending(code, sys.stdout.getvalue(), next(steps) - 1, time.perf_counter() - start))
