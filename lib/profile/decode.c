/*
 * The bytes are untrusted. Nothing is allocated for a count until the bytes that it promises are
 * known to be there. A reader returns false if its section is malformed.
 */
#include <inttypes.h>
#include <string.h>

#include "profile/format.h"

/* Above any name that the agent records. A report copies a name for each row and frame it shows. */
#define MAX_NAME_LENGTH 16384

/* A cursor over the next `left` bytes of a file, so that the file is never in memory as a whole. */
struct input {
    FILE *file;
    uint64_t left;
    bool overrun;
};

static bool input_take(struct input *in, uint64_t size)
{
    in->overrun |= size > in->left;
    in->left -= in->overrun ? 0 : size;
    return !in->overrun;
}

static bool input_read(struct input *in, void *buffer, size_t size)
{
    in->overrun = !input_take(in, size) || fread_unlocked(buffer, 1, size, in->file) != size;
    return !in->overrun;
}

static bool input_skip(struct input *in, uint64_t size)
{
    in->overrun = !input_take(in, size) || (size && fseeko(in->file, (off_t)size, SEEK_CUR) != 0);
    return !in->overrun;
}

static uint64_t input_uint(struct input *in, size_t size)
{
    uint64_t value = 0;
    return input_read(in, &value, size) ? GUINT64_FROM_LE(value) : 0;
}

static uint32_t input_u32(struct input *in)
{
    return (uint32_t)input_uint(in, 4);
}

static char *read_string(struct input *in)
{
    uint32_t size = input_u32(in);
    if (in->overrun || size > in->left)
        return NULL;
    g_autofree char *string = g_malloc(size + 1ULL);
    string[size] = '\0';
    return input_read(in, string, size) && strlen(string) == size ? g_steal_pointer(&string) : NULL;
}

static void set_fields(const uint8_t *bytes, size_t size, const struct record_format *format,
                       void *record)
{
    for (size_t i = 0; i < format->field_count && format->fields[i].size <= size; i++) {
        field_load(&format->fields[i], record, bytes);
        bytes += format->fields[i].size;
        size -= format->fields[i].size;
    }
}

/* A record longer than its known fields comes from a newer writer. */
static bool read_record(struct input *in, size_t size, const struct record_format *format,
                        void *record)
{
    uint8_t bytes[MAX_RECORD_SIZE];
    size_t known = MIN(size, sizeof(bytes));
    if (size < record_format_min_size(format) || !input_read(in, bytes, known) ||
        !input_skip(in, size - known))
        return false;
    set_fields(bytes, known, format, record);
    return true;
}

/* Fills `records` from index `first` on, and lengthens it if need be. */
static bool read_table_at(struct input *in, const struct record_format *format, GArray *records,
                          guint first)
{
    uint32_t count = input_u32(in);
    uint32_t size = input_u32(in);
    if (in->overrun || size < record_format_min_size(format) || (uint64_t)count * size > in->left)
        return false;

    g_array_set_size(records, MAX(records->len, first + count));
    if (!count)
        return true;
    size_t stride = g_array_get_element_size(records);
    char *record = records->data + first * stride;
    uint8_t block[16384];
    for (; count > 0 && size > sizeof(block); count--, record += stride) {
        if (!read_record(in, size, format, record))
            return false;
    }
    while (count > 0) {
        size_t in_block = MIN(count, sizeof(block) / size);
        if (!input_read(in, block, in_block * size))
            return false;
        for (size_t i = 0; i < in_block; i++, count--, record += stride)
            set_fields(block + i * size, size, format, record);
    }
    return true;
}

static bool read_table(struct input *in, const struct record_format *format, GArray *records)
{
    return read_table_at(in, format, records, records->len);
}

static bool read_summary(struct input *in, struct process_profile *process)
{
    uint32_t size = input_u32(in);
    if (!read_record(in, size, &process_format, process))
        return false;
    process->command = read_string(in);
    process->ruby_version = read_string(in);
    /* Version 1 has no title. */
    g_autofree char *title = in->left ? read_string(in) : g_strdup("");
    if (!process->command || !process->ruby_version || !title)
        return false;
    process->title = *title ? g_steal_pointer(&title) : NULL;
    return true;
}

static bool read_names(struct input *in, struct process_profile *process)
{
    for (uint32_t left = input_u32(in); left > 0; left--) {
        g_autofree char *name = read_string(in);
        if (!name || strlen(name) > MAX_NAME_LENGTH)
            return false;
        process_profile_append_name(process, name);
    }
    return !in->overrun;
}

static bool read_frames(struct input *in, struct process_profile *process)
{
    return read_table_at(in, &frame_format, process->frames, 1);
}

static bool read_nodes(struct input *in, struct process_profile *process)
{
    return read_table(in, &node_format, process->nodes);
}

static bool read_rows(struct input *in, struct process_profile *process)
{
    return read_table(in, &row_format, process->rows);
}

static bool read_timeline(struct input *in, struct process_profile *process)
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

static bool read_rss(struct input *in, struct process_profile *process)
{
    return read_table(in, &rss_format, process->rss);
}

static bool read_trace_columns(struct input *in, struct trace_table *table)
{
    uint32_t count = input_u32(in);
    if (count > MAX_TRACE_COLUMNS || table->columns->len)
        return false;
    for (int i = 0; i < (int)count; i++) {
        g_autofree char *name = read_string(in);
        uint64_t unit = input_uint(in, 1);
        bool is_maximum = input_uint(in, 1);
        if (!name || unit > TRACE_NANOSECONDS ||
            trace_table_column(table, name, (enum trace_unit)unit, is_maximum) != i)
            return false;
    }
    return !in->overrun;
}

static bool read_trace_rows(struct input *in, struct trace_table *table)
{
    for (uint32_t left = input_u32(in); left > 0; left--) {
        g_autofree char *label = read_string(in);
        if (!label || table->columns->len * sizeof(int64_t) > in->left)
            return false;
        struct trace_row *row = trace_table_row(table, label);
        for (int column = 0; column < (int)table->columns->len; column++)
            trace_row_set(row, column, (int64_t)input_uint(in, 8));
    }
    return !in->overrun;
}

static bool read_traces(struct input *in, struct process_profile *process)
{
    uint32_t count = input_u32(in);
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

static bool read_native(struct input *in, struct process_profile *process)
{
    uint32_t size = input_u32(in);
    return read_record(in, size, &native_format, &process->native) && process->native.interval &&
           read_table(in, &module_format, process->native.modules) &&
           read_table(in, &native_row_format, process->native.rows) &&
           read_table_at(in, &c_frame_format, process->frames, 1);
}

static const struct section_reader {
    const char *tag;
    bool (*read)(struct input *in, struct process_profile *process);
    bool in_outline;
} section_readers[] = {
    {TAG_PROCESS, read_summary, true}, {TAG_NAMES, read_names, true},
    {TAG_FRAMES, read_frames, false},  {TAG_NODES, read_nodes, false},
    {TAG_ROWS, read_rows, false},      {TAG_TIMELINE, read_timeline, true},
    {TAG_TRACES, read_traces, false},  {TAG_NATIVE, read_native, false},
    {TAG_RSS, read_rss, true},
};

static const struct section_reader *find_reader(const uint8_t *tag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(section_readers); i++) {
        if (memcmp(tag, section_readers[i].tag, TAG_SIZE) == 0)
            return &section_readers[i];
    }
    return NULL;
}

static struct error *read_sections(struct input *in, enum profile_part part,
                                   struct profile *profile)
{
    struct process_profile *process = NULL;
    unsigned sections_read = 0;
    for (struct input section = {.file = in->file}; in->left > 0;) {
        uint8_t tag[TAG_SIZE];
        if (!input_skip(&section, section.left) || !input_read(in, tag, TAG_SIZE))
            return error_create("a section runs past the end");
        section.left = input_uint(in, 8);
        if (!input_take(in, section.left))
            return error_create("a section runs past the end");

        const struct section_reader *reader = find_reader(tag);
        if (!reader || (part == PROFILE_OUTLINE && !reader->in_outline))
            continue;
        if (reader->read == read_summary) {
            if (process && part != PROFILE_WHOLE)
                break;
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

static bool checksum_matches(FILE *file, uint64_t size)
{
    struct input in = {file, size, fseeko(file, 0, SEEK_SET) != 0};
    uint32_t checksum = 0;
    while (in.left > CHECKSUM_SIZE) {
        char block[65536];
        size_t length = MIN(sizeof(block), in.left - CHECKSUM_SIZE);
        if (!input_read(&in, block, length))
            return false;
        checksum = format_checksum(checksum, block, length);
    }
    return input_u32(&in) == checksum && !in.overrun;
}

static struct error *read_body(FILE *file, uint64_t size, enum profile_part part,
                               struct profile *profile)
{
    if (!checksum_matches(file, size))
        return error_create("its checksum does not match");
    struct input sections = {file, size - HEADER_SIZE - CHECKSUM_SIZE,
                             fseeko(file, HEADER_SIZE, SEEK_SET) != 0};
    TRY(read_sections(&sections, part, profile));
    return profile_check(profile);
}

struct error *format_read(FILE *file, uint64_t size, enum profile_part part,
                          struct profile **profile)
{
    char header[HEADER_SIZE];
    uint64_t file_size;
    if (fseeko(file, 0, SEEK_SET) != 0)
        return error_from_errno("read failed");
    TRY(format_read_header(header, fread(header, 1, sizeof(header), file), &file_size));
    if (size < file_size)
        return error_create("the profile is truncated, with %" PRIu64 " of its %" PRIu64 " bytes; "
                            "copy it again, or record again",
                            size, file_size);
    if (size > file_size)
        return format_damaged(error_create("there is more data after its end"));

    SCOPED(profile) decoded = profile_create();
    SCOPED(error) cause = read_body(file, size, part, decoded);
    if (ferror(file))
        return error_from_errno("read failed");
    if (cause)
        return format_damaged(g_steal_pointer(&cause));
    *profile = g_steal_pointer(&decoded);
    return NULL;
}

struct error *profile_decode(const void *data, size_t size, struct profile **profile)
{
    uint64_t file_size;
    TRY(format_read_header(data, size, &file_size));
    FILE *memory = fmemopen((void *)data, size, "r");
    if (!memory)
        return error_from_errno("read failed");
    struct error *error = format_read(memory, size, PROFILE_WHOLE, profile);
    (void)fclose(memory);
    return error;
}
