"""A real PgBouncer in transaction mode, on a free loopback port."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support.postgres import as_unprivileged_user, free_port
from support.processes import wait_until

_SETTINGS = """
[databases]
* = host=127.0.0.1 port={postgres_port} user=stackweights
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
"""


@contextlib.contextmanager
def pooled(postgres):
    """Yields the URL of a new database of `postgres`, by way of the pooler."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "These tests start PgBouncer: install it."
    port = free_port()

    def is_listening():
        assert process.poll() is None, "PgBouncer did not start."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "pgbouncer.ini"
        settings.write_text(_SETTINGS.format(postgres_port=postgres.port, port=port))
        process = subprocess.Popen([program, "-q", settings], **as_unprivileged_user(folder))
        try:
            wait_until(is_listening)
            yield postgres.create_database().replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
            process.wait()
