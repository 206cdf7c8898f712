#include "base/text_table.h"

#define FIRST_SLOTS 256
#define FIRST_BLOCK_BYTES 4096
/* Blocks double in size this many times. Each may be a file, so there must be few. */
#define MAX_DOUBLINGS 15

void text_table_init(struct text_table *table)
{
    *table = (struct text_table){.blocks = g_ptr_array_new_with_free_func(large_free),
                                 .slots = g_new0(uint32_t, FIRST_SLOTS),
                                 .mask = FIRST_SLOTS - 1};
    list_push(&table->texts, "");
}

void text_table_deinit(struct text_table *table)
{
    large_free((void *)table->texts.at);
    g_ptr_array_unref(table->blocks);
    g_free(table->slots);
}

char *text_table_allocate(struct text_table *table, size_t size)
{
    if (size > table->free_size || !table->free) {
        size_t usual = (size_t)FIRST_BLOCK_BYTES << MIN(table->blocks->len, MAX_DOUBLINGS);
        table->free_size = MAX(size, usual);
        table->free = large_new(char, table->free_size);
        g_ptr_array_add(table->blocks, table->free);
    }
    table->free_size -= size;
    table->free += size;
    return table->free - size;
}

/* Gives the text's slot, or the empty one for it. The tag spares most reads of other texts. */
static uint32_t *slot_of(const struct text_table *table, const char *text, uint32_t *tag)
{
    uint32_t hash = (uint32_t)(g_str_hash(text) * 0x9e3779b97f4a7c15U >> 32);
    *tag = hash & ~table->mask;
    for (;; hash++) {
        uint32_t *slot = &table->slots[hash & table->mask];
        if (!*slot || ((*slot & ~table->mask) == *tag &&
                       g_str_equal(table->texts.at[*slot & table->mask], text)))
            return slot;
    }
}

uint32_t text_table_find(const struct text_table *table, const char *text)
{
    uint32_t tag;
    return *slot_of(table, text, &tag) & table->mask;
}

static void index_text(struct text_table *table, uint32_t number)
{
    uint32_t tag;
    uint32_t *slot = slot_of(table, table->texts.at[number], &tag);
    *slot = tag | number;
}

uint32_t text_table_intern(struct text_table *table, const char *text)
{
    uint32_t number = text_table_find(table, text);
    if (number || !*text)
        return number;
    number = table->texts.count;
    if (number > table->mask / 8 * 7) {
        table->mask = 2 * table->mask + 1;
        g_free(table->slots);
        table->slots = g_new0(uint32_t, table->mask + 1ULL);
        for (uint32_t i = 1; i < number; i++)
            index_text(table, i);
    }
    size_t size = strlen(text) + 1;
    list_push(&table->texts, memcpy(text_table_allocate(table, size), text, size));
    index_text(table, number);
    return number;
}
