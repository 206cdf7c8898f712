/* As much of Ruby 1.8 as memprof looks for. */
#include "vm.h"

static unsigned long slots[64][5];
static unsigned long used;
static int current_line;

void *rb_newobj(void)
{
    return slots[used++ % 64];
}

/* A call to this name is direct, even in a shared library. */
static void *newobj_directly(void) __attribute__((alias("rb_newobj")));

void allocate_in_vm(int count)
{
    current_line = 1;
    for (int i = 0; i < count; i++)
        newobj_directly();
    current_line = 2;
    for (int i = 0; i < 2 * count; i++)
        rb_newobj();
}

void set_line(int line)
{
    current_line = line;
}

unsigned long objects_allocated(void)
{
    return used;
}

const char *rb_sourcefile(void)
{
    return "program.rb";
}

int rb_sourceline(void)
{
    return current_line;
}
