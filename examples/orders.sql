-- Matches each order with its payments of the next 15 minutes, and reports the orders that get none.
--
--   weir sql orders.sql local --brokers=localhost:9092 --checkpoint=checkpoint

CREATE TABLE orders (order_id TEXT NOT NULL, ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '2' MINUTE)
WITH (connector = 'kafka', topic = '${ORDERS_TOPIC:-orders}');

CREATE TABLE payments (payment_id TEXT NOT NULL, order_id TEXT NOT NULL, ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '2' MINUTE)
WITH (connector = 'kafka', topic = '${PAYMENTS_TOPIC:-payments}');

CREATE TABLE paid (order_id TEXT, payment_id TEXT)
WITH (connector = 'kafka', topic = '${PAID_TOPIC:-paid}');

CREATE TABLE unpaid (order_id TEXT)
WITH (connector = 'kafka', topic = '${UNPAID_TOPIC:-unpaid}');

-- A producer may send a record twice, so each id counts once within a day.
SET time_to_live = INTERVAL '1' DAY;
CREATE VIEW new_orders AS
SELECT * FROM orders QUALIFY row_number() OVER (PARTITION BY order_id) = 1;
CREATE VIEW new_payments AS
SELECT * FROM payments QUALIFY row_number() OVER (PARTITION BY payment_id) = 1;

CREATE VIEW matches AS
SELECT o.order_id, p.payment_id
FROM new_orders o LEFT JOIN new_payments p
  ON p.order_id = o.order_id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '15' MINUTE;

INSERT INTO paid SELECT order_id, payment_id FROM matches WHERE payment_id IS NOT NULL;
INSERT INTO unpaid SELECT order_id FROM matches WHERE payment_id IS NULL;
