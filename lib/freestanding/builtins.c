/* A compiler may call these for any assignment, even in freestanding code. */
#include <stddef.h>

void *memcpy(void *destination, const void *source, size_t size);
void *memset(void *destination, int value, size_t size);

void *memcpy(void *destination, const void *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)destination)[i] = ((const char *)source)[i];
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)destination)[i] = (char)value;
    return destination;
}
