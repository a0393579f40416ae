"""A real Postgres server in a temporary folder, on a free loopback port."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psutil
import psycopg


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgres_program(name):
    """The path of `initdb`, `pg_dump` or their like, all from one installation."""
    on_path = shutil.which("initdb")
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    if not on_path and not packaged:
        raise RuntimeError("These tests start Postgres: install it, or put initdb on PATH.")
    return str(Path(on_path or packaged[0]).resolve().with_name(name))


def as_unprivileged_user(folder):
    """Keywords for `subprocess`, since Postgres and PgBouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """Started by `with`, and deleted on the way out."""

    def __enter__(self):
        self.port = free_port()
        # Not under pytest's own folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._as_user = as_unprivileged_user(self.folder)
        self._run("initdb", "-U", "stackweights", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off -c wal_init_zero=off"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        """Stop as a crash would, so that the next start has to recover."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @contextlib.contextmanager
    def frozen(self):
        """SIGSTOP for every process of this server: connections stay open, and nothing answers."""
        pid = (self.folder / "data" / "postmaster.pid").read_text().split()[0]
        parent = psutil.Process(int(pid))
        with contextlib.ExitStack() as thaw:
            parent.suspend()
            for process in (parent, *parent.children()):
                process.suspend()
                thaw.callback(process.resume)
            yield

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url_of(self, name):
        return f"postgresql://stackweights@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        with psycopg.connect(self._url_of("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [postgres_program(program), "-D", "data", *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            **self._as_user,
        )
        assert done.returncode == 0, f"{program} failed:\n{done.stdout}{done.stderr}"
