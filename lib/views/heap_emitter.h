/* What the YAML and JSON of `leaks` and `why` share. */
#pragma once

#include "heap/leaks.h"
#include "render/figures.h"
#include "views/report/formats/structured_parts.h"

static inline void emit_address(struct emitter *emitter, const char *key, uint64_t address)
{
    struct figure figure = figure_address(address);
    emit_string(emitter, key, address ? figure.text : NULL);
}

static inline void emit_totals(struct emitter *emitter, const char *key, struct heap_totals totals)
{
    emit_row_begin(emitter, key);
    emit_uint(emitter, "objects", totals.objects);
    emit_uint(emitter, "bytes", totals.bytes);
    emit_map_end(emitter);
}

static inline void emit_place(struct emitter *emitter, const char *file, int32_t line)
{
    emit_string(emitter, "file", file);
    if (file)
        emit_int(emitter, "line", line);
    else
        emit_null(emitter, "line");
}
