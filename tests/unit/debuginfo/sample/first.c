/* The first unit declares `struct frame` without defining it. */
#include <unistd.h>

#include "pairs.h"

struct frame;
struct never_defined;

struct frame *sample_frame;
struct never_defined *sample_opaque;
struct pair sample_pair;
struct span sample_span;
struct link sample_link;
long sample_counters[3] = {1, 2, 3};

static int local_function(void)
{
    return getpid();
}

int (*sample_local_function)(void) = local_function;

int sample_function(void)
{
    return getppid() + 1;
}
