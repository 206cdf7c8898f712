/*
 * Pairs the objects of a later heap with those of an earlier one. An address alone proves little:
 * slots are reused, and compaction moves objects. So pairs spread from the roots, and each is made
 * by the surest rule that fits, among what a paired holder holds. An object that merely replaced
 * a like one is paired with it, which leaves unpaired only what the heap has gained.
 */
#pragma once

#include "heap/graph.h"

enum match_rule {
    MATCH_IN_PLACE, /* the same address, at the same place in its holder */
    MATCH_ADDRESS,
    MATCH_NAME,     /* the name by which it is held, class and site */
    MATCH_CONTENTS, /* the next, and the same of all that it refers to */
    MATCH_SHAPE,    /* name, class, site and length */
    MATCH_SITE,
    MATCH_CLASS,
    MATCH_RULE_COUNT,
};

struct match {
    uint32_t *earlier; /* for each later object, or 0 */
    uint8_t *rules;    /* likewise: how it was paired */
};

/* `ignored` is NULL, or true for each earlier object that is garbage. */
struct match *match_heaps(const struct heap *earlier, const struct heap *later,
                          const bool *ignored);
void match_destroy(struct match *match);
DEFINE_SCOPED(match)
