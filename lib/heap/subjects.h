/* Finds the objects that a name on the command line stands for. `subjects` goes by object. */
#pragma once

#include "heap/routes.h"

/* `name` is a text of the heap. Whether there is such a class or module, or an instance of it. */
bool subjects_has_class(const struct heap *heap, uint32_t name);
/* Marks what is of a subclass, or of a class that includes the module, or of the class itself. */
void subjects_mark_descendants(const struct heap *heap, uint32_t name, bool *subjects);
/*
 * Marks what a holder's path or short name leads to, and gives how many objects that is. `[*]` is
 * any entry, `…` is any steps, and `->` is an arrow.
 */
uint32_t subjects_mark_holder(const struct routes *routes, const char *name, bool *subjects);
