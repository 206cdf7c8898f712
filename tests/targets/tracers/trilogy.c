/* What shows of the trilogy gem, which Debian lacks: its own connect(), and its name in errors. */
#include <ruby.h>
#include <sys/socket.h>

static VALUE query(VALUE self)
{
    if (connect(-1, NULL, 0))
        rb_raise(rb_eIOError, "trilogy_query_send");
    return self;
}

void Init_trilogy(void)
{
    rb_define_global_function("query_with_trilogy", query, 0);
}
