-- what: fills, indexes, joins and rolls back a small database
CREATE TABLE entries (id INTEGER PRIMARY KEY, account TEXT, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
INSERT INTO entries SELECT i, 'account' || (i * 7 % 13), i * 37 % 101 / 4.0 FROM n;
CREATE INDEX by_account ON entries (account);
BEGIN;
DELETE FROM entries WHERE id % 2;
ROLLBACK;
SELECT account, count(*), sum(amount), rank() OVER (ORDER BY sum(amount)) FROM entries GROUP BY account;
SELECT count(*) FROM entries a JOIN entries b ON a.id = b.id + 13 AND a.account = b.account;
PRAGMA integrity_check;
