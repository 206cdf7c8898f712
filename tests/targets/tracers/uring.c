/* Sets up a ring with liburing, as the io-event gem does. */
#include <liburing.h>
#include <ruby.h>

static VALUE use_uring(VALUE self)
{
    static struct io_uring ring;
    return INT2NUM(io_uring_queue_init(4, &ring, 0));
}

void Init_uring(void)
{
    rb_define_global_function("use_uring", use_uring, 0);
}
