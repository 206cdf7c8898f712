/* Whatever decodes must give every report, and must be saved in a form that decodes again. */
#include <stdlib.h>
#include <string.h>

#include "profile/format.h"
#include "profile/profile_file.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Without the right size and checksum, no mutation would get past the header. */
static void seal(uint8_t *file, uint64_t size)
{
    if (size < HEADER_SIZE + CHECKSUM_SIZE)
        return;
    memcpy(file + HEADER_SIZE - sizeof(size), &size, sizeof(size));
    uint32_t checksum = format_checksum(file, size - CHECKSUM_SIZE);
    memcpy(file + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
}

static void write_every_report(const struct profile *profile, enum report_sort sort)
{
    static FILE *sink;
    if (!sink)
        sink = fopen("/dev/null", "w");

    struct report_options options = {.sort = sort};
    for (options.format = FORMAT_TEXT; options.format <= FORMAT_STATS; options.format++) {
        for (options.by = BY_SITE; options.by <= BY_STACK; options.by++) {
            if (succeeded(report_check(profile, &options)) &&
                !succeeded(report_write(profile, &options, sink)))
                abort();
        }
    }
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

    const struct process_profile *first = profile->processes->pdata[0];
    write_every_report(profile, first->pid % 2 ? SORT_RETAINED : SORT_ALLOCATED);
    save_and_reload(profile);
    /* One process is reported by other code than several. */
    if (profile->processes->len > 1) {
        g_ptr_array_set_size(profile->processes, 1);
        write_every_report(profile, SORT_ALLOCATED);
    }
    return 0;
}
