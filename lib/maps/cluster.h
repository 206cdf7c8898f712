/* A server's master and its forked workers: which memory they share, and what they cost in all. */
#pragma once

#include "base/numbers.h"
#include "maps/address_space.h"

struct cluster_member {
    pid_t pid;
    char *command;
    struct memory_sizes total;
    struct memory_sizes by_kind[REGION_KINDS];
};

struct cluster {
    GArray *members; /* struct cluster_member: the master, and then at least one worker */
    struct memory_sizes total;
    struct memory_sizes mean_worker_by_kind[REGION_KINDS];
};

/* NULL if the process has no workers. Adds to its warnings for each one that cannot be read. */
struct cluster *cluster_read(struct address_space *master);
void cluster_destroy(struct cluster *cluster);
DEFINE_SCOPED(cluster)

static inline uint64_t shared_bytes(struct memory_sizes sizes)
{
    return rise(sizes.private, sizes.resident);
}

struct memory_sizes cluster_mean_worker(const struct cluster *cluster);
/* Whether the workers' objects mostly came after the fork, as when each loads the application. */
bool cluster_grew_after_fork(const struct cluster *cluster);
