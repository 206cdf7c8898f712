/* Any program must end, and read nothing but the call and its own memory. */
#include "../support.h"
#include "process/bpf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree struct sock_filter *program = g_memdup2(data, size);
    struct seccomp_data call = {.nr = 9, .args = {0, 4096, 3, 0x22, UINT64_MAX}};
    bpf_evaluate(program, size / sizeof(*program), &call);
    return 0;
}
