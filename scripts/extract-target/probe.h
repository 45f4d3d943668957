// An empty machine function to put questions to, and what we must be told about each target.
#pragma once

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"

#include <map>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

using namespace llvm;

// A feature level with its own reserved registers or spill forms.
struct Variant {
  std::string name, feature, features;
};

// The facts that libLLVM does not give out.
class Probe;

struct Recipe {
  std::string name, triple, cpu, abi;
  // The first that applies is used, so the last is the baseline.
  std::vector<Variant> variants;
  // The bit positions where every register is cut into lanes.
  std::vector<unsigned> cuts;
  // A write of at least this many bits zeroes the rest of the register; 0 if none does.
  unsigned zeroingWidth = 0;
  // Whether subregister indices have true offsets. If not, their names give their order.
  bool hasOffsets = true;
  // Whether a wide value is that many 32-bit registers, however few moves copy it.
  bool isGpu = false;
  enum { Real, Imaginary, None } spills = Real;
  bool folds = false;
  std::string jump, constant, ambient;
  std::vector<json::Object> banks;
  json::Object frame, quietForms;
  std::map<std::string, CallingConv::ID> conventions;
  CallingConv::ID probeConvention = CallingConv::C;
  // Opcodes that never occur before allocation, and ones that the commuting probe must skip.
  std::string omittedOpcodes, uncommutedOpcodes;
  // Moves and constants that LLVM exchanges for each other: a pattern of names, and what they compute.
  std::vector<std::pair<std::string, std::string>> meanings;
  // Memory forms that LLVM's spiller writes and the folding probe does not find.
  json::Array foreignFolds;
  // The opcodes whose inputs take source modifiers, and the words that say where those of one are.
  std::string modifiedOpcodes;
  std::string (*modifiers)(const Probe &, const MCInstrDesc &, unsigned at) = nullptr;
  // The forms of instructions that only move a value, each with the modifier that it applies.
  std::vector<std::pair<std::string, std::string>> moves;
};

class Probe {
  LLVMContext context;
  Module module{"probe", context};
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<MachineModuleInfo> info;

public:
  MachineFunction *function;
  MachineBasicBlock *block;
  const TargetRegisterInfo *registers;
  const TargetInstrInfo *instructions;

  Probe(const Recipe &recipe, const Variant &variant, CallingConv::ID convention) {
    std::string error;
    Triple triple(recipe.triple);
    TargetOptions options;
    options.MCOptions.ABIName = recipe.abi;
    machine.reset(TargetRegistry::lookupTarget(triple, error)
                      ->createTargetMachine(triple, recipe.cpu, variant.features, options, Reloc::PIC_));
    module.setDataLayout(machine->createDataLayout());
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    auto *source = Function::Create(type, Function::ExternalLinkage, "probe", module);
    source->setCallingConv(convention);
    // Our spill slots never realign the stack, so ask for the forms that need no realignment.
    source->addFnAttr("no-realign-stack");
    // OpenCL's default, which leaves a kernel every vector register.
    source->addFnAttr("amdgpu-flat-work-group-size", "1,256");
    info = std::make_unique<MachineModuleInfo>(machine.get());
    function = &info->getOrCreateMachineFunction(*source);
    function->getFrameInfo().setMaxCallFrameSize(0);
    function->push_back(block = function->CreateMachineBasicBlock());
    registers = function->getSubtarget().getRegisterInfo();
    instructions = function->getSubtarget().getInstrInfo();
    function->getRegInfo().freezeReservedRegs();
  }

  std::string name(MCRegister reg) const { return StringRef(registers->getName(reg)).lower(); }

  std::string name(const TargetRegisterClass *regClass) const {
    return StringRef(registers->getRegClassName(regClass)).lower();
  }

  unsigned stackAlign() const {
    return function->getSubtarget().getFrameLowering()->getStackAlign().value();
  }

  bool cpuHas(StringRef cpu, const std::string &feature) const {
    std::unique_ptr<MCSubtargetInfo> subtarget(
        machine->getTarget().createMCSubtargetInfo(machine->getTargetTriple(), cpu, ""));
    return subtarget->checkFeatures("+" + feature);
  }
};

// Asks a question in a child process, since LLVM answers some by crashing. Empty if it did.
template <typename Question> std::string askSafely(Question question) {
  int ends[2];
  if (pipe(ends))
    report_fatal_error("no pipe");
  if (fork() == 0) {
    alarm(20);
    close(STDERR_FILENO);
    std::string answer = question();
    _exit(write(ends[1], answer.data(), answer.size()) < 0);
  }
  close(ends[1]);
  char answer[4096];
  ssize_t length = read(ends[0], answer, sizeof answer);
  close(ends[0]);
  wait(nullptr);
  return std::string(answer, std::max<ssize_t>(length, 0));
}

inline void addWord(std::string &words, StringRef word) {
  words += (words.empty() ? "" : " ") + word.str();
}

// Entries that differ only in one name, merged into one with a list of names.
class Groups {
  std::string key;
  std::map<std::string, size_t> positions;
  std::vector<std::pair<json::Object, std::string>> groups;

public:
  explicit Groups(std::string key) : key(std::move(key)) {}

  void add(StringRef name, json::Object entry) {
    std::string text = formatv("{0}", json::Value(json::Object(entry)));
    auto [position, isNew] = positions.try_emplace(text, groups.size());
    if (isNew)
      groups.emplace_back(std::move(entry), "");
    addWord(groups[position->second].second, name);
  }

  json::Array finish() {
    json::Array all;
    for (auto &[entry, names] : groups) {
      entry[key] = names;
      all.push_back(std::move(entry));
    }
    return all;
  }
};
