/* Runs a seccomp filter, which is a classic BPF program, outside the kernel. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* The filter's verdict. A program that the kernel would not have accepted gives "kill". */
uint32_t bpf_evaluate(const struct sock_filter *program, size_t length,
                      const struct seccomp_data *call);
