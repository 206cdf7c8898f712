/* What /proc says about any process, without permission to trace it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_status {
    pid_t parent;
    uint64_t started;
    char state;   /* as ps shows it */
    bool is_copy; /* it has no exit signal, as a snapshot's copy of a process has none */
};

/* False if there is no such process, or only its zombie. */
bool process_status(pid_t pid, struct process_status *status);
bool process_exists(pid_t pid, uint64_t started);
/* memprof itself. /proc may be that of another pid namespace, where getpid() means nothing. */
#define PID_SELF ((pid_t)INT32_MIN)
/* The path of a file of /proc/PID, and its contents or NULL. The caller frees them. */
char *process_path(pid_t pid, const char *name);
char *process_file(pid_t pid, const char *name);
/* The text after "NAME:" in a status file, or "" if there is no such line. */
const char *status_field(const char *status, const char *name);
uint64_t status_number(const char *status, const char *name);
/* The bits of a set such as "CapEff". */
uint64_t status_capabilities(const char *status, const char *set);
/* The fields of its stat file from the state on; none if it cannot be read. For g_strfreev(). */
char **process_stat_fields(pid_t pid);
/* One of those fields, in nanoseconds after boot. */
uint64_t process_start_time(const char *field);
uint64_t process_resident_bytes(pid_t pid);
struct resident_bytes {
    uint64_t all;
    uint64_t anonymous;
};
/* From an open /proc/PID/statm; zeros once the process has gone. Safe in a signal handler. */
struct resident_bytes statm_read(int fd);
/* Its command line, or NULL. For g_strfreev(). */
char **process_arguments(pid_t pid);
/* The name that ps shows. The caller frees it. */
char *process_command(pid_t pid);
/* Its command line as one string, which a server changes to say what it is. The caller frees it. */
char *process_title(pid_t pid);
/* The same up to where options or a script's arguments begin, since those can hold secrets. */
char *process_public_title(pid_t pid);
/* The process that a thread belongs to, or the same number if there is no such thread. */
pid_t process_of_thread(pid_t thread);
