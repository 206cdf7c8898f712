#include <string.h>

#include "profile/format.h"
#include "profile/profile_file.h"

static void set_uint(char *at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        at[i] = (char)(value >> (8 * i));
}

static void put_uint(GString *out, uint64_t value, size_t size)
{
    g_string_set_size(out, out->len + size);
    set_uint(out->str + out->len - size, value, size);
}

static void put_string(GString *out, const char *string)
{
    if (!string)
        string = "";
    put_uint(out, strlen(string), 4);
    g_string_append(out, string);
}

static void put_fields(GString *out, const struct record_format *format, const void *record)
{
    for (size_t i = 0; i < format->field_count; i++)
        put_uint(out, field_get(&format->fields[i], record), format->fields[i].size);
}

static void put_record(GString *out, const struct record_format *format, const void *record)
{
    put_uint(out, record_format_size(format), 4);
    put_fields(out, format, record);
}

static void put_table(GString *out, const struct record_format *format, GArray *records,
                      guint first)
{
    guint end = records ? records->len : first;
    put_uint(out, end - first, 4);
    put_uint(out, record_format_size(format), 4);
    for (size_t i = first; i < end; i++)
        put_fields(out, format, records->data + i * g_array_get_element_size(records));
}

/* Returns where the contents start, for section_end(). */
static size_t section_begin(GString *out, const char *tag)
{
    g_string_append_len(out, tag, TAG_SIZE);
    put_uint(out, 0, 8);
    return out->len;
}

static void section_end(GString *out, size_t start)
{
    set_uint(out->str + start - 8, out->len - start, 8);
}

static void put_summary(GString *out, const struct process_profile *process)
{
    size_t start = section_begin(out, TAG_PROCESS);
    put_record(out, &process_format, process);
    put_string(out, process->command);
    put_string(out, process->ruby_version);
    section_end(out, start);
}

static void put_names(GString *out, const GPtrArray *names)
{
    size_t start = section_begin(out, TAG_NAMES);
    put_uint(out, names->len - 1, 4);
    for (guint i = 1; i < names->len; i++)
        put_string(out, names->pdata[i]);
    section_end(out, start);
}

static void put_table_section(GString *out, const char *tag, const struct record_format *format,
                              GArray *records, guint first)
{
    size_t start = section_begin(out, tag);
    put_table(out, format, records, first);
    section_end(out, start);
}

static void put_timeline(GString *out, GArray *points)
{
    size_t start = section_begin(out, TAG_TIMELINE);
    put_table(out, &point_format, points, 0);
    for (guint i = 0; i < points->len; i++)
        put_table(out, &point_site_format, g_array_index(points, struct timeline_point, i).sites,
                  0);
    section_end(out, start);
}

static void put_trace_table(GString *out, const struct trace_table *table)
{
    put_string(out, table->tracer);
    put_string(out, table->name);
    put_uint(out, table->columns->len, 4);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct trace_column *column = &g_array_index(table->columns, struct trace_column, i);
        put_string(out, column->name);
        put_uint(out, column->unit, 1);
        put_uint(out, column->is_maximum, 1);
    }
    put_uint(out, table->rows->len, 4);
    for (guint i = 0; i < table->rows->len; i++) {
        const struct trace_row *row = table->rows->pdata[i];
        put_string(out, row->label);
        for (int column = 0; column < (int)table->columns->len; column++)
            put_uint(out, (uint64_t)trace_row_get(row, column), 8);
    }
}

static void put_traces(GString *out, const GPtrArray *tables)
{
    if (!tables->len)
        return;
    size_t start = section_begin(out, TAG_TRACES);
    put_uint(out, tables->len, 4);
    for (guint i = 0; i < tables->len; i++)
        put_trace_table(out, tables->pdata[i]);
    section_end(out, start);
}

static void put_native(GString *out, const struct process_profile *process)
{
    if (!process->native.interval)
        return;
    size_t start = section_begin(out, TAG_NATIVE);
    put_record(out, &native_format, &process->native);
    put_table(out, &module_format, process->native.modules, 1);
    put_table(out, &native_row_format, process->native.rows, 0);
    put_table(out, &c_frame_format, process->frames, 1);
    section_end(out, start);
}

GBytes *profile_encode(const struct profile *profile)
{
    GString *out = g_string_new_len(FORMAT_MAGIC, MAGIC_SIZE);
    put_uint(out, FORMAT_VERSION, 4);
    put_uint(out, 0, 8);

    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        put_summary(out, process);
        put_names(out, process->names);
        put_table_section(out, TAG_FRAMES, &frame_format, process->frames, 1);
        put_table_section(out, TAG_NODES, &node_format, process->nodes, 1);
        put_table_section(out, TAG_ROWS, &row_format, process->rows, 0);
        put_timeline(out, process->timeline);
        put_traces(out, process->traces->tables);
        put_native(out, process);
    }

    set_uint(out->str + HEADER_SIZE - 8, out->len + CHECKSUM_SIZE, 8);
    put_uint(out, format_checksum(out->str, out->len), CHECKSUM_SIZE);
    return g_string_free_to_bytes(out);
}
