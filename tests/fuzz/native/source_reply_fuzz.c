/* The child that reads DWARF may have been subverted, so its reply can be any bytes. */
#include <string.h>

#include "../support.h"
#include "debuginfo/isolate.h"
#include "debuginfo/source_lookup.h"

/* No error, and one place: where its symbol starts, and one frame with a name and a line. */
static const uint32_t sound_reply[] = {0, 8, 0, 1, 1, 4, 0x6e69616d, 1, 12};
static uint32_t reply[G_N_ELEMENTS(sound_reply)];

struct error *__wrap_isolate_run(const struct isolated_job *job, void *result);

struct error *__wrap_isolate_run(const struct isolated_job *job, void *result)
{
    memcpy(result, reply, MIN(sizeof(reply), job->result_size));
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memcpy(reply, sound_reply, sizeof(reply));
    struct part parts[] = {PART(0, reply)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    g_autoptr(GArray) places = source_places_create(&(uint64_t){9}, 1);
    error_destroy(source_lookup(&(struct source_files){0}, places));
    const GArray *frames = g_array_index(places, struct source_place, 0).frames;
    require(frames->len > 0);
    require(size > 0 ||
            g_strcmp0(g_array_index(frames, struct source_frame, 0).function, "main") == 0);
    return 0;
}
