#include "freestanding/elf/trampolines.h"

#include "code_arch.h"
#include "port.h"

_Static_assert(offsetof(struct trampoline, stub) == 16, "its code relies on this");

/* Moves to the next place in the slack, and reads it. */
static bool next_place(const struct memory_reader *memory, struct memory_range code,
                       uint64_t *place, struct trampoline *present)
{
    uint64_t end = code.start + code.size;
    *place = *place ? *place + sizeof(*present) : end + -end % sizeof(uint64_t);
    return *place + sizeof(*present) <= end + -end % PAGE_BYTES &&
           MEMORY_READ(memory, *place, *present);
}

uint64_t trampoline_place(const struct memory_reader *memory, const struct call_site *site)
{
    struct trampoline present;
    for (uint64_t place = 0; next_place(memory, site->code, &place, &present);) {
        /* Other injectors use slack too, so anything but zeros may be live code. */
        if (present.code != ARCH_TRAMPOLINE_CODE)
            return present.code || present.operand || present.distance || present.stub ? 0 : place;
        if (site->code.start + present.operand == site->operand)
            return place;
    }
    return 0;
}

struct trampoline trampoline_for(const struct call_site *site, uint64_t stub)
{
    return (struct trampoline){ARCH_TRAMPOLINE_CODE, (uint32_t)(site->operand - site->code.start),
                               site->distance, stub};
}

bool trampolines_next_in_use(const struct memory_reader *memory, uint64_t *place,
                             struct call_site *site)
{
    struct trampoline present;
    while (next_place(memory, site->code, place, &present) &&
           present.code == ARCH_TRAMPOLINE_CODE) {
        int32_t distance;
        site->operand = site->code.start + present.operand;
        site->distance = present.distance;
        if (present.operand + sizeof(distance) <= site->code.size &&
            MEMORY_READ(memory, site->operand, distance) &&
            distance == arch_distance(site->operand, *place))
            return true;
    }
    return false;
}
