/* Edits a glibc arena with one free chunk, and a jemalloc leaf with one slab. */
#include "../support.h"
#include "debuginfo/elf_private.h"
#include "maps/malloc_usage.h"

enum {
    DATA = 0x1000,
    ARENA = DATA + 16,
    BINS = 12, /* in words */
    ROOT = DATA + 0xf00,
    CHUNK = 0x2000,
    TOP = 0x2100,
    EXTENT = 0x3000,
    SLAB = 0x4000,
    LEAF = 0x10000,
    END = LEAF + (2 << 20),
};

static uint64_t in_use_by(bool (*read)(const struct malloc_search *), const struct process *process)
{
    struct elf_segment data = {
        .address = DATA, .memory_size = 4096, .file_size = 4096, .writable = true};
    g_autofree struct elf_image *image = g_new0(struct elf_image, 1);
    image->segments = &data;
    image->segment_count = 1;
    g_autoptr(GArray) maps = maps_parse("2000-3000 rw-p 0 0:0 0 [heap]\n3000-5000 rw-p 0 0:0 0 \n"
                                        "10000-210000 rw-p 0 0:0 0 \n");
    g_autoptr(GArray) arenas = g_array_new(FALSE, FALSE, sizeof(struct malloc_arena));
    SCOPED(claims) claims = claims_create();
    SCOPED(page_map) pages = page_map_open(process);
    read(&(struct malloc_search){process, maps, &(struct opened_module){.image = image}, claims,
                                 &(struct malloc_usage){.arenas = arenas}, pages, false});
    uint64_t in_use = 0;
    for (guint i = 0; i < arenas->len; i++) {
        const struct malloc_arena *arena = &g_array_index(arenas, struct malloc_arena, i);
        require(arena->in_use <= arena->held);
        in_use += arena->in_use;
    }
    return in_use;
}

/* `state` is where malloc_state starts, which says whether it has the fast bins. */
static void edit_and_read(uint64_t state, const uint8_t *data, size_t size)
{
    uint64_t arena[BINS + 254 + 7] = {[10] = TOP, [BINS + 256] = state, [BINS + 259] = 4096};
    for (uint64_t word = BINS; word < BINS + 254; word++)
        arena[word] = ARENA + (word / 2 * 2 - 2) * 8;
    uint64_t chunk[] = {0, 0x41, arena[BINS], arena[BINS]};
    arena[BINS] = arena[BINS + 1] = CHUNK;
    uint64_t top[] = {0, 0xf01};
    uint64_t root = LEAF;
    uint64_t entry = 2ULL << 48 | EXTENT | 1;
    uint64_t extent[] = {2 << 20 | 28ULL << 28, SLAB, 4096};

    struct part parts[] = {PART(ARENA, arena),   PART(CHUNK, chunk),
                           PART(TOP, top),       PART(ROOT, root),
                           PART(EXTENT, extent), PART(LEAF + SLAB / 4096 * 8, entry)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), END);
    uint64_t glibc = in_use_by(glibc_read_arenas, process);
    uint64_t jemalloc = in_use_by(jemalloc_read_arenas, process);
    require(size > 0 || (glibc == 0xc0 && jemalloc == 100 * 32));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    edit_and_read(DATA, data, size);
    edit_and_read(ARENA + 9 * 8, data, size);
    return 0;
}
