/* The synchronous calls, which the mysql2 gem never makes. */
#include <mariadb/mysql.h>
#include <stddef.h>

void query_synchronously(int port)
{
    MYSQL *connection =
        mysql_real_connect(mysql_init(NULL), "127.0.0.1", "", "", NULL, port, NULL, 0);
    mysql_query(connection, "SET @a = 1");
    mysql_real_query(connection, "SET @a = 2 and what follows is not sent", 10);
    mysql_close(connection);
}
