#include "inject/budget.h"

#include "base/numbers.h"
#include "process/room.h"

/* For the process itself, and for the caches and buckets that are yet to be touched. */
#define RESERVE MEBIBYTES(8)
/* A report or a checkpoint takes two to three times the memory of the tables that it reads. */
#define READER_COPIES 3

uint64_t budget_limit_within(const struct agent_budget *budget, uint64_t shared_bytes,
                             uint64_t room)
{
    uint64_t needed = RESERVE + READER_COPIES * shared_bytes;
    uint64_t growth = rise(needed, room) / (1 + READER_COPIES);
    return MIN(budget->full_limit, MIN(budget->used, budget->full_limit) + growth);
}
