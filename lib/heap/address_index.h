/* Finds the objects of a heap by their addresses. */
#pragma once

#include "heap/graph.h"

struct address_index;

/* For at most `capacity` objects. */
struct address_index *address_index_create(const struct heap *heap, uint32_t capacity);
void address_index_destroy(struct address_index *index);
DEFINE_SCOPED(address_index)

/* False, and it is not added, if there is an object at that address already. */
bool address_index_add(struct address_index *index, uint32_t object);
/* 0 if there is none. */
uint32_t address_index_find(const struct address_index *index, uint64_t address);
