#include "../src/interp.h"
#include "check.h"

#define I(op, ...) {OP_##op, __VA_ARGS__}

static Instruction fibonacci[] = {
    I(PUSH, 4), I(PUSH, 7), I(MUL), I(NOP), I(CALL, 6, 1), I(HALT),
    /* 6 */ I(GET, 0), I(PUSH, 2), I(LT), I(JUMP_ZERO, 11), I(RETURN),
    /* 11 */ I(DUP), I(PUSH, 1), I(SUB), I(CALL, 6, 1), I(SWAP), I(PUSH, 2), I(SUB), I(CALL, 6, 1),
    I(ADD), I(RETURN),
};

// for (i = 0, x = 1; i != 30000; i++) memory[i & 63] += x = host((x << 3 ^ i >> 1) % 9973) / 3
static const Instruction scramble[] = {
    I(CALL, 2, 0), I(HALT), I(PUSH, 0), I(PUSH, 1),
    /* 4 */ I(GET, 1), I(PUSH, 3), I(SHL), I(GET, 0), I(PUSH, 1), I(SHR), I(XOR), I(PUSH, 9973),
    I(MOD), I(HOST, 0), I(PUSH, 3), I(DIV), I(SET, 1),
    I(GET, 0), I(PUSH, 63), I(AND), I(DUP), I(LOAD), I(GET, 1), I(ADD), I(STORE),
    I(INC, 0, 1), I(GET, 0), I(PUSH, 30000), I(EQ), I(JUMP_ZERO, 4), I(RETURN),
};

static int64_t add_context(void *context, int64_t x) { return x + *(int64_t *)context; }
static double halve(double x) { return x / 2; }

int main(void) {
    static int64_t memory[64], expected[64], bias = 17;
    static const HostFunction host[] = {add_context};
    static Machine vm = {.memory = memory, .memory_size = 64, .host = host, .context = &bias};

    const int depth = vm_max_depth(fibonacci, COUNT(fibonacci));
    const size_t length = vm_optimise(fibonacci, COUNT(fibonacci));
    CHECK(depth == 3 && length == COUNT(fibonacci) - 3 && vm_max_depth(fibonacci, length) == depth);
    CHECK(vm_run(&vm, fibonacci) == VM_OK && vm.result == 317811 && vm.calls == 1028457);
    printf("fibonacci %" PRId64 " in %u calls\n", vm.result, vm.calls);

    int64_t x = 1;
    for (int i = 0; i < 30000; i++) expected[i & 63] += x = ((x << 3 ^ i >> 1) % 9973 + bias) / 3;
    CHECK(vm_max_depth(scramble, COUNT(scramble)) == 5);
    CHECK(vm_run(&vm, scramble) == VM_OK && vm.result == x && vm.branches == 30000);
    CHECK(!memcmp(memory, expected, sizeof memory));
    printf("scramble %08x\n", checksum(memory, sizeof memory));

    vm.fuel = 100;
    CHECK(vm_run(&vm, (Instruction[]){I(PUSH), I(POP), I(JUMP, 0)}) == VM_NO_FUEL);
    CHECK(vm_run(&vm, (Instruction[]){I(CALL, 0, 0)}) == VM_OVERFLOW);
    CHECK(vm_run(&vm, (Instruction[]){I(PUSH, 64), I(LOAD)}) == VM_BAD_ADDRESS);
    CHECK(vm_run(&vm, (Instruction[]){I(PUSH, 1), I(PUSH, 0), I(DIV)}) == VM_BAD_DIVISION);
    CHECK(vm.stopped_at == 2);
    CHECK(vm_max_depth((Instruction[]){I(PUSH), I(JUMP, 0)}, 2) == -1);

    // Accumulates ((i * i + i) / 2 * i + i - i) / i, the triangular numbers, for i = 1 to 1000.
    static const uint32_t triangles[] = {
        R_ENCODE(R_CONST, 0, 1, 0),      R_ENCODE(R_CONST, 1, 1000 % 256, 1000 / 256),
        R_ENCODE(R_MUL, 2, 0, 0),        R_ENCODE(R_ADD, 2, 2, 0),
        R_ENCODE(R_TO_FLOAT, 0, 0, 0),   R_ENCODE(R_TO_FLOAT, 1, 2, 0),
        R_ENCODE(R_APPLY, 1, 1, 0),      R_ENCODE(R_FMUL, 1, 1, 0),
        R_ENCODE(R_FADD, 1, 1, 0),       R_ENCODE(R_FSUB, 1, 1, 0),
        R_ENCODE(R_FDIV, 1, 1, 0),       R_ENCODE(R_FMOVE, 2, 1, 0),
        R_ENCODE(R_ACCUMULATE, 2, 0, 0), R_ENCODE(R_LOOP, 0, 1, 2),
        R_ENCODE(R_END, 0, 0, 0),
    };
    Moments m;
    register_vm_run(triangles, (int64_t[3]){0}, (double[3]){0}, halve, &m);
    CHECK(m.count == 1000 && m.sum == 167167000 && m.low == 1 && m.high == 500500);
    CHECK(m.squares == 1000.0 * 1001 * 1002 * 3006001 / 60);
    printf("triangles %" PRId64 "\n", (int64_t)m.sum);
}
