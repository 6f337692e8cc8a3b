"""The page, the API and the metrics while a job is in trouble."""

import re
import socket
import subprocess
import time
from signal import SIGCONT, SIGSTOP

import pytest
from selenium.webdriver import Keys

from harness import wait_for
from harness.kafka import start_kafka
from harness.processes import Jobs, free_port

HTTP = "--http=127.0.0.1:0"
PHONE = 390
FOCUSED = "return document.activeElement.hash"


def await_status(driver, what, condition):
    return wait_for(lambda: condition(it := driver.api("status")) and it, what, 240, pause=0.2)


def is_stalled(page, driver):
    metrics = driver.metrics()
    assert (page.state(), driver.api("status")["state"]) == ("stalled", "stalled")
    assert (metrics["weir_keeping_up"], metrics["weir_stalled"]) == (0, 1)
    return "weir_executors_needed" not in metrics


def tab_to(page, selector):
    for _ in range(300):
        page.press(Keys.TAB)
        if page.script(f"return document.activeElement.matches({selector!r})"):
            return
    pytest.fail(f"Tab does not reach {selector}")


def shows_batch(page, batch):
    page.shows("batch-title", f"Tasks of batch {batch},")
    top = "return document.getElementById('batch-title').getBoundingClientRect().top / innerHeight"
    wait_for(lambda: 0 <= page.script(top) < 1, "the batch to be in view")


@pytest.mark.long
def test_lag_is_current_or_unknown_through_outages(page, tmp_path):
    with start_kafka(tmp_path / "kafka", 1) as kafka, Jobs(tmp_path, kafka.bootstrap) as jobs:
        topic = kafka.topic()
        lines = kafka.feed_command(topic, "--line_bytes=10", "--vocabulary=1")
        subprocess.run([*lines, "--records=200000"], check=True)
        flags = [f"--topics={topic}", f"--checkpoint={tmp_path}/c", HTTP, "--scenario=obey"]
        flags += ["--max_rate=400", "--batch_interval=500ms", "--lease=1m", "--catch_up_time=1s"]
        driver, executor = jobs.driver(*flags), jobs.executor()
        feed = jobs.spawn([*lines, "--rate=40"])
        page.resize(PHONE)
        page.browser.get(driver.url())

        def drains_as_the_rates_say(status):
            if status["state"] != "catching_up" or not 30 < (status["arrival_rate"] or 0) < 50:
                return False
            seconds = status["lag"] / max(status["rate"] - status["arrival_rate"], 1)
            return status["catch_up_ms"] / 1000 == pytest.approx(seconds, rel=0.2)

        await_status(driver, "a time to go", drains_as_the_rates_say)
        page.shows("verdict", "minutes to go: its rate cap holds it back")
        page.photograph("backlog")
        assert page.cut_off() == []

        feed.kill()
        executor.kill()
        page.shows("verdict", "The job has no executor")
        kafka.send(topic, ["a"] * 2000)

        def true_lag():
            return kafka.offsets(topic)[0] - driver.api("partitions")[0]["position"]

        lag = await_status(driver, "the true lag", lambda it: it["lag"] == true_lag())["lag"]
        page.shows("totals", f"lag\n{lag:,}")
        page.shows("partitions", f"{lag:,}")
        assert is_stalled(page, driver)
        series = f'weir_partition_lag{{input="kafka",topic="{topic}",partition="0"}}'
        assert driver.metrics()[series] == lag

        def gaps():
            points = [it for it in driver.api("timeline") if it["processing_ms"] is None]
            return [point for point in points if (point["lag"], point["rate"]) == (lag, 0)]

        wait_for(gaps, "the outage in the charts", pause=0.2)
        jobs.executor()
        page.shows("verdict", "its rate cap holds it back")
        assert gaps()

        kafka.signal(1, SIGSTOP)
        page.shows("verdict", f"Kafka gives no end offset for topic {topic} partition 0")
        page.shows("totals", "lag\nunknown")
        page.shows("partitions", "unknown")
        wait_for(lambda: driver.api("timeline")[-1]["lag"] is None, "a gap in the lag", pause=0.2)
        assert is_stalled(page, driver)
        assert driver.api("status")["lag"] is driver.api("partitions")[0]["lag"] is None
        assert driver.metrics().keys().isdisjoint({series, "weir_arrival_rate"})
        page.photograph("outage")
        kafka.signal(1, SIGCONT)
        await_status(driver, "the lag", lambda it: it["state"] != "stalled" and it["lag"])

        standby = jobs.driver(*flags)
        page.browser.get(standby.url())
        page.shows("verdict", "standby")
        assert (page.text("totals"), standby.api("status")["lag"]) == ("lag\nunknown", None)


@pytest.mark.long
def test_a_failing_sink_leads_to_its_batch_by_keyboard(kafka, jobs, postgres, page):
    topic, table = kafka.topic(), postgres.table('"Key" text PRIMARY KEY, value text')
    flags = ["--scenario=upsert", f"--postgres={postgres.connection}", f"--table={table}"]
    # So whichever batch meets the fault has records.
    kafka.send(topic, ["a"] * 100_000)
    flags += [f"--topics={topic}", "--max_rate=300", "--nobackpressure"]
    driver = jobs.driver(*flags, HTTP, "--batch_interval=10ms", "--lanes=1")
    executor = jobs.executor()
    page.resize(PHONE)
    page.browser.get(driver.url())
    await_status(driver, "the rows", lambda status: status["records"])

    postgres.crash()
    try:
        status = await_status(driver, "a retry", lambda it: it["failures"] and it["verdict_batch"])
        batch = status["failures"][0]["batch"]
        page.shows("verdict", f"Batch {batch} has been running")
        assert is_stalled(page, driver)
        tab_to(page, "#verdict a")
        page.press(Keys.ENTER)
        shows_batch(page, batch)
        its_range = f"{topic}/0 [{status['records']}, "
        page.shows("tasks", its_range)
        page.shows("tasks", str(postgres.port))
        page.photograph("sink")
        assert page.cut_off() == []
    finally:
        postgres.start()
    link = page.browser.current_url

    # By then it is far older than the recent batches, and so are the charts' first points.
    await_status(driver, "1,000 more batches", lambda it: it["batches"] > batch + 1100)
    page.browser.get("about:blank")
    page.browser.get(link)
    shows_batch(page, batch)
    page.shows("tasks", str(postgres.port))
    assert batch in [it["batch"] for it in driver.api("batches/notable")]
    for point in driver.api("timeline"):
        assert point["batch"] is None or driver.get(f"api/v1/batches/{point['batch']}")[0] == 200

    tab_to(page, "#batches a")
    focused = page.script(FOCUSED)
    page.await_refreshes(2)
    assert page.script(FOCUSED) == focused

    def listed():
        return page.script("return [...document.querySelectorAll('#batches a')].map(a => +a.text)")

    page.script("document.getElementById('batch').focus()")
    tab_to(page, "#pause")
    page.press(Keys.SPACE)
    page.shows("pause", "Resume")
    newest = listed()
    page.await_refreshes(2)
    assert listed() == newest
    page.press(Keys.TAB, Keys.SPACE)
    wait_for(lambda: 0 < max(listed(), default=0) < min(newest), "older batches")
    page.press(Keys.TAB, Keys.SPACE)
    wait_for(lambda: batch in listed() and len(listed()) <= 240, "the notable batches")

    executor.kill()  # So that the batch that is opened next is not forgotten meanwhile.
    page.shows("verdict", "The job has no executor")
    page.browser.refresh()
    page.shows("tasks", its_range)
    tab_to(page, "#batches tr:nth-child(3) a")
    page.script("getSelection().selectAllChildren(document.querySelector('#tasks td + td'))")
    second = listed()[1]
    page.press(Keys.ENTER)
    shows_batch(page, second)
    assert its_range not in page.text("tasks")

    page.browser.get(driver.url())
    page.shows("rate", ", batch ")
    tab_to(page, "#rate .u-over")
    page.press(Keys.LEFT, Keys.LEFT, Keys.ENTER)
    opened = wait_for(lambda: re.findall(r"#batch-(\d+)", page.browser.current_url), "a batch")
    assert int(opened[0]) in [point["batch"] for point in driver.api("timeline")]
    shows_batch(page, opened[0])


def test_a_receiver_whose_source_is_away_is_stalled(jobs, page):
    port = free_port()
    jobs.program = "weir-socketcount"
    job = jobs.start("local", f"--port={port}", HTTP, "--executors=1")
    page.resize(PHONE)
    page.browser.get(job.url())
    for records in (1, 2):
        with socket.create_server(("127.0.0.1", port)) as server, server.accept()[0] as client:
            client.sendall(b"word\n")
            page.shows("totals", f"records\n{records}")
            page.shows("verdict", "The job keeps up")
        page.shows("verdict", f"failed: cannot connect to 127.0.0.1 port {port}")
        assert is_stalled(page, job)
    page.shows("receivers", "cannot connect")
    assert page.cut_off() == []


def test_event_time_bad_rows_and_a_jobs_last_error(kafka, jobs, page):
    topic, now = kafka.topic(2), int(time.time()) * 1000
    flags = ["--scenario=timed", f"--topics={topic}", f"--http=127.0.0.1:{free_port()}"]
    flags += ["--executors=1", "--on_bad_row=skip"]
    kafka.send(topic, [f"{now}"] * 3, partition=0)
    job = jobs.local(*flags, "--on_bad_record=skip")
    page.browser.get(job.url())
    page.shows("watermark", "There is no watermark yet")
    page.shows("watermark", f"{topic} partition 1 of input 'kafka', which has had no row yet")
    page.shows("left_out", "three is a crowd")
    kafka.send(topic, [f"{now - 600_000}"], partition=1)
    page.shows("watermark", "minutes behind the clock")
    page.shows("watermark", f"{topic} partition 1 of input 'kafka', which is furthest behind")
    assert job.api("status")["watermark_ms"] == now - 600_000
    assert job.metrics()["weir_watermark_timestamp_seconds"] == now / 1000 - 600
    assert [it["event_time_ms"] for it in job.api("partitions")] == [now, now - 600_000]
    kafka.send(topic, ["1000", "no number"], partition=1)
    page.shows("left_out", f"{topic} partition 1 offset 1 is dated 1970-01-01T00:00:01.000Z")
    page.shows("left_out", f"the record at topic {topic} partition 1 offset 2")
    page.click("#left_out a")
    page.shows("batch-notes", f"the record at topic {topic} partition 1 offset 2")
    page.photograph("event-time")
    job.stop()

    # With no checkpoint, the next run has a batch of the same number.
    job = jobs.local(*flags, "--start=latest")
    page.shows("batch-title", "it was of another run of the job")
    page.click("#follow")
    page.resize(PHONE)
    page.shows("verdict", "The job keeps up")
    kafka.send(topic, ["no number"], partition=1)
    job.wait(1)
    page.shows("verdict", "The driver does not answer")
    assert page.state() == "gone" and page.text("totals").startswith("lag\nunknown")
    assert re.search(r"from .*\d\d:\d\d:\d\d, .* ago. .*The job has failed", page.text("verdict"))
    assert f"{topic} partition 1 offset 3" in page.text("verdict")
    page.click("#verdict a")
    page.shows("tasks", f"{topic}/1 [3, 4)")
    page.shows("tasks", "partition 1 offset 3")
    page.photograph("dead")
    assert page.cut_off() == []


def test_a_small_first_batch_is_not_blamed_on_a_cap(kafka, jobs):
    topic = kafka.topic()
    kafka.send(topic, ["a"] * 500)
    flags = ["--batch_interval=24h", "--max_rate=1000", "--first_batch_records=10", "--executors=1"]
    job = jobs.local(f"--topics={topic}", HTTP, *flags)
    status = await_status(job, "a batch", lambda it: it["state"] == "behind")
    assert status["verdict"].endswith("to go: --first_batch_records limited its first batch.")
    kafka.send(topic, ["a"] * 5)
    await_status(job, "the lag between batches", lambda it: it["lag"] == 495)
