#include "views/report/formats/pprof_stream.h"

#include <string.h>
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define BLOCK_SIZE (64U << 10)

/* The numbers that tell one function, or one location, from another. */
struct key {
    uint32_t parts[3];
};

struct pprof_stream {
    struct catalog *catalog;
    const struct name *program;
    FILE *out;
    z_stream gzip;
    bool failed;
    uint64_t size;
    GByteArray *pending;
    /* Each maps a thing to its id, which counts from 1. */
    GHashTable *strings;
    GHashTable *mappings;
    GTree *functions;
    GTree *locations;
};

static void compress_pending(struct pprof_stream *stream, int flush)
{
    unsigned char block[BLOCK_SIZE];
    stream->gzip.next_in = stream->pending->data;
    stream->gzip.avail_in = stream->pending->len;
    do {
        stream->gzip.next_out = block;
        stream->gzip.avail_out = sizeof(block);
        stream->failed |= deflate(&stream->gzip, flush) == Z_STREAM_ERROR;
        fwrite_unlocked(block, 1, sizeof(block) - stream->gzip.avail_out, stream->out);
    } while (stream->gzip.avail_out == 0);
    g_byte_array_set_size(stream->pending, 0);
}

void pprof_put(struct pprof_stream *stream, const Pprof__Profile *piece)
{
    guint size = (guint)pprof__profile__get_packed_size(piece);
    stream->size += size;
    if (!stream->out)
        return;
    guint start = stream->pending->len;
    g_byte_array_set_size(stream->pending, start + size);
    pprof__profile__pack(piece, stream->pending->data + start);
    if (stream->pending->len >= BLOCK_SIZE)
        compress_pending(stream, Z_NO_FLUSH);
}

#define PUT_ONE(stream, list, item)                                                                \
    do {                                                                                           \
        Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                              \
        __typeof__(item) item_ = (item);                                                           \
        piece_.n_##list = 1;                                                                       \
        piece_.list = &item_;                                                                      \
        pprof_put(stream, &piece_);                                                                \
    } while (0)

void pprof_put_sample(struct pprof_stream *stream, Pprof__Sample *sample)
{
    PUT_ONE(stream, samples, sample);
}

static void put_string(struct pprof_stream *stream, const char *text)
{
    ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
    PUT_ONE(stream, strings, bytes);
}

/* Returns whether it is new. */
static bool number_name(GHashTable *ids, const struct name *name, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, name));
    if (*id)
        return false;
    *id = g_hash_table_size(ids) + 1;
    return g_hash_table_insert(ids, (void *)name, GUINT_TO_POINTER(*id));
}

static bool number_key(GTree *ids, struct key key, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_tree_lookup(ids, &key));
    if (*id)
        return false;
    *id = (uint32_t)g_tree_nnodes(ids) + 1;
    g_tree_insert(ids, g_memdup2(&key, sizeof(key)), GUINT_TO_POINTER(*id));
    return true;
}

uint32_t pprof_name(struct pprof_stream *stream, const struct name *name)
{
    uint32_t id = 0;
    if (*name->shown && number_name(stream->strings, name, &id))
        put_string(stream, name->shown);
    return id;
}

uint32_t pprof_text(struct pprof_stream *stream, const char *text)
{
    return pprof_name(stream, catalog_intern(stream->catalog, text));
}

/* Saying that it has names keeps pprof from looking for the file. */
static uint32_t mapping_id(struct pprof_stream *stream, const struct name *module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    if (number_name(stream->mappings, module, &mapping.id)) {
        mapping.file = pprof_name(stream, module);
        mapping.has_functions = mapping.has_files = mapping.has_lines = true;
        PUT_ONE(stream, mappings, &mapping);
    }
    return mapping.id;
}

/* With a system name, pprof would take a Ruby name for C++ and simplify it. */
static uint32_t function_id(struct pprof_stream *stream, const struct name *name,
                            const struct name *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = pprof_name(stream, name);
    function.file = file ? pprof_name(stream, file) : 0;
    if (number_key(stream->functions, (struct key){{function.name, function.file}}, &function.id))
        PUT_ONE(stream, functions, &function);
    return function.id;
}

uint32_t pprof_location(struct pprof_stream *stream, const struct pprof_place *place)
{
    Pprof__Line line = PPROF__LINE__INIT;
    line.function = function_id(stream, place->function, place->file);
    line.line = place->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.mapping = mapping_id(stream, place->module ? place->module : stream->program);
    location.address = place->address;
    location.n_lines = 1;
    location.lines = (Pprof__Line *[]){&line};
    struct key key = {{line.function, (uint32_t)place->line, location.mapping}};
    if (number_key(stream->locations, key, &location.id))
        PUT_ONE(stream, locations, &location);
    return location.id;
}

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return memcmp(a, b, sizeof(struct key));
}

struct pprof_stream *pprof_stream_create(struct catalog *catalog, const char *program, FILE *out)
{
    struct pprof_stream *stream = g_new0(struct pprof_stream, 1);
    stream->catalog = catalog;
    stream->program = catalog_intern(catalog, program);
    stream->out = out;
    stream->failed = deflateInit2(&stream->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
                                  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
    stream->pending = g_byte_array_new();
    stream->strings = g_hash_table_new(NULL, NULL);
    stream->mappings = g_hash_table_new(NULL, NULL);
    stream->functions = g_tree_new_full(compare_keys, NULL, g_free, NULL);
    stream->locations = g_tree_new_full(compare_keys, NULL, g_free, NULL);
    put_string(stream, "");
    mapping_id(stream, stream->program); /* pprof names the profile after its first mapping. */
    return stream;
}

struct error *pprof_stream_finish(struct pprof_stream *stream, uint64_t *size)
{
    *size = stream->size;
    if (stream->out)
        compress_pending(stream, Z_FINISH);
    bool failed = deflateEnd(&stream->gzip) != Z_OK || stream->failed;
    g_byte_array_unref(stream->pending);
    g_hash_table_unref(stream->strings);
    g_hash_table_unref(stream->mappings);
    g_tree_unref(stream->functions);
    g_tree_unref(stream->locations);
    g_free(stream);
    return failed ? error_create("cannot compress the profile") : NULL;
}
