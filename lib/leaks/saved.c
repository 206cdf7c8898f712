/* Each function here both writes and reads its part, so that the two cannot come to differ. */
#include "leaks/saved.h"

#include <string.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/sentences.h"
#include "recording/store.h"

#define SIGNATURE "memprof " MEMPROF_VERSION " analysis 1"
#define MAX_FILE_SIZE (16U << 20)
#define MAX_ROWS 20
#define MAX_ITEMS 10 /* in each other list */
#define MAX_FRAMES 256

struct coder {
    GByteArray *out; /* NULL while reading */
    struct cursor in;
    struct leaks *leaks;
};

static uint64_t code_number(struct coder *coder, uint64_t value)
{
    if (!coder->out)
        return cursor_u64(&coder->in);
    g_byte_array_append(coder->out, (const void *)&(uint64_t){GUINT64_TO_LE(value)}, sizeof(value));
    return value;
}

#define NUMBER(member) ((member) = (__typeof__(member))code_number(coder, (uint64_t)(member)))

/* A value above `max` is written as `max`, and is damage if it is read. */
static guint code_up_to(struct coder *coder, guint value, guint max)
{
    uint64_t coded = code_number(coder, MIN(value, max));
    coder->in.overrun |= coded > max;
    return coder->in.overrun ? 0 : (guint)coded;
}

static void code_text(struct coder *coder, const char **text)
{
    guint size = code_up_to(coder, *text ? (guint)strlen(*text) + 1 : 0, MAX_FILE_SIZE);
    if (coder->out) {
        g_byte_array_append(coder->out, (const void *)*text, size);
        return;
    }
    const char *bytes = size ? (const char *)cursor_take(&coder->in, size) : NULL;
    *text =
        bytes && !bytes[size - 1] ? g_string_chunk_insert_const(coder->leaks->texts, bytes) : NULL;
}

static void code_required_text(struct coder *coder, const char **text)
{
    code_text(coder, text);
    coder->in.overrun |= !*text;
}

static void code_list(struct coder *coder, GArray *list, guint max,
                      void (*code_item)(struct coder *, void *))
{
    guint count = code_up_to(coder, list->len, max), size = g_array_get_element_size(list);
    if (!coder->out && count)
        memset(g_array_set_size(list, count)->data, 0, (size_t)count * size);
    for (guint i = 0; i < count; i++)
        code_item(coder, list->data + (size_t)i * size);
}

/* Those that are read belong to the leaks. */
static void code_texts(struct coder *coder, GPtrArray *texts, guint max)
{
    guint count = code_up_to(coder, texts->len, max);
    if (!coder->out)
        g_ptr_array_set_size(texts, (gint)count);
    for (guint i = 0; i < count; i++)
        code_required_text(coder, (const char **)&texts->pdata[i]);
}

static void code_pid(struct coder *coder, void *pid)
{
    NUMBER(*(int *)pid);
}

static void code_frame(struct coder *coder, void *item)
{
    struct leak_frame *frame = item;
    code_text(coder, &frame->method);
    code_text(coder, &frame->file);
    code_text(coder, &frame->module);
    code_text(coder, &frame->source);
    NUMBER(frame->line);
    NUMBER(frame->in_app);
}

static void code_frames(struct coder *coder, GArray **frames)
{
    if (!*frames)
        *frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame));
    code_list(coder, *frames, MAX_FRAMES, code_frame);
}

static void code_store(struct coder *coder, void *item)
{
    struct leak_store *store = item;
    code_frame(coder, &store->place);
    code_frame(coder, &store->app_place);
    code_frames(coder, &store->frames);
    code_text(coder, &store->entry);
    NUMBER(store->observed);
    NUMBER(store->is_by_rate);
    NUMBER(store->count);
}

static void code_site(struct coder *coder, void *item)
{
    struct leak_site *site = item;
    code_text(coder, &site->file);
    code_required_text(coder, &site->class_name);
    NUMBER(site->line);
    NUMBER(site->retained);
    NUMBER(site->bytes);
}

static void code_row(struct coder *coder, struct leak *leak)
{
    code_text(coder, &leak->holder);
    code_text(coder, &leak->owner);
    code_text(coder, &leak->class_name);
    NUMBER(leak->address);
    NUMBER(leak->holders);
    NUMBER(leak->entries_added);
    NUMBER(leak->objects);
    NUMBER(leak->bytes);
    NUMBER(leak->shared_objects);
    NUMBER(leak->shared_bytes);
    NUMBER(leak->bytes_per_hour);
    NUMBER(leak->native_bytes);
    NUMBER(leak->significant);
    NUMBER(leak->is_string);
    leak->trend = code_up_to(coder, leak->trend, TREND_RISING);
    code_texts(coder, leak->shared_with, MAX_ITEMS);
    code_list(coder, leak->sites, MAX_ITEMS, code_site);
    code_list(coder, leak->stores, MAX_ITEMS, code_store);
    code_list(coder, leak->pids, MAX_ITEMS, code_pid);
}

static void code_finding(struct coder *coder, void *item)
{
    struct leak_finding *finding = item;
    finding->kind = code_up_to(coder, finding->kind, FINDING_KIND_COUNT - 1);
    NUMBER(finding->pid);
    NUMBER(finding->bytes);
    NUMBER(finding->bytes_per_hour);
    code_required_text(coder, &finding->text);
    code_frames(coder, &finding->frames);
}

static void code_totals(struct coder *coder, struct heap_totals *totals)
{
    NUMBER(totals->objects);
    NUMBER(totals->bytes);
}

static void code_all(struct coder *coder, struct saved_leaks *saved)
{
    struct leaks *leaks = saved->leaks;
    const char *signature = SIGNATURE;
    code_text(coder, &signature);
    coder->in.overrun |= g_strcmp0(signature, SIGNATURE) != 0;
    NUMBER(saved->at);
    code_texts(coder, saved->warnings, MAX_ROWS);
    guint growing = code_up_to(coder, leaks->significant, MAX_ROWS);
    guint bounded = code_up_to(coder, leaks->bounded, MAX_ROWS);
    if (!coder->out) {
        leaks->significant = growing;
        leaks->bounded = bounded;
    }
    for (guint i = 0; i < growing + bounded; i++) {
        if (!coder->out)
            leaks_add_row(leaks, (struct leak){0});
        code_row(coder, leak_at(leaks, i < growing ? i : leaks->significant + i - growing));
    }
    code_list(coder, leaks->findings, MAX_ITEMS, code_finding);
    code_list(coder, leaks->pids, MAX_ITEMS, code_pid);
    code_totals(coder, &leaks->before);
    code_totals(coder, &leaks->after);
    code_totals(coder, &leaks->in_flight);
    code_required_text(coder, &leaks->command);
    code_required_text(coder, &leaks->ruby_version);
    NUMBER(leaks->pid);
    NUMBER(leaks->lacks_snapshot);
    NUMBER(leaks->duration);
    NUMBER(leaks->pause);
    NUMBER(leaks->rss_before);
    NUMBER(leaks->rss_after);
    NUMBER(leaks->outside_bytes);
    NUMBER(leaks->limit_bytes);
    NUMBER(leaks->seconds_to_limit);
}

/* The counts that are shown later are those of the saved lists, so they need a warning. */
static void warn_of_cuts(const struct leaks *leaks, GPtrArray *warnings)
{
    if (leaks->significant > MAX_ROWS || leaks->bounded > MAX_ROWS)
        sentences_add(warnings,
                      "the analysis found %u growing and %u bounded holders, and only the largest "
                      "%d of each were kept",
                      leaks->significant, leaks->bounded, MAX_ROWS);
    bool has_cut_stores = false;
    for (guint i = 0; i < MIN(leaks->significant, MAX_ROWS); i++)
        has_cut_stores |= leak_at(leaks, i)->stores->len > MAX_ITEMS;
    if (has_cut_stores)
        sentences_add(warnings, "only the first %d lines that add to each holder were kept",
                      MAX_ITEMS);
}

struct error *saved_leaks_write(uint64_t recording_id, const struct leaks *leaks,
                                const GPtrArray *warnings)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    g_autoptr(GPtrArray) all = sentences_create();
    sentences_copy(all, warnings);
    warn_of_cuts(leaks, all);
    struct saved_leaks saved = {(struct leaks *)leaks, all, clock_unix()};
    code_all(&(struct coder){.out = out}, &saved);
    g_autofree char *path = store_path(recording_id, STORE_LEAKS);
    return file_replace(path, out->data, out->len);
}

struct saved_leaks *saved_leaks_read(uint64_t recording_id)
{
    size_t size;
    g_autofree char *data = store_read(recording_id, STORE_LEAKS, MAX_FILE_SIZE, &size);
    if (!data)
        return NULL;
    SCOPED(saved_leaks) saved = g_new0(struct saved_leaks, 1);
    saved->leaks = leaks_create();
    saved->warnings = g_ptr_array_new();
    struct coder coder = {.in = cursor_over(data, size), .leaks = saved->leaks};
    code_all(&coder, saved);
    return coder.in.overrun ? NULL : g_steal_pointer(&saved);
}

void saved_leaks_destroy(struct saved_leaks *saved)
{
    leaks_destroy(saved->leaks);
    g_ptr_array_unref(saved->warnings);
    g_free(saved);
}
