#pragma once

void *rb_newobj(void);
const char *rb_sourcefile(void);
int rb_sourceline(void);

/* Allocates `count` objects at line 1 by a direct call, and twice as many at line 2. */
void allocate_in_vm(int count);
void set_line(int line);
unsigned long objects_allocated(void);
