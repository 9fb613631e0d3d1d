"""The passwords that `wakewatch up` makes, and the database roles that reporting tools log in as."""

import secrets
from pathlib import Path

from sqlalchemy import Connection

from wakewatch.store.engine import driver
from wakewatch.store.roles import READER, REVIEWER, ensure_roles
from wakewatch.store.session import execute

LOGINS = {"reader": READER, "reviewer": REVIEWER}


def password_file(home: Path, name: str) -> Path:
    return home / "passwords" / name


def password(home: Path, name: str) -> str:
    """Made at first use, in a file that only the owner can read."""
    path = password_file(home, name)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(0o600)
    path.chmod(0o600)
    if not path.read_text("utf-8").strip():
        path.write_text(f"{secrets.token_hex(16)}\n")
    return path.read_text("utf-8").strip()


def ensure_logins(connection: Connection, home: Path) -> None:
    ensure_roles(connection)
    for login, group in LOGINS.items():
        if not execute(connection, "SELECT FROM pg_roles WHERE rolname = %(login)s", login=login).rowcount:
            execute(connection, f"CREATE ROLE {login}")
        # Hashed here, so that the server's log cannot show it.
        secret = password(home, login).encode()
        hashed = driver(connection).pgconn.encrypt_password(secret, login.encode(), b"scram-sha-256").decode()
        execute(connection, f"ALTER ROLE {login} LOGIN PASSWORD '{hashed}'; GRANT {group} TO {login}")
