#include "views/report/formats/pprof_samples.h"

#include <math.h>
#include <string.h>

#include "abi/digest.h"

/* Fixed, since a scraper compares digests over time. A collision only adds two samples up. */
static const struct digest_key digest_key = {{0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f}};

static uint64_t digest_name(uint64_t state, const struct name *name)
{
    const char *text = name ? name->bytes : "";
    return digest_of_bytes(&digest_key, state, text, strlen(text));
}

uint64_t pprof_digest(const struct name *function, const struct name *file, int32_t line)
{
    return digest_name(digest_name((uint32_t)line, function), file);
}

/* `known` has the digests so far, by the stacks' ids. */
static uint64_t digest_stack(const struct stack *stack, uint64_t *known, GPtrArray *pending)
{
    for (; stack && !known[stack->id]; stack = stack->caller)
        g_ptr_array_add(pending, (void *)stack);
    uint64_t digest = stack ? known[stack->id] : 0;
    while (pending->len) {
        stack = g_ptr_array_steal_index(pending, pending->len - 1);
        const struct frame *frame = stack->frame;
        uint64_t place = pprof_digest(frame->method, frame->file, frame->line);
        digest = known[stack->id] = digest_mix(
            &digest_key, digest, frame->module ? digest_name(place, frame->module) : place);
    }
    return digest;
}

static void set_keys(GArray *samples, struct catalog *catalog)
{
    g_autofree uint64_t *known = g_new0(uint64_t, catalog_stack_limit(catalog));
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        struct pprof_sample *sample = &g_array_index(samples, struct pprof_sample, i);
        sample->key = digest_mix(&digest_key, digest_stack(sample->stack, known, pending),
                                 pprof_digest(sample->class_name, sample->place, sample->line));
    }
}

GArray *pprof_samples_of(const GArray *groups, struct catalog *catalog)
{
    GArray *samples = g_array_sized_new(FALSE, FALSE, sizeof(struct pprof_sample), groups->len);
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = &g_array_index(groups, struct group, i);
        struct pprof_sample sample = {.place = group->place,
                                      .class_name = group->class_name,
                                      .stack = group->stack,
                                      .line = group->line};
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
            sample.values[measure] = count_signed(group->counts[measure]);
        g_array_append_val(samples, sample);
    }
    set_keys(samples, catalog);
    return samples;
}

static int compare_keys(const void *left, const void *right)
{
    const struct pprof_sample *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct pprof_sample *a = left, *b = right;
    int order = COMPARE(b->weight, a->weight);
    return order ? order : compare_keys(a, b);
}

static void add_sample(struct pprof_sample *sum, const struct pprof_sample *more)
{
    sum->weight += more->weight;
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        sum->values[measure] = saturating_sum(sum->values[measure], more->values[measure]);
}

void pprof_samples_merge(GArray *samples)
{
    g_array_sort(samples, compare_keys);
    struct pprof_sample *all = (void *)samples->data;
    guint kept = 0;
    for (guint i = 0; i < samples->len; i++) {
        if (kept && all[kept - 1].key == all[i].key)
            add_sample(&all[kept - 1], &all[i]);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(samples, kept);
}

void pprof_samples_weigh(GArray *samples, enum report_sort measure)
{
    struct pprof_sample *all = (void *)samples->data;
    double total = 0;
    for (guint i = 0; i < samples->len; i++)
        total += fabs((double)all[i].values[measure]);
    for (guint i = 0; total > 0 && i < samples->len; i++)
        all[i].weight = MAX(all[i].weight, fabs((double)all[i].values[measure]) / total);
}

enum detail {
    DETAIL_SITE,
    DETAIL_CLASS,
    DETAIL_NONE,
};

static void coarsen(GArray *samples, struct catalog *catalog, enum detail detail)
{
    const struct stack *others = catalog_stand_in(catalog, OTHER_STACKS);
    for (guint i = 0; i < samples->len; i++) {
        struct pprof_sample *sample = &g_array_index(samples, struct pprof_sample, i);
        sample->stack = others;
        if (detail >= DETAIL_CLASS) {
            sample->place = NULL;
            sample->line = 0;
        }
        if (detail == DETAIL_NONE)
            sample->class_name = NULL;
    }
    set_keys(samples, catalog);
    pprof_samples_merge(samples);
}

static guint move_heaviest(GArray *from, GArray *to, guint count)
{
    count = MIN(count, from->len);
    if (count) {
        g_array_sort(from, heaviest_first);
        g_array_append_vals(to, from->data, count);
        g_array_remove_range(from, 0, count);
    }
    return count;
}

GArray *pprof_samples_fold(const GArray *samples, struct catalog *catalog, guint limit,
                           guint *whole)
{
    GArray *rest = g_array_copy((GArray *)samples);
    *whole = samples->len;
    if (samples->len <= limit)
        return rest;

    g_autoptr(GArray) sites = g_array_copy((GArray *)samples);
    coarsen(sites, catalog, DETAIL_SITE);
    guint site_room = MIN(sites->len, limit / 2);
    guint class_room = sites->len > site_room ? limit / 8 : 0;

    GArray *folded = g_array_new(FALSE, FALSE, sizeof(struct pprof_sample));
    *whole = move_heaviest(rest, folded, limit - site_room - class_room - 1);
    coarsen(rest, catalog, DETAIL_SITE);
    move_heaviest(rest, folded, site_room);
    coarsen(rest, catalog, DETAIL_CLASS);
    move_heaviest(rest, folded, class_room);
    coarsen(rest, catalog, DETAIL_NONE);
    move_heaviest(rest, folded, 1);
    g_array_unref(rest);
    /* A sample with no site or no class may have come out of two of those steps. */
    pprof_samples_merge(folded);
    return folded;
}
