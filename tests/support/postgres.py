"""A real PostgreSQL server, started on first use, that listens only on its own Unix socket."""

import atexit
import os
import pwd
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import pytest

_numbers = count(1)


def _programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in (*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1]):
        if initdb.with_name("postgres").exists():
            return initdb.parent
    return pytest.skip("PostgreSQL's server is not installed")


@cache
def _socket_folder():
    programs, folder = _programs(), Path(tempfile.mkdtemp(prefix="arcli-pg-", dir="/tmp"))
    owner = {}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def run(program, *arguments):
        command = [programs / program, "-D", folder / "data", *arguments]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)

    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    run("initdb", "-U", "owner", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
    settings = f"-c listen_addresses='' -c fsync=off -k {folder}"
    run("pg_ctl", "-l", folder / "log", "-o", settings, "-w", "start")
    atexit.register(run, "pg_ctl", "-m", "immediate", "-w", "stop")
    return folder


class Database:
    """A new, empty database, which `ARCLI_DATABASE_URL` is set to."""

    def __init__(self):
        self.name = "postgres"
        name = f"test_{next(_numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        self.name = name
        os.environ["ARCLI_DATABASE_URL"] = self.url()

    def url(self, role="owner"):
        return f"postgresql://{role}@/{self.name}?host={_socket_folder()}"

    def sql(self, statements):
        psycopg = pytest.importorskip("psycopg")
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def use_new_role(self):
        """From now on tools connect as a role with no rights of its own. Gives its name."""
        role = f"clerk_{next(_numbers)}"
        self.sql(f"CREATE ROLE {role} LOGIN")
        os.environ["ARCLI_DATABASE_URL"] = self.url(role)
        return role
