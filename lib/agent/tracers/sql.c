#include "agent/tracers/sql.h"

#include "agent/tracers/threads.h"

#define PROBES 8
#define MAX_NAME_LENGTH 64
#define EARLIER "(prepared before attach)"

static struct statement tallies_of(enum sql_dialect dialect, struct slice text, struct slice type)
{
    enum tally_table types = TALLIES_MYSQL_TYPES + 2 * dialect;
    return (struct statement){tally_named(types + 1, text),
                              tally_of_word(types, type.length ? type : SLICE("unknown"))};
}

struct statement statement_of(enum sql_dialect dialect, const char *sql, uint64_t size)
{
    char text[MAX_LABEL_LENGTH];
    uint32_t length = sql ? sql_normalise(dialect, sql, size, text) : 0;
    uint32_t start = 0;
    while (start < length && is_one_of(text[start], "( "))
        start++;
    uint32_t end = start;
    while (end < length && is_letter(text[end]))
        end++;
    return tallies_of(dialect, length ? (struct slice){text, length} : SLICE("(empty)"),
                      (struct slice){text + start, end - start});
}

struct statement statement_prepared_earlier(enum sql_dialect dialect, const char *name)
{
    char text[sizeof(EARLIER) + MAX_NAME_LENGTH] = EARLIER " ";
    uint32_t length = sizeof(EARLIER) - !(name && *name);
    for (; name && *name && length < sizeof(text); name++)
        text[length++] = *name;
    return tallies_of(dialect, (struct slice){text, length}, SLICE(""));
}

void statement_count(struct statement statement)
{
    tally_add(statement.text, TALLY_CALLS, 1);
    tally_add(statement.type, TALLY_CALLS, 1);
    if (tracing(TRACER_REQUESTS))
        this_thread()->queries++;
}

uint64_t statement_add_time(struct statement statement, uint64_t began, uint64_t ended,
                            uint64_t so_far)
{
    uint64_t time = began && ended > began ? ended - began : 0;
    tally_add(statement.text, TALLY_TIME, time);
    tally_add(statement.type, TALLY_TIME, time);
    tally_raise(statement.text, TALLY_MAX_TIME, so_far + time);
    tally_raise(statement.type, TALLY_MAX_TIME, so_far + time);
    return so_far + time;
}

static struct handle *probe(uint64_t key, uint32_t attempt)
{
    uint64_t index = (hash_mix(key) + attempt % PROBES) & (TRACES.handles.capacity - 1);
    return (struct handle *)TRACES.handles.start + index;
}

struct handle *handle_find(uint64_t key)
{
    for (uint32_t attempt = 0; key && attempt < PROBES; attempt++) {
        if (probe(key, attempt)->key == key)
            return probe(key, attempt);
    }
    return NULL;
}

struct handle *handle_take(uint64_t key)
{
    struct handle *handle = handle_find(key);
    /* A free place, else an idle one, else any. */
    for (uint32_t attempt = 0; !handle; attempt++) {
        struct handle *place = probe(key, attempt);
        uint64_t present = ATOMIC_LOAD(place->key);
        bool will_do = attempt < PROBES ? !present : !place->since;
        if ((will_do && ATOMIC_SWAP_IF(place->key, &present, key)) || attempt >= 2 * PROBES) {
            *place = (struct handle){.key = key};
            handle = place;
        }
    }
    return handle;
}

void handle_forget(uint64_t key)
{
    struct handle *handle = handle_find(key);
    if (handle)
        ATOMIC_STORE(handle->key, 0);
}
