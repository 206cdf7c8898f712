#include "process/bpf.h"

#include <stdbool.h>
#include <string.h>

struct machine {
    uint32_t a;
    uint32_t x;
    uint32_t memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, const struct sock_filter *step,
                 const struct seccomp_data *call, uint32_t *value)
{
    switch (BPF_MODE(step->code)) {
    case BPF_IMM:
        *value = step->k;
        return true;
    case BPF_LEN:
        *value = sizeof(*call);
        return true;
    case BPF_MEM:
        *value = machine->memory[step->k % BPF_MEMWORDS];
        return step->k < BPF_MEMWORDS;
    case BPF_ABS:
        if (step->k > sizeof(*call) - sizeof(*value))
            return false;
        memcpy(value, (const char *)call + step->k, sizeof(*value));
        return true;
    default:
        return false;
    }
}

static bool calculate(unsigned operation, uint32_t operand, uint32_t *a)
{
    switch (operation) {
    case BPF_ADD:
        *a += operand;
        return true;
    case BPF_SUB:
        *a -= operand;
        return true;
    case BPF_MUL:
        *a *= operand;
        return true;
    case BPF_DIV:
        *a = operand ? *a / operand : 0;
        return operand != 0;
    case BPF_OR:
        *a |= operand;
        return true;
    case BPF_AND:
        *a &= operand;
        return true;
    case BPF_XOR:
        *a ^= operand;
        return true;
    case BPF_LSH:
        *a <<= operand % 32;
        return true;
    case BPF_RSH:
        *a >>= operand % 32;
        return true;
    case BPF_NEG:
        *a = -*a;
        return true;
    default:
        return false;
    }
}

static size_t steps_skipped(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step->code)) {
    case BPF_JA:
        return step->k;
    case BPF_JEQ:
        return a == operand ? step->jt : step->jf;
    case BPF_JGT:
        return a > operand ? step->jt : step->jf;
    case BPF_JGE:
        return a >= operand ? step->jt : step->jf;
    case BPF_JSET:
        return a & operand ? step->jt : step->jf;
    default:
        return UINT32_MAX;
    }
}

uint32_t bpf_evaluate(const struct sock_filter *program, size_t length,
                      const struct seccomp_data *call)
{
    struct machine machine = {0};
    bool valid = true;
    for (size_t at = 0; valid && at < length; at++) {
        const struct sock_filter *step = &program[at];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? machine.x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            valid = load(&machine, step, call, &machine.a);
            break;
        case BPF_LDX:
            valid = load(&machine, step, call, &machine.x);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.memory[step->k % BPF_MEMWORDS] =
                BPF_CLASS(step->code) == BPF_ST ? machine.a : machine.x;
            valid = step->k < BPF_MEMWORDS;
            break;
        case BPF_ALU:
            valid = calculate(BPF_OP(step->code), operand, &machine.a);
            break;
        case BPF_JMP:
            at += steps_skipped(step, machine.a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? machine.a : step->k;
        default:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}
