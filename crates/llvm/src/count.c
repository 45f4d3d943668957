// A plug-in for qemu that counts executed instructions, loads and stores.
//
// Distributions do not install qemu's header, so the few functions that it needs are declared here.
// They have kept these signatures in every version of the interface.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct Block Block;
typedef struct Instruction Instruction;
enum { NoRegisters = 0, LoadsAndStores = 3 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, Block *));
void qemu_plugin_register_vcpu_tb_exec_cb(Block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(Instruction *, void (*)(unsigned, uint32_t, uint64_t, void *),
                                      int, int, void *);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const Block *);
Instruction *qemu_plugin_tb_get_insn(const Block *, size_t);
bool qemu_plugin_mem_is_store(uint32_t);

int qemu_plugin_version = INTERFACE;

// The programs have one thread.
static unsigned long long Instructions, Accesses[2];

static void onBlock(unsigned Cpu, void *Length) { Instructions += (uintptr_t)Length; }

static void onAccess(unsigned Cpu, uint32_t Info, uint64_t Address, void *Unused) {
  ++Accesses[qemu_plugin_mem_is_store(Info)];
}

static void onTranslation(uint64_t Id, Block *Translated) {
  size_t Length = qemu_plugin_tb_n_insns(Translated);
  qemu_plugin_register_vcpu_tb_exec_cb(Translated, onBlock, NoRegisters, (void *)Length);
  for (size_t Index = 0; Index < Length; ++Index)
    qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(Translated, Index), onAccess,
                                     NoRegisters, LoadsAndStores, NULL);
}

static void onExit(uint64_t Id, void *Unused) {
  FILE *Out = fopen("counts", "w");
  if (Out) {
    fprintf(Out, "[%llu, %llu, %llu]\n", Instructions, Accesses[0], Accesses[1]);
    fclose(Out);
  }
}

int qemu_plugin_install(uint64_t Id, const void *Info, int Count, char **Arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(Id, onTranslation);
  qemu_plugin_register_atexit_cb(Id, onExit, NULL);
  return 0;
}
