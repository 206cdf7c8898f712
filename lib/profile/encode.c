/*
 * The file is written as it is encoded. A size that precedes its content is measured in a dry run.
 */
#include <stdlib.h>
#include <string.h>

#include "profile/format.h"

#define BUFFER_SIZE 16384

struct writer {
    FILE *file; /* NULL in a dry run */
    uint64_t size;
    uint32_t checksum; /* of all but the buffer */
    size_t buffered;
    char *buffer;
};

static void flush(struct writer *out)
{
    out->checksum = format_checksum(out->checksum, out->buffer, out->buffered);
    (void)!fwrite(out->buffer, 1, out->buffered, out->file);
    out->buffered = 0;
}

static void put_bytes(struct writer *out, const void *bytes, size_t size)
{
    out->size += size;
    for (size_t done = 0; out->file && done < size;) {
        size_t part = MIN(size - done, BUFFER_SIZE - out->buffered);
        memcpy(out->buffer + out->buffered, (const char *)bytes + done, part);
        out->buffered += part;
        done += part;
        if (out->buffered == BUFFER_SIZE)
            flush(out);
    }
}

static void put_uint(struct writer *out, uint64_t value, size_t size)
{
    uint64_t little_endian = GUINT64_TO_LE(value);
    put_bytes(out, &little_endian, size);
}

static void put_string(struct writer *out, const char *string)
{
    size_t length = string ? strlen(string) : 0;
    put_uint(out, length, 4);
    put_bytes(out, string, length);
}

static void put_fields(struct writer *out, const struct record_format *format, const void *record)
{
    for (size_t i = 0; i < format->field_count; i++)
        put_uint(out, field_get(&format->fields[i], record), format->fields[i].size);
}

static void put_record(struct writer *out, const struct record_format *format, const void *record)
{
    put_uint(out, record_format_size(format), 4);
    put_fields(out, format, record);
}

static void put_table(struct writer *out, const struct record_format *format, GArray *records,
                      guint first)
{
    guint end = records ? records->len : first;
    put_uint(out, end - first, 4);
    put_uint(out, record_format_size(format), 4);
    if (!out->file) {
        out->size += (uint64_t)(end - first) * record_format_size(format);
        return;
    }
    for (size_t i = first; i < end; i++)
        put_fields(out, format, records->data + i * g_array_get_element_size(records));
}

static void put_summary(struct writer *out, const struct process_profile *process)
{
    put_record(out, &process_format, process);
    put_string(out, process->command);
    put_string(out, process->ruby_version);
    put_string(out, process->title);
}

static void put_names(struct writer *out, const struct process_profile *process)
{
    put_uint(out, process->names->len - 1, 4);
    for (guint i = 1; i < process->names->len; i++)
        put_string(out, process->names->pdata[i]);
}

static void put_frames(struct writer *out, const struct process_profile *process)
{
    put_table(out, &frame_format, process->frames, 1);
}

static void put_nodes(struct writer *out, const struct process_profile *process)
{
    put_table(out, &node_format, process->nodes, 1);
}

static void put_rows(struct writer *out, const struct process_profile *process)
{
    put_table(out, &row_format, process->rows, 0);
}

static void put_timeline(struct writer *out, const struct process_profile *process)
{
    GArray *points = process->timeline;
    put_table(out, &point_format, points, 0);
    for (guint i = 0; i < points->len; i++)
        put_table(out, &point_site_format, g_array_index(points, struct timeline_point, i).sites,
                  0);
}

static void put_rss(struct writer *out, const struct process_profile *process)
{
    put_table(out, &rss_format, process->rss, 0);
}

static void put_trace_table(struct writer *out, const struct trace_table *table)
{
    put_string(out, table->tracer);
    put_string(out, table->name);
    put_uint(out, table->columns->len, 4);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct trace_column *column = trace_column_at(table, i);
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

static void put_traces(struct writer *out, const struct process_profile *process)
{
    const GPtrArray *tables = process->traces->tables;
    put_uint(out, tables->len, 4);
    for (guint i = 0; i < tables->len; i++)
        put_trace_table(out, tables->pdata[i]);
}

static void put_native(struct writer *out, const struct process_profile *process)
{
    put_record(out, &native_format, &process->native);
    put_table(out, &module_format, process->native.modules, 1);
    put_table(out, &native_row_format, process->native.rows, 0);
    put_table(out, &c_frame_format, process->frames, 1);
}

static void put_section(struct writer *out, const char *tag,
                        void (*put)(struct writer *out, const struct process_profile *process),
                        const struct process_profile *process)
{
    struct writer dry_run = {0};
    put(&dry_run, process);
    put_bytes(out, tag, TAG_SIZE);
    put_uint(out, dry_run.size, 8);
    if (out->file)
        put(out, process);
    else
        out->size += dry_run.size;
}

static void put_processes(struct writer *out, const struct profile *profile)
{
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        put_section(out, TAG_PROCESS, put_summary, process);
        put_section(out, TAG_NAMES, put_names, process);
        put_section(out, TAG_FRAMES, put_frames, process);
        put_section(out, TAG_NODES, put_nodes, process);
        put_section(out, TAG_ROWS, put_rows, process);
        put_section(out, TAG_TIMELINE, put_timeline, process);
        if (process->rss->len)
            put_section(out, TAG_RSS, put_rss, process);
        if (process->traces->tables->len)
            put_section(out, TAG_TRACES, put_traces, process);
        if (process->native.interval)
            put_section(out, TAG_NATIVE, put_native, process);
    }
}

uint64_t format_size(const struct profile *profile)
{
    struct writer dry_run = {0};
    put_processes(&dry_run, profile);
    return HEADER_SIZE + dry_run.size + CHECKSUM_SIZE;
}

void format_write(const struct profile *profile, FILE *file)
{
    char buffer[BUFFER_SIZE];
    struct writer out = {.file = file, .buffer = buffer};
    put_bytes(&out, FORMAT_MAGIC, MAGIC_SIZE);
    put_uint(&out, FORMAT_VERSION, 4);
    put_uint(&out, format_size(profile), 8);
    put_processes(&out, profile);
    flush(&out);
    put_uint(&out, out.checksum, CHECKSUM_SIZE);
    flush(&out);
}

GBytes *profile_encode(const struct profile *profile)
{
    char *data = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&data, &size);
    g_assert(memory); /* like any other failure to allocate */
    format_write(profile, memory);
    (void)fclose(memory);
    return g_bytes_new_with_free_func(data, size, free, data);
}
