/* Edits the shared tables. Whatever is made of them must be a profile that can be read back. */
#include "../support.h"
#include "abi/geometry.h"
#include "profile/profile_file.h"
#include "tables/decode.h"

#define ID 7
#define EPOCH 3

static void save_and_reload(struct process_profile *process)
{
    SCOPED(profile) profile = profile_create();
    process->command = g_strdup("ruby");
    g_ptr_array_add(profile->processes, process);
    g_autoptr(GBytes) bytes = profile_encode(profile);
    SCOPED(profile) again = NULL;
    require(
        succeeded(profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &again)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum {
        FILE_TEXT = 1,
        CLASS_TEXT = 3,
        LABEL_TEXT = 5
    };
    struct {
        uint32_t next;
        uint32_t length;
        char bytes[TEXT_UNIT];
    } texts[] = {{0, 4, "a.rb"}, {0, 5, "Cache"}, {0, 6, "x in y"}};
    struct agent_frame frames[] = {
        {0},
        {.file = FILE_TEXT, .line = 3},
        {.file = FILE_TEXT, .line = 9, .owner = CLASS_TEXT, .label = LABEL_TEXT},
        {.owner = CLASS_TEXT, .flags = FRAME_C_METHOD, .method_name = LABEL_TEXT}};
    struct agent_node nodes[] = {{0}, {.frame = 2}, {.parent = 1, .frame = 3}};
    struct agent_row rows[] = {{0},
                               {.site = 1, .class_name = CLASS_TEXT, .stack = 2, .epoch = EPOCH},
                               {.site = 1, .class_name = CLASS_KIND | KIND_ISEQ, .epoch = EPOCH},
                               {.site = 1,
                                .class_name = CLASS_ANONYMOUS | CLASS_TEXT,
                                .stack = STACK_LOST,
                                .epoch = EPOCH}};
    struct row_sums sums[] = {{0}, {.allocated = 5}, {.allocated = 2}, {.allocated = 1}};
    struct agent_shared header = {
        .session = {.id = ID, .sample = 1, .stacks = 1, .ruby_version = "3.4.8"},
        .window = {.epoch = EPOCH},
        .totals = {.dropped = 2, .vm_checks = 1},
        .used = {[TABLE_ROWS] = 3, [TABLE_NODES] = 2, [TABLE_FRAMES] = 3, [TABLE_TEXT] = 6},
        .lanes = {{.seen = 10}}};

    struct tables_plan plan = tables_plan(MAX_MEMORY_FLOOR, 0);
    const struct table_geometry *tables = plan.geometry.tables;
    struct part parts[] = {{0, &header, offsetof(struct agent_shared, lanes[1])},
                           PART(tables[TABLE_ROWS].records, rows),
                           PART(plan.geometry.row_sums, sums),
                           PART(tables[TABLE_NODES].records, nodes),
                           PART(tables[TABLE_FRAMES].records, frames),
                           PART(tables[TABLE_TEXT].records + TEXT_UNIT, texts)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), plan.shared_size);

    struct row_count retained[] = {{.retained = 1}, {.retained = 4}, {.retained = 9}};
    struct census census = {
        .epoch = EPOCH, .row_capacity = G_N_ELEMENTS(retained), .rows = retained};
    struct table_source source = {process->memory_fd, 0, MAX_MEMORY_FLOOR, ID};
    struct process_profile *profile = NULL;
    error_destroy(tables_to_profile(&source, &(struct retention){.census = &census}, &profile));
    require(size > 0 || (profile && profile->seen == 10 && profile->rows->len == 3));
    if (profile)
        save_and_reload(profile);
    return 0;
}
