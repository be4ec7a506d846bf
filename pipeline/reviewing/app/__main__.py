"""Reads one order from standard input, serves until that closes, and reports on standard output, all as JSON lines."""

import json
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from taxonomy.errors import UserError

FIFTYONE_SETTINGS = {
    "FIFTYONE_DO_NOT_TRACK": "true",
    "FIFTYONE_APP_GRID_ZOOM": "8",
    "FIFTYONE_SERVER": "1",
    "FIFTYONE_SHOW_PROGRESS_BARS": "false",
    "FIFTYONE_PLUGINS_DIR": str(Path(__file__).with_name("plugin")),
    "FIFTYONE_PLUGINS_CACHE_ENABLED": "true",
    "FIFTYONE_EXECUTION_STORE_NOTIFICATION_SERVICE_DISABLED": "true",
    "FIFTYONE_ALLOWED_ORIGINS": "",
}


def main() -> None:
    messages = os.dup(1)
    os.dup2(2, 1)  # whatever libraries print goes to the log

    def tell(**message: Any) -> None:
        with suppress(OSError):  # the command was killed, and there is still saving to do
            os.write(messages, f"{json.dumps(message)}\n".encode())

    def stop_when_input_closes() -> None:
        os.read(0, 1)
        stop.set()

    order = json.loads(sys.stdin.readline())
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    os.environ.update(FIFTYONE_SETTINGS)
    # A database of its own keeps FiftyOne's migrations and clean-ups away from the user's other datasets.
    os.environ.setdefault("FIFTYONE_DATABASE_NAME", "butterfly_pipeline")
    try:
        from pipeline.reviewing.app.server import serve
        from pipeline.reviewing.queue import Selection

        serve(Path(order["root"]), Selection(**order["selection"]), order["reviewer"], order["port"], stop, tell)
    except UserError as error:
        tell(error=str(error))
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(0)  # FiftyOne's exit handlers delete non-persistent datasets, and wait for a database that has gone


if __name__ == "__main__":
    main()
