#include "tables/source.h"

#include "abi/geometry.h"
#include "base/clock.h"
#include "base/file.h"
#include "profile/profile.h"

struct error *tables_damaged_error(void)
{
    return error_create("the process has overwritten memprof's tables, so their counts cannot be "
                        "trusted; `memprof detach` keeps the last checkpoint");
}

struct agent_geometry tables_geometry(const struct table_source *source)
{
    return tables_plan(source->max_memory, source->offset).geometry;
}

struct error *tables_read(const struct table_source *source, uint64_t at, void *buffer, size_t size)
{
    if (file_pread(source->fd, at, buffer, size))
        return NULL;
    return error_of_kind(ERROR_GONE, "the recording ended while it was being read");
}

struct error *tables_read_row(const struct table_source *source, uint32_t index,
                              struct agent_row *row)
{
    uint64_t rows = tables_geometry(source).tables[TABLE_ROWS].records;
    return tables_read(source, rows + index * sizeof(*row), row, sizeof(*row));
}

struct error *tables_read_header(const struct table_source *source, struct agent_shared *header)
{
    TRY(tables_read(source, source->offset, header, sizeof(*header)));
    const struct agent_session *session = &header->session;
    if (session->id != source->id || session->sample == 0 ||
        session->layout_source > LAYOUT_PROBED ||
        header->window.started_since_boot > clock_since_boot() ||
        tables_shared_bytes(header) > source->max_memory)
        return tables_damaged_error();
    return NULL;
}

uint64_t tables_shared_bytes(const struct agent_shared *header)
{
    uint64_t bytes = 0;
    for (int id = 0; id < TABLE_COUNT; id++)
        bytes += (uint64_t)header->used[id] * table_unit_cost(id);
    return bytes;
}

uint64_t tables_seen(const struct agent_shared *header)
{
    uint64_t seen = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        seen += header->lanes[lane].seen;
    return seen;
}
