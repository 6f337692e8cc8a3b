-- The job that wrote the checkpoint sql-1. It has a state of each kind.
CREATE TABLE sales (
  shop TEXT, item TEXT, cents BIGINT, kilos DECIMAL(8, 2), tags TEXT[], ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '1' HOUR
) WITH (connector = 'kafka', topic = 'sql-sample');

CREATE TABLE minutes WITH (connector = 'console');
INSERT INTO minutes
SELECT 'minutes' AS kind, count(*) AS n, count(DISTINCT item) AS items, sum(kilos)::DOUBLE AS kilos,
  avg(cents) AS mean, var_samp(cents) AS variance, arg_min(tags, cents) AS tags, max(cents) AS most
FROM TUMBLE(sales, ts, INTERVAL '1' MINUTE) GROUP BY shop, window_start;

CREATE TABLE visits WITH (connector = 'console');
INSERT INTO visits
SELECT 'visits' AS kind, count(*) AS n, second(window_start) AS start
FROM SESSION(sales, ts, INTERVAL '20' SECOND) GROUP BY shop, window_start;

CREATE TABLE medians WITH (connector = 'console');
INSERT INTO medians
SELECT 'medians' AS kind, list(cents ORDER BY cents) AS cents
FROM TUMBLE(sales, ts, INTERVAL '1' MINUTE) GROUP BY shop, window_start;

CREATE TABLE totals (kind TEXT, shop TEXT PRIMARY KEY, cents BIGINT) WITH (connector = 'console');
INSERT INTO totals SELECT 'totals', shop, sum(cents) FROM sales GROUP BY shop;

CREATE TABLE items WITH (connector = 'console');
INSERT INTO items SELECT DISTINCT 'items' AS kind, item FROM sales;

CREATE TABLE earliest WITH (connector = 'console');
INSERT INTO earliest
SELECT 'earliest' AS kind, cents, tags FROM sales
QUALIFY row_number() OVER (PARTITION BY shop ORDER BY ts) = 1;

CREATE TABLE best (kind TEXT, shop TEXT, place BIGINT, cents BIGINT, PRIMARY KEY (shop, place))
WITH (connector = 'console');
INSERT INTO best
SELECT 'best', shop, row_number() OVER (PARTITION BY shop ORDER BY cents DESC) AS place, cents
FROM sales QUALIFY place <= 2;

CREATE TABLE repeats WITH (connector = 'console');
INSERT INTO repeats
SELECT 'repeats' AS kind, a.cents AS earlier, b.cents AS later
FROM sales a JOIN sales b ON a.item = b.item AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL '1' MINUTE;
