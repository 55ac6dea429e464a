/*
 * The benchmark's SQLite workload: rounds of inserts, joins, sorts and updates on a database in memory.
 *
 *	queries rounds N	a fixed amount of work, to measure slowdown
 *	queries seconds N	a fixed amount of CPU time, to get a recording of a known size
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "sqlite3.h"

static const char schema[] =
	"CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, city TEXT, profile TEXT);"
	"CREATE TABLE purchase(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL, day TEXT);"
	"CREATE INDEX purchase_customer ON purchase(customer, day);"
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)"
	" INSERT INTO customer SELECT i, printf('name %x', i * 2654435761 % 1000003), 'city ' || (i % 97),"
	" json_object('age', 18 + i % 60, 'tags', json_array(i % 7, i % 11)) FROM n;"
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
	" INSERT INTO purchase SELECT i, 1 + i * 7919 % 2000, hex(i * 31 % 5003), i % 1000 / 7.0,"
	" date('2020-01-01', '+' || (i * 13 % 1400) || ' days') FROM n;";

static const char analysis[] =
	"CREATE INDEX purchase_item ON purchase(item);"
	"SELECT city, count(*), sum(price) FROM customer JOIN purchase ON customer = customer.id"
	" GROUP BY city ORDER BY 3 DESC;"
	"SELECT id, sum(price) OVER (PARTITION BY customer ORDER BY day) FROM purchase WHERE id % 4 = 0;"
	"SELECT count(DISTINCT item) FROM purchase WHERE item LIKE '%33%' OR day GLOB '2021-0[1-6]*';"
	"SELECT avg(json_extract(profile, '$.age')), group_concat(upper(name)) FROM customer GROUP BY city;"
	"UPDATE purchase SET price = round(price * 1.07, 2), item = lower(item) WHERE id % 3 = 0;"
	"DELETE FROM purchase WHERE customer IN (SELECT id FROM customer WHERE city LIKE '%7');"
	"ANALYZE; VACUUM; PRAGMA integrity_check;";

static void execute(sqlite3 *database, const char *statements)
{
	if (sqlite3_exec(database, statements, NULL, NULL, NULL) != SQLITE_OK) {
		fprintf(stderr, "queries: %s\n", sqlite3_errmsg(database));
		exit(1);
	}
}

/* Small statements, each parsed and planned again, give the deep and varied stacks of an application. */
static void look_up_customers(sqlite3 *database)
{
	for (int id = 1; id <= 2000; id++) {
		char statement[256];

		snprintf(statement, sizeof(statement),
			 "SELECT name, (SELECT max(price) FROM purchase WHERE customer = c.id AND day > "
			 "'2021')"
			 " FROM customer c WHERE id BETWEEN %d AND %d ORDER BY name",
			 id, id + 2);
		execute(database, statement);
	}
}

static void run_round(void)
{
	sqlite3 *database;

	if (sqlite3_open(":memory:", &database) != SQLITE_OK) {
		fputs("queries: cannot open a database\n", stderr);
		exit(1);
	}
	execute(database, schema);
	look_up_customers(database);
	execute(database, analysis);
	sqlite3_close(database);
}

int main(int argc, char **argv)
{
	long amount = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (amount > 0 && !strcmp(argv[1], "rounds")) {
		while (amount--)
			run_round();
	} else if (amount > 0 && !strcmp(argv[1], "seconds")) {
		while (clock() < amount * CLOCKS_PER_SEC)
			run_round();
	} else {
		fputs("usage: queries rounds|seconds N\n", stderr);
		return 2;
	}
	return 0;
}
