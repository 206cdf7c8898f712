#pragma once

#include "heap/graph.h"

/* Does all that the commands do with two heaps. */
void analyse(const struct heap *earlier, const struct heap *later);
