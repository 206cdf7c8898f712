#include "render/document.h"

#include "base/escape.h"
#include "render/figures.h"

#define SCHEMA_VERSION 1

void facts_add(const struct facts *facts, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_for_terminal(text);
    if (facts->page) {
        page_fact(facts->page, name, shown);
        return;
    }
    g_autofree char *lead = g_strdup_printf("%-*s", facts->name_width, name);
    struct terminal terminal = terminal_of(facts->out);
    terminal_line(&terminal, lead, STYLE_PLAIN, "%s", shown);
}

void terminal_left_out(const struct terminal *terminal, const char *noun, guint shown, guint all)
{
    if (shown < all)
        terminal_line(terminal, NULL, STYLE_DIM, "%s more %s%s left out; --top %u shows all.",
                      figure_count(all - shown).text, noun, plural(all - shown), all);
}

void emit_preamble(struct emitter *emitter, bool estimated, const GPtrArray *warnings)
{
    emit_uint(emitter, "memprof", SCHEMA_VERSION);
    if (estimated)
        emit_bool(emitter, "estimated", true);
    if (warnings && warnings->len > 0)
        emit_strings(emitter, "warnings", warnings);
}

void emit_unless_zero(struct emitter *emitter, const char *key, uint64_t value)
{
    if (value)
        emit_uint(emitter, key, value);
    else
        emit_null(emitter, key);
}

void emit_strings(struct emitter *emitter, const char *key, const GPtrArray *strings)
{
    emit_list_begin(emitter, key);
    for (guint i = 0; i < strings->len; i++)
        emit_string(emitter, NULL, strings->pdata[i]);
    emit_list_end(emitter);
}

void emit_time(struct emitter *emitter, const char *key, uint64_t nanoseconds)
{
    emit_decimal(emitter, key,
                 (double)nanoseconds / (key && g_str_has_suffix(key, "_ms") ? 1e6 : 1e9), 3);
}

void emit_place(struct emitter *emitter, const char *file, int64_t line)
{
    emit_string(emitter, "file", file);
    if (file)
        emit_int(emitter, "line", line);
    else
        emit_null(emitter, "line");
}
