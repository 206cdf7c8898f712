#include "render/figures.h"

#include <glib.h>
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"

G_GNUC_PRINTF(1, 2) static struct figure figure_printf(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(figure.text, sizeof(figure.text), format, arguments);
    va_end(arguments);
    return figure;
}

struct figure figure_estimate(uint64_t count, bool estimated)
{
    struct figure figure = {0};
    char *end = figure.text;
    for (int digits = 0; digits == 0 || count > 0; digits++, count /= 10) {
        if (digits > 0 && digits % 3 == 0)
            *end++ = ',';
        *end++ = (char)('0' + count % 10);
    }
    if (estimated)
        *end = '~';
    g_strreverse(figure.text);
    return figure;
}

struct figure figure_count(uint64_t count)
{
    return figure_estimate(count, false);
}

struct figure figure_unknown(void)
{
    return (struct figure){"-"};
}

struct figure figure_children(uint64_t count)
{
    return figure_printf("%s child%s", figure_count(count).text, count == 1 ? "" : "ren");
}

struct figure figure_bytes(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return figure_printf("%" PRIu64 " B", bytes);
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1023.95; size /= 1024)
        unit++;
    return figure_printf("%.1f %s", size, units[unit]);
}

struct figure figure_size(uint64_t bytes, bool estimated)
{
    return figure_printf("%s%s", estimated ? "~" : "", figure_bytes(bytes).text);
}

struct figure figure_duration(uint64_t nanoseconds)
{
    uint64_t seconds = nanoseconds / SECONDS(1);
    if (nanoseconds >= MILLISECONDS(1) && seconds == 0)
        return figure_printf("%" PRIu64 " ms", nanoseconds / MILLISECONDS(1));
    if (seconds < 120)
        return figure_printf("%.1f s", (double)nanoseconds / 1e9);
    if (seconds < 3600)
        return figure_printf("%" PRIu64 "m %02" PRIu64 "s", seconds / 60, seconds % 60);
    return figure_printf("%" PRIu64 "h %02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    if (part > 0 && percent < 0.1)
        return figure_printf("under 0.1%%");
    return figure_printf("%.1f%%", percent);
}

struct figure figure_date(uint64_t unix_nanoseconds)
{
    struct figure figure = {0};
    time_t seconds = (time_t)(unix_nanoseconds / SECONDS(1));
    struct tm date;
    if (gmtime_r(&seconds, &date))
        strftime(figure.text, sizeof(figure.text), "%Y-%m-%dT%H:%M:%SZ", &date);
    return figure;
}

struct figure figure_address(uint64_t address)
{
    return figure_printf("0x%" PRIx64, address);
}

struct figure figure_signed(int64_t change, struct figure size, bool estimated)
{
    const char *sign = change > 0 ? "+" : change < 0 ? "-" : "";
    return figure_printf("%s%s%s", estimated ? "~" : "", sign, size.text);
}
