#include "recording/identity.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"

uint64_t identity_of(pid_t pid, uint64_t started)
{
    g_autofree char *boot = NULL;
    error_destroy(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot, NULL));
    g_autofree char *text = g_strdup_printf("%d %" PRIu64 " %s", pid, started, boot ? boot : "");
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
        !succeeded(process_open(profile->pid, &process)) || process->started != status.started)
        return NULL;
    return g_steal_pointer(&process);
}
