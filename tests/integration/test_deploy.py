"""The files in deploy/, checked with the tools that read them. No container is run."""

import json
import re
import shlex
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress

import pytest
import yaml

from harness import BIN, ROOT, wait_for
from harness.conda import conda_forge
from harness.processes import free_address
from harness.security import Authority

pytestmark = [pytest.mark.conda, pytest.mark.xdist_group("deploy")]

DEPLOY = ROOT / "deploy"
LEAST = {"image": "my-job:1", "program": "weir-wordcount"}
MOST = LEAST | {
    "flags": {"topic_pattern": "^t$(x)?", "max_rate": 1_000_000, "executor_timeout": "9s"},
    "driver": {"standby": True},
    "executor": {"replicas": None, "brokerLabels": {"app": "kafka"}},
    "checkpoint": {"storageClass": "shared"},
    "secrets": {"kafka": "login", "tls": "certificate", "token": "token"},
    "env": [{"name": "PGPASSFILE", "value": "/extra/pgpass"}],
    "volumes": [{"name": "extra", "secret": {"secretName": "extra"}}],
    "volumeMounts": [{"name": "extra", "mountPath": "/extra"}],
}


@pytest.fixture(scope="module")
def tools():
    packages = ["docker-compose", "etcd", "kubernetes-helm", "kubernetes-server"]
    return conda_forge("deploy", *packages) / "bin"


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Debian's, unpacked, since installing the package would start a server."""
    folder = tmp_path_factory.mktemp("prometheus")
    subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
    run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)
    return folder / "usr/bin/promtool"


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stdout + done.stderr
    return done.stdout


def render(tools, values):
    chart = [DEPLOY / "helm/weir", "--values=-"]
    text = run(tools / "helm", "template", "job", *chart, text=json.dumps(values))
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


@pytest.fixture
def dry_run(tools, jobs, tmp_path):
    """Has a real API server validate a manifest, under the strictest standard for pods."""
    store, peer, api = (free_address() for _ in range(3))
    certificate, key = Authority(tmp_path, "kubernetes").issue("api")
    (tmp_path / "tokens").write_text("secret,admin,1,system:masters\n")
    etcd = [f"--{kind}-client-urls=http://{store}" for kind in ("listen", "advertise")]
    etcd += [f"--{kind}-peer-urls=http://{peer}" for kind in ("listen", "initial-advertise")]
    etcd += [f"--initial-cluster=default=http://{peer}", f"--data-dir={tmp_path}/etcd"]
    jobs.spawn([str(tools / "etcd"), *etcd])
    flags = [f"--etcd-servers=http://{store}", f"--token-auth-file={tmp_path}/tokens"]
    flags += ["--bind-address=127.0.0.1", f"--secure-port={api.split(':')[1]}"]
    flags += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    flags += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"]
    flags += [f"--service-account-key-file={certificate}"]
    flags += [f"--service-account-signing-key-file={key}"]
    server = jobs.spawn([str(tools / "kube-apiserver"), *flags, "--service-account-issuer=test"])
    trust = ssl.create_default_context(cafile=certificate.with_name("authority.pem"))

    def post(path, manifest):
        headers = {"Authorization": "Bearer secret", "Content-Type": "application/json"}
        body = json.dumps(manifest).encode()
        request = urllib.request.Request(f"https://{api}/{path}", body, headers)
        try:
            with urllib.request.urlopen(request, context=trust) as response:
                return response.headers.get("Warning", "accepted")
        except urllib.error.HTTPError as error:
            return error.read().decode()

    def has_namespace():
        assert server.running(), server.log()
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        with suppress(OSError):
            namespace = {"metadata": {"name": "test", "labels": labels}}
            return post("api/v1/namespaces", namespace) == "accepted"

    def check(manifest):
        group = ("apis/" if "/" in manifest["apiVersion"] else "api/") + manifest["apiVersion"]
        kinds = manifest["kind"].lower() + "s"
        return post(f"{group}/namespaces/test/{kinds}?dryRun=All&fieldValidation=Strict", manifest)

    wait_for(has_namespace, "the API server")
    return check


def test_kubernetes_accepts_the_chart(tools, dry_run):
    chart = [DEPLOY / "helm/weir", "--values=-"]
    run(tools / "helm", "lint", "--strict", *chart, text=json.dumps(MOST))
    for values, count in [(LEAST, 6), (MOST, 5), (LEAST | {"checkpoint": {"enabled": False}}, 5)]:
        manifests = render(tools, values)
        assert [dry_run(manifest) for manifest in manifests] == ["accepted"] * count
    manifests = render(tools, LEAST | {"checkpoint": {"url": "s3://b/p"}, "serviceAccount": "job"})
    assert [dry_run(manifest) for manifest in manifests] == ["accepted"] * 5
    text = json.dumps(manifests)
    assert "--checkpoint=s3://b/p" in text and "Claim" not in text
    assert text.count('"serviceAccountName": "job"') == 2
    manifests[-1]["spec"]["replica"] = 1
    assert "unknown field" in dry_run(manifests[-1])
    manifests = render(tools, LEAST | {"autoscaling": {"kind": "hpa"}})
    assert [dry_run(manifest) for manifest in manifests] == ["accepted"] * 7
    with pytest.raises(AssertionError, match="needs checkpoint"):
        render(tools, MOST | {"checkpoint": {"enabled": False}})


def test_the_chart_leaves_the_executors_to_an_autoscaler(tools, promtool, tmp_path):
    def specs(**autoscaling):
        values = LEAST | {"autoscaling": {"minReplicas": 3} | autoscaling}
        return {manifest["kind"]: manifest.get("spec") for manifest in render(tools, values)}

    assert specs().keys().isdisjoint({"HorizontalPodAutoscaler", "ScaledObject"})
    assert specs()["Deployment"]["replicas"] == 2
    hpa, keda = specs(kind="hpa"), specs(kind="keda", prometheus="http://p:9090", job='a "b"')
    for scaled, kind in [(hpa, "HorizontalPodAutoscaler"), (keda, "ScaledObject")]:
        assert scaled[kind]["scaleTargetRef"]["name"] == "job-executor"
        assert "replicas" not in scaled["Deployment"]
        assert "--min_executors=3" in json.dumps(scaled["StatefulSet"])
    metric = hpa["HorizontalPodAutoscaler"]["metrics"][0]["external"]["metric"]
    assert f"`{metric['name']}`" in (ROOT / "docs/metrics.md").read_text()
    series = [
        {"series": f"{metric['name']}{{job='{job}'}}", "values": needed}
        for job, needed in [('a "b"', "5"), ("other", "9")]
    ]
    query = keda["ScaledObject"]["triggers"][0]["metadata"]["query"]
    expected = {"expr": query, "exp_samples": [{"labels": "{}", "value": 5}]}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}
    (tmp_path / "test").write_text(json.dumps({"tests": [test]}))
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "test")
    for mistake, message in [
        ({"kind": "vpa"}, "hpa, keda or empty"),
        ({"kind": "keda"}, "autoscaling.prometheus"),
        ({"kind": "hpa", "minReplicas": 0}, "minReplicas"),
    ]:
        with pytest.raises(AssertionError, match=message):
            specs(**mistake)
    with pytest.raises(AssertionError, match="could wait for ever"):
        render(tools, LEAST | {"autoscaling": {"kind": "hpa"}, "flags": {"min_executors": 2}})
    # An upgrade with --reuse-values, from a chart that had no such values, does not get them.
    assert render(tools, LEAST | {"autoscaling": None})[-2:] == render(tools, LEAST)[-2:]


def test_the_charts_commands_run_a_job(tools, kafka, jobs, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, ["a a"])
    flags = {"brokers": kafka.bootstrap.split(","), "topic_pattern": f"{topic}$(x)?"}
    manifests = render(tools, MOST | {"flags": MOST["flags"] | flags | {"running": True}})
    authority = Authority(tmp_path, "own")
    certificate, key = authority.issue("job")
    (tmp_path / "token").write_text("0123456789abcdef")
    (tmp_path / "kafka.properties").write_text("client.id=pod")
    # What a cluster would supply.
    stand_ins = {
        r"/secrets/tls/ca.crt": authority.certificate,
        r"/secrets/tls/tls.crt": certificate,
        r"/secrets/tls/tls.key": key,
        r"/secrets/\w+|/checkpoint": tmp_path,
        r"job-driver-\d.job-driver:7077": jobs.address,
        r"(?<!\$)\$\((POD_IP|NODE_IP|NODE_NAME)\)": "127.0.0.1",
        r"\[::\]:\d+": "127.0.0.1:0",
        r"\$\$": "$",
    }

    def start(kind, *more):
        [workload] = [manifest for manifest in manifests if manifest["kind"] == kind]
        [container] = workload["spec"]["template"]["spec"]["containers"]
        [jobs.program], arguments = container["command"], container["args"]
        for pattern, text in stand_ins.items():
            arguments = [re.sub(pattern, str(text), argument) for argument in arguments]
        process = jobs.start(*arguments, *more)
        for probe in ("livenessProbe", "readinessProbe"):
            path = container[probe]["httpGet"]["path"][1:]
            wait_for(lambda path=path: process.get(path)[0] == 200, probe)
        return process

    driver = start("StatefulSet", f"--listen={jobs.address}")
    start("Deployment")
    assert wait_for(driver.lines, "the count") == ["a\t2"]


def test_the_chart_runs_a_script_with_python_and_the_same_arguments(tools):
    def containers(program):
        manifests = render(tools, LEAST | {"program": program})
        pods = [m["spec"]["template"] for m in manifests if "template" in m.get("spec", {})]
        return [pod["spec"]["containers"][0] for pod in pods]

    programs = containers("job")
    assert [container["command"] for container in programs] == [["job"]] * 2
    expected = [container | {"command": ["python3", "a job.py"]} for container in programs]
    assert containers("a job.py") == expected


def test_the_charts_ports_take_ipv4_and_ipv6(tools, kafka, jobs):
    [workload] = [m for m in render(tools, LEAST) if m["kind"] == "StatefulSet"]
    arguments = workload["spec"]["template"]["spec"]["containers"][0]["args"]
    ports = {flag: free_address().split(":")[1] for flag in ("--listen", "--http")}
    flags = [re.sub(r"\d+$", ports[f], a) for a in arguments if (f := a.split("=")[0]) in ports]
    jobs.driver(f"--topics={kafka.topic()}", "--insecure", *flags).await_log("listening for")
    for host in ("127.0.0.1", "::1"):
        for port in ports.values():
            socket.create_connection((host, int(port))).close()


def test_compose_is_valid_and_so_are_its_flags(tools, jobs):
    compose = [tools / "docker-compose", "--file", DEPLOY / "compose.yaml", "config"]
    services = yaml.safe_load(run(*compose))["services"]
    for role in ("driver", "executor"):
        program, *arguments = services[role]["command"]
        assert arguments[0] == role
        # It refuses unknown flags first.
        assert "Usage" in run(BIN / program, *arguments, "--help")
    assert (ROOT / services["driver"]["build"]["dockerfile"]).exists()


@pytest.mark.parametrize("role", ["driver", "executor"])
def test_systemd_accepts_the_units(role):
    unit = DEPLOY / f"systemd/weir-{role}@.service"
    assert run("systemd-analyze", "verify", unit) == ""
    program, *arguments = shlex.split(re.findall("ExecStart=(.*)", unit.read_text())[0])
    command = [program, BIN / "weir-mirror", *arguments[1:]]
    assert (
        f"/etc/weir/%i/{role}.flags"
        in subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_promtool_accepts_the_metrics(promtool, watched):
    for process in watched:
        assert run(promtool, "check", "metrics", text=process.get("metrics")[1]) == ""


def test_each_alert_fires_for_a_job_that_is_ill_and_for_no_other(promtool):
    assert "SUCCESS" in run(promtool, "test", "rules", DEPLOY / "monitoring/alerts_test.yaml")


def test_the_dashboard_and_the_alerts_ask_for_metrics_that_exist(promtool, tmp_path):
    dashboard = (DEPLOY / "monitoring/dashboard.json").read_text()
    panels = json.loads(dashboard.replace("$__rate_interval", "1m"))["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    assert "SUCCESS" in run(promtool, "check", "rules", tmp_path / "rules")
    used = re.findall(r"\bweir_\w+", dashboard + (DEPLOY / "monitoring/alerts.yaml").read_text())
    listed = re.findall(r"`(weir_\w+)`", (ROOT / "docs/metrics.md").read_text())
    assert {name.removesuffix("_bucket") for name in used} <= set(listed)
