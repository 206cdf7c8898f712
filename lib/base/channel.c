#include "base/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/scope.h"

union passed_fd {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

pid_t channel_fork(int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        if (dup2(ends[1], CHANNEL_FD) < 0)
            _exit(EXIT_FAILURE);
        closefrom(CHANNEL_FD + 1);
        return 0;
    }
    /* A close() that succeeds leaves errno alone. */
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *channel = ends[0];
    return pid;
}

bool channel_send(int channel, const void *message, size_t size, int passed)
{
    union passed_fd control = {.header = {.cmsg_len = CMSG_LEN(sizeof(passed)),
                                          .cmsg_level = SOL_SOCKET,
                                          .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &passed, sizeof(passed));
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size},
                            .msg_iovlen = 1,
                            .msg_control = passed < 0 ? NULL : &control,
                            .msg_controllen = passed < 0 ? 0 : sizeof(control)};
    return sendmsg(channel, &header, MSG_NOSIGNAL) >= 0;
}

ssize_t channel_receive(int channel, void *message, size_t size, int *passed)
{
    union passed_fd control;
    struct msghdr header = {.msg_iov = &(struct iovec){message, size},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
    *passed = -1;
    if (length >= 0 && CMSG_FIRSTHDR(&header))
        memcpy(passed, CMSG_DATA(&control.header), sizeof(*passed));
    return length;
}
