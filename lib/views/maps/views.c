#include "views/maps/views.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/sentences.h"
#include "maps/advice.h"

static int compare_resident(const void *left, const void *right)
{
    const struct protection_total *a = left, *b = right;
    return COMPARE(b->sizes.resident, a->sizes.resident);
}

GArray *totals_by_protection(const struct address_space *space)
{
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct protection_total));
    for (guint i = 0; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        guint at = 0;
        while (at < totals->len &&
               !g_str_equal(g_array_index(totals, struct protection_total, at).protection,
                            region->protection))
            at++;
        if (at == totals->len)
            g_array_append_vals(totals,
                                &(struct protection_total){.protection = region->protection}, 1);
        memory_sizes_add(&g_array_index(totals, struct protection_total, at).sizes, region->sizes);
    }
    g_array_sort(totals, compare_resident);
    return totals;
}

static char *malloc_finding(const struct address_space *space, uint64_t unused)
{
    uint64_t returnable = MIN(space->malloc_total.returnable, unused);
    g_autofree char *remedy =
        returnable < unused / 4
            ? g_strdup_printf("Only %s of it could be returned, since blocks that are in use lie "
                              "on the other pages.",
                              figure_bytes(returnable).text)
            : g_strdup_printf("%s of it could be returned: %s does that.",
                              figure_bytes(returnable).text, malloc_trimmer(space));
    return g_strdup_printf("malloc fragmentation is the likely cause of %s of this process's size: "
                           "that much is resident, yet holds no block that is in use. %s %s",
                           figure_bytes(unused).text, remedy, malloc_prevention(space));
}

GPtrArray *space_findings(const struct address_space *space)
{
    GPtrArray *findings = sentences_create();
    uint64_t unused = malloc_fragmentation(space);
    if (unused)
        g_ptr_array_add(findings, malloc_finding(space, unused));
    unused = ruby_heap_fragmentation(space);
    const struct ruby_heap_usage *heap = &space->heap;
    if (unused)
        sentences_add(
            findings,
            "Ruby heap fragmentation is the likely cause of %s of this process's size, which "
            "is the most that could be returned: %s of its slots are free, and a page is given "
            "back only when all of it is. %s",
            figure_bytes(unused).text,
            figure_share(heap->free_slots, heap->free_slots + heap->live_slots).text,
            ruby_heap_remedy(space->vm->version));
    return findings;
}

const char *kind_title(enum region_kind kind)
{
    static const char *const titles[REGION_KINDS] = {
        [KIND_RUBY_HEAP] = "Ruby heap",      [KIND_MALLOC] = "malloc", [KIND_IMAGE] = "images",
        [KIND_MAPPED_FILE] = "mapped files", [KIND_STACK] = "stacks",  [KIND_JIT] = "JIT code",
        [KIND_MEMPROF] = "memprof",          [KIND_OTHER] = "other"};
    return titles[kind];
}

struct table *table_of_frames(const struct address_facts *facts)
{
    struct table *table = table_create();
    for (guint i = 0; facts->stack && i < facts->stack->frames->len; i++) {
        const struct thread_frame *frame =
            &g_array_index(facts->stack->frames, struct thread_frame, i);
        const struct source_frame *source = &frame->source;
        struct figure address = figure_address(frame->address);
        g_autofree char *place = source->file
                                     ? g_strdup_printf("%s:%" PRIu32, source->file, source->line)
                                 : frame->module ? g_path_get_basename(frame->module->path)
                                                 : g_strdup(address.text);
        table_add_row(table);
        table_put_text(table, "method", source->function);
        table_put_place(table, source->file, source->line);
        table_put_text(table, "module", frame->module ? frame->module->path : NULL);
        table_put_text(table, "address", address.text);
        table_put_text(table, "_place", place);
    }
    return table;
}

const struct process_profile *origin_process(const struct address_facts *facts)
{
    return facts->origin ? facts->origin->processes->pdata[0] : NULL;
}

uint32_t origin_stack(const struct address_facts *facts)
{
    const struct process_profile *process = origin_process(facts);
    if (process && process->rows->len)
        return g_array_index(process->rows, struct profile_row, 0).stack;
    return process && process->native.rows->len
               ? g_array_index(process->native.rows, struct native_row, 0).stack
               : 0;
}
