#include "recording/identity.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"

static char *read_boot_id(void)
{
    char *id = NULL;
    log_if_error(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &id, NULL),
                 "identifying this boot");
    return id ? id : g_strdup("");
}

char *identity_of_boot(void)
{
    return g_strchomp(read_boot_id());
}

uint64_t identity_of(pid_t pid, uint64_t started)
{
    g_autofree char *boot = read_boot_id();
    g_autofree char *text = g_strdup_printf("%d %" PRIu64 " %s", pid, started, boot);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    digest[2 * sizeof(uint64_t)] = '\0';
    return g_ascii_strtoull(digest, NULL, 16) | 1;
}

struct process *identity_open(const struct process_profile *profile)
{
    struct process_status status;
    SCOPED(process) process = NULL;
    if (!profile->identity || !process_status(profile->pid, &status) ||
        identity_of(profile->pid, status.started) != profile->identity ||
        !log_if_error(process_reopen(profile->pid, status.started, &process),
                      "opening the recorded process"))
        return NULL;
    return g_steal_pointer(&process);
}
