import json
import os
import pty
import re
import socket
import subprocess
from contextlib import suppress

import pytest
from selenium.webdriver.common.by import By

from harness import BIN, ROOT, wait_for
from harness.processes import free_address, sum_counts

HTTP = "--http=127.0.0.1:0"
MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'


def test_the_page_follows_a_job_and_keeps_text_as_text(kafka, jobs, page, tmp_path):
    browser, shows = page.browser, page.shows
    topic = kafka.topic(2)
    flags = ["--scenario=obey", f"--topics={topic}", f"--dir={tmp_path}", "--batch_interval=500ms"]
    kafka.send(topic, ["a", f"once {MARKUP}"], partition=1)
    driver = jobs.driver(*flags, HTTP, "--nospeculation")
    browser.get(driver.url())
    shows("verdict", "The job waits for executors: it has 0 of 1.")
    shows("partitions", f"{topic} 1 127.0.0.")
    shows("graph", "the stage after CountByValue")

    jobs.executor("--node=rack-7")
    shows("verdict", "The job keeps up")
    shows("executors", "rack-7")
    shows("totals", "seen\n2")
    shows("failures", MARKUP)
    page.click("#failures a")
    shows("batch-title", "Tasks of batch 1")
    shows("tasks", f"{topic}/1 [0, 2) 2 rack-7")
    shows("tasks", MARKUP)
    assert not browser.find_elements(By.CSS_SELECTOR, "main img, main b")
    shows("processing", "500")
    assert len(browser.find_elements(By.TAG_NAME, "canvas")) == 4
    assert "SQL" not in browser.find_element(By.TAG_NAME, "main").text

    kafka.send(topic, ["hold"], partition=0)
    shows("verdict", f"held up in input 'kafka' by topic {topic} partition 0 on executor")
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []
    driver.kill()
    shows("verdict", "The driver does not answer")


@pytest.mark.release
def test_the_page_shows_each_stages_sql_as_text_on_a_phone(kafka, jobs, page, tmp_path):
    browser = page.browser
    text = MARKUP + "w" * 200
    (tmp_path / "job.sql").write_text(
        f"""CREATE TABLE sales (shop TEXT) WITH (connector = 'kafka', topic = '{kafka.topic()}');
        CREATE TABLE counts (shop TEXT PRIMARY KEY, n BIGINT) WITH (connector = 'console');
        INSERT INTO counts SELECT shop, count(*) FROM sales WHERE shop <> '{text}' GROUP BY shop"""
    )
    jobs.use_sql(tmp_path / "job.sql")
    driver = jobs.driver(HTTP)
    page.resize(360)
    browser.get(driver.url())
    shown = wait_for(lambda: browser.find_element(By.ID, "sql").text, "the SQL", timeout=30)
    stages = driver.api("status")["stages"]
    assert len(stages) == 2 and text in shown
    assert shown == "\n".join(line for it in stages for line in [it["name"], *it["sql"]])
    assert not browser.find_elements(By.CSS_SELECTOR, "main img, main b")
    assert page.cut_off() == []


def test_the_api_and_the_metrics_agree_with_the_progress_log(kafka, jobs, tmp_path):
    topic = kafka.topic(2)
    kafka.send(topic, [f"key{n}" for n in range(3000)])
    flags = ["--scenario=keys", f"--topics={topic}", f"--checkpoint={tmp_path}/c"]
    driver = jobs.driver(*flags, HTTP, "--max_rate=400", "--batch_interval=500ms")
    executor = jobs.executor(HTTP, "--slots=3")
    wait_for(lambda: "its rate cap holds it back" in driver.api("status")["verdict"], "a verdict")
    assert driver.metrics()["weir_keeping_up"] == 0
    assert [p["end"] for p in driver.api("partitions")] == [1500, 1500]
    wait_for(lambda: driver.api("status")["records"] == 3000, "the end")

    status, metrics = driver.api("status"), driver.metrics()
    assert (status["state"], status["lag"]) == ("keeping_up", 0)
    assert status["executors"][0]["state_bytes"] > 3000
    assert (
        metrics["weir_records_total"] == executor.metrics()["weir_executor_records_total"] == 3000
    )
    assert metrics[f'weir_partition_lag{{input="kafka",topic="{topic}",partition="1"}}'] == 0
    assert executor.metrics()["weir_executor_slots"] == 3
    assert pytest.approx(400, rel=0.05) in [point["rate"] for point in driver.api("timeline")]
    logged, shown = driver.batches()[2], driver.api("batches/3")
    ranges = [read | {"block": None} for task in shown["tasks"] for read in task["inputs"]]
    assert ranges == [{name: read.get(name) for name in ranges[0]} for read in logged.pop("inputs")]
    assert logged.items() <= shown.items()


def test_the_api_shows_receivers_and_their_blocks(kafka, jobs, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["x" * 1000])
    flags = ["--scenario=stall", f"--topics={topic}", f"--dir={tmp_path}", "--mode=receiver"]
    job = jobs.local(*flags, HTTP, "--executors=1")
    wait_for((tmp_path / "held").exists, "the block's task")
    wait_for(lambda: job.api("status")["executors"][0]["block_memory_bytes"] > 1000, "its size")
    status = job.api("status")
    assert status["receivers"][0]["executor"] == status["executors"][0]["address"]

    def newest_tasks():
        return [
            t for b in job.api("batches")[:1] for t in job.api(f"batches/{b['batch']}")["tasks"]
        ]

    [task] = wait_for(newest_tasks, "the running batch")
    assert task["local"] and not task["done"] and task["inputs"][0]["block"]


def test_the_reference_lists_each_metric_and_no_other(watched):
    text = "".join(process.get("metrics")[1] for process in watched)
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert set(re.findall(r"# TYPE (\w+) (\w+)", text)) == set(listed)


def test_readiness_follows_the_roles(kafka, jobs, tmp_path):
    executor = jobs.executor(HTTP)
    assert executor.get("healthz") == (200, "ok\n")
    assert executor.get("readyz") == (503, "it has no driver\n")
    lost = jobs.local("--topics=t", HTTP, f"--brokers={free_address()}")
    assert lost.get("readyz") == (503, "the job is starting\n")
    flags = [f"--topics={kafka.topic()}", f"--checkpoint={tmp_path}/c", HTTP]
    leader = jobs.driver(*flags)
    wait_for(lambda: executor.get("readyz")[0] == leader.get("readyz")[0] == 200, "readiness")
    standby = jobs.driver(*flags)
    wait_for(lambda: standby.get("readyz")[0] == 200, "the standby")
    assert (leader.metrics()["weir_leader"], standby.metrics()["weir_leader"]) == (1, 0)
    leader.kill()
    wait_for(lambda: standby.api("status")["role"] == "leader", "the takeover")


def test_the_port_refuses_what_it_does_not_serve(kafka, jobs):
    address = free_address()
    driver = jobs.driver(f"--topics={kafka.topic()}", f"--http={address}")
    for path in ["nothing", "api/v1/", "api/v1/batches/99", "../LICENSE", "vendor/README.md"]:
        assert driver.get(path)[0] == 404
    for request, status in [
        ("GET /" + "a" * 40_000, 414),
        ("GET / HTTP/1.1\r\n" + "a: b\r\n" * 6000, 431),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n", 405),
    ]:
        with socket.create_connection(("127.0.0.1", int(address.split(":")[1])), 30) as client:
            client.sendall(request.encode())
            assert client.recv(12) == f"HTTP/1.1 {status}".encode()
    assert driver.get("healthz")[0] == 200
    assert "--http: cannot listen" in jobs.executor(f"--http={address}").wait(1).log()


def test_flags_from_variables_and_logs_as_json(kafka, jobs, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["a", 'once "quoted"\n\u00e9'])
    jobs.environment = {"WEIR_TOPICS": topic, "WEIR_LOG_FORMAT": "json", "WEIR_SCENARIO": "dump"}
    jobs.environment |= {"WEIR_HTTP": free_address(), "WEIR_PORT": "another's"}
    job = jobs.drain("--scenario=obey", f"--dir={tmp_path}", "--log_level=info")
    assert "a\t1" in job.lines()
    lines = [json.loads(line) for line in job.log().splitlines()]
    assert {line["role"] for line in lines} == {"driver", "executor"}
    warnings = "".join(line["message"] for line in lines if line["level"] == "warning")
    assert '"quoted"\n\u00e9' in warnings and "WEIR_PORT names no flag" in warnings
    jobs.environment = {"WEIR_SLOTS": "0"}
    assert "WEIR_SLOTS: --slots=0: expected a whole number from 1" in jobs.local().wait(2).log()


def test_only_a_terminal_gets_a_progress_bar(kafka, jobs):
    topic = kafka.topic()
    kafka.send(topic, ["a"] * 400)
    flags = [f"--topics={topic}", "--max_rate=1000", "--nobackpressure"]
    assert "%" not in jobs.drain(*flags).log()
    screen, terminal = pty.openpty()
    command = [BIN / "weir-wordcount", "local", "--drain", f"--brokers={kafka.bootstrap}", *flags]
    job = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", 0) as output, suppress(OSError):
        while chunk := output.read(4096):
            shown += chunk
    assert re.search(rb"\[#{10} {10}\]  50%  \d+ records/s  \d+s left", shown)
    assert shown.rpartition(b"left\x1b[K\r")[2].startswith(b"\x1b[K")  # It is wiped at the end.
    assert sum_counts(job.stdout.splitlines()) == {"a": 400}
