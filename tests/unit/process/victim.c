/*
 * The process that remote_call_test holds. It writes a byte when it is ready, and exits with status
 * 7 at the end of its input. At any byte of input it starts itself again, while a second process
 * keeps its old memory alive.
 */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static int keep_memory(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

int main(int count, char **arguments)
{
    static _Alignas(16) char stack[1 << 16];
    char byte = (char)count;
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1)
        return 7;
    clone(keep_memory, stack + sizeof(stack), CLONE_VM, NULL);
    return execv(arguments[0], arguments);
}
