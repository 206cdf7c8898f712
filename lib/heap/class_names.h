#pragma once

#include "heap/graph.h"

/* For each object, the text that names its class. The caller frees the array. */
uint32_t *class_names_create(struct heap *heap);
