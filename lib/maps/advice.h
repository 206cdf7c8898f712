/* What to do about fragmentation. docs/maps.md has the measurements that each sentence rests on. */
#pragma once

#include "maps/address_space.h"

/* What gives back malloc's whole free pages, as the subject of a sentence. */
const char *malloc_trimmer(const struct address_space *space);
/* A sentence on what keeps malloc from growing so again. */
const char *malloc_prevention(const struct address_space *space);
/* A sentence on what gives back the free slots of Ruby's heap. */
const char *ruby_heap_remedy(const char *ruby_version);
