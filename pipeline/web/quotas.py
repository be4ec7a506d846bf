"""What has been spent of each quota. Services count per person, so all workspaces and runs share one ledger."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from pipeline.web.services import DAY, MINUTE, Quota


def ledger_path() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("PIPELINE_QUOTA_FILE") or cache / "butterfly-pipeline" / "quotas.sqlite")


class Ledger:
    """Safe for threads and processes. The file is opened when a quota first applies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def claim(self, account: str, quotas: Sequence[Quota], amount: int) -> float:
        """Spends the amount and returns 0 or, while a quota is used up, returns the seconds to wait."""
        with self._lock, self._open() as db:
            db.execute("BEGIN IMMEDIATE")
            wait = max(self._wait(db, account, quota) for quota in quotas)
            if amount and not wait:
                self._add(db, account, quotas, amount)
            return wait

    def spend(self, account: str, quotas: Sequence[Quota], amount: int) -> None:
        with self._lock:
            self._add(self._open(), account, quotas, amount)

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            path = ledger_path()
            path.parent.mkdir(parents=True, exist_ok=True)
            db = sqlite3.connect(path, timeout=MINUTE, isolation_level=None, check_same_thread=False)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute(
                "CREATE TABLE IF NOT EXISTS spent (account, at, amount, PRIMARY KEY (account, at)) WITHOUT ROWID"
            )
            db.execute("DELETE FROM spent WHERE at < ?", [time.time() - DAY])
            self._connection = db
        return self._connection

    @staticmethod
    def _add(db: sqlite3.Connection, account: str, quotas: Sequence[Quota], amount: int) -> None:
        # Spending is booked at the end of its slot: few rows to sum, and the error is on the safe side.
        slot = min(quota.seconds for quota in quotas) / 60
        db.execute(
            "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
            [account, math.ceil(time.time() / slot) * slot, amount],
        )

    @staticmethod
    def _wait(db: sqlite3.Connection, account: str, quota: Quota) -> float:
        since = time.time() - quota.seconds
        recent = "FROM spent WHERE account = ? AND at > ?"
        spent = db.execute(f"SELECT total(amount) {recent}", [account, since]).fetchone()[0]
        wait = 0.0
        if spent >= quota.amount:
            for at, amount in db.execute(f"SELECT at, amount {recent} ORDER BY at", [account, since]).fetchall():
                spent, wait = spent - amount, at - since
                if spent < quota.amount:
                    break
        return wait
