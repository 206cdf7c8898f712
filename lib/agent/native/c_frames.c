#include "agent/native/c_frames.h"

#include "agent/native/modules.h"
#include "agent/tables.h"

#define PAGE 4096U
#define LARGEST_STACK (1ULL << 30)
#define MOST_PASSED_OVER 256
#define OWN_CODE UINT32_MAX

/* Placed by the linker script. */
extern const uint8_t unwind_header[], unwind_end[];

/* What is known about one return address. */
struct known_place {
    uint64_t pc;
    uint32_t module; /* or OWN_CODE */
    uint32_t frame;
    struct unwind_rule rule;
};

/* Threads write these with no lock, so a copy counts only if it adds up. */
union cached_place {
    struct {
        struct known_place place;
        uint64_t sum;
    };
    uint64_t words[NATIVE_RULE_SIZE / sizeof(uint64_t)];
};

_Static_assert(sizeof(union cached_place) == NATIVE_RULE_SIZE &&
                   offsetof(union cached_place, sum) == NATIVE_RULE_SIZE - sizeof(uint64_t),
               "the host reserves this much, and the sum comes last");

/* A page of this thread's own stack, once readable, stays so. */
static bool read_stack(struct unwind_memory *memory, uint64_t address, uint64_t *word)
{
    struct c_walk *walk = (struct c_walk *)memory;
    if (address - walk->stack_start > LARGEST_STACK || address % sizeof(*word))
        return false;
    if (address / PAGE != walk->readable_page && !is_readable(address, sizeof(*word)))
        return false;
    walk->readable_page = address / PAGE;
    *word = word_at(address);
    return true;
}

static bool read_code(struct unwind_memory *memory, uint64_t address, uint64_t *word)
{
    (void)memory;
    if (!is_readable(address / 8 * 8, 2 * sizeof(*word)))
        return false;
    __builtin_memcpy(word, (const void *)address, sizeof(*word));
    return true;
}

void c_walk_begin(struct c_walk *walk, struct unwind_frame innermost)
{
    *walk = (struct c_walk){.memory = {read_stack, read_code, VM.image_start, VM.image_end, control.native.program_entry},
                            .next = innermost,
                            .stack_start = innermost.sp,
                            .readable_page = innermost.sp / PAGE};
}

static bool is_still_loaded(struct c_walk *walk, uint32_t module)
{
    for (uint32_t i = 0; i < MODULES_REMEMBERED; i++) {
        if (walk->checked[i] == module)
            return true;
    }
    struct module_parts parts;
    if (module != OWN_CODE && !native_module_check(module, &parts))
        return false;
    walk->checked[walk->checked_count++ % MODULES_REMEMBERED] = module;
    return true;
}

static uint64_t sum_of(const union cached_place *cached)
{
    uint64_t sum = 1;
    for (size_t i = 0; i + 1 < sizeof(cached->words) / sizeof(uint64_t); i++)
        sum += cached->words[i] * (0x9e3779b97f4a7c15U + i * 0x2545f4914f6cdd1eU);
    return sum;
}

static uint64_t area_offset(uint64_t address)
{
    return address - (uint64_t)&control;
}

/* False for code that is in no module. */
static NOINLINE bool describe_place(uint64_t address, struct known_place *place)
{
    struct module_parts parts;
    if (area_offset(address) < AREA_SIZE) {
        place->module = OWN_CODE;
        parts.tables =
            (struct unwind_tables){unwind_header, (uint64_t)unwind_header,
                                   (uint64_t)(unwind_end - unwind_header), (uint64_t)unwind_header};
    } else {
        place->module = native_module_find(address, &parts);
        if (!place->module)
            return false;
        uint64_t offset = address + 1 - native_module_at(place->module)->bias;
        place->frame = intern_frame(&(struct agent_frame){
            .flags = FRAME_NATIVE, .file = place->module, .line = (int32_t)offset});
    }
    unwind_rule_find(&parts.tables, address, &place->rule);
    return true;
}

static bool find_place(struct c_walk *walk, uint64_t address, union cached_place *copy)
{
    volatile uint64_t *cached =
        ((union cached_place *)NATIVE.rules.start)[hash_mix(address) & (NATIVE.rules.capacity - 1)]
            .words;
    for (size_t i = 0; i < sizeof(copy->words) / sizeof(uint64_t); i++)
        copy->words[i] = cached[i];
    if (copy->place.pc == address && copy->sum == sum_of(copy) &&
        is_still_loaded(walk, copy->place.module))
        return true;

    *copy = (union cached_place){.words = {address}};
    if (!describe_place(address, &copy->place))
        return false;
    copy->sum = sum_of(copy);
    for (size_t i = 0; i < sizeof(copy->words) / sizeof(uint64_t); i++)
        cached[i] = copy->words[i];
    return true;
}

bool c_walk_next(struct c_walk *walk, struct c_frame *frame)
{
    for (int passed = 0; walk->result == UNWIND_STEPPED; passed++) {
        uint64_t address = unwind_frame_address(&walk->next);
        union cached_place found;
        if (passed == MOST_PASSED_OVER) {
            walk->result = UNWIND_LOST;
        } else if (area_offset(address) < AREA_CODE) {
            walk->result = unwind_stub(&walk->memory, &walk->next);
        } else if (!find_place(walk, address, &found)) {
            walk->result = unwind_jit_code(&walk->memory, &walk->next);
        } else {
            const struct unwind_rule *rule = &found.place.rule;
            walk->result = rule->function ? unwind_by_rule(&walk->memory, rule, &walk->next)
                                          : unwind_by_frame_pointer(&walk->memory, &walk->next);
            *frame = (struct c_frame){address, rule->function, found.place.frame};
            if (found.place.module != OWN_CODE)
                return true;
        }
    }
    return false;
}
