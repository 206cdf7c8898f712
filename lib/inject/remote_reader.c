#include "inject/remote_reader.h"

#include <elf.h>
#include <string.h>

#include "arch.h"
#include "process/memory.h"

#define MAX_PAGES_KEPT 8192

static const uint8_t *page_at(const struct remote_reader *remote, uint64_t address)
{
    uint8_t *known = g_hash_table_lookup(remote->pages, (void *)address);
    if (known)
        return known;
    g_autofree uint8_t *page = g_malloc(PAGE_BYTES);
    if (!process_read_unpatched(remote->process, address, page, PAGE_BYTES))
        return NULL;
    if (g_hash_table_size(remote->pages) >= MAX_PAGES_KEPT)
        g_hash_table_remove_all(remote->pages);
    g_hash_table_insert(remote->pages, (void *)address, page);
    return g_steal_pointer(&page);
}

static bool peek(void *remote, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % PAGE_BYTES;
        const uint8_t *page = page_at(remote, address + done - offset);
        if (!page)
            return false;
        size_t part = MIN(size - done, PAGE_BYTES - offset);
        memcpy((uint8_t *)buffer + done, page + offset, part);
        done += part;
    }
    return true;
}

static void each_module(const struct link_map_reader *reader, linked_module_fn *visit,
                        void *context)
{
    const GArray *modules = ((const struct remote_reader *)reader)->modules;
    for (guint i = 0; i < modules->len; i++) {
        if (!visit(context, &g_array_index(modules, struct linked_module, i)))
            break;
    }
}

struct remote_reader *remote_reader_create(struct process *process, const GArray *modules)
{
    struct remote_reader *remote = g_new(struct remote_reader, 1);
    *remote = (struct remote_reader){{{peek, remote}, each_module},
                                     process,
                                     g_array_new(FALSE, FALSE, sizeof(struct linked_module)),
                                     g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (guint i = 0; i < modules->len; i++) {
        const struct module *module = &g_array_index(modules, struct module, i);
        Elf64_Ehdr header;
        struct linked_module linked;
        if (peek(remote, module->header, &header, sizeof(header)) &&
            linked_module_read(&remote->reader.memory, module->bias,
                               module->header + header.e_phoff,
                               MIN(header.e_phnum, MAX_PROGRAM_HEADERS), &linked))
            g_array_append_val(remote->modules, linked);
    }
    return remote;
}

void remote_reader_destroy(struct remote_reader *remote)
{
    g_array_unref(remote->modules);
    g_hash_table_unref(remote->pages);
    g_free(remote);
}
