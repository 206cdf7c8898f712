#include "maps/allocator.h"

#include <string.h>

#include "base/log.h"
#include "base/sentences.h"

#define NEWEST_GLIBC "2.43"
#define FIRST_GLIBC_WITH_LARGE_TCACHE "2.42"
#define READABLE "glibc 2.23 to " NEWEST_GLIBC " and jemalloc 5"
#define MIN_CACHED_BYTES (1U << 20)

struct family {
    const char *name;
    const char *symbol;  /* which no other allocator's module defines */
    const char *version; /* a pattern that captures it from the module's read-only data, or NULL */
    bool (*read)(const struct malloc_search *search, const char *version, GPtrArray *warnings);
};

static bool read_glibc(const struct malloc_search *search, const char *version, GPtrArray *warnings)
{
    if (!glibc_read_arenas(search))
        return false;
    /* The arenas' shape has been confirmed, but a release can also change what a chunk means. */
    if (version && strverscmp(version, NEWEST_GLIBC) > 0) {
        search->usage->approximate = true;
        sentences_add(warnings,
                      "glibc %s is newer than memprof knows, so the "
                      "figures of malloc may be wrong; it knows %s",
                      version, READABLE);
    }
    uint64_t cached = !version || strverscmp(version, FIRST_GLIBC_WITH_LARGE_TCACHE) >= 0
                          ? glibc_large_cached_bytes(search)
                          : 0;
    if (cached >= MIN_CACHED_BYTES)
        sentences_add(warnings,
                      "%.1f MiB of what malloc has in use is large blocks that "
                      "were freed; threads keep them for reuse, because "
                      "GLIBC_TUNABLES raises glibc.malloc.tcache_max",
                      (double)cached / (1U << 20));
    return true;
}

static bool read_jemalloc(const struct malloc_search *search, const char *version,
                          GPtrArray *warnings G_GNUC_UNUSED)
{
    /* A build from a source archive without its VERSION file calls itself 0.0.0. */
    bool may_be_5 = !version || g_str_has_prefix(version, "5.") || g_str_equal(version, "0.0.0");
    return may_be_5 && jemalloc_read_arenas(search);
}

static const struct family families[] = {
    {"glibc", "gnu_get_libc_version", " release version (\\d{1,3}\\.\\d{1,3})", read_glibc},
    {"jemalloc", "mallctl", "(?<![\\d.])(\\d{1,3}\\.\\d{1,3}\\.\\d{1,3})-\\d+-g[0-9a-f]{40}",
     read_jemalloc},
    {"musl", "__dls3", NULL, NULL},
    {"tcmalloc", "tc_malloc", NULL, NULL},              /* gperftools' */
    {"tcmalloc", "TCMallocInternalMalloc", NULL, NULL}, /* Google's */
    {"mimalloc", "mi_malloc", NULL, NULL},
};

static const struct family *family_of(const struct opened_module *module)
{
    struct elf_symbol symbol;
    for (size_t i = 0; module && i < G_N_ELEMENTS(families); i++) {
        if (elf_image_find_symbol(module->image, families[i].symbol, &symbol))
            return &families[i];
    }
    return NULL;
}

static char *find_version(const struct elf_image *image, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    size_t count;
    const struct elf_segment *segments = elf_image_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!segments[i].writable && segments[i].file_size &&
            g_regex_match_full(regex, (const char *)segments[i].bytes,
                               (gssize)segments[i].file_size, 0, 0, &match, NULL))
            return g_match_info_fetch(match, 1);
    }
    return NULL;
}

void allocator_read(const struct malloc_search *search, GPtrArray *warnings)
{
    const struct opened_module *module = search->allocator;
    const struct family *family = family_of(module);
    g_autofree char *version =
        family && family->version ? find_version(module->image, family->version) : NULL;
    g_autofree char *name =
        family ? g_strjoin(" ", family->name, version, NULL) : g_strdup("an unknown allocator");
    const char *path = module ? module->path : "this program";
    if (family && family->read && family->read(search, version, warnings))
        search->usage->allocator = family->name;
    else
        sentences_add(warnings,
                      "memprof cannot read the malloc of %s (%s), so most of its "
                      "memory counts as other; it knows %s",
                      name, path, READABLE);
    log_debug("malloc() is that of %s in %s; %u arenas were found", name, path,
              search->usage->arenas->len);
}
