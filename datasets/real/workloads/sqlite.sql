-- A small shop: bulk inserts, indexes, joins, aggregates, windows, triggers, JSON and a vacuum.

CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region INT CHECK(region < 12));
CREATE TABLE product(code TEXT PRIMARY KEY, price REAL NOT NULL, details TEXT) WITHOUT ROWID;
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT REFERENCES customer, code TEXT, amount INT, day TEXT);
CREATE TABLE audit(sale INT, change INT);
CREATE TRIGGER changed AFTER UPDATE OF amount ON sale BEGIN
  INSERT INTO audit VALUES(new.id, new.amount - old.amount);
END;
CREATE VIEW counter AS
  WITH RECURSIVE step(n, r) AS (
    VALUES(1, 7) UNION ALL SELECT n + 1, (r * 1103515245 + 12345) % 2147483648 FROM step)
  SELECT n, r / 256 AS r FROM step;
PRAGMA foreign_keys = ON;

BEGIN;
INSERT INTO customer SELECT n, printf('%c%x-%d', char(97 + r % 26), r, n), r % 12 FROM counter LIMIT 300;
INSERT INTO product
  SELECT 'p' || n, r % 4000 / 16.0, json_object('weight', r % 50, 'tags', json_array(r % 3, r % 7))
  FROM counter LIMIT 120;
INSERT INTO sale
  SELECT n, 1 + r % 300, 'p' || (1 + r / 300 % 120), 1 + r % 9, date('2020-01-01', (r % 700) || ' days')
  FROM counter LIMIT 3000;
COMMIT;
CREATE INDEX by_customer ON sale(customer, day DESC);
CREATE INDEX large ON sale(code) WHERE amount > 6;
ANALYZE;

SELECT region, count(*), sum(amount), round(avg(amount * price), 3), min(day), max(name)
  FROM sale JOIN customer ON customer.id = sale.customer JOIN product USING(code)
  GROUP BY region HAVING count(*) > 10 ORDER BY 3 DESC, 1;
SELECT strftime('%Y-%m', day) AS month, sum(amount), sum(sum(amount)) OVER recent, rank() OVER (ORDER BY sum(amount))
  FROM sale GROUP BY month WINDOW recent AS (ORDER BY strftime('%Y-%m', day) ROWS 2 PRECEDING)
  ORDER BY month LIMIT 8;
SELECT count(*) FROM customer
  WHERE NOT EXISTS (SELECT 1 FROM sale WHERE customer = customer.id AND amount = 9) OR name LIKE '%a_1%';
SELECT count(DISTINCT code), group_concat(DISTINCT amount ORDER BY amount) FROM sale
  WHERE customer IN (SELECT id FROM customer WHERE name GLOB '[a-f]*');
SELECT tag.value, count(*), sum(details ->> 'weight') FROM product, json_each(details, '$.tags') AS tag
  GROUP BY 1 ORDER BY 1;
SELECT code FROM sale WHERE amount = 1 INTERSECT SELECT code FROM product WHERE price > 200
  EXCEPT SELECT 'p7' ORDER BY 1 LIMIT 5;
SELECT upper(substr(name, 2, 4)), hex(name), replace(name, '-', '+'), CASE region % 2 WHEN 0 THEN 'even' END
  FROM customer ORDER BY name COLLATE NOCASE DESC LIMIT 3;

UPDATE sale SET amount = amount * 2 WHERE day BETWEEN '2020-06-01' AND '2020-09-01';
SAVEPOINT mistake;
DELETE FROM sale WHERE id % 2 = 0;
ROLLBACK TO mistake;
RELEASE mistake;
DELETE FROM sale WHERE amount < 3;
INSERT INTO product VALUES('p1', 1.5, NULL)
  ON CONFLICT DO UPDATE SET price = price + excluded.price RETURNING code, price;
ALTER TABLE audit RENAME COLUMN change TO difference;
SELECT count(*), total(difference), (SELECT count(*) FROM sale) FROM audit;
VACUUM;
PRAGMA integrity_check;
