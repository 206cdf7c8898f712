/*
 * From Ruby 3.3 on, the GC keeps no trace of whether an object without write barriers has outlived
 * a collection. Most objects of C extensions are such, and they leak too, so this estimates it.
 */
#pragma once

#include "tables/census.h"

/* Adds the estimate to the census's survivors. */
void ageless_estimate_survivors(struct census *census, const struct table_source *source);
