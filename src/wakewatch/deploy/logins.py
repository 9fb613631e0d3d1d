"""The passwords that `wakewatch up` makes, and the database roles that reporting tools log in as."""

import os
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
    """Made at first use, for the owner's eyes only."""
    path = password_file(home, name)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as file:
        path.chmod(0o600)
        if not (secret := file.read().strip()):
            print(secret := secrets.token_hex(16), file=file)
    return secret


def ensure_logins(connection: Connection, home: Path) -> None:
    ensure_roles(connection)
    for login, group in LOGINS.items():
        if not execute(connection, "SELECT FROM pg_roles WHERE rolname = %(login)s", login=login).rowcount:
            execute(connection, f"CREATE ROLE {login}")
        # Hashed here, so that the server's log cannot show it.
        hashed = driver(connection).pgconn.encrypt_password(
            password(home, login).encode(), login.encode(), b"scram-sha-256"
        )
        execute(
            connection, f"ALTER ROLE {login} LOGIN PASSWORD '{hashed.decode()}'; GRANT {group} TO {login}"
        )
