"""Builds and starts the jobs in peers/ and python_peers/, which Weir is compared with."""

import filecmp
import functools
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT
from harness.processes import Jobs, Process

SOURCES = Path(__file__).with_name("peers")
OPENED = "java.lang java.lang.invoke java.nio java.util java.util.concurrent sun.nio.ch"
JAVA_OPTIONS = [
    "-XX:+UseParallelGC",
    "-XX:-UseDynamicNumberOfCompilerThreads",  # So that their time can be left out.
    "-XX:+ExitOnOutOfMemoryError",
]
# Those of the "spark" profile's jars that PySpark lacks.
KAFKA_CONNECTOR = (
    "spark-sql-kafka",
    "spark-token-provider-kafka",
    "kafka-clients",
    "commons-pool2",
)


@dataclass(frozen=True)
class Peer:
    title: str
    profile: str
    main: str


PEERS = {
    "dstreams": Peer("Spark DStreams", "spark", "DStreamsJobs"),
    "structured": Peer("Spark Structured Streaming", "spark", "StructuredJobs"),
    "flink": Peer("Flink", "flink", "FlinkJobs"),
    "streams": Peer("Kafka Streams", "streams", "StreamsJobs"),
}
FLINK_SQL = Peer("Flink SQL", "flink_sql", "FlinkSql")
SPARKS = ("dstreams", "structured")
PYTHON_PEERS = {
    "quix": Peer("Quix Streams", "", "quix_job"),
    "pyspark": Peer("PySpark", "spark", "pyspark_job"),
}


@functools.cache
def class_path(profile: str) -> str:
    home, pom = ROOT / ".cache" / "peers" / profile, SOURCES / "pom.xml"
    if not (home / pom.name).exists() or not filecmp.cmp(pom, home / pom.name, shallow=False):
        shutil.rmtree(home, ignore_errors=True)
        fetch = ["mvn", "--quiet", "--batch-mode", f"--file={pom}", f"-P{profile}"]
        fetch += ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        subprocess.run([*fetch, f"-DoutputDirectory={home}/libs"], check=True, stdout=2)
        shutil.copy(pom, home)
    sources = [*SOURCES.glob("common/*.java"), *SOURCES.glob(f"{profile}/*.java")]
    javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", f"{home}/libs/*"]
    subprocess.run([*javac, "-d", home / "classes", *sources], check=True)
    return f"{home}/classes:{home}/libs/*"


def start_peer(jobs: Jobs, engine: str, heap: str = "1g", **settings: object) -> Process:
    """The heap is Spark's default."""
    return start_java(jobs, PEERS[engine], [f"-Xmx{heap}"], **settings)


def start_java(jobs: Jobs, peer: Peer, options: list[str], **settings: object) -> Process:
    """Peer.java and Rounds.java say what the settings are."""
    settings = {"brokers": jobs.bootstrap, "folder": jobs.folder} | settings
    settings |= {"progress_log": jobs.next_progress_log(), "java.io.tmpdir": jobs.folder}
    command = ["java", *options, *JAVA_OPTIONS, "-cp", class_path(peer.profile)]
    command += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED.split()]
    command += [f"-D{name}={value}" for name, value in settings.items()]
    jobs.environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    return jobs.spawn([*command, peer.main])


@functools.cache
def peers_python() -> Path:
    """The interpreter of an environment that has the Python peers, and is made on first use."""
    home = ROOT / ".cache" / "peers" / "python"
    wanted = Path(__file__).with_name("python_peers") / "requirements.txt"
    python, installed = home / "bin" / "python", home / wanted.name
    if not (python.exists() and installed.exists() and filecmp.cmp(wanted, installed, False)):
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        install = [
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--use-pep517",
            "-r",
            str(wanted),
        ]
        subprocess.run([python, "-m", "pip", *install], check=True, stdout=2)
        shutil.copy(wanted, installed)
    return python


def start_python_peer(jobs: Jobs, engine: str, heap: str = "1g", **settings: object) -> Process:
    """python_peers/rounds.py says what the settings are."""
    peer, python = PYTHON_PEERS[engine], str(peers_python())
    settings = {"brokers": jobs.bootstrap, "folder": str(jobs.folder)} | settings
    if peer.profile:
        classes, libs = class_path(peer.profile).split(":")
        jars = [str(jar) for name in KAFKA_CONNECTOR for jar in Path(libs).parent.glob(f"{name}-*")]
        options = " ".join([*JAVA_OPTIONS, f"-Djava.io.tmpdir={jobs.folder}"])
        settings |= {
            "heap": heap,
            "class_path": ":".join([classes, *jars]),
            "java_options": options,
        }
        jobs.environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python}
    jobs.environment["PYTHONPATH"] = str(ROOT / "tests")
    return jobs.spawn([python, "-m", f"bench.python_peers.{peer.main}", json.dumps(settings)])
