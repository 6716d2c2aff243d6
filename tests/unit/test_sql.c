/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sql/fingerprint.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "engine/sql/mode.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    xp_sql_dialect_t dialect;
    const char *sql;
    const char *fingerprint; /* NULL if it is the statement itself */
} case_t;

static void check(const case_t *cases, size_t count)
{
    char fingerprint[XP_SQL_FINGERPRINT_SIZE];

    for (size_t i = 0; i < count; i++) {
        size_t length =
            xp_sql_fingerprint(fingerprint, cases[i].dialect, cases[i].sql, strlen(cases[i].sql));

        assert_string_equal(fingerprint,
                            cases[i].fingerprint ? cases[i].fingerprint : cases[i].sql);
        assert_int_equal(length, strlen(fingerprint));
    }
}

/* The first release gave these fingerprints, and users' saved links hold their hashes. */
static void ordinary_statements_keep_their_fingerprints(void **state)
{
    static const case_t cases[] = {
        {XP_SQL_MYSQL, "SELECT option_value FROM wp_2_options WHERE option_name = 'a' LIMIT 1",
         "SELECT option_value FROM wp_2_options WHERE option_name = ? LIMIT ?"},
        {XP_SQL_MYSQL, "\n\t SELECT  t.*, tt.*\n FROM t # why\n WHERE ( a IN (1, -2,3) ) ;",
         "SELECT t.*, tt.* FROM t WHERE (a IN (?))"},
        {XP_SQL_MYSQL, "UPDATE `a``b` SET c = c -1, d=-1.5E+3, e = x'00', f = _binary'\\'', g=.5",
         "UPDATE `a``b` SET c = c -?, d=?, e = ?, f = _binary?, g=.?"},
        {XP_SQL_MYSQL, "INSERT INTO t VALUES (1, \"x\", NULL), (0xFF, :b), (?)",
         "INSERT INTO t VALUES (?, NULL), (?)"},
        {XP_SQL_MYSQL, "SELECT/* a */1--1, @a:=2 -- b", "SELECT ?--?, @a:=?"},
        {XP_SQL_MYSQL, "SET NAMES utf8mb4 COLLATE utf8mb4_unicode_520_ci", NULL},
        {XP_SQL_MYSQL, "SELECT t0_.id AS id_12, SHA2(template1), attempt2 FROM logs_2026_01", NULL},
        {XP_SQL_MYSQL, "SELECT temperature, temp FROM node__5f3a9b2c1d, tmp_OrderLineItems", NULL},
        {XP_SQL_MYSQL, "CREATE TABLE t1 (a INT); DROP TABLE t1; ROLLBACK AND NO CHAIN", NULL},
        {XP_SQL_POSTGRES, "SELECT \"a b\"::text, E'\\'', $$x$$, $12 FROM t --c\nWHERE d #> 'e\\'",
         "SELECT \"a b\"::text, ? FROM t WHERE d #> ?"},
        {XP_SQL_POSTGRES, "SELECT a FROM t FETCH FIRST ROW ONLY; CLOSE ALL; DEALLOCATE ALL", NULL},
        {XP_SQL_POSTGRES, "EXECUTE get_user(7)", "EXECUTE get_user(?)"},
        {XP_SQL_SQLITE, "select \"a\" from \"t\" where \"t\".\"b\" = \"u\".\"b\" and c = ?1",
         "select \"a\" from \"t\" where \"t\".\"b\" = \"u\".\"b\" and c = ?"},
    };

    (void)state;
    check(cases, COUNT(cases));
}

static void quotes_are_read_by_the_dialect(void **state)
{
    static const case_t cases[] = {
        {XP_SQL_POSTGRES, "SELECT $a$ it's $$ $a$ FROM t", "SELECT ? FROM t"},
        {XP_SQL_MYSQL, "SELECT /*!40001 SQL_NO_CACHE */ a", "SELECT /*!? SQL_NO_CACHE */ a"},
        {XP_SQL_SQLITE, "UPDATE \"t\" SET \"a\" = \"x\"", "UPDATE \"t\" SET \"a\" = ?"},
        {XP_SQL_MYSQL, "SELECT \"a\" FROM t", "SELECT ? FROM t"},
        {XP_SQL_MYSQL & ~XP_SQL_DOUBLE_QUOTED_STRINGS, "SELECT \"a\\\", 'b\\'' FROM \"t\"",
         "SELECT \"a\\\", ? FROM \"t\""},
        {XP_SQL_MYSQL & ~XP_SQL_BACKSLASH_ESCAPES, "SELECT 'a\\', \"b\\\" FROM t",
         "SELECT ? FROM t"},
    };

    (void)state;
    check(cases, COUNT(cases));
}

static void generated_names_fold(void **state)
{
    static const case_t cases[] = {
        {XP_SQL_MYSQL, "SAVEPOINT qwzrt", "SAVEPOINT ?"},
        {XP_SQL_MYSQL, "/* a */ RELEASE SAVEPOINT `s140_x2`", "RELEASE SAVEPOINT ?"},
        {XP_SQL_MYSQL, "ROLLBACK TO SAVEPOINT trans2; release b",
         "ROLLBACK TO SAVEPOINT ?; release ?"},
        {XP_SQL_SQLITE, "rollback transaction to \"a\"", "rollback transaction to ?"},
        {XP_SQL_MYSQL, "PREPARE abc FROM 'SELECT 1'", "PREPARE ? FROM ?"},
        {XP_SQL_MYSQL, "EXECUTE stmt_17 USING @a; DROP PREPARE abc",
         "EXECUTE stmt_? USING @a; DROP PREPARE ?"},
        {XP_SQL_POSTGRES, "DEALLOCATE pdo_stmt_0000000a", "DEALLOCATE ?"},
        {XP_SQL_POSTGRES, "DECLARE xkcd CURSOR FOR SELECT a", "DECLARE ? CURSOR FOR SELECT a"},
        {XP_SQL_POSTGRES, "FETCH FORWARD 100 FROM \"<unnamed portal 1>\"",
         "FETCH FORWARD ? FROM ?"},
        {XP_SQL_POSTGRES, "MOVE RELATIVE -2 IN c; CLOSE c", "MOVE RELATIVE -? IN ?; CLOSE ?"},
        {XP_SQL_MYSQL, "CREATE TEMPORARY TABLE IF NOT EXISTS ids_42 (a INT)",
         "CREATE TEMPORARY TABLE IF NOT EXISTS ids_? (a INT)"},
        {XP_SQL_MYSQL, "SELECT a FROM db_temporary_0 JOIN `search_tmp_5f3a_12`, tmp7, temp_aXbYcZd",
         "SELECT a FROM db_temporary_? JOIN `search_tmp_?`, ?, temp_?"},
        {XP_SQL_MYSQL, "INSERT INTO import_65a1f3c2b9e4d_rows SELECT * FROM t5f3a9b2c, u_deadbeef",
         "INSERT INTO import_?_rows SELECT * FROM ?, u_?"},
        {XP_SQL_POSTGRES, "TABLE \"job_3f2504e0-4f89-abcd-9a0c-0305e82c3301\"", "TABLE \"job_?\""},
    };

    (void)state;
    check(cases, COUNT(cases));
}

static void a_long_fingerprint_is_cut_between_characters(void **state)
{
    char sql[3000] = "x";
    char fingerprint[XP_SQL_FINGERPRINT_SIZE];

    (void)state;
    for (char *at = sql + 1; at + 3 < sql + sizeof sql;) {
        at = stpcpy(at, "é");
    }
    assert_int_equal(xp_sql_fingerprint(fingerprint, XP_SQL_MYSQL, sql, strlen(sql)), 2047);
}

static void a_modes_name_gives_its_dialect_back(void **state)
{
    (void)state;
    for (int flags = 0; flags < 4; flags++) {
        xp_sql_dialect_t dialect = xp_sql_mysql_dialect(flags & 1, flags & 2);

        assert_int_equal(xp_sql_dialect_in_mode("mysql", xp_sql_mode_name(dialect)), dialect);
    }
    assert_string_equal(xp_sql_mode_name(XP_SQL_MYSQL), "");
    assert_string_equal(xp_sql_mode_name(XP_SQL_POSTGRES), "");
    assert_int_equal(xp_sql_dialect_in_mode("pgsql", ""), XP_SQL_POSTGRES);
}

static void set_statements_change_the_mode(void **state)
{
    static const struct {
        const char *sql;
        bool if_off, if_on; /* ANSI_QUOTES afterwards, by what it was before */
    } cases[] = {
        {"SET sql_mode = 'ANSI,TRADITIONAL'", true, true},
        {"set names utf8, @@Session.SQL_MODE := ansi_quotes, a = b", true, true},
        {"DO 1; /*!40101 SET SESSION sql_mode=CONCAT(@@sql_mode, ',ANSI_QUOTES') */", true, true},
        {"SET sql_mode = (SELECT CONCAT(@@session.sql_mode, ',NO_ZERO_DATE'))", false, true},
        {"SET GLOBAL sql_mode = 'ANSI'", false, true},
        {"SET @sql_mode = 'ANSI', @old = @@sql_mode", false, true},
        {"UPDATE t SET sql_mode = 'ANSI'", false, true},
        {"SELECT 'SET sql_mode = ANSI'", false, true},
        {"SET sql_mode = 'TRADITIONAL'", false, false},
        {"SET sql_mode = 'ANSI'; SET sql_mode = ''", false, false},
        {"SET sql_mode = REPLACE(@@sql_mode, 'ANSI_QUOTES', '')", false, false},
        {"SET sql_mode = @ansi", false, false},
        {"SET sql_mode = @@global.sql_mode", false, false},
        {"SET sql_mode = DEFAULT", false, false},
        {"SET sql_mode = ?", false, false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases) * 2; i++) {
        const char *sql = cases[i / 2].sql;
        bool is_on =
            xp_sql_leaves_ansi_quotes(xp_sql_mysql_dialect(i % 2, false), sql, strlen(sql));

        if (is_on != (i % 2 ? cases[i / 2].if_on : cases[i / 2].if_off)) {
            fail_msg("%s gives %d after %zu", sql, is_on, i % 2);
        }
    }
}

static void only_a_quoted_table_shows_the_mode(void **state)
{
    static const struct {
        const char *sql;
        bool needs;
    } cases[] = {
        {"SELECT \"title\" FROM \"node\" WHERE \"nid\" = 1", true},
        {"/* a */ select trim('x' from a) from /* b */ \"t\"", true},
        {"SELECT COUNT(*) FROM (SELECT 1 FROM \"t\") a", true},
        {"WITH a AS (SELECT 1 FROM \"t\") SELECT * FROM a", true},
        {"INSERT IGNORE INTO \"t\" VALUES (1)", true},
        {"UPDATE \"t\" SET a = 1", true},
        {"DELETE FROM \"t\"", true},
        {"SELECT \"title\" FROM node", false},
        {"INSERT INTO t VALUES (\"a\")", false},
        {"UPDATE t SET a = \"b\"", false},
        {"SELECT (SELECT 1), TRIM('x' FROM \"xy\")", false},
        {"SELECT TRIM((SELECT 'x') FROM \"xy\")", false},
        {"SELECT 1 IS DISTINCT FROM \"a\"", false},
        {"SELECT t.from \"a\", @from \"b\" FROM t", false},
        {"SELECT 'FROM \"t\"' -- FROM \"t\"", false},
        {"SELECT 1 /*!99999 FROM \"t\" */, \"a\"", false},
        {"SELECT 1; SELECT 1 FROM \"t\"", false},
        {"SELECT 1 FROM \"t\"; SET sql_mode = ''; SELECT \"a\"", false},
        {"PREPARE s FROM \"SELECT 1\"", false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *sql = cases[i].sql;

        if (xp_sql_needs_ansi_quotes(XP_SQL_MYSQL, sql, strlen(sql)) != cases[i].needs) {
            fail_msg("%s", sql);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_statements_keep_their_fingerprints),
        cmocka_unit_test(quotes_are_read_by_the_dialect),
        cmocka_unit_test(generated_names_fold),
        cmocka_unit_test(a_modes_name_gives_its_dialect_back),
        cmocka_unit_test(set_statements_change_the_mode),
        cmocka_unit_test(only_a_quoted_table_shows_the_mode),
        cmocka_unit_test(a_long_fingerprint_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
