#include "profile/sniff.h"

#include <string.h>

#include "profile/format.h"

#define A_REPORT                                                                                   \
    "it is a report, which cannot be read back; `memprof list` shows the saved profiles"
#define COPY_AGAIN "copy the file again with scp, `docker cp` or `kubectl cp`"
#define RECODED "it was copied as text, which changed its bytes; " COPY_AGAIN

static const struct {
    const char *start;
    const char *meaning;
} beginnings[] = {
    {"\x1f\x8b", "it is compressed; if it holds a profile and not pprof's format, gunzip it first"},
    {"\x28\xb5\x2f\xfd", "it is compressed; unpack it with unzstd first"},
    {"\xfd"
     "7zXZ",
     "it is compressed; unpack it with unxz first"},
    {"PK\x03\x04", "it is a zip archive; unzip it first"},
    {"iU1FTVBST0", "it is in base64; decode it with `base64 -d` first"},
    {"\xff\xfe", RECODED},
    {"\xef\xbb\xbf", RECODED},
    {"\xef\xbf\xbd"
     "MEMPROF",
     RECODED},
    {"\xc2\x89"
     "MEMPROF",
     RECODED},
    {"memprof: 1", A_REPORT},
    {"{\n  \"memprof\"", A_REPORT},
    {"{\n  \"$schema\"", A_REPORT},
    {"<!DOCTYPE html>", A_REPORT},
    {"Process    ", A_REPORT},
    {"{\"type\":\"", "it is a heap dump, which `memprof leaks` and `memprof why` read"},
    {"{\"address\":", "it is a heap dump, which `memprof leaks` and `memprof why` read"},
};

static const char *meaning_of(const GString *start)
{
    for (size_t i = 0; i < G_N_ELEMENTS(beginnings); i++) {
        if (g_str_has_prefix(start->str, beginnings[i].start))
            return beginnings[i].meaning;
    }
    const char *magic = memmem(start->str, start->len, FORMAT_MAGIC, MAGIC_SIZE);
    if (magic && magic > start->str)
        return "other output comes before the profile in it; " COPY_AGAIN;
    return NULL;
}

struct error *profile_sniff(const GString *start)
{
    const char *meaning = meaning_of(start);
    return meaning ? error_create("not a memprof profile: %s", meaning) : NULL;
}

bool restore_line_feeds(GString *contents)
{
    size_t kept = 0, size = contents->len;
    for (size_t i = 0; i < size; i++) {
        if (contents->str[i] != '\r' || contents->str[i + 1] != '\n')
            contents->str[kept++] = contents->str[i];
    }
    g_string_truncate(contents, kept);
    return kept < size;
}
