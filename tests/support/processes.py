"""Real `stackweights serve` and `stackweights worker` processes."""

import contextlib
import json
import os
import subprocess
import sys
import time
import uuid

import httpx
import psutil

# Small and quick to start; a test overrides what it is about.
_DEFAULTS = {"fit_processes": 1, "warm_up": False}


def wait_until(condition, seconds=120, pause=0.05):
    """The first true value of `condition()`. The time allowed is for a busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s for {condition}."
        time.sleep(pause)
    return value


def environment(**settings):
    """This process's environment, with only these `STACKWEIGHTS_*` settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STACKWEIGHTS_")}
    return inherited | {f"STACKWEIGHTS_{k.upper()}": str(v) for k, v in settings.items()}


class Worker:
    """One process, whose log is in `folder`. Keywords are settings. Call `wait` before use."""

    arguments = ("worker",)
    ready_event = "worker_ready"

    def __init__(self, folder, prefix=(), **settings):
        self.settings = {**_DEFAULTS, **settings}
        self.database_url = self.settings["database_url"]
        self._log = folder / f"{uuid.uuid4().hex}.log"
        self.started = time.perf_counter()
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, "-m", "stackweights", *self.arguments],
                env=environment(**self.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait(self, warm=True):
        def is_ready():
            assert self.process.poll() is None, f"The process ended:\n{self.log()}"
            return self.events(self.ready_event)

        wait_until(is_ready, seconds=300)
        if warm and self.settings["warm_up"]:
            wait_until(lambda: is_ready() and self.events("warmed_up"), seconds=600)
        return self

    def log(self):
        return self._log.read_text()

    def events(self, name):
        lines = [line for line in self.log().split("\n")[:-1] if line.startswith("{")]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def pool_processes(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error):
                found += [child] if "--multiprocessing-fork" in child.cmdline() else []
        return found

    def stop(self):
        """Send SIGTERM; returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Server(Worker):
    """The service on a free loopback port, with `.url` and an httpx `.client`."""

    arguments = ("serve",)
    ready_event = "listening"

    def __init__(self, folder, prefix=(), **settings):
        database_url = f"sqlite:///{folder / uuid.uuid4().hex}.db"
        self.client = httpx.Client(timeout=300, trust_env=False)
        super().__init__(folder, prefix, **{"port": 0, "database_url": database_url, **settings})

    def wait(self, warm=True):
        super().wait(warm)
        self.url = self.client.base_url = self.events(self.ready_event)[0]["url"]
        return self

    def kill(self):
        super().kill()
        self.client.close()

    def create_key(self, *scopes):
        from stackweights.service.storage.database import Database
        from stackweights.service.storage.keys import SCOPES, create_key

        with contextlib.closing(Database(self.database_url)) as database:
            return create_key(database, "test", scopes or SCOPES)[1]
