"""SQL jobs as real processes, with each connector and format."""

import gzip
import json
import time
from collections import Counter

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from test_deploy import LEAST, render, tools  # noqa: F401
from test_joins import PARTITIONS, orders_and_payments, run_through_faults

from harness import ROOT
from harness.claims import claim
from harness.protos import class_of, compile_all
from harness.registry import StandInRegistry

pytestmark = pytest.mark.release
ONE = "--executors=1"
PASSWORD = "opensesame"
START = int(time.time()) * 1000 - 3_600_000


def use(jobs, text):
    (file := jobs.folder / "job.sql").write_text(text)
    jobs.use_sql(file)


def on(topic, more=""):
    return f"WITH (connector = 'kafka', topic = '{topic}'{more and ', '}{more});"


def send(kafka, topic, records):
    """Each is a key, a value and a timestamp. Whatever is not text goes as JSON."""
    producer = kafka.producer()
    for *parts, ms in records:
        key, value = (it if isinstance(it, str | None) else json.dumps(it) for it in parts)
        producer.produce(topic, value, key, timestamp=ms)
    assert producer.flush(90) == 0


def committed(kafka, topic):
    kafka.await_stable(topic)
    return list(kafka.read(topic))


def values(kafka, topic):
    return [json.loads(record.value()) for record in committed(kafka, topic)]


def compacted(kafka, topic):
    """The last value of each key that is not deleted, and the keys that are."""
    last = {record.key().decode(): record.value() for record in committed(kafka, topic)}
    rows = {key: json.loads(value) for key, value in last.items() if value is not None}
    return rows, last.keys() - rows.keys()


@pytest.mark.long
def test_orders_are_paid_or_unpaid_once(kafka, jobs, rng):
    topics = {name: kafka.topic(PARTITIONS) for name in ("ORDERS", "PAYMENTS", "PAID", "UNPAID")}
    jobs.environment |= {f"{name}_TOPIC": topic for name, topic in topics.items()}
    jobs.use_sql(ROOT / "examples/orders.sql")
    orders, payments, paid, unpaid = orders_and_payments(rng)
    inputs = {topics["ORDERS"]: orders, topics["PAYMENTS"]: payments}
    run_through_faults(kafka, jobs, rng, [], inputs)
    for name, expected in (("PAID", paid), ("UNPAID", unpaid)):
        rows = [row for _, row in expected]
        assert sorted(values(kafka, topics[name]), key=str) == sorted(rows, key=str)


def test_groups_are_upserted_and_deleted_and_no_password_shows(kafka, postgres, jobs, rng):
    topic, out = kafka.topic(3), kafka.topic(2)
    table = postgres.table("shop text primary key, cents bigint not null")
    query = "SELECT shop, sum(cents) FROM sales GROUP BY shop HAVING sum(cents) > 0;"
    use(
        jobs,
        f"""CREATE TABLE sales (shop TEXT, cents BIGINT) {on(topic)}
        CREATE TABLE in_kafka (shop TEXT PRIMARY KEY, cents BIGINT NOT NULL) {on(out)}
        CREATE TABLE in_postgres (shop TEXT PRIMARY KEY, cents BIGINT NOT NULL)
        WITH (connector = 'postgres', table = '{table}', connection = '${{DATABASE}}');
        INSERT INTO in_kafka {query} INSERT INTO in_postgres {query}""",
    )
    jobs.environment["DATABASE"] = f"{postgres.connection} password={PASSWORD}"
    job = jobs.local(ONE, f"--checkpoint={jobs.folder}/c", "--lanes=2", "--http=127.0.0.1:0")
    totals, count = Counter(), 0
    for least in (1, -200, -100):
        sales = [(f"s{n % 40}", rng.randint(least, 100)) for n in range(120)]
        kafka.send(topic, (json.dumps({"shop": shop, "cents": cents}) for shop, cents in sales))
        job.await_records(count := count + len(sales))
        for shop, cents in sales:
            totals[shop] += cents
        assert dict(postgres.query(f"SELECT * FROM {table}")) == +totals
    rows, deleted = compacted(kafka, out)
    keys = {shop: json.dumps({"shop": shop}, separators=(",", ":")) for shop in totals}
    assert rows == {keys[shop]: {"shop": shop, "cents": n} for shop, n in (+totals).items()}
    assert deleted and deleted == {keys[shop] for shop in totals if totals[shop] <= 0}

    shown = [job.get(path)[1] for path in ("api/v1/status", "metrics")]
    assert f"PostgreSQL table {table}" in shown[0]
    shown += [job.stop().log(), *jobs.start("explain").wait().lines()]
    shown += [str(it.read_bytes()) for it in (jobs.folder / "c").rglob("*") if it.is_file()]
    jobs.environment["DATABASE"] += " dbname=nowhere"
    shown.append(jobs.local(ONE, "--outage_limit=1s").wait(1).log())
    assert "nowhere" in shown[-1] and PASSWORD not in "".join(shown)


def test_avro_and_protobuf_take_their_columns_from_the_registry(kafka, jobs, tmp_path):
    avro_in, proto_in, avro_out, proto_out = (kafka.topic() for _ in range(4))
    fields = {
        "id": "long",
        "note": ["null", "string"],
        "tags": {"type": "array", "items": "string"},
    }
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    text = """syntax = "proto3";
        message Order { sint64 id = 1; repeated Line lines = 2; }
        message Line { string sku = 1; double price = 2; }"""
    order = class_of(compile_all(tmp_path, [text])[0], "Order")

    def place(topic, field=MessageField.VALUE):
        return SerializationContext(topic, field)

    with StandInRegistry(login=("weir", PASSWORD)) as registry:
        client = SchemaRegistryClient({"url": registry.url.replace("//", f"//weir:{PASSWORD}@")})
        avro = AvroSerializer(client, json.dumps({"type": "record", "name": "N", "fields": listed}))
        notes = [{"id": 1, "note": "é", "tags": ["a", "b"]}, {"id": 2, "note": None, "tags": []}]
        kafka.send(avro_in, [avro(note, place(avro_in)) for note in notes])
        registry.add(f"{proto_in}-value", text, "PROTOBUF")
        lines = [{"sku": "x", "price": 1.5}, {"sku": "y", "price": 2}]
        serialize = ProtobufSerializer(order, client)
        kafka.send(proto_in, [serialize(order(id=-3, lines=lines), place(proto_in))])
        login = "schema_registry = '${REGISTRY}', schema_registry_user = 'weir',"
        login += " schema_registry_password = '${PASSWORD}', format = "
        use(
            jobs,
            f"""CREATE TABLE notes {on(avro_in, login + "'avro'")}
            CREATE TABLE orders (place BIGINT METADATA FROM 'offset')
            {on(proto_in, login + "'protobuf'")}
            CREATE TABLE tagged {on(proto_out, login + "'protobuf'")}
            CREATE TABLE sold {on(avro_out, login + "'avro', key_columns = 'id'")}
            INSERT INTO tagged SELECT id * 10 AS id, upper(note) AS note, tags FROM notes;
            INSERT INTO sold SELECT id, place, line FROM orders, UNNEST(lines) AS t(line);""",
        )
        jobs.environment |= {"REGISTRY": registry.url, "PASSWORD": PASSWORD}
        assert PASSWORD not in jobs.drain(ONE).log()

        read = AvroDeserializer(client)
        assert [
            (read(it.key(), place(avro_out, MessageField.KEY)), read(it.value(), place(avro_out)))
            for it in kafka.read(avro_out)
        ] == [({"id": -3}, {"place": 0, "line": line}) for line in lines]
        written = [it.value() for it in kafka.read(proto_out)]
        own = compile_all(tmp_path, [registry.text(int.from_bytes(written[0][1:5]))])[0]
    rows = [ProtobufDeserializer(class_of(own, "Row"))(it, place(proto_out)) for it in written]
    assert [(it.id, it.note, it.tags) for it in rows] == [(10, "É", ["a", "b"]), (20, "", [])]


def test_metadata_headers_and_keys_go_both_ways_and_make_folders(kafka, jobs, tmp_path):
    topic, out = kafka.topic(2), kafka.topic()
    headers = [("trace", b"\xff"), ("trace", None)]
    producer = kafka.producer()
    producer.produce(topic, '{"cents": 5}', "a/b", 1, timestamp=START + 1, headers=headers)
    producer.produce(topic, None, "c", 1, timestamp=START + 2)
    producer.produce(topic, '{"cents": 7}', None, 1, timestamp=START + 3)
    assert producer.flush(60) == 0
    files = f"WITH (connector = 'files', partition_by = 'part,shop', path = '{tmp_path}"
    use(
        jobs,
        f"""CREATE TABLE sales (
          shop TEXT, cents INT, twice AS 2 * cents, topic TEXT METADATA,
          part BIGINT METADATA FROM 'partition', place INT METADATA FROM 'offset',
          sent TIMESTAMP METADATA FROM 'timestamp', gone BOOLEAN METADATA FROM 'tombstone',
          headers STRUCT(name TEXT, value BLOB)[] METADATA
        ) {on(topic, "key_columns = 'shop', key_format = 'text'")}
        CREATE TABLE copies (
          shop TEXT, place INT, topic TEXT, twice INT, gone BOOLEAN,
          sent TIMESTAMP METADATA FROM 'timestamp', headers STRUCT(name TEXT, value BLOB)[] METADATA
        ) {on(out, "key_columns = 'shop,place'")}
        CREATE TABLE archive {files}/json', compression = 'gzip', roll_age = '1 hour');
        CREATE TABLE lines {files}/text', format = 'text', roll_bytes = '1000000');
        INSERT INTO copies SELECT shop, place, topic, twice, gone, sent + INTERVAL '1' SECOND,
          list_append(headers, {{name: 'by', value: 'sql'::BLOB}}) FROM sales;
        INSERT INTO archive SELECT part, shop, cents FROM sales WHERE NOT gone;
        INSERT INTO lines SELECT part, shop, 'sold ' || cents FROM sales WHERE cents = 5;""",
    )
    jobs.drain(ONE, f"--checkpoint={tmp_path}/c")
    assert [
        (json.loads(it.key()), json.loads(it.value()), it.timestamp()[1], it.headers())
        for it in committed(kafka, out)
    ] == [
        (
            {"shop": shop, "place": n},
            {"topic": topic, "twice": twice, "gone": twice is None},
            START + 1001 + n,
            [*headers * (n == 0), ("by", b"sql")],
        )
        for n, (shop, twice) in enumerate([("a/b", 10), ("c", None), (None, 14)])
    ]
    archived = {
        file.parent.name: json.loads(gzip.decompress(file.read_bytes()))
        for file in tmp_path.glob("json/part=1/*/*.jsonl.gz")
    }
    assert archived == {
        "shop=a%2Fb": {"part": 1, "shop": "a/b", "cents": 5},
        "shop=__HIVE_DEFAULT_PARTITION__": {"part": 1, "shop": None, "cents": 7},
    }
    assert [it.read_text() for it in tmp_path.glob("text/part=1/shop=a%2Fb/*")] == ["sold 5\n"]


def test_changing_tables_are_joined_and_passed_on(kafka, postgres, jobs, rng):
    """One batch has most of the changes, so it deletes keys and inserts them again."""
    changes = [
        (f"i{rng.randrange(12)}", rng.choice([None, n, n]), START + 1000 * n) for n in range(300)
    ]
    changes += [("i0", None, START + 300_000), ("i0", 1, START + 301_000)]
    changes += [("i1", 1, START + 302_000), ("i1", None, START + 303_000)]
    sales = [(f"i{rng.randrange(13)}", START + 500 * n) for n in range(620)]

    def plain(item, cents):
        yield {"item": item}, None if cents is None else {"item": item, "cents": cents}

    def keyed(item, cents):
        yield item, None if cents is None else {"cents": cents}

    def debezium(item, cents):
        if cents is None:
            yield {"item": item}, {"op": "d", "before": {"item": item}, "after": None}
            yield {"item": item}, None
        else:
            row = {"item": item, "cents": cents}
            yield {"item": item}, {"op": rng.choice("cur"), "before": None, "after": row}

    topic = kafka.topic(2)
    send(kafka, topic, [(None, {"item": item}, ms) for item, ms in sales])
    text = f"""CREATE TABLE sales (item TEXT, ts TIMESTAMP METADATA FROM 'timestamp',
      WATERMARK FOR ts AS ts) {on(topic)}"""
    columns, outputs = "(item TEXT PRIMARY KEY, cents BIGINT)", []
    kinds = {plain: "", keyed: "key_format = 'text'", debezium: "format = 'debezium-json'"}
    for records, settings in kinds.items():
        name, costs, copy, joined = records.__name__, kafka.topic(2), kafka.topic(2), kafka.topic()
        table = postgres.table("item text primary key, cents bigint not null")
        send(kafka, costs, [(*it, ms) for *row, ms in changes for it in records(*row)])
        outputs.append((copy, table, joined))
        text += f"""CREATE TABLE {name} {columns} {on(costs, settings)}
            CREATE TABLE {name}_copy {columns} {on(copy, "key_format = 'text'")}
            CREATE TABLE {table} {columns}
            WITH (connector = 'postgres', connection = '{postgres.connection}');
            CREATE TABLE {name}_joined {on(joined)}
            INSERT INTO {name}_copy SELECT * FROM {name};
            INSERT INTO {table} SELECT item, cents FROM {name} WHERE cents % 4 > 0;
            INSERT INTO {name}_joined SELECT s.item, epoch_ms(s.ts) AS ms, c.cents
            FROM sales s LEFT JOIN {name} FOR SYSTEM_TIME AS OF s.ts AS c ON c.item = s.item;"""
    use(jobs, text)
    jobs.drain(ONE, "--close_windows", "--lanes=2", "--nobackpressure")

    def as_of(ms):
        last = {item: cents for item, cents, since in changes if since <= ms}
        return {item: cents for item, cents in last.items() if cents is not None}

    latest = as_of(changes[-1][-1])
    for copy, table, joined in outputs:
        rows, deleted = compacted(kafka, copy)
        assert rows == {item: {"item": item, "cents": cents} for item, cents in latest.items()}
        assert "i1" in deleted
        stored = dict(postgres.query(f"SELECT * FROM {table}"))
        assert stored == {item: cents for item, cents in latest.items() if cents % 4}
        found = sorted((tuple(row.values()) for row in values(kafka, joined)), key=lambda r: r[1])
        assert found == [(item, ms, as_of(ms).get(item)) for item, ms in sales]


@pytest.mark.parametrize("kind", ["record", "row"])
def test_a_failed_cast_among_partitions_that_share_a_task(kafka, jobs, rng, kind):
    topic, out, dead = kafka.topic(12), kafka.topic(12), kafka.topic()
    places = [(part, offset) for part in range(12) for offset in range(rng.randint(2, 9))]
    bad = set(rng.sample(places, 15))
    sent = {
        place: json.dumps({"n": f"{'x' * (place in bad)}{100 * place[0] + place[1]}"})
        for place in places
    }
    producer = kafka.producer()
    for (part, _), value in sent.items():
        producer.produce(topic, value, partition=part)
    assert producer.flush(60) == 0
    use(
        jobs,
        f"""CREATE TABLE texts (n TEXT) {on(topic)} CREATE TABLE numbers {on(out)}
        INSERT INTO numbers SELECT CAST(n AS INT) AS n FROM texts WHERE n NOT LIKE '%5';""",
    )
    flags = [ONE, "--drain", "--lanes=2", f"--checkpoint={jobs.folder}/c"]
    kept = [place for place in places if place[1] != 5]
    if kind == "record":
        log = jobs.local(*flags).wait(1).log().splitlines()[-1]
        assert any(f"partition {p} offset {n})" in log and f"x{100 * p + n}" in log for p, n in bad)
    job = jobs.local(*flags, f"--on_bad_{kind}=dead_letter", f"--dead_letter_topic={dead}").wait()

    letters = [(dict(it.headers()), it.value().decode()) for it in committed(kafka, dead)]
    assert sum(batch[f"bad_{kind}s"] for batch in job.batches()) == len(bad.intersection(kept))
    if kind == "record":
        found = [((int(it["weir.partition"]), int(it["weir.offset"])), v) for it, v in letters]
        assert sorted(found) == [(place, sent[place]) for place in kept if place in bad]
    else:
        expected = [json.loads(sent[place])["n"] for place in kept if place in bad]
        assert sorted(json.loads(value)["n"] for _, value in letters) == sorted(expected)
    assert all(b"INT" in headers["weir.error"] for headers, _ in letters)

    written = sorted(committed(kafka, out), key=lambda record: record.partition())
    found = [(record.partition(), json.loads(record.value())["n"]) for record in written]
    assert found == [(p, 100 * p + n) for p, n in kept if (p, n) not in bad]


def test_state_is_shown_and_survives_an_edit_or_refuses_it(kafka, jobs):
    topic, out, other = kafka.topic(), kafka.topic(), kafka.topic()
    checkpoint = f"--checkpoint={jobs.folder}/c"
    tables = f"""CREATE TABLE sales (shop TEXT, cents BIGINT) {on(topic)}
        CREATE TABLE shops {on(other)}
        CREATE TABLE sums (shop TEXT PRIMARY KEY, cents BIGINT) {on(out)}"""

    def run(inserts, *cents):
        kafka.send(topic, [json.dumps({"shop": "a", "cents": n}) for n in cents])
        use(jobs, tables + inserts)
        return jobs.local(ONE, "--drain", "--lanes=2", checkpoint)

    run("INSERT INTO sums SELECT shop, sum(cents) FROM sales GROUP BY shop", 1, 2).wait()
    (line,) = jobs.start("state", "show", checkpoint, "--state=sums-totals").wait().lines()
    shown = json.loads(line)
    assert shown["key"] == ["a"] and shown["value"]["sum(cents)"] in (3, [2, 3])
    edited = """INSERT INTO shops SELECT DISTINCT shop FROM sales;
        INSERT INTO sums SELECT shop, 10 * SUM( cents ) FROM sales WHERE cents > 0 GROUP BY 1"""
    run(edited, 4, -100).wait()
    refused = edited.replace("SUM", "max")
    log = run(refused, 5).wait(1).log()
    assert "--drop_state=sums-totals" in log and "max(cents)" in log
    jobs.start("checkpoint", "reset", checkpoint, "--drop_state=sums-totals").wait()
    run(refused).wait()
    assert [row["cents"] for row in values(kafka, out)] == [3, 70, 50]
    assert values(kafka, other) == [{"shop": "a"}]


def test_an_executor_with_another_variable_or_file_is_refused(kafka, jobs, tmp_path):
    topic, file = kafka.topic(), tmp_path / "regions.csv"
    kafka.send(topic, ['{"shop": "a"}'])
    use(
        jobs,
        f"""CREATE TABLE sales (shop TEXT) {on("${SALES}")}
        CREATE TABLE regions (shop TEXT, region TEXT) WITH (connector = 'files', path = '{file}');
        CREATE TABLE located WITH (connector = 'console');
        INSERT INTO located SELECT region FROM sales JOIN regions USING (shop);""",
    )
    file.write_text("shop,region\na,Kent\n")
    jobs.environment["SALES"] = topic
    driver = jobs.driver("--drain")
    driver.await_log("listening for")
    file.write_text("shop,region\na,Fife\n")
    assert "another graph" in jobs.executor().wait(1).log()
    file.write_text("shop,region\na,Kent\n")
    jobs.environment["SALES"] = kafka.name()
    assert "another graph" in jobs.executor().wait(1).log()
    jobs.environment["SALES"] = topic
    jobs.executor()
    assert driver.wait().lines() == ['{"region":"Kent"}']


@pytest.mark.xdist_group("scripts")
def test_local_cluster_runs_a_file_of_sql(kafka, jobs, tmp_path):
    (tmp_path / "text").write_text("to be")
    (job := tmp_path / "my job.sql").write_text(
        """CREATE TABLE lines (line TEXT) WITH (connector = 'kafka', format = 'text');
        CREATE TABLE loud WITH (connector = 'console');
        INSERT INTO loud SELECT upper(line) AS line FROM lines"""
    )
    flags = [f"--job={job}", f"--file={tmp_path}/text", f"--brokers={kafka.bootstrap}", ONE]
    with claim("local-cluster"):
        run = jobs.spawn([str(ROOT / "scripts/local-cluster"), *flags]).wait()
    assert run.lines() == ['{"line":"TO BE"}']


@pytest.mark.conda
@pytest.mark.xdist_group("deploy")
def test_the_chart_runs_a_file_of_sql(tools):  # noqa: F811
    manifests = render(tools, LEAST | {"program": "job.sql"})
    pods = [it["spec"]["template"] for it in manifests if "template" in it.get("spec", {})]
    commands = [pod["spec"]["containers"][0]["command"] for pod in pods]
    assert commands == [["weir", "sql", "job.sql"]] * 2
