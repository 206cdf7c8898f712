/*
 * The bytes of an object, as ObjectSpace.memsize_of gives them, from its slot alone. That covers
 * Strings, Arrays, Hashes, Structs, Integers and plain objects. Any other type gets only its slot.
 */
#pragma once

#include "abi/vm.h"
#include "freestanding/memory_reader.h"

/* The words at the start of a slot that are looked at. Every slot has that many. */
#define SIZED_WORDS 5
#define SIZED_WORDS_WITH_TABLE 10 /* if the slot has room for an st_table */
#define SHAPES_CACHED 16

struct object_sizer {
    const struct object_traits *traits;
    struct memory_reader memory; /* it must survive any address */
    uint64_t shapes;             /* the VM's array of them, or 0 */
    struct {
        uint32_t id; /* plus one */
        uint32_t capacity;
    } cache[SHAPES_CACHED];
};

/* False if this Ruby's objects cannot be sized. */
bool object_sizer_init(struct object_sizer *sizer, const struct vm_description *vm,
                       struct memory_reader memory);

/*
 * What the object owns outside its slot. `slot` is the slot or a copy of its first words. An
 * object that is changing meanwhile gives 0 if its members make no sense together.
 */
uint64_t object_buffer_bytes(struct object_sizer *sizer, const uint64_t *slot, uint32_t slot_size);
/* The same for a String or an Array, which need nothing but their slot; 0 for any other type. */
uint64_t sequence_buffer_bytes(const struct object_traits *traits, const uint64_t *slot);
/* The address of a String's, an Array's or a Hash's contents if it owns that much, and else 0. */
uint64_t object_large_buffer(const struct object_sizer *sizer, const uint64_t *slot,
                             uint32_t slot_size, uint64_t min_bytes);

/* The array of shapes in the rb_vm_t of Ruby 3.2, or 0. */
uint64_t shapes_in_vm(const struct memory_reader *memory, uint64_t vm_struct);
