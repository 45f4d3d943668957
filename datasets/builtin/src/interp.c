// Two bytecode interpreters with switch dispatch, a stack-depth verifier and a constant folder.
#include "interp.h"

NOINLINE Status vm_stop(Machine *vm, Status status, size_t at, int64_t fuel) {
    vm->stopped_at = at;
    vm->fuel = fuel;
    return status;
}

ALWAYS_INLINE int64_t evaluate(Opcode op, uint64_t a, uint64_t b) {
    switch (op) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_AND: return a & b;
    case OP_XOR: return a ^ b;
    case OP_SHL: return a << (b & 63);
    case OP_SHR: return a >> (b & 63);
    case OP_LT: return (int64_t)a < (int64_t)b;
    default: return a == b;
    }
}

// The code must have passed vm_max_depth, and start with a call to its main function.
Status vm_run(Machine *vm, const Instruction *code) {
    struct { const Instruction *resume; int64_t *base; } frames[VM_FRAMES];
    const Instruction *pc = code;
    int64_t *sp = vm->stack, *base = vm->stack, *memory = vm->memory;
    const size_t memory_size = vm->memory_size;
    int64_t fuel = vm->fuel;
    uint32_t calls = 0, branches = 0;
    int depth = 0;

#define STOP(status) return vm_stop(vm, status, pc - code - 1, fuel)
#define BINARY(op) case op: sp--; sp[-1] = evaluate(op, sp[-1], sp[0]); break
    for (;;) {
        const Instruction in = *pc++;
        switch (in.op) {
        BINARY(OP_ADD);
        BINARY(OP_SUB);
        BINARY(OP_MUL);
        BINARY(OP_AND);
        BINARY(OP_XOR);
        BINARY(OP_SHL);
        BINARY(OP_SHR);
        BINARY(OP_LT);
        BINARY(OP_EQ);
        case OP_DIV:
        case OP_MOD:
            sp--;
            if (sp[0] == 0 || (sp[0] == -1 && sp[-1] == INT64_MIN)) STOP(VM_BAD_DIVISION);
            sp[-1] = in.op == OP_DIV ? sp[-1] / sp[0] : sp[-1] % sp[0];
            break;
        case OP_PUSH: *sp++ = in.arg; break;
        case OP_POP: sp--; break;
        case OP_DUP: sp[0] = sp[-1]; sp++; break;
        case OP_SWAP: SWAP(int64_t, sp[-1], sp[-2]); break;
        case OP_GET: *sp++ = base[in.arg]; break;
        case OP_SET: base[in.arg] = *--sp; break;
        case OP_INC: base[in.arg] += in.count; break;
        case OP_LOAD:
            if ((uint64_t)sp[-1] >= memory_size) STOP(VM_BAD_ADDRESS);
            sp[-1] = memory[sp[-1]];
            break;
        case OP_STORE:
            sp -= 2;
            if ((uint64_t)sp[0] >= memory_size) STOP(VM_BAD_ADDRESS);
            memory[sp[0]] = sp[1];
            break;
        case OP_JUMP:
            if (--fuel < 0) STOP(VM_NO_FUEL);
            pc = code + in.arg;
            break;
        case OP_JUMP_ZERO:
            branches++;
            if (*--sp == 0) pc = code + in.arg;
            break;
        case OP_CALL:
            if (depth == VM_FRAMES || sp - vm->stack > VM_STACK - VM_MAX_CODE) STOP(VM_OVERFLOW);
            frames[depth].resume = pc;
            frames[depth++].base = base;
            base = sp - in.count;
            pc = code + in.arg;
            calls++;
            break;
        case OP_RETURN:
            base[0] = sp[-1];
            sp = base + 1;
            pc = frames[--depth].resume;
            base = frames[depth].base;
            break;
        case OP_HOST: sp[-1] = vm->host[in.arg](vm->context, sp[-1]); break;
        case OP_NOP: break;
        default:
            vm->result = sp[-1];
            vm->calls = calls;
            vm->branches = branches;
            STOP(VM_OK);
        }
    }
#undef BINARY
#undef STOP
}

// Returns how many values the instruction pushes.
NOINLINE int vm_stack_effect(Instruction in, int *pops) {
    switch (in.op) {
    case OP_PUSH: case OP_GET: *pops = 0; return 1;
    case OP_POP: case OP_SET: case OP_JUMP_ZERO: case OP_RETURN: case OP_HALT: *pops = 1; return 0;
    case OP_DUP: *pops = 1; return 2;
    case OP_SWAP: *pops = 2; return 2;
    case OP_LOAD: case OP_HOST: *pops = 1; return 1;
    case OP_STORE: *pops = 2; return 0;
    case OP_CALL: *pops = in.count; return 1;
    case OP_INC: case OP_JUMP: case OP_NOP: *pops = 0; return 0;
    default: *pops = 2; return 1;
    }
}

ALWAYS_INLINE bool has_target(uint8_t op) {
    return op == OP_JUMP || op == OP_JUMP_ZERO || op == OP_CALL;
}

// The deepest stack of any frame, or -1 if the stack underflows or two paths disagree on it.
int vm_max_depth(const Instruction *code, size_t length) {
    int16_t depth_at[VM_MAX_CODE], work[VM_MAX_CODE] = {0};
    int pending = 1, deepest = 0;
    if (length == 0 || length > VM_MAX_CODE) return -1;
    memset(depth_at, -1, length * sizeof *depth_at);
    depth_at[0] = 0;
    while (pending > 0) {
        const int at = work[--pending];
        const Instruction in = code[at];
        int pops, pushes = vm_stack_effect(in, &pops);
        if (pops > depth_at[at]) return -1;
        const int after = depth_at[at] - pops + pushes;
        if (after > deepest) deepest = after;

        struct { int to, depth; } edges[2];
        int count = 0;
        if (has_target(in.op)) {
            edges[count].to = in.arg;
            edges[count++].depth = in.op == OP_CALL ? in.count : after;
        }
        if (in.op != OP_JUMP && in.op != OP_RETURN && in.op != OP_HALT) {
            edges[count].to = at + 1;
            edges[count++].depth = after;
        }
        for (int i = 0; i < count; i++) {
            if ((size_t)edges[i].to >= length) return -1;
            if (depth_at[edges[i].to] < 0) {
                depth_at[edges[i].to] = edges[i].depth;
                work[pending++] = edges[i].to;
            } else if (depth_at[edges[i].to] != edges[i].depth) {
                return -1;
            }
        }
    }
    return deepest;
}

NOINLINE bool vm_fold(Opcode op, int16_t a, int16_t b, int16_t *out) {
    const int64_t value = evaluate(op, a, b);
    if (value < INT16_MIN || value > INT16_MAX) return false;
    *out = value;
    return true;
}

// Folds constants, drops OP_NOP and renumbers the targets. Returns the new length.
size_t vm_optimise(Instruction *code, size_t length) {
    bool is_target[VM_MAX_CODE] = {false};
    int16_t moved_to[VM_MAX_CODE];
    size_t kept = 0, block_start = 0;
    for (size_t i = 0; i < length; i++)
        if (has_target(code[i].op)) is_target[code[i].arg] = true;
    for (size_t i = 0; i < length; i++) {
        const Instruction in = code[i];
        moved_to[i] = kept;
        if (is_target[i]) block_start = kept;
        if (in.op <= OP_EQ && kept >= block_start + 2) {
            Instruction *left = &code[kept - 2], *right = &code[kept - 1];
            if (left->op == OP_PUSH && right->op == OP_PUSH &&
                vm_fold(in.op, left->arg, right->arg, &left->arg)) {
                kept--;
                continue;
            }
        }
        if (in.op != OP_NOP) code[kept++] = in;
    }
    for (size_t i = 0; i < kept; i++)
        if (has_target(code[i].op)) code[i].arg = moved_to[code[i].arg];
    return kept;
}

// The moments stay in floating-point registers round the loop and across `apply`.
void register_vm_run(const uint32_t *code, int64_t *r, double *f, double (*apply)(double),
                     Moments *out) {
    Moments m = {0, 0, 1e300, -1e300, 0};
    for (const uint32_t *pc = code;;) {
        const uint32_t word = *pc++;
        const uint8_t a = word >> 8, b = word >> 16, c = word >> 24;
        switch (word & 255) {
        case R_CONST: r[a] = word >> 16; break;
        case R_ADD: r[a] = r[b] + r[c]; break;
        case R_MUL: r[a] = r[b] * r[c]; break;
        case R_TO_FLOAT: f[a] = r[b]; break;
        case R_FADD: f[a] = f[b] + f[c]; break;
        case R_FSUB: f[a] = f[b] - f[c]; break;
        case R_FMUL: f[a] = f[b] * f[c]; break;
        case R_FDIV: f[a] = f[b] / f[c]; break;
        case R_FMOVE: f[a] = f[b]; break;
        case R_APPLY: f[a] = apply(f[b]); break;
        case R_ACCUMULATE:
            m.sum += f[a];
            m.squares += f[a] * f[a];
            if (f[a] < m.low) m.low = f[a];
            if (f[a] > m.high) m.high = f[a];
            m.count++;
            break;
        case R_LOOP:
            if (++r[a] <= r[b]) pc = code + c;
            break;
        default: *out = m; return;
        }
    }
}
