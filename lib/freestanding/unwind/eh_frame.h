/*
 * Parses .eh_frame and its index, .eh_frame_hdr. Each function has a frame description entry (FDE),
 * which points to a common information entry (CIE). The tables are untrusted.
 */
#pragma once

#include "base/cursor.h"

/* A segment that holds the tables: `size` bytes, which the module has at `address`. */
struct unwind_tables {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t size;
    uint64_t header; /* the address of .eh_frame_hdr */
};

/* An FDE, with what its CIE adds. */
struct fde {
    uint64_t start; /* of the code that it describes */
    uint64_t size;
    uint64_t code_factor;
    uint64_t data_factor;
    uint64_t return_register;
    bool is_signal_frame;
    bool has_personality;
    struct cursor initial_instructions;
    struct cursor instructions;
};

/* Whether .eh_frame_hdr has a table that eh_frame_search() can use. */
bool eh_frame_has_index(const struct unwind_tables *tables);
/* The address of the FDE whose code starts nearest at or below `address`, or 0. */
uint64_t eh_frame_search(const struct unwind_tables *tables, uint64_t address);
/* What follows the length of a CIE or FDE. Empty for the terminator and for a damaged length. */
struct cursor eh_frame_entry(const struct unwind_tables *tables, uint64_t address);
/* False if the entry at `address` is a CIE, or is damaged. */
bool eh_frame_read_fde(const struct unwind_tables *tables, uint64_t address, struct fde *fde);

/* Operands of call frame information (CFI). They are out of line to keep the agent small. */
uint64_t cfi_uint(struct cursor *cursor, size_t size);
uint64_t cfi_uleb128(struct cursor *cursor);
uint64_t cfi_sleb128(struct cursor *cursor); /* in two's complement */
struct cursor cfi_block(struct cursor *cursor, uint64_t size);
