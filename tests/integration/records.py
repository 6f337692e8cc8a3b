"""Records as the test job's "dump" scenario prints them."""

WAYS_IN = ["--reader=native", "--reader=librdkafka", "--mode=receiver"]


def _hex(data):
    return "null" if data is None else data.hex()


def dump(message):
    headers = "".join(f"{name.encode().hex()}={_hex(v)}," for name, v in message.headers() or [])
    fields = [message.topic(), message.partition(), message.offset(), message.timestamp()[1]]
    return "\t".join(map(str, [*fields, _hex(message.key()), _hex(message.value()), headers]))


def by_partition(lines):
    """Keeps each partition's order."""
    return sorted(lines, key=lambda line: line.split("\t")[:2])


def values(process):
    return sorted(bytes.fromhex(line.split("\t")[5]).decode() for line in process.lines())
