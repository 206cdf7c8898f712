#include "maps/cluster.h"

#include <string.h>

#include "base/sentences.h"
#include "process/tree.h"

#define MIN_GROWTH (16U << 20)

static void member_deinit(void *member)
{
    g_free(((struct cluster_member *)member)->command);
}

static void add_member(struct cluster *cluster, const struct address_space *space)
{
    struct cluster_member member = {.pid = space->process->pid,
                                    .command = process_public_title(space->process->pid),
                                    .total = space->total};
    memcpy(member.by_kind, space->by_kind, sizeof(member.by_kind));
    g_array_append_val(cluster->members, member);
    memory_sizes_add(&cluster->total, member.total);
}

static struct error *add_worker(struct cluster *cluster, pid_t pid)
{
    SCOPED(process) process = NULL;
    SCOPED(address_space) space = NULL;
    TRY(process_open(pid, &process));
    TRY(address_space_read_sizes(process, &space));
    add_member(cluster, space);
    return NULL;
}

static void add_share(struct memory_sizes *mean, struct memory_sizes sizes, guint count)
{
    memory_sizes_add(mean, (struct memory_sizes){sizes.reserved / count, sizes.resident / count,
                                                 sizes.proportional / count, sizes.private / count,
                                                 sizes.swapped / count});
}

struct cluster *cluster_read(struct address_space *master)
{
    SCOPED(cluster) cluster = g_new0(struct cluster, 1);
    cluster->members = g_array_new(FALSE, FALSE, sizeof(struct cluster_member));
    g_array_set_clear_func(cluster->members, member_deinit);
    add_member(cluster, master);
    g_autoptr(GArray) pids = process_forked_children(master->process);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        SCOPED(error) error = add_worker(cluster, pid);
        if (error)
            sentences_add(master->warnings, "worker %d is left out of the cluster's figures: %s",
                          pid, error->message);
    }
    guint workers = cluster->members->len - 1;
    for (guint i = 1; i <= workers; i++) {
        const struct cluster_member *worker =
            &g_array_index(cluster->members, struct cluster_member, i);
        for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
            add_share(&cluster->mean_worker_by_kind[kind], worker->by_kind[kind], workers);
    }
    return workers ? g_steal_pointer(&cluster) : NULL;
}

void cluster_destroy(struct cluster *cluster)
{
    g_array_unref(cluster->members);
    g_free(cluster);
}

struct memory_sizes cluster_mean_worker(const struct cluster *cluster)
{
    struct memory_sizes sum = {0};
    for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
        memory_sizes_add(&sum, cluster->mean_worker_by_kind[kind]);
    return sum;
}

static uint64_t in_objects(const struct memory_sizes *by_kind)
{
    return by_kind[KIND_RUBY_HEAP].resident + by_kind[KIND_MALLOC].resident;
}

bool cluster_grew_after_fork(const struct cluster *cluster)
{
    uint64_t master = in_objects(g_array_index(cluster->members, struct cluster_member, 0).by_kind);
    uint64_t worker = in_objects(cluster->mean_worker_by_kind);
    return cluster->members->len > 2 && worker >= master + MIN_GROWTH && worker / 3 >= master;
}
