/* What `memprof maps` prints, as text and as YAML or JSON. */
#pragma once

#include "maps/address.h"
#include "maps/cluster.h"
#include "render/document.h"
#include "render/figures.h"
#include "render/table.h"

struct space_view {
    bool protections;
    bool arenas;
    bool regions;
    bool modules;
};

void space_write_text(struct address_space *space, struct space_view view, FILE *out);
void space_emit(struct address_space *space, struct space_view view, struct emitter *emitter);
/* Sentences (char *) on fragmentation, if there is enough of it to matter. */
GPtrArray *space_findings(const struct address_space *space);
void cluster_write_text(const struct cluster *cluster, FILE *out);
void cluster_emit(const struct cluster *cluster, struct emitter *emitter);
void address_write_text(const struct address_space *space, const struct address_facts *facts,
                        FILE *out);
void address_emit(const struct address_facts *facts, struct emitter *emitter);

/* For the files of this folder. */

#define MAPS_FACT_WIDTH 11

void put_sizes(struct table *table, struct memory_sizes sizes);
void write_findings(const GPtrArray *findings, FILE *out);

struct table *table_of_regions(const struct region *regions, guint count);
/* The frames of the thread whose stack holds the address. It has no rows if they were not read. */
struct table *table_of_frames(const struct address_facts *facts);

struct protection_total {
    const char *protection;
    struct memory_sizes sizes;
};

/* Gives struct protection_total, the most resident first. */
GArray *totals_by_protection(const struct address_space *space);
const char *kind_title(enum region_kind kind);
/* The only process of the facts' `origin`, or NULL. */
const struct process_profile *origin_process(const struct address_facts *facts);
/* The stack of the object or the block, or 0. */
uint32_t origin_stack(const struct address_facts *facts);
