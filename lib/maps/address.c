#include "maps/address.h"

#include <inttypes.h>

#include "base/sentences.h"
#include "recording/origins.h"
#include "ruby/class_names.h"
#include "symbols/resolve.h"

static void describe_code(struct address_space *space, struct address_facts *facts)
{
    struct opened_module *module = facts->module;
    uint64_t offset = facts->address - module->bias;
    if (module->image) {
        facts->section = elf_image_section_at(module->image, offset);
        if (elf_image_is_plt(module->image, offset)) {
            facts->plt_symbol = code_plt_symbol(module->image, offset);
            return;
        }
    }
    facts->places = source_places_create(&offset, 1);
    SCOPED(error) error = module_lookup(space->process, module, facts->places);
    if (error)
        sentences_add(space->warnings, "%s", error->message);
}

static void find_slot(void *context, const struct heap_page_copy *page)
{
    struct address_facts *facts = context;
    uint64_t offset = facts->address - page->slots.start;
    if (offset >= (uint64_t)page->slots.slot_count * page->slots.slot_size)
        return;
    offset -= offset % page->slots.slot_size;
    facts->slot = page->slots.start + offset;
    facts->slot_size = page->slots.slot_size;
    facts->slot_is_live = heap_slot_is_live(page, page->bytes + offset);
}

static void find_origin(const struct address_space *space, struct address_facts *facts)
{
    SCOPED(live) live = NULL;
    SCOPED(error) error = live_find(space->process, &live);
    struct process_profile *origin = NULL;
    /* After a detach that was cut short, slots and blocks are reused without the tables' knowing.
     */
    if (live && live_state(live) != LIVE_RECORDING)
        live_destroy(g_steal_pointer(&live));
    facts->recording = live != NULL;
    if (live && facts->slot_is_live)
        error = origin_of_object(live, facts->slot, &origin);
    else if (live && !facts->slot)
        error = origin_of_block(live, facts->address, &facts->block, &facts->block_size, &origin);
    if (error)
        sentences_add(space->warnings, "%s", error->message);
    if (!origin)
        return;
    facts->recording_native = origin->native.interval != 0;
    profile_resolve(origin, &(struct resolve_options){false, process_open_path, space->process});
    facts->origin = profile_create();
    g_ptr_array_add(facts->origin->processes, origin);
    if (!facts->class_name && origin->rows->len)
        facts->class_name = g_strdup(process_profile_name(
            origin, g_array_index(origin->rows, struct profile_row, 0).class_name));
}

struct error *address_describe(struct address_space *space, uint64_t address,
                               struct address_facts **result)
{
    const struct region *region = address_space_region(space, address);
    if (!region)
        return error_create("nothing is mapped at 0x%" PRIx64 " in process %d; `memprof maps %d "
                            "--regions` lists what is",
                            address, space->process->pid, space->process->pid);
    struct address_facts *facts = *result = g_new0(struct address_facts, 1);
    facts->address = address;
    facts->region = region;
    enum region_kind kind = region->use.kind;

    facts->module = kind == KIND_MEMPROF ? NULL : opened_modules_find(space->modules, address);
    if (facts->module)
        describe_code(space, facts);
    if (kind == KIND_STACK && region->use.owner) {
        SCOPED(error) error = thread_stack_read(space, (pid_t)region->use.owner, &facts->stack);
        facts->stack_failure = error ? g_strdup(error->message) : NULL;
    }
    if (kind == KIND_RUBY_HEAP)
        heap_pages_visit(space->process, &space->heap.layout, find_slot, facts);
    if (facts->slot_is_live)
        facts->class_name = ruby_class_name_of(space->vm, facts->slot);
    if (kind == KIND_RUBY_HEAP ? facts->slot_is_live : !facts->module && kind != KIND_MEMPROF)
        find_origin(space, facts);
    return NULL;
}

void address_facts_destroy(struct address_facts *facts)
{
    g_clear_pointer(&facts->places, g_array_unref);
    g_clear_pointer(&facts->stack, thread_stack_destroy);
    g_clear_pointer(&facts->origin, profile_destroy);
    g_free(facts->stack_failure);
    g_free(facts->class_name);
    g_free(facts);
}
