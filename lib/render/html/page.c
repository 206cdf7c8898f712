#include "render/html/page.h"

#include <string.h>

#include "base/escape.h"

extern const char page_style[], page_script[];

/* In JSON a "<" can only be in a string, where "</script" or "<!--" would end the data early. */
static ssize_t write_escaped(void *out, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *bracket; (bracket = memchr(text, '<', (size_t)(end - text)));) {
        fwrite_unlocked(text, 1, (size_t)(bracket - text), out);
        fputs_unlocked("\\u003c", out);
        text = bracket + 1;
    }
    fwrite_unlocked(text, 1, (size_t)(end - text), out);
    return (ssize_t)size;
}

static char *digest_of(const char *text)
{
    guint8 digest[32];
    gsize size = sizeof(digest);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

/* The policy lets the browser run this one script, and fetch nothing. */
static void write_head(FILE *out)
{
    g_autofree char *style = digest_of(page_style);
    g_autofree char *script = digest_of(page_script);
    fprintf(out,
            "<!DOCTYPE html>\n"
            "<html lang=\"en\">\n"
            "<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "base-uri 'none'; style-src 'sha256-%s'; script-src 'sha256-%s'\">\n"
            "<title>memprof</title>\n"
            "<style>%s</style>\n"
            "<body>\n"
            "<noscript>This page needs JavaScript. memprof can also write it as text.</noscript>\n"
            "<script id=\"data\" type=\"application/json\">",
            style, script, page_style);
}

struct error *page_begin(struct page *page, const char *title, const GPtrArray *warnings, FILE *out)
{
    FILE *escaping = fopencookie(out, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!escaping)
        return error_from_errno("cannot write the page");
    write_head(out);
    *page = (struct page){emitter_create(FORMAT_JSON, escaping), out, escaping};
    emit_row_begin(page->data, NULL);
    emit_string(page->data, "title", title);
    emit_list_begin(page->data, "warnings");
    for (guint i = 0; i < warnings->len; i++)
        page_name(page, NULL, warnings->pdata[i]);
    emit_list_end(page->data);
    emit_list_begin(page->data, "facts");
    return NULL;
}

void page_fact(struct page *page, const char *name, const char *text)
{
    emit_list_begin(page->data, NULL);
    emit_string(page->data, NULL, name);
    emit_string(page->data, NULL, text);
    emit_list_end(page->data);
}

void page_end_facts(struct page *page)
{
    emit_list_end(page->data);
}

struct error *page_end(struct page *page)
{
    emit_map_end(page->data);
    struct error *error = emitter_finish(page->data);
    fclose(page->escaping);
    fprintf(page->out, "</script>\n<script>%s</script>\n</body>\n</html>\n", page_script);
    return error;
}

void page_name(struct page *page, const char *key, const char *bytes)
{
    g_autofree char *shown = text_for_terminal(bytes ? bytes : "");
    emit_string(page->data, key, shown);
}

void page_quantity(struct page *page, const char *key, struct quantity quantity)
{
    static const char *const units[] = {[UNIT_TEXT] = "text",
                                        [UNIT_COUNT] = "count",
                                        [UNIT_BYTES] = "bytes",
                                        [UNIT_NANOSECONDS] = "nanoseconds"};
    emit_map_begin(page->data, key);
    page_name(page, "name", quantity.name);
    emit_string(page->data, "unit", units[quantity.unit]);
    emit_bool(page->data, "estimated", quantity.estimated);
    emit_map_end(page->data);
}

void page_section_begin(struct page *page, const char *title, const char *tab)
{
    emit_map_begin(page->data, NULL);
    emit_string(page->data, "title", title);
    if (tab)
        emit_string(page->data, "tab", tab);
    emit_list_begin(page->data, "tables");
}

void page_section_end(struct page *page)
{
    emit_list_end(page->data);
    emit_map_end(page->data);
}

void page_table_begin(struct page *page, const struct page_table *table)
{
    emit_map_begin(page->data, NULL);
    page_name(page, "title", table->title);
    emit_int(page->data, "sort", table->sort);
    if (table->grouping)
        emit_string(page->data, "grouping", table->grouping);
    if (table->note)
        emit_string(page->data, "note", table->note);
    if (table->samples)
        emit_string(page->data, "samples", table->samples);
    emit_list_begin(page->data, "columns");
    for (const struct quantity *column = table->columns; column->name; column++)
        page_quantity(page, NULL, *column);
    emit_list_end(page->data);
    emit_list_begin(page->data, "rows");
}

void page_table_end(struct page *page)
{
    page_section_end(page);
}
