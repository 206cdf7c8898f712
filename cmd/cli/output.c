#include "cli/output.h"

#include <sys/stat.h>

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "profile/profile_file.h"

static const char *path_of(const struct invocation *invocation)
{
    const char *path = option_text(invocation, "output");
    return path && !g_str_equal(path, "-") ? path : NULL;
}

struct error *output_check(const struct invocation *invocation, enum report_format format)
{
    const char *path = path_of(invocation);
    const char *file = report_formats[format].usual_file;
    if (!path && file && isatty(STDOUT_FILENO))
        return error_of_kind(ERROR_USAGE, "--format %s is not for a terminal; add -o %s",
                             report_formats[format].name, file);
    if (path && profile_is_at(path))
        return error_create("%s is a saved profile, and the report would overwrite it; choose "
                            "another file",
                            path);
    return NULL;
}

/* Whole stacks can run to a gigabyte, which the usual 4 KiB would make mostly system calls. */
static void enlarge_buffer(FILE *file)
{
    static char buffer[256 << 10];
    if (!isatty(fileno(file)))
        setvbuf(file, buffer, _IOFBF, sizeof(buffer));
}

struct error *output_open(const struct invocation *invocation, enum report_format format,
                          struct output *output)
{
    TRY(output_check(invocation, format));
    progress_clear();
    *output = (struct output){.file = stdout, .path = path_of(invocation)};
    if (!output->path) {
        enlarge_buffer(stdout);
        return NULL;
    }
    TRY(draft_create(output->path, DRAFT_OUTPUT, &output->draft));
    output->file = draft_stream(output->draft);
    enlarge_buffer(output->file);
    return NULL;
}

struct error *output_close(struct output *output, struct error *error)
{
    progress_clear();
    if (!output->path)
        return error ? error : flush_output();
    SCOPED(draft) draft = g_steal_pointer(&output->draft);
    return error ? error : draft_commit(draft);
}

bool output_is_file(const struct output *output)
{
    struct stat status;
    return fstat(fileno(output->file), &status) == 0 && S_ISREG(status.st_mode);
}
