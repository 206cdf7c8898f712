#include "tables/native.h"

#include "base/numbers.h"
#include "profile/trace_remarks.h"

#define MAX_BYTES (1ULL << 60)

void native_copy_clear(struct native_copy *copy)
{
    g_clear_pointer(&copy->tallies, g_array_unref);
    g_clear_pointer(&copy->modules, g_array_unref);
}

static struct error *copy_array(const struct table_source *source, struct native_copy *copy,
                                const uint32_t *used, struct trace_array array, GArray *records)
{
    uint64_t header = tables_geometry(source).native.header;
    if (!array.capacity)
        return NULL;
    TRY(tables_read(source, header, &copy->header, sizeof(copy->header)));
    if (*used >= array.capacity)
        return tables_damaged_error();
    g_array_set_size(records, copy->header.interval ? *used + 1 : 0);
    size_t size = (size_t)records->len * g_array_get_element_size(records);
    return tables_read(source, array.start, records->data, size);
}

struct error *native_copy_tallies(const struct table_source *source, struct native_copy *copy)
{
    copy->tallies = g_array_new(FALSE, FALSE, sizeof(struct native_tally));
    return copy_array(source, copy, &copy->header.tallies_used,
                      tables_geometry(source).native.tallies, copy->tallies);
}

struct error *native_copy_modules(const struct table_source *source, struct native_copy *copy)
{
    copy->modules = g_array_new(FALSE, FALSE, sizeof(struct native_module));
    return copy_array(source, copy, &copy->header.modules_used,
                      tables_geometry(source).native.modules, copy->modules);
}

static uint32_t intern_build_id(const struct native_module *module, struct process_profile *profile)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(module->build_id_size, sizeof(module->build_id)); i++)
        g_string_append_printf(text, "%02x", module->build_id[i]);
    return text->len ? process_profile_intern(profile, text->str) : 0;
}

static uint64_t since_start(uint64_t since_boot, const struct agent_window *window)
{
    return since_boot > window->started_since_boot ? since_boot - window->started_since_boot : 0;
}

void native_convert_modules(const struct native_copy *copy, const struct agent_window *window,
                            struct process_profile *profile)
{
    for (guint i = 1; i < copy->modules->len; i++) {
        const struct native_module *record = &g_array_index(copy->modules, struct native_module, i);
        g_autofree char *path = g_strndup(record->path, sizeof(record->path));
        struct profile_module module = {.path = process_profile_intern(profile, path),
                                        .build_id = intern_build_id(record, profile),
                                        .base = record->bias,
                                        .start = record->start,
                                        .end = record->end,
                                        .loaded_at = since_start(record->loaded_at, window),
                                        .is_interpreter =
                                            copy->header.interpreter >= record->start &&
                                            copy->header.interpreter < record->end};
        /* A module unloaded before the reset gets the time 1, since 0 means still loaded. */
        if (record->unloaded_at)
            module.unloaded_at = MAX(since_start(record->unloaded_at, window), 1);
        g_array_append_val(profile->native.modules, module);
    }
}

void native_convert_tallies(const struct native_copy *copy, const struct agent_window *window,
                            struct table_names *names)
{
    struct native_profile *native = &names->profile->native;
    native->interval = copy->header.interval;
    if (copy->header.modules_lost)
        traces_remark(names->profile->traces, "native", TRACE_WARNINGS,
                      "there was no room to note every library that was loaded, so the frames of "
                      "later ones are missing; attach again");
    struct native_tally lost = {.stack = STACK_LOST, .epoch = copy->header.lost_epoch};
    lost.allocated = lost.untracked = copy->header.bytes_lost;
    for (guint i = 0; i < copy->tallies->len && !names->damaged; i++) {
        const struct native_tally *tally =
            i ? &g_array_index(copy->tallies, struct native_tally, i) : &lost;
        if (tally->epoch != window->epoch || !tally->allocated)
            continue;
        uint64_t untracked = MIN(tally->untracked, tally->allocated);
        uint64_t followed = tally->allocated - untracked;
        struct native_row row = {.stack = table_names_stack(names, tally->stack),
                                 .samples = tally->samples,
                                 .allocated_bytes = tally->allocated,
                                 .retained_bytes = rise(tally->released, followed)};
        native->untracked_bytes += untracked;
        names->damaged |=
            !row.stack || tally->allocated > MAX_BYTES || native->untracked_bytes > MAX_BYTES;
        g_array_append_val(native->rows, row);
    }
}
