/* Built under several NAMEs of one length, so that each build fits where the last one was. */
#include <stdlib.h>

static void *volatile latest;

static __attribute__((noipa)) void NAME(size_t size)
{
    latest = malloc(size); /* @leak */
}

void plugin(size_t size)
{
    NAME(size);
    latest = NULL;
}

__attribute__((constructor)) static void start(void)
{
    latest = NULL;
}
