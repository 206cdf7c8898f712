#include "profile/format.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "base/cursor.h"

#define MEMBER(type, name) (((struct type *)0)->name)
#define FIELD(type, name)                                                                          \
    {                                                                                              \
        offsetof(struct type, name), sizeof(MEMBER(type, name)),                                   \
            _Generic(MEMBER(type, name), bool                                                      \
                     : true, default                                                               \
                     : false)                                                                      \
    }
/* Files may lack all but the first `required` fields. */
#define GROWN_FORMAT(fields, required)                                                             \
    {                                                                                              \
        fields, G_N_ELEMENTS(fields), G_N_ELEMENTS(fields) - (required)                            \
    }
#define RECORD_FORMAT(fields) GROWN_FORMAT(fields, G_N_ELEMENTS(fields))

/* The order and widths below are the file format. */

static const struct field process_fields[] = {
    FIELD(process_profile, pid),
    FIELD(process_profile, state),
    FIELD(process_profile, layout),
    FIELD(process_profile, sample),
    FIELD(process_profile, stacks),
    FIELD(process_profile, started_at),
    FIELD(process_profile, duration),
    FIELD(process_profile, agent_bytes),
    FIELD(process_profile, pause),
    FIELD(process_profile, unobserved),
    FIELD(process_profile, seen),
    FIELD(process_profile, vm_allocated),
    FIELD(process_profile, dropped),
    FIELD(process_profile, dropped_retained),
    FIELD(process_profile, untracked),
    FIELD(process_profile, retained_at),
    FIELD(process_profile, incomplete),
    FIELD(process_profile, vm_checked),
    FIELD(process_profile, retained_known),
    /* The rest are optional. */
    FIELD(process_profile, missed_children),
    FIELD(process_profile, table_limit),
    FIELD(process_profile, identity),
    FIELD(process_profile, unchecked_reason),
    FIELD(process_profile, limited_by_room),
    FIELD(process_profile, is_child),
    FIELD(process_profile, untested_ruby),
    FIELD(process_profile, ended_by),
    FIELD(process_profile, signal),
    FIELD(process_profile, after_gc),
    FIELD(process_profile, has_allocated_bytes),
    FIELD(process_profile, has_retained_bytes),
    FIELD(process_profile, has_survivors),
    FIELD(process_profile, dropped_survivors),
    FIELD(process_profile, dropped_allocated_bytes),
    FIELD(process_profile, dropped_retained_bytes),
    FIELD(process_profile, dropped_survivor_bytes),
    FIELD(process_profile, dropped_peak_bytes),
    FIELD(process_profile, peak.known),
    FIELD(process_profile, peak.is_estimate),
    FIELD(process_profile, peak.at),
    FIELD(process_profile, peak.rss_bytes),
    FIELD(process_profile, peak.garbage_bytes),
};

static const struct field frame_fields[] = {
    FIELD(profile_frame, method),
    FIELD(profile_frame, file),
    FIELD(profile_frame, line),
};

static const struct field node_fields[] = {
    FIELD(profile_node, parent),
    FIELD(profile_node, frame),
};

static const struct field row_fields[] = {
    FIELD(profile_row, file),
    FIELD(profile_row, line),
    FIELD(profile_row, class_name),
    FIELD(profile_row, stack),
    FIELD(profile_row, allocated),
    FIELD(profile_row, retained),
    /* The rest are optional. */
    FIELD(profile_row, survivors),
    FIELD(profile_row, allocated_bytes),
    FIELD(profile_row, retained_bytes),
    FIELD(profile_row, survivor_bytes),
    FIELD(profile_row, peak_bytes),
    FIELD(profile_row, weighting),
};

static const struct field point_fields[] = {
    FIELD(timeline_point, at),
    FIELD(timeline_point, rss_bytes),
    FIELD(timeline_point, live_objects),
    FIELD(timeline_point, allocated),
    FIELD(timeline_point, retained),
    /* The rest are optional. */
    FIELD(timeline_point, survivors),
    FIELD(timeline_point, allocated_bytes),
    FIELD(timeline_point, retained_bytes),
    FIELD(timeline_point, survivor_bytes),
};

static const struct field point_site_fields[] = {
    FIELD(timeline_site, file),
    FIELD(timeline_site, line),
    FIELD(timeline_site, class_name),
    FIELD(timeline_site, retained),
    /* The rest are optional. */
    FIELD(timeline_site, survivors),
    FIELD(timeline_site, retained_bytes),
    FIELD(timeline_site, survivor_bytes),
};

static const struct field rss_fields[] = {
    FIELD(rss_point, at),
    FIELD(rss_point, rss_bytes),
};

static const struct field native_fields[] = {
    FIELD(native_profile, interval),
    FIELD(native_profile, untracked_bytes),
};

static const struct field module_fields[] = {
    FIELD(profile_module, path),        FIELD(profile_module, build_id),
    FIELD(profile_module, base),        FIELD(profile_module, start),
    FIELD(profile_module, end),         FIELD(profile_module, loaded_at),
    FIELD(profile_module, unloaded_at), FIELD(profile_module, is_interpreter),
};

static const struct field native_row_fields[] = {
    FIELD(native_row, stack),
    FIELD(native_row, samples),
    FIELD(native_row, allocated_bytes),
    FIELD(native_row, retained_bytes),
};

static const struct field c_frame_fields[] = {
    FIELD(profile_frame, module),
    FIELD(profile_frame, address),
};

const struct record_format native_format = RECORD_FORMAT(native_fields);
const struct record_format module_format = RECORD_FORMAT(module_fields);
const struct record_format native_row_format = RECORD_FORMAT(native_row_fields);
const struct record_format c_frame_format = RECORD_FORMAT(c_frame_fields);
const struct record_format process_format = GROWN_FORMAT(process_fields, 19);
const struct record_format frame_format = RECORD_FORMAT(frame_fields);
const struct record_format node_format = RECORD_FORMAT(node_fields);
const struct record_format row_format = GROWN_FORMAT(row_fields, 6);
const struct record_format point_format = GROWN_FORMAT(point_fields, 5);
const struct record_format point_site_format = GROWN_FORMAT(point_site_fields, 4);
const struct record_format rss_format = RECORD_FORMAT(rss_fields);

static size_t size_of_fields(const struct field *fields, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += fields[i].size;
    return size;
}

size_t record_format_size(const struct record_format *format)
{
    return size_of_fields(format->fields, format->field_count);
}

size_t record_format_min_size(const struct record_format *format)
{
    return size_of_fields(format->fields, format->field_count - format->optional_count);
}

_Static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN, "a field is the first bytes of a uint64_t");

uint64_t field_get(const struct field *field, const void *record)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)record + field->offset, field->size);
    return value;
}

void field_load(const struct field *field, void *record, const uint8_t *bytes)
{
    char *member = (char *)record + field->offset;
    /* memcpy() with a constant size compiles to one instruction. */
    if (field->size == sizeof(uint32_t))
        memcpy(member, bytes, sizeof(uint32_t));
    else if (field->is_flag)
        *(bool *)member = *bytes != 0;
    else
        memcpy(member, bytes, field->size);
}

uint32_t format_checksum(uint32_t checksum, const void *data, size_t size)
{
    return (uint32_t)crc32_z(checksum, data, size);
}

struct error *format_damaged(struct error *cause)
{
    SCOPED(error) consumed = cause;
    return error_create("the profile is damaged (%s); use another copy, or record again",
                        consumed->message);
}

struct error *format_read_header(const void *data, size_t size, uint64_t *file_size)
{
    if (size == 0)
        return error_create("the file is empty; `memprof list` shows the saved profiles");
    if (memcmp(data, FORMAT_MAGIC, MIN(size, MAGIC_SIZE)) != 0)
        return error_create("not a memprof profile; `memprof list` shows the saved profiles");

    struct cursor header = cursor_over(data, size);
    cursor_take(&header, MAGIC_SIZE);
    uint32_t version = cursor_u32(&header);
    *file_size = cursor_u64(&header);
    if (version > FORMAT_VERSION)
        return error_create("the profile has format version %" PRIu32 ", and this memprof reads "
                            "up to version %d; use a newer memprof",
                            version, FORMAT_VERSION);
    if (header.overrun)
        return error_create("the profile is truncated, within its header; copy it again, or "
                            "record again");
    if (version == 0)
        return format_damaged(error_create("its format version is 0"));
    if (*file_size < HEADER_SIZE + CHECKSUM_SIZE || *file_size > FORMAT_MAX_FILE_SIZE)
        return format_damaged(error_create("it claims to have %" PRIu64 " bytes", *file_size));
    return NULL;
}
