/* Whatever decodes must give every report, and must be saved in a form that decodes again. */
#include <stdlib.h>
#include <string.h>

#include "profile/format.h"
#include "profile/profile_file.h"
#include "views/diff/diff.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Without the right size and checksum, no mutation would get past the header. */
static void seal(uint8_t *file, uint64_t size)
{
    if (size < HEADER_SIZE + CHECKSUM_SIZE)
        return;
    memcpy(file + HEADER_SIZE - sizeof(size), &size, sizeof(size));
    uint32_t checksum = format_checksum(0, file, size - CHECKSUM_SIZE);
    memcpy(file + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
}

static FILE *sink(void)
{
    static FILE *file;
    if (!file)
        file = fopen("/dev/null", "w");
    return file;
}

static void write_report(const struct profile *profile, const struct report_options *options)
{
    if (!succeeded(report_check(profile, options)))
        return;
    if (!succeeded(report_write(profile, options, sink())))
        abort();
    g_free(report_caveat(profile, options));
}

/* Each input gets one grouping and one order, or it would take too long. */
static struct report_options options_for(uint32_t choice)
{
    return (struct report_options){.by = choice % (BY_STACK + 1),
                                   .sort = (choice >> 8) % SORT_COUNT,
                                   .by_given = choice >> 31};
}

static void write_every_format(const struct profile *profile, uint32_t choice)
{
    struct report_options options = options_for(choice);
    for (options.format = FORMAT_TEXT; options.format <= FORMAT_STATS; options.format++)
        write_report(profile, &options);
    options.by = BY_SITE;
    options.native = (choice >> 16) % 4 == 0;
    for (; options.format <= FORMAT_FOLDED; options.format++)
        write_report(profile, &options);
}

static void write_diff(const struct profile *before, const struct profile *after, uint32_t choice)
{
    struct report_options options = options_for(choice);
    options.format = (choice >> 16) % (FORMAT_JSON + 1);
    SCOPED(diff) diff = NULL;
    if (succeeded(diff_create(before, after, &options, &diff)) &&
        !succeeded(diff_write(diff, sink())))
        abort();
}

static void save_and_reload(const struct profile *profile)
{
    g_autoptr(GBytes) bytes = profile_encode(profile);
    SCOPED(profile) again = NULL;
    if (!succeeded(profile_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &again)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *file = g_memdup2(data, size);
    seal(file, size);
    SCOPED(profile) profile = NULL;
    if (!succeeded(profile_decode(file, size, &profile)))
        return 0;

    uint32_t choice = format_checksum(0, data, size);
    write_every_format(profile, choice);
    save_and_reload(profile);
    /* One process is reported by other code than several. */
    if (profile->processes->len > 1) {
        SCOPED(profile) first = profile_create();
        g_ptr_array_add(first->processes, g_ptr_array_steal_index(profile->processes, 0));
        write_every_format(first, choice);
        write_diff(first, profile, choice);
    }
    return 0;
}
