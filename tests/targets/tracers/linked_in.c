/* An extension for a client library to be linked into, as SQLite is into the sqlite3 gem. */
#include <ruby.h>

#ifdef WITH_MYSQL
#include <mariadb/mysql.h>

static VALUE query(VALUE self, VALUE sql, VALUE port)
{
    MYSQL *connection =
        mysql_real_connect(mysql_init(NULL), "127.0.0.1", "", "", NULL, NUM2INT(port), NULL, 0);
    mysql_query(connection, StringValueCStr(sql));
    MYSQL_RES *result = mysql_store_result(connection);
    long rows = (long)mysql_num_rows(result);
    mysql_free_result(result);
    mysql_close(connection);
    return LONG2NUM(rows);
}
#else
#include <sqlite3.h>

static sqlite3 *database;

/* Gives the number of rows. */
static VALUE query(VALUE self, VALUE sql, VALUE as_batch)
{
    if (!database)
        sqlite3_open(":memory:", &database);
    if (RTEST(as_batch))
        return INT2NUM(sqlite3_exec(database, StringValueCStr(sql), NULL, NULL, NULL));
    sqlite3_stmt *statement;
    long rows = 0;
    sqlite3_prepare_v2(database, StringValueCStr(sql), -1, &statement, NULL);
    while (sqlite3_step(statement) == SQLITE_ROW)
        rows++;
    sqlite3_finalize(statement);
    return LONG2NUM(rows);
}
#endif

void Init_linked_in(void)
{
    rb_define_global_function("query", query, 2);
}
