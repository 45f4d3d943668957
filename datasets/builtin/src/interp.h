#pragma once
#include "common.h"

// Binary operators come first, so that `op <= OP_EQ` recognises them.
typedef enum {
    OP_ADD, OP_SUB, OP_MUL, OP_AND, OP_XOR, OP_SHL, OP_SHR, OP_LT, OP_EQ,
    OP_DIV, OP_MOD, OP_PUSH, OP_POP, OP_DUP, OP_SWAP, OP_GET, OP_SET, OP_INC,
    OP_LOAD, OP_STORE, OP_JUMP, OP_JUMP_ZERO, OP_CALL, OP_RETURN, OP_HOST, OP_NOP, OP_HALT,
} Opcode;

// `arg` is a constant, a local or a jump target. `count` is a call's number of arguments, or the
// step of OP_INC.
typedef struct { uint8_t op; int16_t arg; int8_t count; } Instruction;

typedef enum { VM_OK, VM_NO_FUEL, VM_OVERFLOW, VM_BAD_ADDRESS, VM_BAD_DIVISION } Status;
typedef int64_t (*HostFunction)(void *context, int64_t argument);

enum { VM_STACK = 1024, VM_FRAMES = 64, VM_MAX_CODE = 256 };

typedef struct {
    int64_t stack[VM_STACK];
    int64_t *memory;
    size_t memory_size;
    const HostFunction *host;
    void *context;
    int64_t fuel, result;
    uint32_t calls, branches;
    size_t stopped_at;
} Machine;

// The register machine: integer registers `r`, floating-point registers `f`.
typedef enum {
    R_CONST, R_ADD, R_MUL, R_TO_FLOAT, R_FADD, R_FSUB, R_FMUL, R_FDIV, R_FMOVE, R_APPLY,
    R_ACCUMULATE, R_LOOP, R_END,
} RegisterOpcode;
#define R_ENCODE(op, a, b, c) ((uint32_t)(op) | (a) << 8 | (b) << 16 | (uint32_t)(c) << 24)

typedef struct { double sum, squares, low, high; uint32_t count; } Moments;

Status vm_run(Machine *vm, const Instruction *code);
int vm_max_depth(const Instruction *code, size_t length);
size_t vm_optimise(Instruction *code, size_t length);
void register_vm_run(const uint32_t *code, int64_t *r, double *f, double (*apply)(double),
                     Moments *out);
