#include "ruby/ruby18/description.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/memory.h"
#include "ruby/offsets.h"

#define TIMEOUT SECONDS(60)
#define SLOTS_PER_PIECE (HEAP_MAX_PAGE_SIZE / sizeof(struct ruby18_slot))

static void add_variables_used(const struct ruby_vm *vm, const GArray *operands, GArray *variables)
{
    for (guint i = 0; i < operands->len; i++) {
        struct code_reference use = g_array_index(operands, struct code_reference, i);
        if (use.kind != REFERENCE_ADDRESS || elf_image_bytes(vm->image, use.target, 1))
            continue;
        use.target += vm->module->bias;
        g_array_append_val(variables, use);
    }
}

/* Each struct code_reference that a function makes to .bss, with the address in the process. */
static GArray *ruby18_variables_used(const struct ruby_vm *vm, const char *user)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(struct code_reference));
    g_autoptr(GArray) operands = code_list_operands(vm->image, ruby_vm_symbol(vm, user));
    add_variables_used(vm, operands, variables);
    /* An unoptimised build leaves them to the first function that it calls. */
    if (!variables->len && operands->len) {
        g_autoptr(GArray) inner =
            code_list_operands(vm->image, g_array_index(operands, struct code_reference, 0).target);
        add_variables_used(vm, inner, variables);
    }
    return variables;
}

uint64_t ruby18_static_variable(const struct ruby_vm *vm, const char *name, uint8_t size,
                                const char *user)
{
    uint64_t found = ruby_vm_function(vm, name);
    g_autoptr(GArray) variables = found ? NULL : ruby18_variables_used(vm, user);
    for (guint i = 0; variables && i < variables->len; i++) {
        if (g_array_index(variables, struct code_reference, i).size == size)
            found = g_array_index(variables, struct code_reference, i).target;
    }
    if (variables)
        log_debug("%s has no symbol; the code of %s leads to 0x%" PRIx64, name, user, found);
    return found;
}

struct ruby18_description ruby18_variables(const struct ruby_vm *vm)
{
    struct ruby18_description found;
    /* This clears the padding too, since the description is hashed. */
    memset(&found, 0, sizeof(found));
    found.current_node = ruby_vm_variable(vm, "ruby_current_node");
    found.source_file = ruby_vm_variable(vm, "ruby_sourcefile");
    found.source_line = ruby_vm_variable(vm, "ruby_sourceline");
    found.current_frame = ruby_vm_variable(vm, "ruby_frame");
    found.object_class = ruby_vm_variable(vm, "rb_cObject");
    found.names_by_id = ruby18_static_variable(vm, "sym_rev_tbl", sizeof(VALUE), "rb_id2name");
    found.block_count = ruby18_static_variable(vm, "heaps_used", sizeof(int), "rb_gc_mark_maybe");
    if (found.block_count)
        found.blocks = ruby18_static_variable(vm, "heaps", sizeof(VALUE), "rb_gc_mark_maybe");
    return found;
}

static void find_frame_offsets(const struct ruby_vm *vm, struct vm_findings *findings)
{
    struct ruby18_description *found = &findings->description.ruby18;
    found->frame_method = 16;
    found->frame_class = 32;
    found->frame_caller = 40;
    found->frame_replaced = 48;
    found->frame_node = 56;
    const struct wanted_offset wanted[] = {{"FRAME", "last_func", &found->frame_method},
                                           {"FRAME", "last_class", &found->frame_class},
                                           {"FRAME", "prev", &found->frame_caller},
                                           {"FRAME", "tmp", &found->frame_replaced},
                                           {"FRAME", "node", &found->frame_node}};
    findings->has_dwarf =
        offsets_from_dwarf(vm, wanted, G_N_ELEMENTS(wanted), &findings->dwarf_problem);
    findings->source = findings->has_dwarf ? LAYOUT_DWARF : LAYOUT_BUILTIN;
}

struct error *ruby18_describe(const struct ruby_vm *vm, struct vm_findings *findings)
{
    static const char *const needed[] = {
        "ruby_current_node",    "ruby_sourcefile",     "ruby_sourceline",
        "ruby_frame",           "rb_cObject",          "rb_class_real",
        "rb_attr_get",          "rb_intern",           "rb_id2name",
        "rb_data_object_alloc", "rb_gc_force_recycle", "rb_gc_mark_global_tbl"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        if (!ruby_vm_symbol(vm, needed[i]))
            return ruby_vm_lacks(vm, needed[i]);
    }
    struct vm_description *description = &findings->description;
    description->ruby18 = ruby18_variables(vm);
    description->api =
        (struct vm_api){.class_real = ruby_vm_function(vm, "rb_class_real"),
                        .attr_get = ruby_vm_function(vm, "rb_attr_get"),
                        .intern = ruby_vm_function(vm, "rb_intern"),
                        .id2name = ruby_vm_function(vm, "rb_id2name"),
                        .os_allocated_objects = ruby_vm_function(vm, "rb_os_allocated_objects")};
    find_frame_offsets(vm, findings);
    return ruby_find_ready_flag(vm, "rb_cEnumerator", &description->ready_flag);
}

/* Gives struct ruby18_block, or NULL if the list makes no sense. */
static GArray *read_blocks(const struct process *process, const struct heap_layout *layout)
{
    uint32_t count;
    struct ruby18_block block;
    uint64_t array = process_word(process, layout->list);
    if (!process_peek(process, layout->block_count, &count, sizeof(count)) || !count ||
        count > RUBY18_MAX_BLOCKS || !process_peek(process, array, &block, sizeof(block)))
        return NULL;
    uint64_t stride = ruby18_block_stride(&block, process_word(process, array + sizeof(block)));
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(block));
    for (uint32_t i = 0; i < count; i++) {
        if (!process_peek(process, array + i * stride, &block, sizeof(block)) ||
            !ruby18_block_is_sound(&block))
            return NULL;
        g_array_append_val(blocks, block);
    }
    return g_steal_pointer(&blocks);
}

static bool is_listed(const GArray *blocks, const struct ruby18_block *block)
{
    for (guint i = 0; blocks && i < blocks->len; i++) {
        const struct ruby18_block *listed = &g_array_index(blocks, struct ruby18_block, i);
        if (listed->start == block->start && listed->slot_count == block->slot_count)
            return true;
    }
    return false;
}

static bool visit_block(const struct process *process, const struct ruby18_block *block,
                        heap_page_fn *visit, void *context, uint64_t deadline)
{
    g_autofree uint8_t *buffer = g_malloc(HEAP_MAX_PAGE_SIZE);
    for (uint64_t first = 0; first < (uint64_t)block->slot_count; first += SLOTS_PER_PIECE) {
        uint32_t count = (uint32_t)MIN(SLOTS_PER_PIECE, (uint64_t)block->slot_count - first);
        uint64_t start = block->start + first * sizeof(struct ruby18_slot);
        struct heap_page_copy piece = {.start = start,
                                       .end = start + count * sizeof(struct ruby18_slot),
                                       .slots = {start, sizeof(struct ruby18_slot), count},
                                       .bytes = buffer,
                                       .is_live = ruby18_is_live};
        if (!process_peek(process, start, buffer, piece.end - start) ||
            clock_monotonic() > deadline)
            return false;
        visit(context, &piece);
    }
    return true;
}

bool ruby18_blocks_visit(const struct process *process, const struct heap_layout *layout,
                         heap_page_fn *visit, void *context)
{
    uint64_t deadline = clock_monotonic() + TIMEOUT;
    g_autoptr(GArray) blocks = read_blocks(process, layout);
    for (guint i = 0; blocks && i < blocks->len; i++) {
        const struct ruby18_block *block = &g_array_index(blocks, struct ruby18_block, i);
        if (!visit_block(process, block, visit, context, deadline))
            return false;
    }
    /* A block may have been freed and reused meanwhile, which only the list can show. */
    g_autoptr(GArray) afterwards = read_blocks(process, layout);
    for (guint i = 0; blocks && i < blocks->len; i++) {
        if (!is_listed(afterwards, &g_array_index(blocks, struct ruby18_block, i)))
            return false;
    }
    return blocks && process_is_same_program(process);
}
