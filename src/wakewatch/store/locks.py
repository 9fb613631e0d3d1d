"""Says whose open transaction wakewatch is waiting for."""

from typing import Any

import psycopg

from wakewatch.sql import query


def lock_holders(connection: psycopg.Connection[Any]) -> str:
    """Two sentences: who may hold the lock, and what to do."""
    sessions = connection.execute(query("health.lock_holders")).fetchall()
    if not sessions:
        return "The lock has since been released, or another wakewatch command holds it. Run this one again."
    named = [
        f"the login {login} ({f'{program}, ' if program else ''}process {pid})"
        for login, program, pid, writes in sessions
        if writes or not sessions[0][3]
    ]
    return (
        f"A transaction is left open by {' and '.join(named)}. Have it committed, or end it with "
        f"SELECT pg_terminate_backend({sessions[0][2]})."
    )
