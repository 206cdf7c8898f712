/* Lists of sentences (char *), such as warnings, which library code has its caller print. */
#pragma once

#include <glib.h>

static inline GPtrArray *sentences_create(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

G_GNUC_PRINTF(2, 3) static inline void sentences_add(GPtrArray *sentences, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(sentences, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static inline void sentences_copy(GPtrArray *to, const GPtrArray *from)
{
    for (guint i = 0; i < from->len; i++)
        g_ptr_array_add(to, g_strdup(from->pdata[i]));
}
