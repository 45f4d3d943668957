// Opcodes, and their commuted forms, found by trying them on dummy instructions.
#pragma once

#include "registers.h"
#include "llvm/Support/Regex.h"

inline bool matches(const std::string &pattern, StringRef name) {
  static std::map<std::string, Regex> compiled;
  return !pattern.empty() && compiled.try_emplace(pattern, pattern).first->second.match(name);
}

// The opcodes to describe: not those that ralab knows on every target, nor GlobalISel's.
inline std::vector<unsigned> ownOpcodes(const Recipe &recipe, const Probe &probe) {
  const std::string builtIn =
      "^(COPY|PHI|IMPLICIT_DEF|INIT_UNDEF|KILL|(EXTRACT|INSERT)_SUBREG|SUBREG_TO_REG|"
      "REG_SEQUENCE|INLINEASM(_BR)?|BUNDLE|(EH|GC|ANNOTATION)_LABEL|CFI_INSTRUCTION|"
      "DBG_.*)$";
  std::vector<unsigned> opcodes;
  for (unsigned opcode = 0; opcode < probe.instructions->getNumOpcodes(); opcode++) {
    StringRef name = probe.instructions->getName(opcode);
    bool isOmitted = !probe.instructions->get(opcode).isPseudo() && !name.starts_with("IMAGE_") &&
                     matches(recipe.omittedOpcodes, name);
    bool isGeneric = name.starts_with("G_") ||
                     (opcode <= TargetOpcode::GENERIC_OP_END && matches(builtIn, name));
    if (!isOmitted && !isGeneric)
      opcodes.push_back(opcode);
  }
  return opcodes;
}

inline std::string opcodeFlags(const Probe &probe, const MCInstrDesc &opcode) {
  const unsigned stackMaps[] = {TargetOpcode::STACKMAP, TargetOpcode::PATCHPOINT,
                                TargetOpcode::STATEPOINT};
  StringRef name = probe.instructions->getName(opcode.getOpcode());
  const std::pair<bool, const char *> flags[] = {
      {opcode.isCall(), "call"},
      {opcode.isReturn(), "return"},
      {opcode.isBranch(), "branch"},
      {opcode.isIndirectBranch(), "indirect"},
      {opcode.isTerminator(), "terminator"},
      {opcode.isBarrier(), "barrier"},
      {opcode.mayLoad(), "load"},
      {opcode.mayStore(), "store"},
      {opcode.hasUnmodeledSideEffects(), "side-effects"},
      {opcode.isRematerializable(), "remat"},
      {opcode.isAsCheapAsAMove(), "cheap"},
      {opcode.isVariadic(), "variadic"},
      {opcode.isMetaInstruction(), "meta"},
      {opcode.isConvergent(), "convergent"},
      {opcode.mayRaiseFPException(), "fp-exception"},
      {opcode.getOpcode() == probe.instructions->getCallFrameSetupOpcode(), "frame-setup"},
      {opcode.getOpcode() == probe.instructions->getCallFrameDestroyOpcode(), "frame-destroy"},
      {opcode.hasExtraDefRegAllocReq() || opcode.hasExtraSrcRegAllocReq(), "fixed-registers"},
      {is_contained(stackMaps, opcode.getOpcode()), "stack-map"},
      // What `__builtin_setjmp` becomes. LLVM has no flag for it.
      {matches("^(EH_SjLj_Setup|(t|t2)?Int_eh_sjlj_setjmp.*)$", name), "returns-twice"},
  };
  std::string words;
  for (auto [holds, word] : flags)
    if (holds)
      addWord(words, word);
  return words;
}

inline json::Array describeOpcodes(const Recipe &recipe, const Probe &probe,
                                   const RegisterFile &file) {
  Groups groups("names");
  for (unsigned number : ownOpcodes(recipe, probe)) {
    const MCInstrDesc &opcode = probe.instructions->get(number);
    json::Array operands;
    for (unsigned at = 0; at < opcode.getNumOperands(); at++) {
      const TargetRegisterClass *regClass = probe.operandClass(opcode, at);
      std::string text = regClass ? probe.name(regClass) : "_";
      if (int def = opcode.getOperandConstraint(at, MCOI::TIED_TO);
          def >= 0 && def < int(opcode.getNumDefs()))
        addWord(text, "tied=" + std::to_string(def));
      if (opcode.getOperandConstraint(at, MCOI::EARLY_CLOBBER) >= 0)
        addWord(text, "early-clobber");
      if (matches(recipe.modifiedOpcodes, probe.instructions->getName(number)))
        if (std::string words = recipe.modifiers(probe, opcode, at); !words.empty())
          addWord(text, words);
      operands.push_back(text);
    }
    json::Object entry{{"defs", opcode.getNumDefs()},
                       {"operands", std::move(operands)},
                       {"implicit_defs", file.list(opcode.implicit_defs())},
                       {"implicit_uses", file.list(opcode.implicit_uses())},
                       {"flags", opcodeFlags(probe, opcode)}};
    for (const auto &[pattern, meaning] : recipe.meanings)
      if (matches(pattern, probe.instructions->getName(number)))
        entry["meaning"] = meaning;
    groups.add(probe.instructions->getName(number), std::move(entry));
  }
  if (recipe.spills == Recipe::Imaginary) {
    groups.add("SPILL", json::Object{{"operands", {"_", "_"}}, {"flags", "store imaginary"}});
    groups.add("RELOAD",
               json::Object{{"defs", 1}, {"operands", {"_", "_"}}, {"flags", "load imaginary"}});
  }
  return groups.finish();
}

// An instruction whose operands all differ, apart from ties if asked. It empties the block when
// done.
class Dummy {
  Probe &probe;

public:
  MachineInstr *inst;
  std::vector<MachineOperand> original;

  Dummy(Probe &probe, const MCInstrDesc &opcode, bool satisfyTies) : probe(probe) {
    auto builder = BuildMI(probe.block, DebugLoc(), opcode);
    for (unsigned at = 0; at < opcode.getNumOperands(); at++) {
      auto *regClass = probe.registers->getAllocatableClass(probe.operandClass(opcode, at));
      int def = opcode.getOperandConstraint(at, MCOI::TIED_TO);
      if (!regClass)
        builder.addImm(at + 1);
      else if (def >= 0 && satisfyTies && original[def].isReg())
        builder.addReg(original[def].getReg());
      else
        builder.addReg(probe.function->getRegInfo().createVirtualRegister(regClass),
                       getDefRegState(at < opcode.getNumDefs()));
      original.push_back(builder->getOperand(at));
    }
    inst = builder;
  }

  ~Dummy() { probe.block->clear(); }
};

inline bool sameOperand(const MachineOperand &a, const MachineOperand &b) {
  return a.isReg() ? b.isReg() && a.getReg() == b.getReg() : a.isIdenticalTo(b);
}

// Commutes operands `a` and `b`, with `value` as the last operand if that is an immediate. Gives
// the new opcode and the new value, unless anything else changed.
inline std::optional<std::pair<unsigned, int64_t>> tryCommute(Probe &probe,
                                                              const MCInstrDesc &opcode, unsigned a,
                                                              unsigned b,
                                                              std::optional<int64_t> value) {
  Dummy dummy(probe, opcode, false);
  unsigned count = dummy.original.size();
  if (value)
    dummy.inst->getOperand(count - 1).setImm(*value);
  if (!dummy.original[a].isReg() || !dummy.original[b].isReg() ||
      !probe.instructions->findCommutedOpIndices(*dummy.inst, a, b) ||
      !probe.instructions->commuteInstruction(*dummy.inst, false, a, b) ||
      dummy.inst->getNumExplicitOperands() != count)
    return {};
  std::swap(dummy.original[a], dummy.original[b]);
  for (unsigned at = 0; at < count - value.has_value(); at++)
    if (!sameOperand(dummy.original[at], dummy.inst->getOperand(at)))
      return {};
  return {{dummy.inst->getOpcode(), value ? dummy.inst->getOperand(count - 1).getImm() : 0}};
}

inline void addCommute(const Recipe &recipe, Probe &probe, const MCInstrDesc &opcode, unsigned a,
                       unsigned b, json::Array &commutes) {
  StringRef name = probe.instructions->getName(opcode.getOpcode());
  unsigned last = opcode.getNumOperands() - 1;
  // On x86 a last immediate may be a condition or a selector, which commuting changes.
  bool varies = recipe.folds && !probe.operandClass(opcode, last);
  int64_t count = !varies ? 1 : name.contains("CMOV") ? 16 : 256;
  std::optional<unsigned> becomes;
  json::Array values;
  int64_t unchanged = 0;
  for (int64_t value = 0; value < count; value++) {
    auto result = tryCommute(probe, opcode, a, b, varies ? std::optional(value) : std::nullopt);
    // A shift count that is out of range has no commuted form.
    if (!result || becomes.value_or(result->first) != result->first || result->second < 0)
      continue;
    becomes = result->first;
    unchanged += result->second == value;
    values.push_back(json::Array{value, result->second});
  }
  if (!becomes)
    return;
  json::Object entry{{"opcodes", name}, {"operands", {a, b}}};
  if (*becomes != opcode.getOpcode())
    entry["becomes"] = probe.instructions->getName(*becomes);
  if (unchanged != count) {
    entry["immediate"] = last;
    entry["values"] = std::move(values);
  }
  commutes.push_back(std::move(entry));
}

inline json::Array describeCommutes(const Recipe &recipe, Probe &probe) {
  std::vector<unsigned> numbers = ownOpcodes(recipe, probe);
  erase_if(numbers, [&](unsigned number) {
    return !probe.instructions->get(number).isCommutable() ||
           matches(recipe.uncommutedOpcodes, probe.instructions->getName(number));
  });
  auto commutesOf = [&](size_t at) -> json::Value {
    const MCInstrDesc &opcode = probe.instructions->get(numbers[at]);
    json::Array commutes;
    for (unsigned a = opcode.getNumDefs(); a < opcode.getNumOperands(); a++)
      for (unsigned b = a + 1; b < opcode.getNumOperands(); b++)
        if (probe.operandClass(opcode, a) && probe.operandClass(opcode, b))
          addCommute(recipe, probe, opcode, a, b, commutes);
    return commutes;
  };
  Groups groups("opcodes");
  for (json::Object &entry : gather(numbers.size(), commutesOf)) {
    std::string name = entry.getString("opcodes").value_or("").str();
    entry.erase("opcodes");
    groups.add(name, std::move(entry));
  }
  return groups.finish();
}
