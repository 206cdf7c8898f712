/* Reads Ruby 1.8's objects, tables and names from outside. Nothing that it reads is trusted. */
#pragma once

#include "abi/vm.h"
#include "process/process.h"

struct ruby18_reader {
    const struct process *process;
    uint64_t names_by_id; /* the table */
    uint32_t user_shift;
    GHashTable *names;
};

struct ruby18_reader *ruby18_reader_create(const struct process *process,
                                           const struct ruby18_description *variables);
void ruby18_reader_destroy(struct ruby18_reader *reader);
DEFINE_SCOPED(ruby18_reader)

struct ruby18_entry {
    uint64_t key;
    uint64_t value;
};

/* The struct ruby18_entry of an st_table, which may be 0. Adds its bytes to `size`, unless NULL. */
GArray *ruby18_read_table(const struct ruby18_reader *reader, uint64_t address, uint64_t *size);
/* A C string, cut if it is very long, or NULL. The caller frees it. */
char *ruby18_read_text(const struct ruby18_reader *reader, uint64_t address);
/* Lasts as long as the reader. NULL if the ID has none. */
const char *ruby18_id_name(struct ruby18_reader *reader, uint64_t id);
/* The constant path of a class or module, or NULL. The caller frees it. */
char *ruby18_module_path(struct ruby18_reader *reader, VALUE module);
/* The name in brackets for an object of this type that has no class. */
const char *ruby18_kind_name(uint32_t kind);
/* The class as a report names it. The caller frees it. */
char *ruby18_class_name(struct ruby18_reader *reader, VALUE object);
