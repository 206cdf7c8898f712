#include "inject/remote_reader.h"

#include <string.h>

#include "base/log.h"
#include "port.h"
#include "process/memory.h"

#define MAX_CACHED_PAGES 8192

static const uint8_t *page_at(const struct remote_reader *remote, uint64_t address)
{
    uint8_t *known = g_hash_table_lookup(remote->pages, (void *)address);
    if (known)
        return known;
    g_autofree uint8_t *page = g_malloc(PAGE_BYTES);
    if (!process_read_unpatched(remote->process, address, page, PAGE_BYTES))
        return NULL;
    if (g_hash_table_size(remote->pages) >= MAX_CACHED_PAGES)
        g_hash_table_remove_all(remote->pages);
    g_hash_table_insert(remote->pages, (void *)address, page);
    return g_steal_pointer(&page);
}

static bool read_cached(void *remote, uint64_t address, void *buffer, size_t size)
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
    *remote = (struct remote_reader){{{read_cached, remote}, each_module},
                                     process,
                                     g_array_new(FALSE, FALSE, sizeof(struct linked_module)),
                                     g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    const struct memory_reader *memory = &remote->reader.memory;
    for (guint i = 0; i < modules->len; i++) {
        const struct module *module = &g_array_index(modules, struct module, i);
        struct module_place place = module_place_read(memory, module->header, module->bias);
        struct linked_module linked;
        if (linked_module_read(memory, module_layout_read(memory, place), &linked))
            g_array_append_val(remote->modules, linked);
        else
            log_debug("%s has no readable dynamic symbols, so no import of it is hooked",
                      module->path);
    }
    return remote;
}

void remote_reader_destroy(struct remote_reader *remote)
{
    g_array_unref(remote->modules);
    g_hash_table_unref(remote->pages);
    g_free(remote);
}
