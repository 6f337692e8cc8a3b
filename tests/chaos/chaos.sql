-- The job of scripts/chaos --sql. It writes what the test job's "origins" scenario does, and its
-- running counts are upserts. A record's offset is its event time, in milliseconds.

CREATE TABLE lines (
  line BLOB, part INT METADATA FROM 'partition', n BIGINT METADATA FROM 'offset',
  ts AS epoch_ms(n), WATERMARK FOR ts AS ts
) WITH (connector = 'kafka', format = 'bytes', idle_after = '1000 days');

CREATE TABLE in_kafka WITH (connector = 'kafka', topic = '${TOPIC}', format = 'text');
CREATE TABLE in_postgres WITH (connector = 'postgres', connection = '${DATABASE}', table = '${TABLE}');
CREATE TABLE in_files WITH (connector = 'files', path = '${FOLDER}/files', format = 'text');

INSERT INTO in_kafka SELECT CAST(n AS TEXT) FROM lines;
INSERT INTO in_postgres SELECT part AS "partition", n AS "offset" FROM lines;
INSERT INTO in_files SELECT concat_ws(chr(9), part, n) FROM lines;

CREATE TABLE totals WITH (connector = 'files', path = '${FOLDER}/totals', format = 'text');
CREATE TABLE clock WITH (connector = 'files', path = '${FOLDER}/states/clock', format = 'text');
CREATE TABLE hops WITH (connector = 'files', path = '${FOLDER}/states/event', format = 'text');
CREATE TABLE pairs WITH (connector = 'files', path = '${FOLDER}/states/join', format = 'text');

INSERT INTO totals
SELECT concat_ws(chr(9), part, n % 1000, count(*))
FROM TUMBLE(lines, now(), INTERVAL '1' SECOND) GROUP BY part, n % 1000, window_start;

INSERT INTO clock
SELECT concat_ws(chr(9), n % 97, count(*))
FROM TUMBLE(lines, now(), INTERVAL '3' SECOND) GROUP BY n % 97, window_start;

INSERT INTO hops
SELECT concat_ws(chr(9), n % 97, epoch_ms(window_start), epoch_ms(window_end), count(*))
FROM HOP(lines, ts, INTERVAL '500' MILLISECOND, INTERVAL '1' SECOND)
GROUP BY n % 97, window_start, window_end;

-- Each even offset comes twice, and must count once.
INSERT INTO pairs
WITH evens AS (
  SELECT DISTINCT part, n, ts FROM (FROM lines UNION ALL FROM lines) WHERE n % 2 = 0
), odds AS (
  SELECT part, n, ts FROM lines WHERE n % 2 = 1 AND n % 5 > 0
)
SELECT concat_ws(chr(9), e.part, e.n, coalesce(o.n, -1))
FROM evens e LEFT JOIN odds o
  ON o.part = e.part AND o.n // 2 = e.n // 2
  AND o.ts BETWEEN e.ts AND e.ts + INTERVAL '1' MILLISECOND;

CREATE TABLE running_in_kafka (k BIGINT PRIMARY KEY, total BIGINT)
WITH (connector = 'kafka', topic = '${RUNNING_TOPIC}');
CREATE TABLE running_in_postgres (k BIGINT PRIMARY KEY, total BIGINT)
WITH (connector = 'postgres', connection = '${DATABASE}', table = '${RUNNING_TABLE}');

INSERT INTO running_in_kafka SELECT n % 97, count(*) FROM lines GROUP BY 1;
INSERT INTO running_in_postgres SELECT n % 97, count(*) FROM lines GROUP BY 1;
