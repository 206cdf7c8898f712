#include "debuginfo/dwarf_layout.h"

#include "base/clock.h"
#include "base/log.h"
#include "debuginfo/debug_companion.h"
#include "debuginfo/elf_file.h"
#include "debuginfo/isolate.h"
#include "debuginfo/layout_scan.h"

#define READ_TIMEOUT SECONDS(20)
#define MEMORY_LIMIT ((uint64_t)1 << 30)

struct request {
    int fd;
    int companion_fd;
    struct layout_query *queries;
    size_t count;
    size_t required;
};

/* Any bytes are valid here: the child that fills it has read untrusted input. */
struct reply {
    char error[256];
    struct answer {
        uint64_t found;
        uint64_t value;
    } answers[];
};

static void answer_in_child(void *context, void *result)
{
    const struct request *request = context;
    struct reply *reply = result;
    SCOPED(die_reader) reader = die_reader_create(request->fd, request->companion_fd);
    layout_scan(reader, request->queries, request->count, request->required);
    if (die_reader_error(reader))
        g_strlcpy(reply->error, die_reader_error(reader), sizeof(reply->error));
    for (size_t i = 0; i < request->count; i++)
        reply->answers[i] = (struct answer){request->queries[i].found, request->queries[i].value};
}

static struct error *answer_isolated(struct request *request)
{
    const int files[] = {request->fd, request->companion_fd};
    struct isolated_job job = {
        .run = answer_in_child,
        .context = request,
        .result_size = sizeof(struct reply) + request->count * sizeof(struct answer),
        .time_limit = READ_TIMEOUT,
        .memory_limit = MEMORY_LIMIT,
        .files = files,
        .file_count = G_N_ELEMENTS(files),
    };
    g_autofree struct reply *reply = g_malloc0(job.result_size);
    SCOPED(error) failure = isolate_run(&job, reply);
    if (failure)
        return error_create("cannot read the DWARF: the reader %s", failure->message);
    if (reply->error[0])
        return error_create("cannot read the DWARF: %.*s", (int)sizeof(reply->error), reply->error);
    for (size_t i = 0; i < request->count; i++) {
        request->queries[i].found = reply->answers[i].found != 0;
        request->queries[i].value = reply->answers[i].value;
    }
    return NULL;
}

struct error *dwarf_layout_query(const struct elf_image *image, const struct debug_search *search,
                                 struct layout_query *queries, size_t count, size_t required)
{
    for (size_t i = 0; i < count; i++) {
        queries[i].found = false;
        queries[i].value = 0;
    }
    if (!elf_image_has_dwarf(image))
        return NULL;

    SCOPED(debug_file) companion = NULL;
    TRY(debug_companion_find(image, search, &companion));
    struct request request = {
        .fd = elf_image_fd(image),
        .companion_fd = companion ? elf_image_fd(companion->image) : -1,
        .queries = queries,
        .count = count,
        .required = required,
    };
    log_debug("reading struct layouts from the DWARF of %s", search->module_path);
    return answer_isolated(&request);
}
