#include "base/fault.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

bool fault_is_set(const char *name)
{
    const char *setting = g_getenv("MEMPROF_FAULT");
    g_auto(GStrv) names = setting ? g_strsplit(setting, ",", -1) : NULL;
    return names && g_strv_contains((const char *const *)names, name);
}

void fault_freeze(const char *name)
{
    if (fault_is_set(name))
        (void)raise(SIGSTOP);
}

static bool step_is_chosen(const char *action, unsigned step)
{
    char name[32];
    g_snprintf(name, sizeof(name), "%s-at-%u", action, step);
    return fault_is_set(name);
}

void fault_step(void)
{
    static unsigned steps;
    steps++;
    if (step_is_chosen("kill", steps))
        kill(getpid(), SIGKILL);
    if (step_is_chosen("stop", steps))
        kill(getpid(), SIGTSTP);
    if (step_is_chosen("freeze", steps))
        raise(SIGSTOP);
}
