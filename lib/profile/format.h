/*
 * What the encoder and the decoder share. Each record's fields are listed once, in format.c, and
 * both walk that list.
 */
#pragma once

#include <stdio.h>

#include "profile/profile_file.h"

#define FORMAT_MAGIC "\x89MEMPROF"
#define FORMAT_VERSION 2

enum {
    MAGIC_SIZE = 8,
    HEADER_SIZE = MAGIC_SIZE + 4 + 8, /* magic, version, size of the file */
    CHECKSUM_SIZE = 4,
    TAG_SIZE = 4,
    MAX_RECORD_SIZE = 256, /* of the fields that this version knows */
};

/* Far above any real profile. It bounds the reading of an endless pipe. */
#define FORMAT_MAX_FILE_SIZE ((uint64_t)UINT32_MAX)

#define TAG_PROCESS "PROC"
#define TAG_NAMES "NAME"
#define TAG_FRAMES "FRAM"
#define TAG_NODES "NODE"
#define TAG_ROWS "ROWS"
#define TAG_TIMELINE "TIME"
#define TAG_RSS "RSSP"
#define TAG_TRACES "TRAC"
#define TAG_NATIVE "NATV"

/* An integer member of a struct, saved at its own width. */
struct field {
    size_t offset;
    size_t size;
    bool is_flag;
};

struct record_format {
    const struct field *fields;
    size_t field_count;
    size_t optional_count; /* of the last fields, which older files lack */
};

extern const struct record_format process_format, frame_format, node_format, row_format,
    point_format, point_site_format, rss_format;
extern const struct record_format native_format, module_format, native_row_format, c_frame_format;

/* The bytes that the fields take in a file. */
size_t record_format_size(const struct record_format *format);
/* The same without the optional fields. */
size_t record_format_min_size(const struct record_format *format);
uint64_t field_get(const struct field *field, const void *record);
/* From its bytes in a file. */
void field_load(const struct field *field, void *record, const uint8_t *bytes);

/* Continues a checksum, which starts as 0. */
uint32_t format_checksum(uint32_t checksum, const void *data, size_t size);

/* Checks the header at the start of `data`, and gives the size that the whole file should have. */
MUST_CHECK struct error *format_read_header(const void *data, size_t size, uint64_t *file_size);
/* The error for a profile whose content is invalid. Consumes `cause`. */
MUST_CHECK struct error *format_damaged(struct error *cause);

/* The size of the file that format_write() writes. */
uint64_t format_size(const struct profile *profile);
/* The caller checks `file` for errors. */
void format_write(const struct profile *profile, FILE *file);
/* Reads a seekable file of `size` bytes from its start. */
MUST_CHECK struct error *format_read(FILE *file, uint64_t size, enum profile_part part,
                                     struct profile **profile);
