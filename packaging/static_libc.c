/*
 * A static glibc still loads shared libraries on request, and crashes unless they were built for
 * the same glibc. The static program runs in any container, so it must load none.
 */
#include <nss.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
void *__wrap_dlopen(const char *path, int flags);

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path;
    (void)flags;
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The user is looked up when HOME is not set. Only the `files` service is built into glibc. */
__attribute__((constructor)) static void read_users_from_files_only(void)
{
    __nss_configure_lookup("passwd", "files");
}
