/* A SOCK_SEQPACKET socket between memprof and a child of its own. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The child's end. */
#define CHANNEL_FD 3

/*
 * As fork(), and gives the parent its end. The child has no descriptor above CHANNEL_FD, so it
 * holds none of the parent's locks. It has a session of its own, so Ctrl-C does not reach it.
 */
pid_t channel_fork(int *channel);

/* Sends one message, with the descriptor `passed` unless that is -1. Safe in a signal handler. */
bool channel_send(int channel, const void *message, size_t size, int passed);
/* As recv(). The caller closes `*passed`, which is -1 if no descriptor came. */
ssize_t channel_receive(int channel, void *message, size_t size, int *passed);
