-- Fills a table, indexes it, and reads it through the index.
CREATE TABLE entries (id INTEGER PRIMARY KEY, account TEXT, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500000)
INSERT INTO entries SELECT i, 'account' || (i * 7919 % 100003), i * 37 % 101 / 4.0 FROM n;
CREATE INDEX by_account ON entries (account, amount);
SELECT count(*), sum(total) FROM (SELECT sum(amount) AS total FROM entries GROUP BY account);
