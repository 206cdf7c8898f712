#include "agent/native/c_frames.h"

#include "agent/core/tables.h"
#include "agent/native/modules.h"

#define WORD sizeof(uint64_t)
#define MAX_STACK_SIZE (1ULL << 30)
#define MAX_SKIPPED_FRAMES 256
#define OWN_CODE 0xffffU

/* Placed by the linker script. */
extern const uint8_t unwind_header[], unwind_end[];

/*
 * The unwind rule for a return address, if it is of the usual sort: the CFA is a register plus a
 * constant, and the return address lies just below it. Threads write entries with no lock, so the
 * key is a checksum of the address and the other words, and a torn entry matches no address.
 */
struct cached_rule {
    uint64_t key;
    uint64_t function;
    uint64_t names; /* the frame << 32 | the module */
    uint64_t steps; /* the constant << 32 | where the frame pointer is saved, or 0 | FROM_FP */
};

#define FROM_FP 1U

_Static_assert(sizeof(struct cached_rule) == NATIVE_RULE_SIZE, "the host reserves this much");

/* A page of this thread's own stack, once readable, stays so. */
static ALWAYS_INLINE bool can_read_stack(struct c_walk *walk, uint64_t address)
{
    if (address % WORD)
        return false;
    if (LIKELY(address - walk->readable_start < walk->readable_size))
        return true;
    if (address - walk->stack_start > MAX_STACK_SIZE || !is_readable(address, WORD))
        return false;
    uint64_t page = address / PAGE_BYTES * PAGE_BYTES;
    if (page != walk->readable_start + walk->readable_size)
        walk->readable_start = page;
    walk->readable_size = page + PAGE_BYTES - walk->readable_start;
    return true;
}

static bool read_stack(void *walk, uint64_t address, void *word, size_t size)
{
    if (size != WORD || !can_read_stack(walk, address))
        return false;
    *(uint64_t *)word = word_at(address);
    return true;
}

static bool read_code(void *walk, uint64_t address, void *word, size_t size)
{
    (void)walk;
    if (size != WORD || !is_readable(address / WORD * WORD, 2 * WORD))
        return false;
    __builtin_memcpy(word, (const void *)address, WORD);
    return true;
}

void c_walk_begin(struct c_walk *walk, const struct unwind_frame *innermost)
{
    walk->memory = (struct unwind_memory){{read_stack, walk},
                                          {read_code, walk},
                                          VM.image_start,
                                          VM.image_end,
                                          control.native.program_entry};
    walk->next = *innermost;
    walk->result = UNWIND_STEPPED;
    walk->stack_start = innermost->sp;
    walk->readable_start = innermost->sp / PAGE_BYTES * PAGE_BYTES;
    walk->readable_size = PAGE_BYTES;
    walk->checked_count = 0;
}

static ALWAYS_INLINE bool is_still_loaded(struct c_walk *walk, uint32_t module)
{
    for (uint32_t i = 0; i < walk->checked_count; i++) {
        if (walk->checked[i] == module)
            return true;
    }
    if (module != OWN_CODE && !native_module_check(module))
        return false;
    walk->checked_count %= MODULES_REMEMBERED;
    walk->checked[walk->checked_count++] = module;
    return true;
}

static ALWAYS_INLINE volatile struct cached_rule *cache_entry(uint64_t address)
{
    return (struct cached_rule *)NATIVE.rules.start +
           (hash_mix(address) & (NATIVE.rules.capacity - 1));
}

static ALWAYS_INLINE uint64_t key_of(uint64_t address, const struct cached_rule *entry)
{
    return address + entry->function * 0x9e3779b97f4a7c15U + entry->names * 0xbf58476d1ce4e5b9U +
           entry->steps * 0xff51afd7ed558ccdU;
}

static void cache_if_usual(uint64_t address, const struct unwind_rule *rule, uint32_t module,
                           uint32_t frame)
{
    bool from_fp = rule->sp.base == BASE_FRAME_POINTER;
    bool saves_fp = rule->fp.base == BASE_CALLER_STACK && rule->fp.loaded && rule->fp.offset < 0 &&
                    rule->fp.offset % (int32_t)WORD == 0;
    if (rule->is_signal_frame || rule->sp.loaded || rule->sp.offset <= 0 ||
        (!from_fp && rule->sp.base != BASE_STACK_POINTER) || rule->pc.base != BASE_CALLER_STACK ||
        !rule->pc.loaded || rule->pc.offset != -(int32_t)WORD ||
        (!saves_fp && rule->fp.base != BASE_UNCHANGED) || (!frame && module != OWN_CODE))
        return;
    struct cached_rule entry = {.function = rule->function,
                                .names = (uint64_t)frame << 32 | module,
                                .steps = (uint64_t)rule->sp.offset << 32 |
                                         (saves_fp ? 0 - (uint32_t)rule->fp.offset : 0) | from_fp};
    entry.key = key_of(address, &entry);
    *cache_entry(address) = entry;
}

static ALWAYS_INLINE enum unwind_result step_by_cached_rule(struct c_walk *walk, uint64_t steps)
{
    struct unwind_frame *frame = &walk->next;
    uint64_t sp = (steps & FROM_FP ? frame->fp : frame->sp) + (steps >> 32);
    uint32_t saved = (uint32_t)steps & ~FROM_FP;
    if ((steps & FROM_FP && !frame->fp_known) || sp <= frame->sp ||
        (saved && !can_read_stack(walk, sp - saved)) || !can_read_stack(walk, sp - WORD))
        return UNWIND_LOST;
    if (saved) {
        frame->fp = word_at(sp - saved);
        frame->fp_known = true;
    }
    frame->pc = word_at(sp - WORD);
    frame->sp = sp;
    frame->interrupted = false;
    return frame->pc ? UNWIND_STEPPED : UNWIND_OUTERMOST;
}

/* False for a frame that is passed over. */
static NOINLINE bool step_slowly(struct c_walk *walk, uint64_t address, struct c_frame *frame)
{
    uint64_t area_offset = address - (uint64_t)&control;
    if (area_offset < AREA_CODE) {
        walk->result = unwind_stub(&walk->memory, &walk->next);
        return false;
    }
    struct unwind_tables tables = {unwind_header, (uint64_t)unwind_header,
                                   (uint64_t)(unwind_end - unwind_header), (uint64_t)unwind_header};
    uint32_t module = area_offset < AREA_SIZE ? OWN_CODE : native_module_find(address, &tables);
    if (!module) {
        walk->result = unwind_jit_code(&walk->memory, &walk->next);
        return false;
    }

    *frame = (struct c_frame){.address = address};
    if (module != OWN_CODE) {
        uint64_t offset = address + 1 - native_module_at(module)->bias;
        frame->index = intern_frame(
            &(struct agent_frame){.flags = FRAME_NATIVE, .file = module, .line = (int32_t)offset});
    }
    struct unwind_rule rule;
    if (unwind_rule_find(&tables, address, &rule)) {
        frame->function = rule.function;
        cache_if_usual(address, &rule, module, frame->index);
        walk->result = unwind_by_rule(&walk->memory, &rule, &walk->next);
    } else {
        walk->result = unwind_by_frame_pointer(&walk->memory, &walk->next);
    }
    return module != OWN_CODE;
}

bool c_walk_next(struct c_walk *walk, struct c_frame *frame)
{
    for (int skipped = 0; walk->result == UNWIND_STEPPED; skipped++) {
        uint64_t address = unwind_frame_address(&walk->next);
        const volatile struct cached_rule *cached = cache_entry(address);
        struct cached_rule entry = {cached->key, cached->function, cached->names, cached->steps};
        uint32_t module = (uint32_t)entry.names;
        if (skipped == MAX_SKIPPED_FRAMES) {
            walk->result = UNWIND_LOST;
        } else if (entry.key == key_of(address, &entry) && is_still_loaded(walk, module)) {
            walk->result = step_by_cached_rule(walk, entry.steps);
            *frame = (struct c_frame){address, entry.function, (uint32_t)(entry.names >> 32)};
            if (module != OWN_CODE)
                return true;
        } else if (step_slowly(walk, address, frame)) {
            return true;
        }
    }
    return false;
}
