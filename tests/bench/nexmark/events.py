"""Nexmark's persons, auctions and bids, as DuckDB tables whose rows are in order of arrival.

Of every 50 events, the first is a new person, the next three are auctions and the rest are bids.
Each field is a function of the seed and the event's number, so a table can be made by itself.
"""

import random
import string
from collections.abc import Iterator
from pathlib import Path

import duckdb

COLUMNS = {
    "person": "id BIGINT, name TEXT, email_address TEXT, credit_card TEXT, city TEXT, state TEXT,"
    " date_time TIMESTAMP, extra TEXT",
    "auction": "id BIGINT, item_name TEXT, description TEXT, initial_bid BIGINT, reserve BIGINT,"
    " date_time TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra TEXT",
    "bid": "auction BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT,"
    " date_time TIMESTAMP, extra TEXT",
}
SIDE_KEYS = 10_000
CYCLE = 50
# The places that each kind of event takes in a cycle.
PLACES = {"person": range(1), "auction": range(1, 4), "bid": range(4, CYCLE)}

_START = "2026-01-01 07:59:30"  # So that q14's time of day changes, even in a short run.
_FIRST_ID = 1000
_MOST_DELAY_SECONDS = 3  # The watermark allows 4.
_ACTIVE_PERSONS, _OPEN_AUCTIONS = 1000, 100
_LEAD = 10  # An event may name a person or an auction that is yet to come.
_HOT_FOR = 100  # One in so many persons or auctions is hot, until the next one is.
_FIRST_NAMES = ["Ada", "Boris", "Chen", "Dalia", "Emil", "Farah", "Gus", "Hana", "Ivo", "Jun"]
_LAST_NAMES = ["Abara", "Brook", "Costa", "Dunn", "Eklund", "Fujii", "Grant", "Haas", "Iyer"]
_CITIES = ["Tucson", "Fresno", "Boise", "Eugene", "Salem", "Tacoma", "Spokane", "Casper"]
_STATES = ["AZ", "CA", "ID", "OR", "WA", "WY"]
_HOT_CHANNELS = ["Google", "Facebook", "Baidu", "Apple"]
_CHANNELS = 10_000


class Events:
    """`count` events, of which `rate` take a second of event time."""

    def __init__(self, count: int, seed: int, rate: int = 10_000) -> None:
        self._cycles = count // CYCLE
        self._seed = seed
        self._rate = rate
        self._made: set[str] = set()
        self.db = duckdb.connect()
        self.db.execute("SET enable_progress_bar = false")
        self.db.execute(
            "CREATE TABLE side AS SELECT range AS key, range::TEXT AS value"
            f" FROM range({SIDE_KEYS})"
        )

    def count(self, table: str) -> int:
        return self._cycles * len(PLACES[table])

    def make(self, table: str) -> None:
        """Fills the table, unless it has been filled. One event in ten arrives behind its time."""
        if table in self._made:
            return
        draw = _Draws(f"{self._seed} {table}", self._rate)
        first, each = PLACES[table].start, len(PLACES[table])
        delay = draw.below(_MOST_DELAY_SECONDS * self._rate)
        fields = {"person": _person, "auction": _auction, "bid": _bid}[table](draw)
        self.db.execute(f"""
            CREATE TABLE {table} ({COLUMNS[table]});
            INSERT INTO {table} BY NAME
            SELECT {fields}, {draw.time("i")} AS date_time FROM (
                SELECT range AS n, n // {each} * {CYCLE} + {first} + n % {each} AS i
                FROM range({self.count(table)})
                ORDER BY i + if({draw.one_in(10)}, {delay}, 0), i)""")
        self._made.add(table)

    def records(self, table: str, chunk: int = 200_000) -> Iterator[list[str]]:
        """Its rows as JSON, that many at a time."""
        self.make(table)
        result = self.db.sql(f"SELECT to_json({table}) FROM {table}")
        for batch in result.to_arrow_reader(chunk):
            yield batch[0].to_pylist()

    def write_side(self, path: Path) -> None:
        """The fixed table that q13 joins, as CSV with a header."""
        self.db.table("side").write_csv(str(path), header=True)


class _Draws:
    """Writes expressions over the event's number `i`. Each call makes an independent draw."""

    def __init__(self, seed: str, rate: int) -> None:
        self._random = random.Random(seed)
        self._rate = rate
        self._letters = "".join(self._random.choices(string.ascii_lowercase, k=1 << 14))

    def below(self, limit: int | str, of: str = "i") -> str:
        return f"((hash({of} + {self._random.getrandbits(62)}) >> 1)::BIGINT % ({limit}))"

    def one_in(self, count: int, of: str = "i") -> str:
        return f"({self.below(count, of)} = 0)"

    def choice(self, words: list[str]) -> str:
        return f"{words}[1 + {self.below(len(words))}]"

    def text(self, length: int | str, of: str = "i") -> str:
        start = self.below(len(self._letters) - 1000, of)
        return f"substr('{self._letters}', 1 + {start}, {length})"

    def word(self, longest: int, of: str = "i") -> str:
        return self.text(f"3 + {self.below(longest - 2, of)}", of)

    def padding(self, wanted: int, taken: str) -> str:
        """Brings the event to the wanted bytes, give or take a fifth of what it lacks."""
        return self.text(f"({wanted} - ({taken})) * (80 + {self.below(41)}) // 100")

    def price(self) -> str:
        """From a dollar to a million, in cents, and as often in one decade as in another.

        The last digit tells the events of a millisecond apart, so none ties on price and time.
        """
        return f"((10 * pow(10, {self.below(6_000_000)} / 1e6))::BIGINT * 10 + i % 10)"

    def time(self, event: str) -> str:
        return f"(TIMESTAMP '{_START}' + to_milliseconds(({event}) * 1000 // {self._rate}))"

    def recent(self, last: str, among: int) -> str:
        """The number of one of the last few persons or auctions, or of one of the next."""
        span = f"least({last} + 1, {among})"
        return f"{last} + 1 - {span} + {self.below(f'{span} + {_LEAD}')}"

    def person(self, hot_offset: int) -> str:
        """Three times in four it is the hot one."""
        last = f"(i // {CYCLE})"
        hot = f"{last} // {_HOT_FOR} * {_HOT_FOR} + {hot_offset}"
        return f"{_FIRST_ID} + if({self.one_in(4)}, {self.recent(last, _ACTIVE_PERSONS)}, {hot})"


def _person(draw: _Draws) -> str:
    card = " || ' ' || ".join(f"lpad({draw.below(10_000)}::TEXT, 4, '0')" for _ in range(4))
    taken = "8 + strlen(name || email_address || credit_card || city || state)"
    return f"""
        {_FIRST_ID} + n AS id,
        {draw.choice(_FIRST_NAMES)} || ' ' || {draw.choice(_LAST_NAMES)} AS name,
        {draw.word(7)} || '@' || {draw.word(5)} || '.test' AS email_address,
        {card} AS credit_card,
        {draw.choice(_CITIES)} AS city,
        {draw.choice(_STATES)} AS state,
        {draw.padding(200, taken)} AS extra"""


def _auction(draw: _Draws) -> str:
    # On average an auction lasts until _OPEN_AUCTIONS more have begun.
    lasts = draw.below(2 * _OPEN_AUCTIONS * CYCLE // len(PLACES["auction"]))
    return f"""
        {_FIRST_ID} + n AS id,
        {draw.word(20)} AS item_name,
        {draw.word(100)} AS description,
        {draw.price()} AS initial_bid,
        initial_bid + {draw.price()} AS reserve,
        {draw.time(f"i + {lasts}")} + INTERVAL 1 MILLISECOND AS expires,
        {draw.person(hot_offset=0)} AS seller,
        10 + {draw.below(5)} AS category,
        {draw.padding(500, "48 + strlen(item_name || description)")} AS extra"""


def _bid(draw: _Draws) -> str:
    last = f"((i // {CYCLE} + 1) * {len(PLACES['auction'])} - 1)"
    hot = f"{last} // {_HOT_FOR} * {_HOT_FOR}"
    # The hot channels are numbered from -1 down. A channel always has the same URL.
    number = f"if({draw.one_in(2)}, -1 - {draw.below(len(_HOT_CHANNELS))}, {draw.below(_CHANNELS)})"
    folders = " || '/' || ".join(draw.word(5, number) for _ in range(3))
    has_no_id = f"{number} < 0 OR {draw.one_in(10, number)}"
    channel_id = f"if({has_no_id}, '', '&channel_id=' || {draw.below(1 << 31, number)})"
    return f"""
        {_FIRST_ID} + if({draw.one_in(2)}, {hot}, {draw.recent(last, _OPEN_AUCTIONS)}) AS auction,
        {draw.person(hot_offset=1)} AS bidder,
        {draw.price()} AS price,
        if({number} < 0, {_HOT_CHANNELS}[-{number}], 'channel-' || {number}) AS channel,
        'https://www.example.com/' || {folders} || '/item.htm?query=1' || {channel_id} AS url,
        {draw.padding(100, "32")} AS extra"""
