/* Numbers texts, and keeps bytes at addresses that never change. All but the index is spilled. */
#pragma once

#include "base/large_array.h"

struct text_table {
    LARGE_LIST(const char *) texts; /* the first is "" */

    /* Private. */
    GPtrArray *blocks;
    char *free;
    size_t free_size;
    uint32_t *slots; /* under `mask` a text's number, and above it some bits of its hash */
    uint32_t mask;
};

void text_table_init(struct text_table *table);
void text_table_deinit(struct text_table *table);

/* 0 if there is no such text. */
uint32_t text_table_find(const struct text_table *table, const char *text);
uint32_t text_table_intern(struct text_table *table, const char *text);
/* Zeroed bytes that are no text, and live as long as the table. */
char *text_table_allocate(struct text_table *table, size_t size);
