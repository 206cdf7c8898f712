#include "serve/scraped_profile.h"

#include "analysis/samples.h"
#include "analysis/warnings.h"
#include "base/numbers.h"
#include "base/sentences.h"
#include "recording/identity.h"
#include "recording/live.h"
#include "recording/reading.h"
#include "views/report/formats/pprof_profile.h"

#define READ_ATTEMPTS 3
#define MAX_COMMENTS 20
/* How much a sample's two varints can grow when the counts that were served before are added. */
#define MAX_ACCUMULATED_BYTES 16

static const enum report_sort go_types[] = {SORT_ALLOCATED, SORT_ALLOCATED_BYTES, SORT_RETAINED,
                                            SORT_BYTES};

enum reading {
    READING_ONLY,
    READING_FIRST, /* of a difference */
    READING_LAST,
};

struct scrape {
    struct pprof_profile profile;
    struct alloc_history *history;
    GArray *processes; /* struct served_process: those that could be read so far */
};

/* Takes the sentence. */
static void add_comment(struct scrape *scrape, char *sentence)
{
    GPtrArray *comments = scrape->profile.comments;
    if (comments->len < MAX_COMMENTS &&
        !g_ptr_array_find_with_equal_func(comments, sentence, g_str_equal, NULL))
        g_ptr_array_add(comments, sentence);
    else
        g_free(sentence);
}

static struct error *read_process(const struct served_process *served,
                                  struct process_profile **result)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_reopen(served->pid, served->started, &process));
    TRY(live_find(process, &live));
    for (int attempt = 1; live && live_state(live) == LIVE_RECORDING; attempt++) {
        if (!live_count_retained(live) && attempt < READ_ATTEMPTS)
            continue;
        struct error *error = recording_profile(live, NULL, result);
        if (!error || error->kind != ERROR_AGAIN || attempt == READ_ATTEMPTS)
            return error;
        error_destroy(error);
    }
    return error_create("its recording has ended");
}

static struct error *read_samples(struct scrape *scrape, const struct served_process *served,
                                  GArray **samples)
{
    struct process_profile *process = NULL;
    TRY(read_process(served, &process));
    SCOPED(profile) profile = profile_create();
    g_ptr_array_add(profile->processes, process);
    TRY(profile_check(profile));

    g_autoptr(GPtrArray) warnings = report_warnings(profile);
    while (warnings->len)
        add_comment(scrape, g_ptr_array_steal_index(warnings, 0));
    if (!process_has_measure(process, SORT_BYTES) && process->rows->len)
        add_comment(
            scrape,
            g_strdup_printf(
                "what process %d retains could not be counted, so it is missing from inuse_*",
                served->pid));
    if (process->sample > 1)
        add_comment(scrape, g_strdup("these figures are estimates, scaled up from samples"));
    catalog_turn_to(scrape->profile.catalog, profile);
    g_autoptr(GArray) groups = samples_collect(profile, scrape->profile.catalog);
    *samples = pprof_samples_of(groups, scrape->profile.catalog);
    pprof_samples_merge(*samples);
    return NULL;
}

static void weigh(GArray *samples)
{
    for (size_t i = 0; i < G_N_ELEMENTS(go_types); i++)
        pprof_samples_weigh(samples, go_types[i]);
}

static void drop_empty(GArray *samples)
{
    struct pprof_sample *all = (void *)samples->data;
    guint kept = 0;
    for (guint i = 0; i < samples->len; i++) {
        bool is_empty = true;
        for (size_t j = 0; j < G_N_ELEMENTS(go_types); j++)
            is_empty &= all[i].values[go_types[j]] == 0;
        if (!is_empty)
            all[kept++] = all[i];
    }
    g_array_set_size(samples, kept);
}

static void make_baseline(GArray *samples)
{
    for (guint i = 0; i < samples->len; i++) {
        int64_t *values = g_array_index(samples, struct pprof_sample, i).values;
        values[SORT_ALLOCATED] = values[SORT_ALLOCATED_BYTES] = 0;
        values[SORT_RETAINED] = -values[SORT_RETAINED];
        values[SORT_BYTES] = -values[SORT_BYTES];
    }
    drop_empty(samples);
}

static struct error *add_process(struct scrape *scrape, const struct served_process *served,
                                 enum reading reading)
{
    uint64_t identity = identity_of(served->pid, served->started);
    g_autoptr(GArray) samples = NULL;
    struct error *error = read_samples(scrape, served, &samples);
    if (error) {
        alloc_history_keep(scrape->history, identity);
        return error_wrap(error, "process %d could not be read", served->pid);
    }
    /* Weighing by totals, not by gains, folds much the same stacks into the tail each time. */
    if (reading == READING_ONLY)
        weigh(samples);
    alloc_history_take_gains(scrape->history, identity, samples,
                             catalog_intern(scrape->profile.catalog, UNATTRIBUTED));
    if (reading == READING_FIRST)
        make_baseline(samples);
    g_array_append_vals(scrape->profile.samples, samples->data, samples->len);
    pprof_samples_merge(scrape->profile.samples);
    return NULL;
}

/* One at a time, to save memory. Fails only if there are processes and none can be read. */
static struct error *add_processes(struct scrape *scrape, enum reading reading)
{
    SCOPED(error) error = NULL;
    for (guint i = scrape->processes->len; i-- > 0;) {
        struct error *failure = add_process(
            scrape, &g_array_index(scrape->processes, struct served_process, i), reading);
        if (!failure)
            continue;
        add_comment(scrape, g_strdup(failure->message));
        g_array_remove_index(scrape->processes, i);
        error_destroy(error);
        error = failure;
    }
    return scrape->processes->len ? NULL : g_steal_pointer(&error);
}

static struct error *take_difference(struct scrape *scrape, uint64_t duration)
{
    uint64_t began = clock_monotonic();
    TRY(add_processes(scrape, READING_FIRST));
    alloc_history_advance(scrape->history);
    clock_sleep(rise(clock_monotonic(), began + duration));
    scrape->profile.time = clock_unix();
    scrape->profile.duration = clock_monotonic() - began;
    TRY(add_processes(scrape, READING_LAST));
    drop_empty(scrape->profile.samples);
    weigh(scrape->profile.samples);
    pprof_profile_fit(&scrape->profile, 0);
    return NULL;
}

static struct error *take_totals(struct scrape *scrape)
{
    scrape->profile.time = clock_unix();
    TRY(add_processes(scrape, READING_ONLY));
    pprof_profile_fit(&scrape->profile, MAX_ACCUMULATED_BYTES);
    alloc_history_accumulate(scrape->history, scrape->profile.samples);
    alloc_history_advance(scrape->history);
    drop_empty(scrape->profile.samples);
    return NULL;
}

struct error *scraped_profile_write(const struct request *request, const GArray *processes,
                                    struct alloc_history *history, FILE *out)
{
    SCOPED(profile) none = profile_create();
    SCOPED(catalog) catalog = catalog_create(none);
    g_autoptr(GPtrArray) comments = sentences_create();
    g_autoptr(GArray) readable = g_array_copy((GArray *)processes);
    struct scrape scrape = {
        .profile = {.catalog = catalog,
                    .samples = g_array_new(FALSE, FALSE, sizeof(struct pprof_sample)),
                    .default_type =
                        request->kind == REQUEST_HEAP ? SORT_BYTES : SORT_ALLOCATED_BYTES,
                    .for_scraper = true,
                    .period = 1,
                    .comments = comments},
        .history = history,
        .processes = readable,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(go_types); i++)
        scrape.profile.types[scrape.profile.type_count++] = go_types[i];
    struct error *error = request->seconds ? take_difference(&scrape, SECONDS(request->seconds))
                                           : take_totals(&scrape);
    if (!error)
        error = pprof_profile_write(&scrape.profile, out);
    g_array_unref(scrape.profile.samples);
    return error;
}
