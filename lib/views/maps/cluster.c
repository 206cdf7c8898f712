/* A master's workers, side by side. */
#include "base/sentences.h"
#include "views/maps/views.h"

static void put_sharing(struct table *table, struct memory_sizes sizes)
{
    put_sizes(table, sizes);
    table_put_uint(table, "shared_bytes", shared_bytes(sizes));
}

static const struct table_column kind_columns[] = {
    {"shared_bytes", "Shared", .unit = UNIT_BYTES},
    {"private_bytes", "Private", .unit = UNIT_BYTES},
    {"_title", "In the mean worker", .style = STYLE_NAME},
    {0}};

static struct table *table_of_sharing(const struct memory_sizes *by_kind, bool with_empty)
{
    struct table *table = table_create();
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++) {
        if (!by_kind[kind].resident && !with_empty)
            continue;
        table_add_row(table);
        table_put_text(table, "kind", region_kind_name(kind));
        put_sharing(table, by_kind[kind]);
        table_put_text(table, "_title", kind_title(kind));
    }
    return table;
}

static const struct table_column member_columns[] = {
    {"rss_bytes", "Resident", .unit = UNIT_BYTES},
    {"shared_bytes", "Shared", .unit = UNIT_BYTES},
    {"private_bytes", "Private", .unit = UNIT_BYTES},
    {"_heap", "Own heap", .unit = UNIT_BYTES},
    {"_malloc", "Own malloc", .unit = UNIT_BYTES},
    {"_title", "Process", .unit = UNIT_TEXT},
    {0}};

static struct table *table_of_members(const struct cluster *cluster)
{
    struct table *table = table_create();
    for (guint i = 0; i < cluster->members->len; i++) {
        const struct cluster_member *member =
            &g_array_index(cluster->members, struct cluster_member, i);
        g_autofree char *title = g_strdup_printf("%d %s", member->pid, member->command);
        table_add_row(table);
        table_put_int(table, "pid", member->pid);
        table_put_text(table, "command", member->command);
        put_sharing(table, member->total);
        table_put_table(table, "summary", table_of_sharing(member->by_kind, true));
        table_put_uint(table, "_heap", member->by_kind[KIND_RUBY_HEAP].private);
        table_put_uint(table, "_malloc", member->by_kind[KIND_MALLOC].private);
        table_put_text(table, "_title", title);
    }
    return table;
}

static GPtrArray *cluster_findings(const struct cluster *cluster)
{
    GPtrArray *findings = sentences_create();
    if (cluster_grew_after_fork(cluster))
        sentences_add(findings, "The workers share little, since most of their memory came after "
                                "the fork. If each loads the application, load it in the master "
                                "instead, as preload_app does in Puma and Unicorn.");
    return findings;
}

void cluster_write_text(const struct cluster *cluster, FILE *out)
{
    struct facts facts = {.out = out, .name_width = MAPS_FACT_WIDTH};
    guint workers = cluster->members->len - 1;
    fputc('\n', out);
    facts_add(&facts, "Cluster", "with %u worker%s it takes %s, though the RSS adds up to %s",
              workers, plural(workers), figure_bytes(cluster->total.proportional).text,
              figure_bytes(cluster->total.resident).text);
    facts_add(&facts, "A worker", "adds %s of private memory, and shares %s",
              figure_bytes(cluster_mean_worker(cluster).private).text,
              figure_bytes(shared_bytes(cluster_mean_worker(cluster))).text);
    table_write_once(table_of_members(cluster), member_columns, out);
    table_write_once(table_of_sharing(cluster->mean_worker_by_kind, false), kind_columns, out);
    g_autoptr(GPtrArray) findings = cluster_findings(cluster);
    write_findings(findings, out);
}

void cluster_emit(const struct cluster *cluster, struct emitter *emitter)
{
    g_autoptr(GPtrArray) findings = cluster_findings(cluster);
    emit_map_begin(emitter, "cluster");
    emit_uint(emitter, "pss_bytes", cluster->total.proportional);
    emit_uint(emitter, "rss_bytes", cluster->total.resident);
    emit_uint(emitter, "bytes_per_worker", cluster_mean_worker(cluster).private);
    table_emit_once(table_of_members(cluster), "processes", emitter);
    emit_strings(emitter, "findings", findings);
    emit_map_end(emitter);
}
