#include "watch/evidence.h"

#include "base/clock.h"

/* What clearly explains 1/4 of the RSS's growth is a leak, and what explains 1/20 is a suspect. */
#define PART_THAT_CONVICTS 4
#define PART_THAT_SUSPECTS 20

struct weighing {
    struct evidence evidence;
    double rss_bytes_per_hour;
    GPtrArray *earlier_suspects;
};

/* Takes the key. */
static void weigh(struct weighing *weighing, char *key, double bytes_per_hour, bool is_clear)
{
    bool was_suspect =
        weighing->earlier_suspects &&
        g_ptr_array_find_with_equal_func(weighing->earlier_suspects, key, g_str_equal, NULL);
    if (bytes_per_hour <= 0 || bytes_per_hour * PART_THAT_SUSPECTS < weighing->rss_bytes_per_hour)
        g_free(key);
    else if (was_suspect ||
             (is_clear && bytes_per_hour * PART_THAT_CONVICTS >= weighing->rss_bytes_per_hour))
        g_ptr_array_add(weighing->evidence.leaks, key);
    else
        g_ptr_array_add(weighing->evidence.suspects, key);
}

/* The holder's whole name can differ from one snapshot to the next, and so can the busiest line. */
char *evidence_key_of_holder(const struct leak *leak)
{
    const struct leak_frame *place =
        leak->stores->len ? &g_array_index(leak->stores, struct leak_store, 0).place : NULL;
    const char *file = place && place->file ? place->file : "";
    if (leak->holder)
        return g_strdup_printf("holder %s %s", leak->owner ? leak->owner : leak->holder, file);
    return g_strdup_printf("line %s:%d", file, place ? place->line : 0);
}

char *evidence_key_of_finding(const struct leak_finding *finding, uint32_t family)
{
    return g_strdup_printf("finding %d %x", finding->kind, family);
}

struct evidence evidence_weigh(const struct leaks *leaks, uint64_t rss_rate, uint32_t family,
                               GPtrArray *earlier_suspects)
{
    struct weighing weighing = {
        {g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)},
        (double)rss_rate * 3600,
        earlier_suspects};
    for (guint i = 0; leaks && i < leaks->significant; i++) {
        const struct leak *leak = leak_at(leaks, i);
        weigh(&weighing, evidence_key_of_holder(leak), (double)leak->bytes_per_hour,
              leak->trend == TREND_RISING);
    }
    for (guint i = 0; leaks && i < leaks->findings->len; i++) {
        const struct leak_finding *finding = finding_at(leaks, i);
        /* Garbage and free space also grow while a heap finds its size. */
        double per_hour = (double)finding->bytes_per_hour;
        if (finding->kind == FINDING_NATIVE && !finding->bytes_per_hour)
            per_hour = (double)finding->bytes * SECONDS(3600) / (double)MAX(leaks->duration, 1);
        weigh(&weighing, evidence_key_of_finding(finding, family), per_hour,
              finding->bytes_per_hour > 0);
    }
    return weighing.evidence;
}
