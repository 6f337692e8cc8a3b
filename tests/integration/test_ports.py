"""Weir's own ports. tests/common/rpc_test.cc tries an executor's without credentials."""

import pytest
from records import values

from harness.security import Authority

WORDS = [f"{n:0100}" for n in range(200)]  # Enough to be fetched from a peer.


def tls_flags(authority, name, trusted=None):
    certificate, key = authority.issue(name)
    trusted = (trusted or authority).certificate
    return [f"--tls_ca={trusted}", f"--tls_cert={certificate}", f"--tls_key={key}"]


def token_flags(path, text):
    path.write_text(text, encoding="utf-8")
    return [f"--token_file={path}"]


@pytest.fixture
def job(kafka):
    topic = kafka.topic(4)
    kafka.send(topic, WORDS)
    return [f"--topics={topic}", "--scenario=dump_shuffled", "--drain"]


@pytest.mark.parametrize("mode", ["direct", "receiver"])
def test_a_job_runs_under_mutual_tls_and_a_token(jobs, job, tmp_path, mode):
    flags = tls_flags(Authority(tmp_path, "own"), "job")
    flags += token_flags(tmp_path / "token", "0123456789abcdef")
    run = jobs.drain(*job, *flags, f"--mode={mode}", "--replicate_blocks")
    assert values(run) == WORDS
    assert "0123456789abcdef" not in run.log() and "no second copy" not in run.log()


def test_an_executor_without_the_token_is_refused(jobs, job, tmp_path):
    driver = jobs.driver(*job, *token_flags(tmp_path / "token", "0123456789abcdef"))
    for flags in ([], token_flags(tmp_path / "wrong", "0123456789abcdeg")):
        assert "token is wrong or missing" in jobs.executor(*flags).wait(1).log()
    assert "has joined" not in driver.log()
    jobs.executor(*token_flags(tmp_path / "saved", "\ufeff0123456789abcdef \r\n"))
    assert values(driver.wait()) == WORDS


def test_a_driver_that_was_given_no_token_refuses_an_executor_with_one(jobs, job, tmp_path):
    jobs.driver(*job)
    executor = jobs.executor(*token_flags(tmp_path / "token", "0123456789abcdef"))
    assert "token is wrong or missing" in executor.wait(1).log()


def test_an_executor_without_a_trusted_certificate_gets_nowhere(jobs, job, tmp_path):
    own, other = Authority(tmp_path, "own"), Authority(tmp_path, "other")
    driver = jobs.driver(*job, *tls_flags(own, "driver"))
    strangers = [jobs.executor(), jobs.executor(*tls_flags(other, "stranger", trusted=own))]
    doubter = jobs.executor(*tls_flags(own, "doubter", trusted=other))
    strangers[0].await_log("both or neither have TLS")
    doubter.await_log("a bad certificate")
    driver.await_log("a bad certificate")
    assert "has joined" not in driver.log()
    jobs.executor(*tls_flags(own, "executor"))
    assert values(driver.wait()) == WORDS
    assert driver.log().count("has joined") == 1
    assert all(len(process.log().splitlines()) < 20 for process in [driver, doubter, *strangers])


def test_listening_beyond_loopback_needs_credentials_or_a_flag(jobs, job, tmp_path):
    assert "or else --insecure" in jobs.driver(*job, "--listen=0.0.0.0:0").wait(2).log()
    jobs.driver(*job)
    assert "or else --insecure" in jobs.executor("--listen=0.0.0.0:0").wait(2).log()
    short = token_flags(tmp_path / "token", "short")
    assert "16 to 1024" in jobs.executor(*short).wait(2).log()
    assert "needs all of" in jobs.executor("--tls_key=key").wait(2).log()
