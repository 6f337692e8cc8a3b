"""The S3 client, against MinIO. The servers that hand out credentials are mocks on loopback."""

import json
import math
import re
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import pytest
from bucket_tool import EVERYTHING, BucketTool, Failure

from harness import wait_for
from harness.minio import KEY_ID, REGION, SECRET, start_minio
from harness.processes import free_address
from harness.s3_proxy import (
    answer,
    cut_short,
    internal_error,
    lose_answer,
    lose_request,
    refuse,
    slow_down,
    start_s3_proxy,
    strip_condition,
)
from harness.security import Authority

pytestmark = [pytest.mark.conda, pytest.mark.xdist_group("bucket")]

PART = 8 << 20
COMPLETE = r"^POST .*\?uploadId="
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
ACTIONS = ["s3:ListBucket", "s3:PutObject", "s3:GetObject", "s3:DeleteObject"]


@pytest.fixture(scope="module")
def minio():
    with start_minio() as server:
        yield server


@pytest.fixture
def proxy(minio):
    with start_s3_proxy(minio.port) as started:
        yield started


@pytest.fixture
def bucket(minio):
    return minio.bucket()


@pytest.fixture
def start(proxy, bucket, tmp_path):
    """Starts a client, with changes to its environment."""
    tools = []

    def start_one(**changes):
        folder = tmp_path / f"tool-{len(tools)}"
        tools.append(BucketTool(folder, f"s3://{bucket}/job", proxy.environment | changes))
        return tools[-1]

    yield start_one
    for tool in tools:
        print(tool.log())
        tool.close()
        # Each of MinIO's session tokens starts with "eyJ".
        assert not re.search(f"{SECRET}|eyJ|hush", tool.log() + tool.said)


@pytest.fixture
def s3(start):
    return start()


def fails(pattern):
    return pytest.raises(Failure, match=pattern)


def spy(proxy, pattern=""):
    """The requests that pass from now on."""
    seen = []
    proxy.inject(
        lambda request, forward: seen.append(request) or forward(request), pattern, math.inf
    )
    return seen


def as_variables(keys):
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    values = [keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]]
    return dict(zip(names, values, strict=True))


# Objects.


def test_a_put_is_one_request_and_never_replaces(s3, proxy, minio, bucket):
    s3.put("a", b"first")
    assert proxy.requests == {"PUT": 1}
    for data in (b"second", b"first", b"", bytes(3 << 20)):
        with fails(f"ALREADY_EXISTS: cannot write s3://{bucket}/job/a"):
            s3.put("a", data)
    assert minio.call("GET", f"/{bucket}/job/a") == b"first"


def test_a_large_put_is_refused_by_the_store_itself(start, minio):
    s3 = start(**minio.environment)
    s3.put("a", b"first")
    for size in (500_000, PART):
        with fails("ALREADY_EXISTS"):
            s3.put("a", bytes(size))


def test_ranges(s3):
    s3.put("digits", b"0123456789")
    s3.put("empty", b"")
    s3.put("xml", b"<Error><Code>NoSuchKey</Code></Error>")
    for name, data in (("digits", b"0123456789"), ("empty", b"")):
        for start in (0, 3, 9, 10, 11, 2**63, EVERYTHING):
            for size in (0, 1, 7, 100, EVERYTHING):
                assert s3.get(name, start, size) == data[start : start + size]
    assert s3.get("xml").startswith(b"<Error>")
    for size in (0, 5):
        with fails("NOT_FOUND: cannot read .*/job/missing"):
            s3.get("missing", size=size)


def test_delete(s3):
    s3.put("a", b"1")
    s3.call("delete", name="a")
    s3.call("delete", name="a")
    assert s3.list() == []


def test_a_list_has_only_what_is_directly_under_the_prefix(s3, minio, bucket):
    for key in ("job/", "job/a", "job/state/x", "jobs/b", "top"):
        minio.call("PUT", f"/{bucket}/{key}")
    assert s3.list() == s3.list(url=f"{s3.url}/") == ["a"]
    assert s3.list(url=f"{s3.url}/state") == ["x"]
    assert s3.list(url=f"s3://{bucket}") == ["top"]


def test_names_that_need_escaping(s3, minio, bucket):
    s3.url = f"s3://{bucket}/date=1 +é/&?"
    names = sorted(["a b", "a+b", "a%20b", "k=v&x", "<&>\"'", "?#", "ünï☃", "~*", " x ", "\x01\n"])
    for name in names:
        s3.put(name, name.encode())
        assert s3.get(name) == minio.call("GET", f"/{bucket}/date=1 +é/&?/{name}") == name.encode()
    assert s3.list() == names


def test_threads_share_connections_and_a_list_is_paged(s3, proxy):
    names, file = [f"{number:04} +=" for number in range(1004)], s3.file(b"x")
    lists = [[s3.describe("put", name=name, file=file) for name in names[i::4]] for i in range(4)]
    assert s3.together(lists) == [["OK"] * 251] * 4
    assert s3.list() == names
    assert proxy.requests == {"PUT": 1004, "GET": 2}
    assert proxy.connections <= 4


def test_a_race_has_one_winner(s3):
    files = [s3.file(bytes([number])) for number in range(4)]
    codes = s3.together(
        [[s3.describe("put", name=n, file=file) for n in "abcde"] for file in files]
    )
    for name, results in zip("abcde", zip(*codes, strict=True), strict=True):
        assert sorted(results) == ["ALREADY_EXISTS"] * 3 + ["OK"]
        assert s3.get(name) == bytes([results.index("OK")])


def test_opening_checks_the_url_and_touches_nothing(s3, proxy):
    assert s3.call("locate", name="a", url="s3://b/p/") == "s3://b/p/a"
    for url in ("s3://", "s3:///p", "s3://b//p", "s3://b/../p", "s3://me:hush@b/p", "/folder"):
        with fails("INVALID_ARGUMENT: .*s3://BUCKET/PREFIX"):
            s3.call("locate", url=url)
    for name in ("", "..", "a/b"):
        with fails("INVALID_ARGUMENT: .*not a name"):
            s3.call("delete", name=name)
    assert proxy.connections == 0


# Large files.


def test_a_large_file_goes_in_parts_with_one_in_memory(s3, proxy, minio, bucket, rng):
    s3.put("small", b"")
    before, data = s3.peak_mb(), rng.randbytes(3 * PART + 1)
    parts = spy(proxy, "^PUT")
    s3.put("large", data)
    assert [len(part.body) for part in parts] == [PART, PART, PART, 1]
    assert s3.peak_mb() - before < 16
    assert s3.get("large") == data
    assert s3.get("large", PART - 2, 4) == data[PART - 2 : PART + 2]
    s3.put("exact", data[:PART])
    assert len(parts) == 5 and "partNumber" not in parts[-1].line
    with fails("ALREADY_EXISTS"):
        s3.put("small", data[: PART + 1])
    assert s3.get("small") == b""
    assert minio.uploads(bucket) == []


def test_a_failed_upload_is_invisible_and_aborted(s3, proxy, minio, bucket):
    during = []

    def look_and_refuse(*_):
        during.append((minio.keys(bucket), minio.uploads(bucket)))
        return answer(403)

    proxy.inject(look_and_refuse, "partNumber=2")
    with fails("PERMISSION_DENIED"):
        s3.put("a", bytes(PART + 1))
    assert during == [([], ["job/a"])]
    assert minio.keys(bucket) == minio.uploads(bucket) == []


def test_a_cancelled_upload_is_aborted(s3, proxy, minio, bucket):
    proxy.inject(lambda *_: s3.give_up(), "partNumber=1")
    with fails("CANCELLED"):
        s3.put("a", bytes(PART + 1))
    assert proxy.requests["DELETE"] == 1
    assert minio.keys(bucket) == minio.uploads(bucket) == []


def test_each_step_of_an_upload_is_tried_again(s3, proxy):
    proxy.inject(slow_down, r"\?uploads")
    proxy.inject(lose_answer, "partNumber=2")
    proxy.inject(refuse(200, "InternalError"), COMPLETE)
    proxy.inject(lambda *_: answer(200, "   "), COMPLETE)
    proxy.inject(refuse(409, "ConditionalRequestConflict"), COMPLETE)
    proxy.inject(lose_answer, COMPLETE)
    s3.put("a", bytes(PART) + b"end")
    assert proxy.pending() == 0
    assert s3.get("a", PART - 1) == b"\0end"


@pytest.mark.parametrize(
    ("fault", "error"),
    [(refuse(200, "InvalidPart"), "InvalidPart"), (refuse(404, "NoSuchUpload"), "UNAVAILABLE")],
    ids=["error in a 200", "parts dropped"],
)
def test_an_upload_that_cannot_be_completed(s3, proxy, minio, bucket, fault, error):
    proxy.inject(fault, COMPLETE)
    with fails(error):
        s3.put("a", bytes(PART + 1))
    assert minio.keys(bucket) == minio.uploads(bucket) == []


# Puts whose fate is unknown.


@pytest.mark.parametrize("data", [b"", b"mine"])
def test_a_put_whose_answer_is_lost_succeeds(s3, proxy, data):
    # On a new connection Weir tries again, and on a kept one libcurl does.
    for name in ("new", "kept"):
        proxy.inject(lose_answer, "^PUT")
        s3.put(name, data)
        assert s3.get(name) == data
    assert proxy.requests["PUT"] == 4


def test_a_lost_put_does_not_claim_the_same_bytes_from_another(s3, start, proxy):
    other = start()
    proxy.inject(lambda *_: other.put("a", b"same"), "^PUT")
    with fails("ALREADY_EXISTS"):
        s3.put("a", b"same")


@pytest.mark.parametrize("late_one_wins", [True, False])
def test_a_put_that_lands_late(s3, proxy, late_one_wins):
    held, lines = [], []

    def deliver_both(request, forward):
        if late_one_wins:
            lines.append(proxy.forward(held[0]).line)
        reply = forward(request)
        if not late_one_wins:
            lines.append(proxy.forward(held[0]).line)
        return reply

    proxy.inject(lambda request, _: held.append(request), "^PUT")
    proxy.inject(deliver_both, "^PUT")
    s3.put("a", b"mine")
    assert lines[0].split()[1] == ("200" if late_one_wins else "412")
    assert s3.get("a") == b"mine"


def test_a_put_that_failed_may_still_land(s3, proxy):
    proxy.inject(proxy.forward_late(0.05), "^PUT")
    with fails("UNAVAILABLE"):
        s3.put("a", b"late", outage_limit=0)
    assert wait_for(s3.list, "the late put") == ["a"]


def test_a_put_goes_ahead_if_what_refused_it_is_gone(s3, proxy):
    proxy.inject(refuse(412, "PreconditionFailed"), "^PUT")
    s3.put("a", b"mine")
    assert s3.get("a") == b"mine"


def test_the_store_checks_the_body(s3, proxy):
    def damage(request, forward):
        request.body = request.body.upper()
        return forward(request)

    proxy.inject(damage, "^PUT")
    s3.put("a", b"mine")
    assert s3.get("a") == b"mine" and proxy.requests["PUT"] == 2


# Outages.


def test_passing_failures_are_waited_out_with_one_warning(s3, proxy):
    began = time.monotonic()
    for fault in (slow_down, internal_error, refuse(409, "ConditionalRequestConflict")):
        proxy.inject(fault, "^PUT")
    s3.put("a", b"0123456789")
    for fault in (cut_short, refuse(429, ""), refuse(400, "RequestTimeout")):
        proxy.inject(fault)
    assert s3.get("a") == b"0123456789"
    for fault in (
        cut_short,
        lambda *_: answer(502, "<html>" * 50_000),
        lambda *_: answer(200, "<a>"),
    ):
        proxy.inject(fault)
    assert s3.list() == ["a"]
    proxy.inject(lose_request, times=2)
    s3.call("delete", name="a")
    assert proxy.pending() == 0 and s3.list() == []
    assert "SlowDown" in s3.log()
    assert s3.log().count("will be tried again") <= 1 + (time.monotonic() - began) // 10


def test_a_wrong_range_is_never_returned(s3, proxy):
    s3.put("a", b"0123456789")
    for body, extent in (("23", "2-5/10"), ("23", "2-3/10"), ("0123", "0-3/10"), ("2345", "")):
        reply = answer(206, body, {"content-range": f"bytes {extent}"})
        proxy.inject(lambda *_, reply=reply: reply)
    proxy.inject(lambda *_: answer(200, "0123"))
    assert s3.get("a", 2, 4) == b"2345" and proxy.pending() == 0


def test_answers_are_bounded(s3, proxy):
    proxy.inject(lambda *_: answer(206, "x" * 5))
    with fails("larger than"):
        s3.get("a", 0, 4)
    proxy.inject(lambda *_: answer(200, " " * (9 << 20)))
    with fails("larger than"):
        s3.list()
    page = "<IsTruncated>true</IsTruncated><NextContinuationToken>1</NextContinuationToken>"
    proxy.inject(lambda *_: answer(200, f"<r>{page}</r>"), times=2)
    with fails("repeats a page"):
        s3.list()
    whole = "<r><IsTruncated>false</IsTruncated></r>"
    for body in ('<!DOCTYPE r [<!ENTITY e "e">]>' + whole, "<a>" * 999 + whole + "</a>" * 999):
        proxy.inject(lambda *_, body=body: answer(200, body))
        with fails("UNAVAILABLE: .*not a whole page"):
            s3.list(outage_limit=0)


def test_an_outage_ends_a_call_at_its_limit(start, proxy):
    proxy.inject(slow_down, times=math.inf)
    s3, began = start(), time.monotonic()
    with fails("UNAVAILABLE: cannot list .*SlowDown; gave up after 500ms"):
        s3.list(outage_limit=0.5)
    assert time.monotonic() - began >= 0.5
    assert 2 <= proxy.requests["GET"] <= 15
    with fails("UNAVAILABLE: .*connect"):
        start(AWS_ENDPOINT_URL=f"http://{free_address()}").list(outage_limit=0.1)


def test_a_frozen_or_restarted_store_is_waited_for(start, minio):
    s3 = start(**minio.environment)
    s3.put("a", b"1")
    minio.freeze()
    try:
        with fails("UNAVAILABLE: .*no answer for 1s"):
            s3.get("a", outage_limit=0)
        s3.begin("put", name="b", file=s3.file(b"2"))
        wait_for(lambda: "no answer for 5s" in s3.log(), "a warning")
    finally:
        minio.restart()
    s3.finish()
    assert s3.list() == ["a", "b"]


@pytest.mark.parametrize("during", ["a request", "a pause"])
def test_giving_up(s3, proxy, during):
    over = threading.Event()
    proxy.inject(
        slow_down if during == "a pause" else lambda *_: over.wait() and None, times=math.inf
    )
    s3.begin("list", outage_limit=3600)
    wait_for(lambda: proxy.requests["GET"] >= (3 if during == "a pause" else 1), "requests")
    s3.give_up()
    with fails("CANCELLED"):
        s3.finish()
    over.set()
    assert "no answer" not in s3.log()


# Prepare, and the causes of errors.


def test_prepare_needs_only_the_documented_permissions_and_leaves_nothing(start, minio, bucket):
    s3 = start(**as_variables(minio.temporary_keys(*ACTIONS, "s3:AbortMultipartUpload")))
    s3.call("prepare")
    assert minio.keys(bucket) == minio.uploads(bucket) == []
    assert s3.log() == ""


def drop_metadata(request, forward):
    reply = forward(request)
    reply.headers.pop("x-amz-meta-weir-put", None)
    return reply


@pytest.mark.parametrize(
    ("fault", "pattern", "error"),
    [
        (strip_condition, "", "a conditional PUT replace an object; Weir needs conditional writes"),
        (strip_condition, COMPLETE, "a conditional multipart upload replace an object"),
        (refuse(501, "NotImplemented"), "^PUT", "Weir needs conditional writes"),
        (drop_metadata, "^GET", "x-amz-meta-"),
    ],
    ids=["ignores the condition", "ignores it for parts", "rejects it", "drops metadata"],
)
def test_prepare_refuses_a_store(s3, proxy, minio, bucket, fault, pattern, error):
    proxy.inject(fault, pattern, math.inf)
    with fails(f"FAILED_PRECONDITION: cannot keep a checkpoint in {s3.url}: .*{error}"):
        s3.call("prepare")
    assert minio.keys(bucket) == minio.uploads(bucket) == []


@pytest.mark.parametrize("missing", ACTIONS)
def test_a_missing_permission_is_named(start, minio, missing):
    keys = minio.temporary_keys(*(action for action in ACTIONS if action != missing))
    with fails(f"PERMISSION_DENIED: .*allow {missing} to the credentials from AWS_ACCESS_KEY_ID"):
        start(**as_variables(keys)).call("prepare")


def test_a_missing_bucket_is_not_a_missing_key(s3, proxy):
    s3.url = "s3://no-such-bucket/job"
    for op in ("prepare", "list", "get", "put", "delete"):
        with fails("FAILED_PRECONDITION: .*the bucket does not exist; create it"):
            s3.call(op, name="a", file=s3.file(b""), start=0, size=1)
    proxy.inject(lambda *_: answer(404, "<html>Not here</html>"))
    with fails("FAILED_PRECONDITION: .*check AWS_ENDPOINT_URL"):
        s3.get("a")


def test_a_wrong_region(start, proxy):
    with fails(f"not in the region us-west-2; set AWS_REGION to {REGION}"):
        start(AWS_REGION="us-west-2").call("prepare")
    proxy.inject(refuse(301, "PermanentRedirect", headers={"x-amz-bucket-region": "ap-south-1"}))
    with fails("set AWS_REGION to ap-south-1"):
        start().call("prepare")


@pytest.mark.parametrize(
    "name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
)
def test_refused_credentials(start, name):
    with fails("UNAUTHENTICATED: .*refuses the credentials from AWS_ACCESS_KEY_ID.*check the key"):
        start(**{name: "wrong" if name == "AWS_ACCESS_KEY_ID" else "hush-hush"}).call("prepare")


def test_a_skewed_clock(s3, proxy):
    def make_old(request, forward):
        request.headers["x-amz-date"] = "20200101T000000Z"
        return forward(request)

    proxy.inject(make_old)  # Once may be a process that was frozen after it signed.
    s3.call("prepare")
    proxy.inject(make_old, times=2)
    with fails("this machine's clock says 2.*the store's says .* GMT; set the clock"):
        s3.call("prepare")


def test_a_store_that_repeats_secrets(start, proxy):
    proxy.inject(refuse(400, "Odd", f"<Message>{SECRET}\nhush-token</Message>"))
    with fails(r"Odd: \(secret\) \(secret\)"):
        start(AWS_SESSION_TOKEN="hush-token").list()


def test_tls(start, minio, tmp_path):
    authority, context = Authority(tmp_path, "ca"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("store"))
    with start_s3_proxy(minio.port, context) as secure:
        start(AWS_ENDPOINT_URL_S3=secure.url, AWS_CA_BUNDLE=str(authority.certificate)).call(
            "prepare"
        )
        for bundle in ("", str(tmp_path / "missing.pem")):
            with fails("FAILED_PRECONDITION: .*AWS_CA_BUNDLE"):
                start(AWS_ENDPOINT_URL_S3=secure.url, AWS_CA_BUNDLE=bundle).call("prepare")


# Credentials from variables and files.


def shared_files(folder, config="", credentials=""):
    (folder / ".aws").mkdir(exist_ok=True)
    (folder / ".aws/config").write_text(config)
    (folder / ".aws/credentials").write_text(credentials)
    return {"HOME": str(folder), "AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": ""}


def test_variables(start, proxy):
    assert start(AWS_SECRET_ACCESS_KEY=f"{SECRET}\n").list() == []
    with fails("INVALID_ARGUMENT: .*the secret access key is missing"):
        start(AWS_SECRET_ACCESS_KEY="").list()
    with fails("INVALID_ARGUMENT: .*control character"):
        start(AWS_SESSION_TOKEN="hush\nhush").list()
    with fails("UNAUTHENTICATED: .*found no AWS credentials; set AWS_ACCESS_KEY_ID"):
        start(**NO_KEYS).list()
    proxy.inject(refuse(400, "ExpiredToken"), times=math.inf)
    with fails("UNAUTHENTICATED: .*have expired; renew them"):
        start().list()


def test_a_profile_as_people_write_it(start, proxy, tmp_path):
    config = f"""\ufeff# Mine
[default]
region = us-west-2
[sso-session work]
sso_start_url = https://example.invalid/start#/
[ profile   "my dev" ]  ; the one in use
  output =
  Region={REGION} # near
  s3 =
    region = nested
  services = local
  aws_session_token = hush-stale
[services local]
s3 =
\tendpoint_url = {proxy.url}/
"""
    credentials = f"""
[default]
aws_access_key_id = other
aws_secret_access_key = hush

[my dev]
; aws_access_key_id = old
AWS_ACCESS_KEY_ID: {KEY_ID}
aws_secret_access_key="{SECRET}"\t""".replace("\n", "\r\n")
    files = shared_files(tmp_path, config, credentials) | {"AWS_PROFILE": "my dev"}
    assert start(**NO_KEYS, **files, AWS_REGION="").list() == []
    assert resolve(start(), **files)["bucket"] == f"{proxy.url}/b"


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ("[profile p]\nsso_session = work", "by sso_session, which Weir does not support"),
        ("[profile p]\nrole_arn = r\nsource_profile = default", "by role_arn"),
        ("[profile p]\ncredential_process = vault hush", "by credential_process"),
        ("[profile p]\naws_access_key_id = a", "the secret access key is missing"),
        ("[p]\nregion = a", r"no AWS profile 'p'; .*\[profile p\]"),
        ("[profile p]\nhush", "config line 2: expected"),
    ],
)
def test_a_profile_that_cannot_be_used(start, proxy, tmp_path, config, error):
    with fails(f"INVALID_ARGUMENT: .*{error}"):
        start(**NO_KEYS, **shared_files(tmp_path, config), AWS_PROFILE="p").list()
    assert proxy.connections == 0


def test_a_file_is_read_again_when_its_keys_expire(start, proxy, minio, tmp_path):
    def write(keys):
        lines = "".join(f"{name} = {value}\n" for name, value in as_variables(keys).items())
        (tmp_path / "keys").write_text(f"[default]\n{lines}")

    write(minio.temporary_keys())
    s3 = start(**NO_KEYS, AWS_SHARED_CREDENTIALS_FILE=str(tmp_path / "keys"))
    s3.list()
    write(new := minio.temporary_keys())
    proxy.inject(refuse(400, "ExpiredToken"))
    seen = spy(proxy)
    s3.list()
    assert [request.headers["x-amz-security-token"] for request in seen] == [new["SessionToken"]]


# Credentials from servers.


class Issuer:
    """STS, a container's agent and the instance metadata service, in one mock."""

    def __init__(self, minio, server, folder):
        self._minio = minio
        self.server = server
        self.token_file = folder / "token"
        self.token_file.write_text("hush+1\n")
        self.lifetime = timedelta(hours=1)
        self.failure = None
        self.issued = []
        server.inject(self._answer, times=math.inf)

    def environment(self, kind):
        url, token_file = self.server.url, str(self.token_file)
        choices = {
            "web identity": {
                "AWS_ENDPOINT_URL_STS": url,
                "AWS_WEB_IDENTITY_TOKEN_FILE": token_file,
                "AWS_ROLE_ARN": "arn:aws:iam::1:role/weir",
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/agent?id=hush",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token_file,
                "AWS_CONTAINER_AUTHORIZATION_TOKEN": "hush-overruled",
            },
            "instance": {
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{url}/",
                "AWS_EC2_METADATA_DISABLED": "false",
            },
        }
        return NO_KEYS | choices[kind]

    def _issue(self):
        expiry = (datetime.now(UTC) + self.lifetime).isoformat()
        self.issued.append(self._minio.temporary_keys() | {"Expiration": expiry})
        return self.issued[-1]

    def _answer(self, request, _):
        if self.failure:
            return self.failure(request, None)
        target, token = request.line.removesuffix(" HTTP/1.1"), self.token_file.read_text().strip()
        roles = "GET /latest/meta-data/iam/security-credentials/"
        has_session = request.headers.get("x-aws-ec2-metadata-token") == "hush-session"
        form = {
            "Action": "AssumeRoleWithWebIdentity",
            "Version": "2011-06-15",
            "RoleArn": "arn:aws:iam::1:role/weir",
            "RoleSessionName": "weir",
            "WebIdentityToken": token,
        }
        if target == "POST /" and dict(parse_qsl(request.body.decode())) == form:
            fields = "".join(f"<{name}>{value}</{name}>" for name, value in self._issue().items())
            return answer(200, f"<Response><Credentials>{fields}</Credentials></Response>")
        if (
            target == "PUT /latest/api/token"
            and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers
        ):
            return answer(200, "hush-session")
        if target == roles and has_session:
            return answer(200, "weir\n")
        if (target == f"{roles}weir" and has_session) or (
            target == "GET /agent?id=hush" and request.headers.get("authorization") == token
        ):
            return answer(200, json.dumps(self._issue()).replace("SessionToken", "Token"))
        return answer(401)


@pytest.fixture
def issuer(minio, tmp_path):
    with start_s3_proxy(minio.port) as server:
        yield Issuer(minio, server, tmp_path)


KINDS = ["web identity", "container", "instance"]


@pytest.mark.parametrize("kind", KINDS)
def test_credentials_are_shared_and_renewed_when_the_store_says_so(start, proxy, issuer, kind):
    s3 = start(**issuer.environment(kind))
    lists = [[s3.describe("list", url=f"{s3.url}/{number}")] for number in range(4)]
    assert s3.together(lists) == [["OK"]] * 4
    assert len(issuer.issued) == 1
    issuer.token_file.write_text("hush+2")
    proxy.inject(refuse(400, "ExpiredToken"), times=2)
    seen = spy(proxy)
    s3.put("a", b"1")
    assert len(issuer.issued) == 3
    assert seen[0].headers["x-amz-security-token"] == issuer.issued[2]["SessionToken"]


def test_credentials_are_renewed_before_they_expire(start, issuer):
    issuer.lifetime = timedelta(seconds=1)
    s3 = start(**issuer.environment("container"))
    s3.list()
    issuer.lifetime = timedelta(seconds=10)
    wait_for(lambda: s3.list() or len(issuer.issued) == 2, "a renewal", pause=0.1)
    # The next renewal comes while these still serve, so its failure does no harm.
    issuer.failure = internal_error
    wait_for(lambda: s3.list(outage_limit=0) or s3.log(), "a warning", pause=0.1)
    assert "HTTP 500; using the old ones meanwhile" in s3.log()


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_is_down_is_waited_for(start, issuer, kind):
    issuer.failure = slow_down
    s3 = start(**issuer.environment(kind))
    s3.begin("list")
    wait_for(lambda: "cannot get credentials from" in s3.log(), "a warning")
    issuer.failure = None
    assert s3.finish() == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_refuses_or_talks_nonsense(start, issuer, kind):
    s3 = start(**issuer.environment(kind))
    issuer.failure = refuse(403, "AccessDenied", "<Message>not hush+1</Message>")
    with fails(f"UNAUTHENTICATED: .*from the .* {issuer.server.url}: HTTP 403"):
        s3.list()
    issuer.failure = lambda *_: answer(
        200, '{"SecretAccessKey":"hush"}'[: 1 if kind == "instance" else None]
    )
    with fails("UNAVAILABLE: .*no usable credentials"):
        s3.list(outage_limit=0)


def test_web_identity_in_a_profile_and_a_missing_token(start, issuer, tmp_path):
    config = "[default]\nrole_arn = arn:aws:iam::1:role/weir\n"
    files = shared_files(tmp_path, f"{config}web_identity_token_file = {issuer.token_file}")
    assert start(**NO_KEYS, **files, AWS_ENDPOINT_URL_STS=issuer.server.url).list() == []
    issuer.token_file.unlink()
    with fails(f"INVALID_ARGUMENT: .*{issuer.token_file}"):
        start(**NO_KEYS, **files, AWS_ENDPOINT_URL_STS=issuer.server.url).get("a")


def test_a_silent_metadata_service_is_an_outage_only_once_it_has_worked(start, proxy, issuer):
    s3 = start(**issuer.environment("instance"))
    issuer.failure = lose_request
    with fails("UNAUTHENTICATED: .*no other source is set; set AWS_ACCESS_KEY_ID"):
        s3.list()
    issuer.failure = None
    s3.list()
    issuer.failure = lose_request
    proxy.inject(refuse(400, "ExpiredToken"))
    with fails("UNAVAILABLE"):
        s3.list(outage_limit=0)


def test_a_web_proxy_carries_requests_to_the_store_but_not_to_the_agent(start, proxy, issuer):
    seen = spy(proxy)
    assert start(**issuer.environment("container"), http_proxy=proxy.url, no_proxy="").list() == []
    assert len(seen) == 1 and seen[0].line.startswith(f"GET {proxy.url}/bucket")


# Addresses. They are only worked out, from variables that the tool does not run with.


def resolve(tool, bucket="b", **variables):
    return tool.call("resolve", bucket=bucket, variables=variables)


def test_the_address_of_a_bucket(s3):
    general, own = (
        {"AWS_ENDPOINT_URL": "http://all:9000"},
        {"AWS_ENDPOINT_URL_S3": "https://own:443/x/"},
    )
    ignored = general | {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "TRUE"}
    regions = {"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "eu-west-2"}
    for bucket, variables, address in [
        ("b", {}, "https://b.s3.us-east-1.amazonaws.com"),
        ("b", regions, "https://b.s3.eu-west-1.amazonaws.com"),
        ("b", {"AWS_DEFAULT_REGION": "cn-north-1"}, "https://b.s3.cn-north-1.amazonaws.com.cn"),
        ("a.b", {}, "https://s3.us-east-1.amazonaws.com/a.b"),
        ("b", general, "http://all:9000/b"),
        ("b", general | own, "https://own/x/b"),
        ("b", ignored, "https://b.s3.us-east-1.amazonaws.com"),
    ]:
        assert resolve(s3, bucket, **variables)["bucket"] == address


def test_the_order_and_the_addresses_of_the_sources(s3, tmp_path):
    variables = {}
    keys = "[default]\naws_access_key_id = a\naws_secret_access_key = b"
    web = {"AWS_WEB_IDENTITY_TOKEN_FILE": "t", "AWS_ROLE_ARN": "r", "AWS_REGION": "eu-west-1"}
    agents = [
        "http://169.254.170.23/v1",
        "http://[fd00:ec2::23]/v1",
        "http://[::1]:80/v1",
        "https://a/",
    ]
    for more, source in [
        ({}, "http://169.254.169.254"),
        ({"AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE": "IPv6"}, "http://[fd00:ec2::254]"),
        *(({"AWS_CONTAINER_CREDENTIALS_FULL_URI": url}, url) for url in agents),
        ({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/x"}, "http://169.254.170.2/v2/x"),
        (web, "https://sts.eu-west-1.amazonaws.com/"),
        ({"AWS_ENDPOINT_URL": "http://all"}, "http://all/"),
        (shared_files(tmp_path, credentials=keys), "the AWS profile default"),
        ({"AWS_ACCESS_KEY_ID": "a"}, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    ]:
        variables |= more
        found = resolve(s3, **variables)
        assert (found["source_url"] or found["source"]) == source


def test_settings_that_are_refused(s3):
    for name, value, error in [
        ("AWS_ENDPOINT_URL", "minio:9000", "AWS_ENDPOINT_URL must be like"),
        ("AWS_ENDPOINT_URL_S3", "http://me:hush@minio", "AWS_ENDPOINT_URL_S3 must be like"),
        ("AWS_REGION", "a/b", "AWS_REGION must be"),
        ("AWS_USE_FIPS_ENDPOINT", "true", "name the one to use in AWS_ENDPOINT_URL_S3"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "t", "set AWS_ROLE_ARN"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1.invalid/", "must use https"),
    ]:
        with fails(f"INVALID_ARGUMENT: .*{error}"):
            resolve(s3, **{name: value})
