"""The Python package as pip gets it. `scripts/fresh-machine --only=wheel` tries it much harder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest

from harness import BIN, ROOT
from harness.claims import claim

pytestmark = [pytest.mark.release, pytest.mark.xdist_group("scripts")]

# The C and C++ runtimes, and zlib, which the manylinux standard promises and pip itself needs.
ON_EVERY_SYSTEM = {"libc", "libm", "libresolv", "libgcc_s", "libstdc++", "libz"}
JOB = """
import refunds, weir.testing
with weir.testing.TestJob(refunds.build) as job:
    job.add({"shop": "north", "cents": 5})
    job.add({"shop": "south", "cents": -7})
    job.run_batch()
    print(weir._native.__file__, job.take("refunds").to_pylist())
"""


def run(*command, **environment):
    return subprocess.check_output(command, env=os.environ | environment, text=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with claim("local-cluster"):  # Which builds in the same folder.
        printed = run(ROOT / "scripts/package", "--only=wheel")
    [wheel] = ROOT.glob("build/weir_stream-*.whl")
    assert printed == f"{wheel}\n"
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", folder, wheel)
    return folder


def test_it_runs_a_job(installed):
    [module] = installed.glob("weir/_native*.so")
    printed = run(sys.executable, "-c", JOB, PYTHONPATH=f"{installed}:{ROOT}/examples")
    assert printed == f"{module} [{{'shop': 'south', 'cents': -7}}]\n"


def test_its_command_runs_sql_and_names_a_missing_extra(installed, kafka, jobs, tmp_path):
    [wheel] = ROOT.glob("build/weir_stream-*.whl")
    plan = run(sys.executable, "-m", "pip", "install", "--dry-run", "--no-index", f"{wheel}[sql]")
    assert all(f"satisfied: {name}" in plan for name in ("duckdb", "numpy", "sqlglot"))
    topic = kafka.topic()
    kafka.send(topic, ['{"cents": 2}'])
    (tmp_path / "job.sql").write_text(
        """CREATE TABLE sales (cents INT) WITH (connector = 'kafka');
        CREATE TABLE twice WITH (connector = 'console');
        INSERT INTO twice SELECT 2 * cents AS cents FROM sales"""
    )
    command = [f"{installed}/bin/weir", "sql", f"{tmp_path}/job.sql", "local", "--executors=1"]
    command += ["--drain", f"--brokers={kafka.bootstrap}", f"--topics={topic}"]
    jobs.environment["PYTHONPATH"] = f"{installed}:{tmp_path}"
    assert jobs.spawn(command).wait().lines() == ['{"cents":4}']
    (tmp_path / "pyarrow").symlink_to(Path(pyarrow.__file__).parent)
    without = jobs.spawn([sys.executable, "-S", *command]).wait(2)
    assert "pip install 'weir-stream[sql]'" in without.log()


def test_it_has_its_types_and_the_engines_version(installed):
    assert {"py.typed", "_native.pyi"} <= {path.name for path in installed.glob("weir/*")}
    version = run(BIN / "weir-feed", "--version").split()[-1]
    assert (installed / f"weir_stream-{version}.dist-info").is_dir()


def test_it_brings_its_libraries_and_their_licences(installed):
    [module] = installed.glob("weir/_native*.so")
    libraries = re.findall(r"(\S+)\.so\S* => (.*?)(?: \(0x\w+\))?$", run("ldd", module), re.M)
    outside = {name for name, path in libraries if not Path(path).is_relative_to(installed)}
    assert "libc" in outside and outside <= ON_EVERY_SYSTEM
    assert ".symtab" not in run("readelf", "--sections", module)
    [notices] = installed.glob("*.dist-info/licenses/LICENSE.bundled")
    for words in ("source librdkafka=", "source openssl=", "GNU LESSER GENERAL PUBLIC LICENSE"):
        assert words in notices.read_text()


def test_pip_says_what_to_install_if_a_library_is_missing(installed, tmp_path):
    # The fixture has fetched the build's back end.
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index"]
    nowhere = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = subprocess.run(
        [*pip, ROOT], cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True
    )
    assert done.returncode == 1 and "grpc++" in done.stderr
    assert "apt-get install python3-dev $(cat cmake/packages.txt)" in done.stderr
