"""Nexmark's queries in Weir's SQL. flink_job.py and answers.py rewrite them."""

import re
from dataclasses import dataclass

from bench.nexmark.events import COLUMNS, SIDE_KEYS


@dataclass(frozen=True)
class Query:
    title: str
    sql: str
    key: str = ""  # The columns by which its result is updated, if it is.
    folders: str = ""  # The columns that name its folders, if it writes files.
    refusal: str = ""  # Part of the reason that Weir gives, if it does not run the query.
    batch: str = ""  # What gives the right answer, if that is no plain rewriting of `sql`.
    compared: str = "FROM {}"  # What must be equal in its output and in the right answer.

    @property
    def tables(self) -> list[str]:
        """The topics that it reads."""
        return [name for name in COLUMNS if re.search(rf"(FROM|JOIN) (\w+\()?{name}\b", self.sql)]


def _counts(what: str, name: str) -> str:
    """A count of all bids, and one for each of three ranges of price."""
    ranges = ("price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000")
    counts = [f"count({what}) AS total_{name}"]
    for rank, prices in enumerate(ranges, start=1):
        counts.append(f"count({what}) FILTER (WHERE {prices}) AS rank{rank}_{name}")
    return ",\n".join(counts)


_DAY = "strftime(date_time, '%Y-%m-%d')"
_MINUTE = "strftime(date_time, '%H:%M')"
_STATISTICS = ",\n".join(
    [
        _counts("*", "bids"),
        _counts("DISTINCT bidder", "bidders"),
        _counts("DISTINCT auction", "auctions"),
    ]
)
_BIDS_IN_TIME = """auction AS a JOIN bid AS b
            ON a.id = b.auction AND b.date_time BETWEEN a.date_time AND a.expires"""
_CHANNEL_ID = "regexp_extract(url, '(&|^)channel_id=([^&]*)', 2)"

QUERIES = {
    "q0": Query("pass through", "SELECT auction, bidder, price, date_time, extra FROM bid"),
    "q1": Query(
        "currency conversion",
        "SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid",
    ),
    "q2": Query("selection", "SELECT auction, price FROM bid WHERE auction % 123 = 0"),
    "q3": Query(
        "local item suggestion",
        """
        SELECT p.name, p.city, p.state, a.id
        FROM auction AS a JOIN person AS p ON a.seller = p.id
        WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
    ),
    "q4": Query(
        "average price for a category",
        f"""
        SELECT category, avg(final_price) AS avg_price
        FROM (
            SELECT a.category, max(b.price) AS final_price
            FROM {_BIDS_IN_TIME}
            GROUP BY a.id, a.category) AS winners
        GROUP BY category""",
        key="category",
        refusal="an aggregate cannot follow a GROUP BY with no window",
    ),
    "q5": Query(
        "hot items",
        """
        WITH counts AS (
            SELECT auction, window_start, window_end, count(*) AS num
            FROM HOP(bid, date_time, INTERVAL '2' SECOND, INTERVAL '10' SECOND)
            GROUP BY auction, window_start, window_end)
        SELECT c.auction, c.num
        FROM counts AS c JOIN (
            SELECT window_start, window_end, max(num) AS most
            FROM counts GROUP BY window_start, window_end) AS m
        ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num >= m.most""",
    ),
    "q6": Query(
        "average selling price by seller",
        f"""
        SELECT seller, avg(price) OVER (
            PARTITION BY seller ORDER BY date_time
            ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS avg_price
        FROM (
            SELECT a.seller, b.price, b.date_time,
                row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) AS rn
            FROM {_BIDS_IN_TIME}) AS ranked
        WHERE rn <= 1""",
        key="seller",
        refusal="OVER is not supported",
    ),
    "q7": Query(
        "highest bid",
        """
        SELECT b.auction, b.price, b.bidder, b.date_time, b.extra
        FROM bid AS b JOIN (
            SELECT window_end, max(price) AS highest
            FROM TUMBLE(bid, date_time, INTERVAL '10' SECOND)
            GROUP BY window_start, window_end) AS m
        ON b.price = m.highest
            AND b.date_time BETWEEN m.window_end - INTERVAL '10' SECOND AND m.window_end""",
    ),
    "q8": Query(
        "monitor new users",
        """
        SELECT p.id, p.name, p.window_start
        FROM (
            SELECT id, name, window_start, window_end
            FROM TUMBLE(person, date_time, INTERVAL '10' SECOND)
            GROUP BY id, name, window_start, window_end) AS p
        JOIN (
            SELECT seller, window_start, window_end
            FROM TUMBLE(auction, date_time, INTERVAL '10' SECOND)
            GROUP BY seller, window_start, window_end) AS a
        ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""",
    ),
    "q9": Query(
        "winning bids",
        f"""
        SELECT id, item_name, description, initial_bid, reserve, date_time, expires, seller,
            category, extra, auction, bidder, price, bid_date_time, bid_extra
        FROM (
            SELECT a.*, b.auction, b.bidder, b.price, b.date_time AS bid_date_time,
                b.extra AS bid_extra,
                row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) AS rn
            FROM {_BIDS_IN_TIME}) AS ranked
        WHERE rn <= 1""",
        key="id",
    ),
    "q10": Query(
        "log to files",
        f"""
        SELECT auction, bidder, price, date_time, extra,
            {_DAY} AS dt, {_MINUTE} AS hm
        FROM bid""",
        folders="dt,hm",
    ),
    "q11": Query(
        "user sessions",
        """
        SELECT bidder, count(*) AS bid_count, window_start, window_end
        FROM SESSION(bid, date_time, INTERVAL '10' SECOND)
        GROUP BY bidder, window_start, window_end""",
        batch="""
        SELECT bidder, count(*) AS bid_count, min(date_time) AS window_start,
            max(date_time) + INTERVAL 10 SECOND AS window_end
        FROM (
            SELECT *, count(*) FILTER (date_time >= previous + INTERVAL 10 SECOND)
                OVER (PARTITION BY bidder ORDER BY date_time) AS pauses
            FROM (
                SELECT bidder, date_time,
                    lag(date_time) OVER (PARTITION BY bidder ORDER BY date_time) AS previous
                FROM bid))
        GROUP BY bidder, pauses""",
    ),
    "q12": Query(
        "windows by the clock",
        """
        SELECT bidder, count(*) AS bid_count, window_start, window_end
        FROM TUMBLE(bid, now(), INTERVAL '10' SECOND)
        GROUP BY bidder, window_start, window_end""",
        compared="SELECT bidder, sum(bid_count), list(DISTINCT window_end - window_start)"
        " FROM {} GROUP BY bidder",
    ),
    "q13": Query(
        "join with a fixed file",
        f"""
        SELECT b.auction, b.bidder, b.price, b.date_time, s.value AS side_value
        FROM bid AS b JOIN side AS s ON b.auction % {SIDE_KEYS} = s.key""",
    ),
    "q14": Query(
        "calculation",
        """
        SELECT auction, bidder, 0.908 * price AS price,
            CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'dayTime'
                WHEN hour(date_time) <= 6 OR hour(date_time) >= 20 THEN 'nightTime'
                ELSE 'otherTime' END AS bid_time_type,
            date_time, extra, count_char(extra, 'c') AS c_counts
        FROM bid
        WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
    ),
    "q15": Query(
        "bidding statistics",
        f"""
        SELECT {_DAY} AS bid_day, {_STATISTICS}
        FROM bid GROUP BY {_DAY}""",
        key="bid_day",
    ),
    "q16": Query(
        "channel statistics",
        f"""
        SELECT channel, {_DAY} AS bid_day, max({_MINUTE}) AS bid_minute, {_STATISTICS}
        FROM bid GROUP BY channel, {_DAY}""",
        key="channel, bid_day",
    ),
    "q17": Query(
        "auction statistics",
        f"""
        SELECT auction, {_DAY} AS bid_day, {_counts("*", "bids")},
            min(price) AS min_price, max(price) AS max_price,
            CAST(floor(avg(price)) AS BIGINT) AS avg_price, sum(price) AS sum_price
        FROM bid GROUP BY auction, {_DAY}""",
        key="auction, bid_day",
    ),
    "q18": Query(
        "last bid",
        """
        SELECT auction, bidder, price, channel, url, date_time, extra
        FROM (
            SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY date_time DESC) AS rn
            FROM bid) AS ranked
        WHERE rn <= 1""",
        key="bidder, auction",
        # Of the bids in the last millisecond, any one will do.
        batch="FROM bid QUALIFY date_time = max(date_time) OVER (PARTITION BY bidder, auction)",
    ),
    "q19": Query(
        "top ten bids",
        """
        SELECT auction, bidder, price, channel, url, date_time, extra, rn
        FROM (
            SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, date_time) AS rn
            FROM bid) AS ranked
        WHERE rn <= 10""",
        key="auction, rn",
    ),
    "q20": Query(
        "bids with their auctions",
        """
        SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time AS bid_date_time,
            b.extra AS bid_extra, a.item_name, a.description, a.initial_bid, a.reserve,
            a.date_time AS auction_date_time, a.expires, a.seller, a.category,
            a.extra AS auction_extra
        FROM bid AS b JOIN auction AS a ON b.auction = a.id
        WHERE a.category = 10""",
    ),
    "q21": Query(
        "channel id",
        f"""
        SELECT auction, bidder, price, channel,
            CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                ELSE {_CHANNEL_ID} END AS channel_id
        FROM bid
        WHERE {_CHANNEL_ID} <> ''
            OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')""",
    ),
    "q22": Query(
        "URL folders",
        """
        SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1,
            split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3
        FROM bid""",
    ),
}
