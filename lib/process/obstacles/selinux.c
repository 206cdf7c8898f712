#include "process/obstacles/selinux.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"

#define SELINUX_FS "/sys/fs/selinux/"
#define AVD_FLAGS_PERMISSIVE 1 /* security/selinux/include/security.h */

/* The fields of the kernel's answer, which are hexadecimal. */
enum {
    ANSWER_ALLOWED = 0,
    ANSWER_FLAGS = 5,
};

static uint64_t number_in(const char *path)
{
    g_autofree char *text = NULL;
    return succeeded(file_read(AT_FDCWD, path, &text, NULL)) ? g_ascii_strtoull(text, NULL, 10) : 0;
}

/* Asks the loaded policy, which logs no denial. False also if we may not ask. */
static bool denies_execmem(const char *context)
{
    uint64_t permission = number_in(SELINUX_FS "class/process/perms/execmem");
    g_autofree char *question = g_strdup_printf("%s %s %" PRIu64, context, context,
                                                number_in(SELINUX_FS "class/process/index"));
    SCOPED_FD fd = open(SELINUX_FS "access", O_RDWR | O_CLOEXEC);
    g_autofree char *answer = NULL;
    if (permission < 1 || permission > 32 || fd < 0 || write(fd, question, strlen(question)) < 0 ||
        !log_if_error(file_read_fd(fd, &answer, NULL), "asking SELinux"))
        return false;
    log_debug("SELinux's answer to \"%s\" is \"%s\"", question, answer);
    g_auto(GStrv) fields = g_strsplit(answer, " ", -1);
    return g_strv_length(fields) > ANSWER_FLAGS &&
           !(g_ascii_strtoull(fields[ANSWER_ALLOWED], NULL, 16) >> (permission - 1) & 1) &&
           !(g_ascii_strtoull(fields[ANSWER_FLAGS], NULL, 16) & AVD_FLAGS_PERMISSIVE);
}

struct error *selinux_check_execmem(const struct process *process)
{
    g_autofree char *context =
        number_in(SELINUX_FS "enforce") ? process_file(process->pid, "attr/current") : NULL;
    if (!context || !denies_execmem(g_strchomp(context)))
        return NULL;
    return error_create(
        "SELinux forbids process %d (%s) the executable memory that memprof needs; "
        "allow its domain execmem, as `setsebool httpd_execmem on` does for httpd_t",
        process->pid, context);
}
