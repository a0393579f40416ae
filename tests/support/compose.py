"""What `docker compose up` does with our files, without a Docker engine.

Run in a private network, as `python -m support.compose FOLDER COMMAND...`: each service starts in a
network namespace of its own under its host name, and then the command runs on the outside. This
environment stands for the image, and the machine's Postgres for Postgres's image.
"""

import asyncio
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from support.postgres import postgres_program
from support.processes import environment, wait_until

ROOT = Path(__file__).parents[2]
_NETWORK = "10.77.0"
_POSTGRES_ENTRY_POINT = """
printf %s "$POSTGRES_PASSWORD" >password
initdb -N -D data -U "$POSTGRES_USER" --pwfile password -A scram-sha-256
echo 'host all all all scram-sha-256' >>data/pg_hba.conf
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single -F -D data postgres
exec postgres -F -D data -h '*' -k ''
"""


def read_image():
    """The instructions of the Dockerfile's last stage; of each kind, the last."""
    stage = (ROOT / "Dockerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]
    return dict(re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE))


def read_services(dot_env):
    """The services, each with its whole `environment`, given what the file `.env` holds."""
    text = (ROOT / "docker-compose.yml").read_text()

    def fill(value):
        return re.sub(r"\$\{(\w+):-(.*?)\}", lambda one: dot_env.get(one[1]) or one[2], value)

    services = yaml.safe_load(text)["services"]
    of_image = dict(pair.split("=", 1) for pair in shlex.split(read_image()["ENV"]))
    for service in services.values():
        given = {name: fill(value) for name, value in service["environment"].items()}
        service["ports"] = [fill(mapping) for mapping in service.get("ports", ())]
        from_file = dot_env if "env_file" in service else {}
        service["environment"] = (of_image if "build" in service else {}) | from_file | given
    return services


class _Container:
    def __init__(self, name, service, address, folder):
        self.name, self.service, self.address = name, service, address
        self.folder = folder / name
        self.folder.mkdir()
        programs = (Path(sys.executable).parent, Path(postgres_program("initdb")).parent)
        of_this_machine = {
            "PATH": os.pathsep.join(map(str, (*programs, os.environ["PATH"]))),
            "NUMBA_CACHE_DIR": str(self.folder / "numba"),
            "TMPDIR": str(self.folder),
        }
        self.variables = environment() | service["environment"] | of_this_machine
        _ip(
            f"netns add {name}",
            f"link add {name} type veth peer name eth0 netns {name}",
            f"link set {name} master compose up",
            f"-n {name} address add {address}/24 dev eth0",
            f"-n {name} link set eth0 up",
            f"-n {name} link set lo up",
        )

    def start(self):
        image = read_image()
        command = ["sh", "-ec", _POSTGRES_ENTRY_POINT]
        if "build" in self.service:
            arguments = self.service.get("command", json.loads(image["CMD"]))
            command = [*json.loads(image["ENTRYPOINT"]), *arguments]
        with (self.folder / "log").open("w") as log:
            self.process = self._run(command, stdout=log, stderr=log)

    def wait_until_healthy(self):
        check = self.service.get("healthcheck", {})
        if check.get("disable"):
            return
        of_image = json.loads(read_image()["HEALTHCHECK"].partition("CMD")[2])
        command = check["test"][1:] if "test" in check else of_image

        def is_healthy():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return self._run(command, **quietly).wait() == 0

        wait_until(is_healthy, pause=0.5)

    def _run(self, command, **streams):
        inside = (
            "ip",
            "netns",
            "exec",
            self.name,
            "unshare",
            "--map-user=nobody",
            "--map-group=1",
        )
        return subprocess.Popen([*inside, *command], cwd=self.folder, env=self.variables, **streams)


def _ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


async def _publish(address, mapping):
    host, outer, inner = mapping.split(":")

    async def copy(reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(65_536):
                writer.write(data)

    async def forward(from_caller, to_caller):
        from_service, to_service = await asyncio.open_connection(address, inner)
        await asyncio.gather(copy(from_caller, to_service), copy(from_service, to_caller))

    return await asyncio.start_server(forward, host, outer)


async def _up(folder, command):
    dot_env = dict(line.split("=", 1) for line in (folder / ".env").read_text().split())
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    _ip(
        "link set lo up", "link add compose up type bridge", f"addr add {_NETWORK}.1/24 dev compose"
    )
    containers = {
        name: _Container(name, service, f"{_NETWORK}.{number}", folder)
        for number, (name, service) in enumerate(read_services(dot_env).items(), 2)
    }
    hosts = "".join(f"{one.address} {name}\n" for name, one in containers.items())
    (folder / "hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
    for container in sorted(containers.values(), key=lambda one: "depends_on" in one.service):
        for name, need in container.service.get("depends_on", {}).items():
            assert need["condition"] == "service_healthy"
            containers[name].wait_until_healthy()
        container.start()
    for container in containers.values():
        container.wait_until_healthy()
        for mapping in container.service["ports"]:
            await _publish(container.address, mapping)
    return await asyncio.to_thread(subprocess.call, command)


if __name__ == "__main__":
    sys.exit(asyncio.run(_up(Path(sys.argv[1]), sys.argv[2:])))
