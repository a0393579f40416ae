"""What containers do to a process: quotas, read-only file systems, and proxies in front."""

import shutil
import sys

import pytest

from support.http import fit_body, submit
from support.namespaces import after, output_of

CORES = "from stackweights.service.settings import Settings; print(Settings().fit_processes)"
KERNEL = "def double(x):\n    return 2 * x\n"
# Prints how often it had to compile. The barrier makes all processes want the kernel at once.
USE_KERNEL = """
import multiprocessing, pathlib, sys, tempfile
from stackweights.service.jobs import kernels

def use():
    kernels.take_turns_to_compile(cache)
    double = numba.njit(cache=True)(kernel.double)
    together.wait()
    assert double(2) == 4
    print(sum(double.stats.cache_misses.values()), flush=True)

cache = kernels.prepare_cache(pathlib.Path(tempfile.mkdtemp(dir=sys.argv[1])))
sys.path.append(sys.argv[1])
import kernel, numba
together = multiprocessing.Barrier(int(sys.argv[2]))
for _ in range(together.parties):
    multiprocessing.get_context("fork").Process(target=use).start()
"""


@pytest.mark.parametrize(
    "quota",
    [
        "echo 100000 100000 >cpu.max",
        "mkdir cpu; echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us",
    ],
)
def test_a_cpu_quota_counts_as_the_cores(quota):
    prefix = after(f"mount -t tmpfs tmpfs /sys/fs/cgroup; (cd /sys/fs/cgroup; {quota})")
    assert output_of(*prefix, sys.executable, "-c", CORES, OMP_NUM_THREADS="") == "1\n"


def test_a_kernel_is_compiled_once_for_all_processes_and_read_from_a_read_only_image(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    cache = tmp_path / "cache"

    def compilations(processes, prefix=()):
        command = (sys.executable, "-c", USE_KERNEL, tmp_path, str(processes))
        return sorted(output_of(*prefix, *command, NUMBA_CACHE_DIR=str(cache)).replace("\n", ""))

    assert compilations(3) == ["0", "0", "1"]
    shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
    assert compilations(1, after(f"mount --bind -o ro {cache} {cache}")) == ["0"]


def test_behind_a_proxy_that_strips_a_prefix_the_addresses_keep_it(start_server):
    server = start_server(root_path="ml/weights/", allowed_hosts="a.example")
    client = server.client
    assert submit(server, fit_body()).startswith("/ml/weights/jobs/")
    assert "'/ml/weights/openapi.json'" in client.get("/docs").text
    assert client.get("/docs/static/swagger-ui.css").status_code == 200
    assert client.get("/openapi.json").json()["servers"] == [{"url": "/ml/weights"}]
    assert client.get("/ready", headers={"Host": "probe.example"}).status_code == 200
