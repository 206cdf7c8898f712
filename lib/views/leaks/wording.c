#include "views/leaks/wording.h"

#include <inttypes.h>

#include "analysis/gem.h"
#include "base/clock.h"
#include "base/escape.h"
#include "views/leaks/leaks.h"

#define MAX_STORES 3
#define MAX_CALLERS 2
#define MAX_FINDING_FRAMES 8

static const char *inference_of(const struct leak_store *store)
{
    return store->is_by_rate ? "(inferred from how often it stored into the holder)"
                             : "(inferred from where the entries were allocated)";
}

static const char *cause_of(const struct leak_finding *finding)
{
    static const char *const causes[] = {[FINDING_NATIVE] = "native memory",
                                         [FINDING_GARBAGE] = "garbage or temporary objects",
                                         [FINDING_GC_DISABLED] = "a disabled GC",
                                         [FINDING_FRAGMENTATION] = "fragmentation"};
    /* Growth that nothing explains has this kind too, and only its text says how much is known. */
    if (finding->kind == FINDING_NATIVE && !finding->bytes_per_hour)
        return "an uncertain cause";
    return causes[finding->kind];
}

/* Frees `bytes`. */
static char *made_safe(char *bytes)
{
    char *shown = text_for_terminal(bytes);
    g_free(bytes);
    return shown;
}

static void note_clear(void *item)
{
    g_free(((struct note *)item)->text);
    g_free(((struct note *)item)->source);
}

GArray *notes_create(void)
{
    GArray *notes = g_array_new(FALSE, FALSE, sizeof(struct note));
    g_array_set_clear_func(notes, note_clear);
    return notes;
}

struct note *notes_add(GArray *notes, const char *label, char *text)
{
    struct note note = {.label = label, .text = made_safe(text)};
    g_array_append_val(notes, note);
    return &g_array_index(notes, struct note, notes->len - 1);
}

char *pids_text(const GArray *pids)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < pids->len; i++)
        g_string_append_printf(text, "%s%d", i ? ", " : "", g_array_index(pids, int, i));
    return g_string_free(text, FALSE);
}

/* The file and line, or for want of a line the method. */
static char *place_of(const struct leak_frame *frame)
{
    if (frame->file && frame->line > 0)
        return g_strdup_printf("%s:%" PRId32, path_shortened(frame->file), frame->line);
    const char *method = frame->method ? frame->method : "(unknown method)";
    g_autofree char *module = frame->module ? g_path_get_basename(frame->module) : NULL;
    const char *home = frame->file ? path_shortened(frame->file) : module;
    /* A C function with no symbol is already named after its module. */
    return home && !g_str_has_prefix(method, home) ? g_strdup_printf("%s in %s", method, home)
                                                   : g_strdup(method);
}

static char *method_and_place_of(const struct leak_frame *frame)
{
    g_autofree char *place = place_of(frame);
    if (frame->method && frame->file && frame->line > 0)
        return g_strdup_printf("%s at %s", frame->method, place);
    return g_steal_pointer(&place);
}

static bool is_same_place(const struct leak_frame *a, const struct leak_frame *b)
{
    return a->line == b->line && g_strcmp0(a->file, b->file) == 0;
}

static bool has_own_app_place(const struct leak_store *store)
{
    return store->app_place.file && !is_same_place(&store->app_place, &store->place);
}

static void add_place(GArray *notes, const char *label, const struct leak_frame *frame)
{
    notes_add(notes, label, place_of(frame))->source =
        frame->source ? text_for_terminal(frame->source) : NULL;
}

/* The application's frames beyond those already shown; if the store has none, any frames. */
static void add_callers(GArray *notes, const struct leak_store *store)
{
    const struct leak_frame *last = store_main_place(store);
    const struct leak_frame *frames = (const struct leak_frame *)store->frames->data;
    guint next = 0;
    while (next < store->frames->len && !is_same_place(&frames[next], last))
        next++;
    for (guint shown = 0; next < store->frames->len && shown < MAX_CALLERS; next++) {
        const struct leak_frame *frame = &frames[next];
        /* A method written in C has the file and line of its caller, which is the one to name. */
        bool is_repeated = next + 1 < store->frames->len && is_same_place(frame, frame + 1);
        if (is_repeated || is_same_place(frame, last) || (store->app_place.file && !frame->in_app))
            continue;
        notes_add(notes, shown++ ? "" : "called from", method_and_place_of(frame));
        last = frame;
    }
}

static void add_store(GArray *notes, const struct leak_store *store, bool is_first)
{
    const char *label = store->place.line > 0 ? "added to at" : "added to in";
    add_place(notes,
              !store->observed ? "probably at"
              : is_first       ? label
                               : "also at",
              &store->place);
    if (has_own_app_place(store))
        add_place(notes, "by the app at", &store->app_place);
    if (!store->observed)
        notes_add(notes, "", g_strdup(inference_of(store)))->is_aside = true;
    if (is_first)
        add_callers(notes, store);
    if (is_first && store->entry)
        notes_add(notes, "seen during", g_strdup(store->entry));
}

GArray *leak_notes(const struct leaks *leaks, const struct leak *leak)
{
    GArray *notes = notes_create();
    for (guint i = 0; i < MIN(leak->stores->len, MAX_STORES); i++)
        add_store(notes, &g_array_index(leak->stores, struct leak_store, i), i == 0);
    if (leak->stores->len > MAX_STORES)
        notes_add(notes, "",
                  g_strdup_printf("and at %u more, which --format yaml lists",
                                  leak->stores->len - MAX_STORES))
            ->is_aside = true;
    if (leak->holder && leak->owner && !strstr(leak->holder, leak->owner))
        notes_add(notes, "owner", g_strdup(leak->owner));
    if (leaks->pids->len > 1)
        notes_add(notes, leak->pids->len > 1 ? "in processes" : "in process",
                  pids_text(leak->pids));
    return notes;
}

char *leak_first_store(const struct leak *leak)
{
    if (!leak->stores->len)
        return NULL;
    const struct leak_store *store = &g_array_index(leak->stores, struct leak_store, 0);
    const struct leak_frame *frame = store_main_place(store);
    g_autofree char *place = place_of(frame);
    return made_safe(g_strdup_printf(
        "%sadded to %s%s %s%s%s", store->observed ? "" : "probably ",
        has_own_app_place(store) ? "by the app " : "", frame->line > 0 ? "at" : "in", place,
        store->observed ? "" : " ", store->observed ? "" : inference_of(store)));
}

static char *gain_of(const struct leak *leak)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%c%s, %s new object%s", leak->bytes < 0 ? '-' : '+',
                    figure_bytes((uint64_t)ABS(leak->bytes)).text, figure_count(leak->objects).text,
                    plural(leak->objects));
    if (leak->entries_added > 0)
        g_string_append_printf(line, ", %s %s added",
                               figure_count((uint64_t)leak->entries_added).text,
                               leak->is_string            ? "bytes"
                               : leak->entries_added == 1 ? "entry"
                                                          : "entries");
    if (leak->holders > 1)
        g_string_append_printf(line, "; %s holders", figure_count(leak->holders).text);
    if (leak->address)
        g_string_append_printf(line, "%s %s 0x%" PRIx64, leak->holders > 1 ? ", such as" : ";",
                               leak->class_name, leak->address);
    return g_string_free(line, FALSE);
}

GArray *leak_gain_notes(const struct leak *leak)
{
    GArray *notes = notes_create();
    notes_add(notes, "keeps", gain_of(leak));
    if (leak->native_bytes)
        notes_add(notes, "",
                  g_strdup_printf("and %s of native memory that these objects keep",
                                  figure_bytes(leak->native_bytes).text));
    if (leak->shared_objects && leak->shared_with->len)
        notes_add(notes, "",
                  g_strdup_printf("and %s in %s new object%s that %s%s also holds",
                                  figure_bytes(leak->shared_bytes).text,
                                  figure_count(leak->shared_objects).text,
                                  plural(leak->shared_objects), (char *)leak->shared_with->pdata[0],
                                  leak->shared_with->len > 1 ? " or another" : ""));
    return notes;
}

static const char *name_of(const struct leak *leak)
{
    return leak->holder       ? leak->holder
           : leak->class_name ? "An unnamed holder"
                              : "A set of survivors that no store explains";
}

/* A rate is given only for growth that can be expected to go on. */
static char *growth_of(const struct leaks *leaks, const struct leak *leak)
{
    int64_t bytes = leak_all_bytes(leak);
    struct figure rate = figure_bytes((uint64_t)MAX(leak->bytes_per_hour, 0));
    g_autofree char *grew = bytes > 0
                                ? g_strdup_printf("grew by %s", figure_bytes((uint64_t)bytes).text)
                                : g_strdup("grew");
    if (!leaks->pid || !leak->significant)
        return g_steal_pointer(&grew);
    switch (leak->trend) {
    case TREND_LEVELLED:
        return g_strdup_printf("%s, and then levelled off", grew);
    case TREND_CYCLIC:
        return g_strdup_printf("%s, but it rises and falls", grew);
    case TREND_UNCLEAR:
        return g_strdup_printf("%s in %s; too little was seen to tell whether it goes on", grew,
                               figure_duration(leaks->duration).text);
    case TREND_RISING:
        break;
    }
    return leak->bytes_per_hour > 0
               ? g_strdup_printf("grows by %s an hour, and keeps rising", rate.text)
               : g_strdup("keeps rising");
}

char *leak_headline(const struct leaks *leaks, const struct leak *leak)
{
    g_autofree char *growth = growth_of(leaks, leak);
    if (!leak->class_name || *leak->class_name == '(')
        return made_safe(g_strdup_printf("%s %s", name_of(leak), growth));
    return made_safe(g_strdup_printf("%s (%s) %s", name_of(leak), leak->class_name, growth));
}

char *finding_headline(const struct leaks *leaks, const struct leak_finding *finding)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s of growth from %s", figure_bytes(finding->bytes).text,
                    cause_of(finding));
    if (finding->bytes_per_hour)
        g_string_append_printf(line, ", at %s an hour", figure_bytes(finding->bytes_per_hour).text);
    if (leaks->pids->len > 1)
        g_string_append_printf(line, ", in process %d", finding->pid);
    return g_string_free(line, FALSE);
}

GArray *finding_notes(const struct leak_finding *finding)
{
    GArray *notes = notes_create();
    notes_add(notes, "cause", g_strdup(finding->text));
    guint count = finding->frames ? finding->frames->len : 0;
    bool app_shown = false;
    /* However deep the stack, the application's first frame is the one that the user can change. */
    for (guint i = 0; i < count; i++) {
        const struct leak_frame *frame = &g_array_index(finding->frames, struct leak_frame, i);
        if (i < MAX_FINDING_FRAMES)
            notes_add(notes, i ? "" : "stack", method_and_place_of(frame));
        else if (frame->in_app && !app_shown)
            notes_add(notes, "by the app in", method_and_place_of(frame));
        app_shown |= frame->in_app;
    }
    return notes;
}

char *leaks_verdict(const struct leaks *leaks)
{
    GString *line = g_string_new(NULL);
    if (leaks->significant)
        g_string_printf(line, "growing: %s holder%s", figure_count(leaks->significant).text,
                        plural(leaks->significant));
    if (leaks->findings->len)
        g_string_append(line, leaks->significant
                                  ? ", and also from "
                                  : "no leaking holder was found, but memory grew from ");
    for (guint i = 0; i < leaks->findings->len; i++) {
        const char *cause = cause_of(finding_at(leaks, i));
        if (!strstr(line->str, cause))
            g_string_append_printf(line, "%s%s", i ? " and " : "", cause);
    }
    if (!line->len && leaks->lacks_snapshot)
        g_string_append(line, "steady as far as the stores show, with no snapshot to compare");
    else if (!line->len && leaks->outside_bytes)
        g_string_append(line, "steady in the Ruby heap, but growing outside it");
    else if (!line->len && leaks->bounded)
        g_string_printf(line, "steady: %s holder%s grew, but within bounds",
                        figure_count(leaks->bounded).text, plural(leaks->bounded));
    else if (!line->len)
        g_string_append(line, "steady: no holder grew by much");
    return g_string_free(line, FALSE);
}

char *leaks_summary(const struct leaks *leaks)
{
    if (!leaks->significant && !leaks->findings->len)
        return NULL;
    if (!leaks->significant) {
        g_autofree char *headline = finding_headline(leaks, finding_at(leaks, 0));
        return g_strdup_printf("There was %s.", headline);
    }
    g_autofree char *headline = leak_headline(leaks, leak_at(leaks, 0));
    g_autofree char *store = leak_first_store(leak_at(leaks, 0));
    const char *entry =
        store ? g_array_index(leak_at(leaks, 0)->stores, struct leak_store, 0).entry : NULL;
    if (entry)
        return made_safe(
            g_strdup_printf("%s. It is %s, as seen during %s.", headline, store, entry));
    return store ? g_strdup_printf("%s. It is %s.", headline, store)
                 : g_strdup_printf("%s.", headline);
}

static char *rough_time(uint64_t seconds)
{
    const uint64_t minute = 60;
    const uint64_t hour = 60 * minute;
    const uint64_t day = 24 * hour;
    if (seconds > 365 * day)
        return g_strdup("more than a year");
    if (seconds < 2 * minute)
        return g_strdup("less than two minutes");
    uint64_t unit = seconds >= 2 * day ? day : seconds >= 2 * hour ? hour : minute;
    return g_strdup_printf("about %" PRIu64 " %s", (seconds + unit / 2) / unit,
                           unit == day    ? "days"
                           : unit == hour ? "hours"
                                          : "minutes");
}

char *leaks_sentence_of_limit(const struct leaks *leaks)
{
    if (!leaks->limit_bytes || !leaks->seconds_to_limit)
        return NULL;
    g_autofree char *time = rough_time(leaks->seconds_to_limit);
    return g_strdup_printf("If this growth goes on, the memory limit of %s is reached in %s.",
                           figure_bytes(leaks->limit_bytes).text, time);
}

char *leaks_sentence_of_window(const struct leaks *leaks)
{
    if (!leaks_window_too_short(leaks))
        return NULL;
    return g_strdup_printf("The wait was too short to %s; that takes at least %" PRIu64 " s.",
                           leaks->significant ? "tell a leak from a cache that is filling"
                                              : "rule out a leak",
                           (uint64_t)(LEAKS_MIN_WINDOW / SECONDS(1)));
}
