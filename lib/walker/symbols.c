/* Names the table of the Symbols that have an ID, which Ruby never collects. */
#include "walker/walker.h"

/* symbol.c keeps a String and a Symbol for each ID. Low IDs are the operators' characters. */
#define PLUS_ENTRY (2L * '+')

static bool is_hidden_array(VALUE object)
{
    return type_of(object) == T_ARRAY && !class_of(object);
}

static bool is_first_block(const struct walker *walker, VALUE block)
{
    return is_hidden_array(block) &&
           RUBY(walker, ary_entry, block, PLUS_ENTRY) == RUBY(walker, id2str, (VALUE)'+') &&
           RUBY(walker, ary_entry, block, PLUS_ENTRY + 1) == RUBY(walker, id2sym, (VALUE)'+');
}

void send_symbol_table(struct walker *walker)
{
    for (struct walker_cursor at = {0}; next_object(walker, &at);) {
        VALUE table = at.object;
        VALUE first = is_hidden_array(table) ? RUBY(walker, ary_entry, table, 0L) : 0;
        if (index_of(walker, first) && is_first_block(walker, first)) {
            send_name(walker, text_of_c_string(walker, SYMBOL_TABLE), table);
            return;
        }
    }
}
