#include "recording/rss_log.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "recording/store.h"

/* Readings come at uneven times, so this leaves room for a point in every second. */
#define USUAL_INTERVAL MILLISECONDS(800)
#define LEAP_INTERVAL MILLISECONDS(50)
#define LEAP_PART 16
#define RECENT_POINTS 1024 /* that thinning leaves alone */
#define THINNED_SPANS 512

struct rss_log {
    char *path;
    int fd;
    GArray *points;
    guint saved;              /* how many of them the file has */
    struct rss_point latest;  /* reading */
    struct rss_point highest; /* since the last point */
};

static struct rss_point point_at(const GArray *points, guint index)
{
    return g_array_index(points, struct rss_point, index);
}

struct rss_log *rss_log_create(uint64_t id)
{
    struct rss_log *log = g_new0(struct rss_log, 1);
    log->path = store_path(id, STORE_RSS);
    /* A watch that takes a recording over goes on with its log. */
    log->points = rss_log_load(id);
    log->fd = open(log->path,
                   O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (log->points ? 0 : O_CREAT | O_EXCL), 0600);
    if (log->fd < 0)
        log_if_error(error_from_errno("cannot create %s", log->path), "logging the RSS");
    if (!log->points)
        log->points = g_array_new(FALSE, FALSE, sizeof(struct rss_point));
    log->saved = log->points->len;
    return log;
}

void rss_log_destroy(struct rss_log *log)
{
    fd_close(&log->fd);
    g_array_unref(log->points);
    g_free(log->path);
    g_free(log);
}

/* Keeps the first point, and the lowest and the highest in each of some equal spans of time. */
static void thin_out(GArray *points)
{
    struct rss_point *all = (void *)points->data;
    guint old = points->len - RECENT_POINTS, kept = 1;
    uint64_t span = (all[old].at - all[0].at) / THINNED_SPANS + 1;
    for (guint first = 1, end = 1; first < old; first = end) {
        guint low = first, high = first;
        uint64_t span_end = all[first].at + span - (all[first].at - all[0].at) % span;
        for (; end < old && all[end].at < span_end; end++) {
            low = all[end].rss_bytes < all[low].rss_bytes ? end : low;
            high = all[end].rss_bytes > all[high].rss_bytes ? end : high;
        }
        all[kept++] = all[MIN(low, high)];
        if (low != high)
            all[kept++] = all[MAX(low, high)];
    }
    g_array_remove_range(points, kept, old - kept);
}

/* What a full disk refuses is tried again with the next point. */
static void save(struct rss_log *log)
{
    const size_t unit = sizeof(struct rss_point);
    const GArray *points = log->points;
    if (log->fd < 0)
        return;
    if (log->saved != G_MAXUINT) {
        if (file_pwrite(log->fd, log->saved * unit, points->data + log->saved * unit,
                        (points->len - log->saved) * unit))
            log->saved = points->len;
    } else if (succeeded(file_replace(log->path, points->data, points->len * unit))) {
        close(log->fd);
        log->fd = open(log->path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
        log->saved = points->len;
    }
}

static void keep(struct rss_log *log, struct rss_point point)
{
    GArray *points = log->points;
    if (points->len && point_at(points, points->len - 1).at >= point.at)
        return;
    g_array_append_val(points, point);
    if (points->len > MAX_RSS_POINTS) {
        thin_out(points);
        log->saved = G_MAXUINT;
    }
}

static void keep_with_highest(struct rss_log *log, struct rss_point point)
{
    if (log->highest.rss_bytes > point.rss_bytes)
        keep(log, log->highest);
    keep(log, point);
    log->highest = point;
    save(log);
}

void rss_log_add(struct rss_log *log, struct rss_point reading)
{
    struct rss_point previous = log->latest;
    log->latest = reading;
    if (!log->points->len) {
        keep_with_highest(log, reading);
        return;
    }
    struct rss_point last = point_at(log->points, log->points->len - 1);
    if (reading.rss_bytes > log->highest.rss_bytes)
        log->highest = reading;
    uint64_t range = log->highest.rss_bytes - MIN(reading.rss_bytes, last.rss_bytes);
    bool leaps = range > last.rss_bytes / LEAP_PART;
    if (!range || reading.at - last.at < (leaps ? LEAP_INTERVAL : USUAL_INTERVAL))
        return;
    /* Without the end of a level stretch, a chart would draw a slope. */
    if (previous.rss_bytes == last.rss_bytes && previous.at - last.at > USUAL_INTERVAL)
        keep(log, previous);
    keep_with_highest(log, reading);
}

void rss_log_flush(struct rss_log *log)
{
    if (log->points->len)
        keep_with_highest(log, log->latest);
}

const GArray *rss_log_points(const struct rss_log *log)
{
    return log->points;
}

GArray *rss_log_load(uint64_t id)
{
    size_t size;
    g_autofree char *data =
        store_read(id, STORE_RSS, MAX_RSS_POINTS * sizeof(struct rss_point), &size);
    if (!data)
        return NULL;
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct rss_point));
    return g_array_append_vals(points, data, (guint)(size / sizeof(struct rss_point)));
}
