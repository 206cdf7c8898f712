/*
 * The bytes are untrusted. Nothing is allocated for a count until the bytes that it promises are
 * known to be there. A reader returns false if its section is malformed.
 */
#include <inttypes.h>
#include <string.h>

#include "base/cursor.h"
#include "profile/format.h"
#include "profile/profile_file.h"

static char *read_string(struct cursor *in)
{
    uint32_t size = cursor_u32(in);
    const char *bytes = (const char *)cursor_take(in, size);
    return bytes && !memchr(bytes, '\0', size) ? g_strndup(bytes, size) : NULL;
}

/* A record longer than its known fields comes from a newer writer. */
static bool read_record(struct cursor *in, size_t size, const struct record_format *format,
                        void *record)
{
    const uint8_t *bytes = cursor_take(in, size);
    if (!bytes)
        return false;
    struct cursor fields = cursor_over(bytes, size);
    for (size_t i = 0; i < format->field_count; i++)
        field_set(&format->fields[i], record, cursor_uint(&fields, format->fields[i].size));
    return size >= record_format_min_size(format);
}

/* Fills `records` from index `first` on, and lengthens it if need be. */
static bool read_table_at(struct cursor *in, const struct record_format *format, GArray *records,
                          guint first)
{
    uint32_t count = cursor_u32(in);
    uint32_t size = cursor_u32(in);
    if (in->overrun || size < record_format_min_size(format) || (uint64_t)count * size > in->left)
        return false;

    g_array_set_size(records, MAX(records->len, first + count));
    for (size_t i = first; i < first + count; i++) {
        if (!read_record(in, size, format, records->data + i * g_array_get_element_size(records)))
            return false;
    }
    return true;
}

static bool read_table(struct cursor *in, const struct record_format *format, GArray *records)
{
    return read_table_at(in, format, records, records->len);
}

static bool read_summary(struct cursor *in, struct process_profile *process)
{
    uint32_t size = cursor_u32(in);
    if (!read_record(in, size, &process_format, process))
        return false;
    process->command = read_string(in);
    process->ruby_version = read_string(in);
    return process->command && process->ruby_version;
}

static bool read_names(struct cursor *in, struct process_profile *process)
{
    for (uint32_t left = cursor_u32(in); left > 0; left--) {
        g_autofree char *name = read_string(in);
        if (!name)
            return false;
        process_profile_append_name(process, name);
    }
    return !in->overrun;
}

static bool read_frames(struct cursor *in, struct process_profile *process)
{
    return read_table_at(in, &frame_format, process->frames, 1);
}

static bool read_nodes(struct cursor *in, struct process_profile *process)
{
    return read_table(in, &node_format, process->nodes);
}

static bool read_rows(struct cursor *in, struct process_profile *process)
{
    return read_table(in, &row_format, process->rows);
}

static bool read_timeline(struct cursor *in, struct process_profile *process)
{
    if (!read_table(in, &point_format, process->timeline))
        return false;
    for (guint i = 0; i < process->timeline->len; i++) {
        struct timeline_point *point = &g_array_index(process->timeline, struct timeline_point, i);
        point->sites = g_array_new(FALSE, TRUE, sizeof(struct timeline_site));
        if (!read_table(in, &point_site_format, point->sites))
            return false;
    }
    return true;
}

/* Both are searched by name, one by one. */
enum {
    MAX_TRACE_TABLES = 1024,
    MAX_TRACE_COLUMNS = 1024
};

static bool read_trace_columns(struct cursor *in, struct trace_table *table)
{
    uint32_t count = cursor_u32(in);
    if (count > MAX_TRACE_COLUMNS || table->columns->len)
        return false;
    for (int i = 0; i < (int)count; i++) {
        g_autofree char *name = read_string(in);
        uint64_t unit = cursor_uint(in, 1);
        bool is_maximum = cursor_uint(in, 1);
        if (!name || unit > TRACE_NANOSECONDS ||
            trace_table_column(table, name, (enum trace_unit)unit, is_maximum) != i)
            return false;
    }
    return !in->overrun;
}

static bool read_trace_rows(struct cursor *in, struct trace_table *table)
{
    for (uint32_t left = cursor_u32(in); left > 0; left--) {
        g_autofree char *label = read_string(in);
        if (!label)
            return false;
        struct trace_row *row = trace_table_row(table, label);
        for (int column = 0; column < (int)table->columns->len; column++)
            trace_row_set(row, column, (int64_t)cursor_u64(in));
    }
    return !in->overrun;
}

static bool read_traces(struct cursor *in, struct process_profile *process)
{
    uint32_t count = cursor_u32(in);
    if (count > MAX_TRACE_TABLES)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        g_autofree char *tracer = read_string(in);
        g_autofree char *name = read_string(in);
        if (!tracer || !name)
            return false;
        struct trace_table *table = traces_table(process->traces, tracer, name);
        if (!read_trace_columns(in, table) || !read_trace_rows(in, table))
            return false;
    }
    return !in->overrun;
}

static bool read_native(struct cursor *in, struct process_profile *process)
{
    uint32_t size = cursor_u32(in);
    return read_record(in, size, &native_format, &process->native) && process->native.interval &&
           read_table(in, &module_format, process->native.modules) &&
           read_table(in, &native_row_format, process->native.rows) &&
           read_table_at(in, &c_frame_format, process->frames, 1);
}

static const struct section_reader {
    const char *tag;
    bool (*read)(struct cursor *in, struct process_profile *process);
} section_readers[] = {
    {TAG_PROCESS, read_summary}, {TAG_NAMES, read_names},   {TAG_FRAMES, read_frames},
    {TAG_NODES, read_nodes},     {TAG_ROWS, read_rows},     {TAG_TIMELINE, read_timeline},
    {TAG_TRACES, read_traces},   {TAG_NATIVE, read_native},
};

static const struct section_reader *find_reader(const uint8_t *tag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(section_readers); i++) {
        if (memcmp(tag, section_readers[i].tag, TAG_SIZE) == 0)
            return &section_readers[i];
    }
    return NULL;
}

static struct error *read_sections(struct cursor *in, struct profile *profile)
{
    struct process_profile *process = NULL;
    unsigned sections_read = 0;
    while (in->left > 0) {
        const uint8_t *tag = cursor_take(in, TAG_SIZE);
        uint64_t size = cursor_u64(in);
        struct cursor section = cursor_over(cursor_take(in, size), size);
        if (in->overrun)
            return error_create("a section runs past the end");

        const struct section_reader *reader = find_reader(tag);
        if (!reader)
            continue;
        if (reader->read == read_summary) {
            process = process_profile_create();
            g_ptr_array_add(profile->processes, process);
            sections_read = 0;
        }
        unsigned bit = 1U << (reader - section_readers);
        if (!process || (sections_read & bit))
            return error_create("section %s is out of place", reader->tag);
        sections_read |= bit;
        if (!reader->read(&section, process))
            return error_create("section %s is malformed", reader->tag);
    }
    return process ? NULL : error_create("it holds no process");
}

static struct error *read_body(const uint8_t *data, size_t size, struct profile *profile)
{
    size_t checked_size = size - CHECKSUM_SIZE;
    struct cursor checksum = cursor_over(data + checked_size, CHECKSUM_SIZE);
    if (cursor_u32(&checksum) != format_checksum(data, checked_size))
        return error_create("its checksum does not match");

    struct cursor sections = cursor_over(data + HEADER_SIZE, checked_size - HEADER_SIZE);
    TRY(read_sections(&sections, profile));
    for (guint i = 0; i < profile->processes->len; i++)
        TRY(process_profile_check(profile->processes->pdata[i]));
    return NULL;
}

struct error *profile_decode(const void *data, size_t size, struct profile **profile)
{
    uint64_t file_size;
    TRY(format_read_header(data, size, &file_size));
    if (size < file_size)
        return error_create("the profile is truncated, with %zu of its %" PRIu64 " bytes; copy it "
                            "again, or record again",
                            size, file_size);
    if (size > file_size)
        return format_damaged(error_create("there is more data after its end"));

    SCOPED(profile) decoded = profile_create();
    struct error *cause = read_body(data, size, decoded);
    if (cause)
        return format_damaged(cause);
    *profile = g_steal_pointer(&decoded);
    return NULL;
}
