#include "serve/series.h"

#include "base/clock.h"
#include "base/escape.h"

#define MAX_TITLE_LENGTH 80
#define MAX_HOLDER_LENGTH 200
#define EXPIRY SECONDS(3600)
/* A server sets its title while it boots. After that, a title that changes would break rate(). */
#define RENAMING_AGE SECONDS(120)

struct named_holder {
    char *value; /* NULL in a free entry */
    uint64_t used_at;
};

struct series {
    char *name; /* the labels but for the slot */
    guint slot;
    char *labels;
    pid_t pid; /* of the latest process that had it */
    uint64_t started;
    bool in_use;
    uint64_t used_at;
    struct named_holder holders[MAX_NAMED_HOLDERS];
};

struct series_table {
    GPtrArray *all; /* struct series * */
};

static void series_destroy(void *pointer)
{
    struct series *series = pointer;
    for (size_t i = 0; i < MAX_NAMED_HOLDERS; i++)
        g_free(series->holders[i].value);
    g_free(series->name);
    g_free(series->labels);
    g_free(series);
}

struct series_table *series_table_create(void)
{
    struct series_table *table = g_new(struct series_table, 1);
    table->all = g_ptr_array_new_with_free_func(series_destroy);
    return table;
}

void series_table_destroy(struct series_table *table)
{
    g_ptr_array_unref(table->all);
    g_free(table);
}

/* A long one loses its middle, since both ends tell names apart. */
static char *label_value(const char *bytes, glong max_length)
{
    g_autofree char *text = text_for_terminal(bytes);
    glong length = g_utf8_strlen(text, -1);
    GString *value = g_string_new(text);
    if (length > max_length) {
        g_string_truncate(value, (gsize)(g_utf8_offset_to_pointer(text, max_length / 2) - text));
        g_string_append_printf(value, "…%s",
                               g_utf8_offset_to_pointer(text, length - max_length / 2));
    }
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    return g_string_free(value, FALSE);
}

/* Titles have pids and counts, as in "worker 3: 4242" and "[2 of 5 busy]". "ruby3.1" is a word. */
static char *without_numbers(const char *title)
{
    GString *plain = g_string_new(NULL);
    bool in_word = false;
    while (*title) {
        if (g_ascii_isdigit(*title) && !in_word) {
            g_string_append_c(plain, 'N');
            while (g_ascii_isdigit(*title) || (*title == '.' && g_ascii_isdigit(title[1])))
                title++;
        } else {
            in_word = g_ascii_isalnum(*title) || (in_word && *title == '.');
            g_string_append_c(plain, *title++);
        }
    }
    return g_string_free(plain, FALSE);
}

static char *name_of(const struct served_process *process)
{
    g_autofree char *plain = without_numbers(process->title ? process->title : "");
    g_autofree char *title = label_value(plain, MAX_TITLE_LENGTH);
    if (!process->container)
        return g_strdup_printf("process=\"%s\"", title);
    g_autofree char *container = label_value(process->container, MAX_TITLE_LENGTH);
    return g_strdup_printf("container_id=\"%s\",process=\"%s\"", container, title);
}

static void expire(struct series_table *table, uint64_t now)
{
    for (guint i = table->all->len; i-- > 0;) {
        struct series *series = table->all->pdata[i];
        series->in_use = false;
        for (size_t j = 0; j < MAX_NAMED_HOLDERS; j++) {
            if (now - series->holders[j].used_at > EXPIRY)
                g_clear_pointer(&series->holders[j].value, g_free);
        }
        if (now - series->used_at > EXPIRY)
            g_ptr_array_remove_index(table->all, i);
    }
}

static struct series *own_series(const struct series_table *table,
                                 const struct served_process *process, uint64_t now)
{
    for (guint i = 0; i < table->all->len; i++) {
        struct series *series = table->all->pdata[i];
        if (series->pid != process->pid || series->started != process->started)
            continue;
        g_autofree char *name = now - process->started < RENAMING_AGE ? name_of(process) : NULL;
        if (!name || g_str_equal(name, series->name))
            return series;
        series->pid = 0;
    }
    return NULL;
}

/* Makes one unless the table has `limit` already. */
static struct series *free_series(struct series_table *table, const char *name, guint limit)
{
    bool slot_exists[2 * MAX_NAMED_PROCESSES + 1] = {false};
    for (guint i = 0; i < table->all->len; i++) {
        struct series *series = table->all->pdata[i];
        if (!g_str_equal(series->name, name))
            continue;
        if (!series->in_use)
            return series;
        slot_exists[series->slot] = true;
    }
    if (table->all->len >= limit)
        return NULL;
    struct series *series = g_new0(struct series, 1);
    while (slot_exists[series->slot])
        series->slot++;
    series->name = g_strdup(name);
    series->labels = g_strdup_printf("%s,slot=\"%u\"", name, series->slot);
    g_ptr_array_add(table->all, series);
    return series;
}

static struct series *claim(struct series *series, const struct served_process *process,
                            uint64_t now)
{
    if (series) {
        series->pid = process->pid;
        series->started = process->started;
        series->in_use = true;
        series->used_at = now;
    }
    return series;
}

GPtrArray *series_assign(struct series_table *table, const GArray *processes, uint64_t now)
{
    expire(table, now);
    const struct served_process *all = (void *)processes->data;
    GPtrArray *assigned = g_ptr_array_sized_new(processes->len);
    for (guint i = 0; i < processes->len; i++)
        g_ptr_array_add(assigned, claim(own_series(table, &all[i], now), &all[i], now));
    for (guint i = 0; i < processes->len; i++) {
        if (assigned->pdata[i])
            continue;
        g_autofree char *name = name_of(&all[i]);
        struct series *series = free_series(table, name, MAX_NAMED_PROCESSES);
        if (!series)
            series = free_series(table, "process=\"" OTHER_NAME "\"", 2 * MAX_NAMED_PROCESSES);
        assigned->pdata[i] = claim(series, &all[i], now);
    }
    return assigned;
}

const char *series_labels(const struct series *series)
{
    return series->labels;
}

const char *series_holder(struct series *series, const char *holder)
{
    g_autofree char *value = label_value(holder, MAX_HOLDER_LENGTH);
    struct named_holder *found = NULL;
    for (size_t i = 0; i < MAX_NAMED_HOLDERS; i++) {
        struct named_holder *named = &series->holders[i];
        if (named->value ? g_str_equal(named->value, value) : !found)
            found = named;
    }
    if (!found || g_str_equal(value, OTHER_NAME))
        return OTHER_NAME;
    if (!found->value)
        found->value = g_steal_pointer(&value);
    found->used_at = series->used_at;
    return found->value;
}
