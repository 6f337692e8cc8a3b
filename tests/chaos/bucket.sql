-- The job of scripts/chaos --bucket. Each table gets each record's partition and offset: Parquet
-- directly, and Delta and Iceberg by way of state. An offset is its event time, in milliseconds.

CREATE TABLE lines (
  line BLOB, part INT METADATA FROM 'partition', n BIGINT METADATA FROM 'offset',
  ts AS epoch_ms(n), WATERMARK FOR ts AS ts
) WITH (connector = 'kafka', format = 'bytes', idle_after = '1 hour');

CREATE TABLE in_kafka WITH (connector = 'kafka', topic = '${TOPIC}', format = 'text');
CREATE TABLE running (k BIGINT PRIMARY KEY, total BIGINT)
WITH (connector = 'kafka', topic = '${RUNNING_TOPIC}');

INSERT INTO in_kafka SELECT CAST(n AS TEXT) FROM lines;
INSERT INTO running SELECT n % 97, count(*) FROM lines GROUP BY 1;

CREATE TABLE in_parquet
WITH (connector = 'files', format = 'parquet', path = '${PARQUET}', partition_by = 'parity');
CREATE TABLE in_delta WITH (connector = 'delta', path = '${DELTA}');
CREATE TABLE in_iceberg WITH (
  connector = 'iceberg', table = 'lake.rows',
  catalog.uri = '${CATALOG}', catalog.warehouse = '${WAREHOUSE}'
);

INSERT INTO in_parquet SELECT part, n, n % 2 AS parity FROM lines;

-- Each record comes twice, and must be written once.
INSERT INTO in_delta
WITH once AS (SELECT DISTINCT part, n, ts FROM (FROM lines UNION ALL FROM lines))
SELECT part, n FROM once;

-- A record that its window has counted twice is left out, and so shows as lost.
INSERT INTO in_iceberg
SELECT part, n FROM TUMBLE(lines, ts, INTERVAL '200' MILLISECOND)
GROUP BY part, n, window_start HAVING count(*) = 1;
