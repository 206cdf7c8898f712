#include "agent/native/modules.h"

#include "agent/core/tables.h"
#include "freestanding/bytes.h"

/* struct dl_find_object, and the start of struct link_map. */
struct found_object {
    uint64_t flags;
    uint64_t start;
    uint64_t end;
    const struct {
        uint64_t bias;
        const char *path;
    } * link;
    uint64_t rest[8];
};

static uint64_t time_since_boot(void)
{
    enum {
        BOOTTIME = 7
    };
    uint64_t time[2] = {0, 1};
    uint64_t function = TRACING.clock_gettime;
    if (function)
        ((int (*)(int, uint64_t *))function)(BOOTTIME, time);
    return time[0] * 1000000000 + time[1];
}

static uint32_t modules_used(void)
{
    return ATOMIC_LOAD(native_header()->modules_used) & (NATIVE.modules.capacity - 1);
}

/* All zeros if the module is gone, or its record is unfinished or damaged. */
static struct native_module_key copy_key(uint32_t index)
{
    const volatile struct native_module *module = native_module_at(index);
    struct native_module_key key = module->key;
    if (module->unloaded_at || key.seal != native_module_seal(&key, control.native.secret))
        return (struct native_module_key){0};
    return key;
}

static struct module_place place_of(const struct native_module_key *key)
{
    return (struct module_place){key->bias, key->headers, key->header_count};
}

/* Another build can take the same addresses, and even have segments of the same sizes. */
static bool is_in_place(const struct native_module_key *key)
{
    struct memory_reader reader = own_memory_reader();
    struct memory_range build_id = {key->build_id_address, key->build_id_size};
    return key->header_count && key->header_count <= NATIVE_MAX_HEADERS &&
           is_readable(key->headers, key->header_count * sizeof(Elf64_Phdr)) &&
           module_headers_hash(&reader, place_of(key)) == key->headers_hash &&
           (!build_id.start || module_build_id_hash(&reader, build_id) == key->build_id_hash);
}

bool native_module_check(uint32_t index)
{
    struct native_module_key key = copy_key(index);
    if (!key.header_count)
        return false;
    if (is_in_place(&key))
        return true;
    native_module_at(index)->unloaded_at = time_since_boot();
    return false;
}

uint32_t native_module_note(struct module_place place, const char *path)
{
    for (uint32_t index = modules_used(); index; index--) {
        if (native_module_at(index)->bias == place.bias && native_module_check(index))
            return index;
    }
    /* The vDSO has no file, and calls nothing. */
    if (!path || (path[0] == 'l' && text_equal(path, "linux-vdso.so.1")))
        return 0;
    uint32_t index =
        take_units(&native_header()->modules_used, 1, (uint32_t)NATIVE.modules.capacity);
    if (!index) {
        native_header()->modules_lost = true;
        return 0;
    }
    struct native_module *module = native_module_at(index);
    for (uint32_t at = 0; at < NATIVE_PATH_SIZE - 1 && path[at]; at++)
        module->path[at] = path[at];
    module->loaded_at = time_since_boot();
    struct memory_reader reader = own_memory_reader();
    return native_module_fill(&reader, place, control.native.secret, module) ? index : 0;
}

/* For a constructor, which runs before any dlsym(). _dl_find_object() takes no lock. */
static uint32_t ask_loader(uint64_t address)
{
    struct found_object found;
    uint64_t function = control.native.find_object;
    if (!function || ((int (*)(uint64_t, void *))function)(address, &found) != 0 ||
        !is_readable(found.start, sizeof(Elf64_Ehdr)))
        return 0;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)found.start;
    if (!bytes_equal((const char *)header->e_ident, ELFMAG, SELFMAG) ||
        header->e_phnum > NATIVE_MAX_HEADERS ||
        !is_readable(found.start + header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return 0;
    return native_module_note(
        (struct module_place){found.link->bias, found.start + header->e_phoff, header->e_phnum},
        found.link->path);
}

uint32_t native_module_find(uint64_t address, struct unwind_tables *tables)
{
    uint32_t index = modules_used();
    while (index && !(address >= native_module_at(index)->start &&
                      address < native_module_at(index)->end && native_module_check(index)))
        index--;
    if (!index)
        index = ask_loader(address);
    struct native_module_key key = copy_key(index);
    struct memory_reader reader = own_memory_reader();
    if (!index || !is_in_place(&key))
        return 0;
    uint64_t header = module_layout_read(&reader, place_of(&key)).eh_frame_header;
    struct memory_range segment = module_segment_around(&reader, place_of(&key), header);
    *tables =
        (struct unwind_tables){(const uint8_t *)segment.start, segment.start, segment.size, header};
    return index;
}

/* It runs inside dl_iterate_phdr(), whose lock keeps the loader from unmapping a module. */
static int check_all(void *first, size_t size, void *unused)
{
    (void)first, (void)size, (void)unused;
    for (uint32_t index = modules_used(); index; index--)
        native_module_check(index);
    return 1;
}

void native_on_dlclose(struct hooked_call *call)
{
    if (call_original(call) && TRACING.dl_iterate_phdr)
        ((int (*)(__typeof__(check_all) *, void *))TRACING.dl_iterate_phdr)(check_all, NULL);
}
