/* Reads the agent's tables a page at a time, so that the reader needs no copy of them. */
#pragma once

#include "base/scope.h"
#include "tables/source.h"

#define TABLE_CACHE_SIZE (4U << 20)

struct table_cache;

/* The source must outlive the cache. */
struct table_cache *table_cache_create(const struct table_source *source);
void table_cache_destroy(struct table_cache *cache);
DEFINE_SCOPED(table_cache)

/* `at` is a position in the source. False if the recording has ended. */
bool table_cache_read(struct table_cache *cache, uint64_t at, void *buffer, size_t size);
