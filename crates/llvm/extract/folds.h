// The memory forms of instructions, found by having LLVM fold a spill slot into dummy instructions.
#pragma once

#include "opcodes.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

// An attempt to put a slot in the place of some operands, which all name one register.
struct Fold {
  const MCInstrDesc &opcode;
  std::vector<unsigned> operands;
  unsigned bytes;
  unsigned align;

  unsigned last() const { return opcode.getNumOperands() - 1; }

  json::Object describe(const Probe &probe, const std::string &becomes) const {
    return json::Object{{"opcode", probe.instructions->getName(opcode.getOpcode())},
                        {"operands", operands},
                        {"becomes", becomes},
                        {"bytes", bytes},
                        {"align", align}};
  }
};

// A value for an instruction's last immediate, and whether the memory form is only for that value.
struct Immediate {
  int64_t value;
  bool isGiven;
};

// The template of the memory form. Empty if LLVM has none, or reaches it by commuting.
inline std::string tryFold(Probe &probe, const Fold &fold,
                           std::optional<Immediate> immediate = {}) {
  Dummy dummy(probe, fold.opcode, true);
  if (immediate) {
    dummy.inst->getOperand(fold.last()).setImm(immediate->value);
    dummy.original.back().setImm(immediate->value);
    if (immediate->isGiven)
      dummy.original.pop_back();
  }
  SmallVector<unsigned> untied;
  for (unsigned at : fold.operands) {
    dummy.inst->getOperand(at).setReg(dummy.original[fold.operands[0]].getReg());
    if (!dummy.inst->isRegTiedToDefOperand(at))
      untied.push_back(at);
  }
  int slot = probe.function->getFrameInfo().CreateSpillStackObject(fold.bytes, Align(fold.align));
  MachineInstr *result = probe.instructions->foldMemoryOperand(*dummy.inst, untied, slot);
  const unsigned first = fold.operands[0];
  if (!result || result->getNumExplicitOperands() <= first || !result->getOperand(first).isFI())
    return "";
  // Given an immediate that no real instruction has, an optimised LLVM may answer with any opcode.
  if (result->getOpcode() <= TargetOpcode::GENERIC_OP_END ||
      result->getOpcode() >= probe.instructions->getNumOpcodes() ||
      result->getDesc().getNumOperands() > result->getNumOperands() ||
      (immediate && immediate->isGiven && !result->mayLoad()))
    return "";
  // The other operands must follow in their order. What stands between them is the address, or a
  // number of the memory form's own: `TEST r, r` becomes `CMP slot, 0`.
  std::string text = probe.instructions->getName(result->getOpcode()).str();
  auto kept =
      to_vector(make_filter_range(seq<unsigned>(0, dummy.original.size()),
                                  [&](unsigned at) { return !is_contained(fold.operands, at); }));
  ArrayRef<unsigned> rest = kept;
  for (const MachineOperand &operand : result->explicit_operands()) {
    if (!rest.empty() && sameOperand(dummy.original[rest.front()], operand)) {
      addWord(text, "@" + std::to_string(rest.front()));
      rest = rest.drop_front();
    } else if (operand.isFI()) {
      addWord(text, "slot");
    } else if (operand.isImm()) {
      addWord(text, std::to_string(operand.getImm()));
    } else if (operand.isReg() && !operand.getReg()) {
      addWord(text, "$noreg");
    } else {
      return "";
    }
  }
  return rest.empty() ? text : "";
}

inline bool endsInImmediate(const Probe &probe, const Fold &fold) {
  return !probe.operandClass(fold.opcode, fold.last());
}

// The template, if it is the same whatever the instruction's last immediate.
inline std::string tryGeneralFold(Probe &probe, const Fold &fold) {
  std::string becomes = tryFold(probe, fold);
  bool varies = !becomes.empty() && endsInImmediate(probe, fold) &&
                tryFold(probe, fold, Immediate{255, false}) != becomes;
  return varies ? "" : becomes;
}

// Each operand that a slot might replace, with those tied to it, and the first two as one register.
inline std::vector<Fold> attempts(const Probe &probe, const MCInstrDesc &opcode) {
  auto isAddress = [](const MCOperandInfo &it) { return it.OperandType == MCOI::OPERAND_MEMORY; };
  if (any_of(opcode.operands(), isAddress))
    return {};
  std::vector<std::vector<unsigned>> choices;
  for (unsigned at = 0; at < opcode.getNumOperands(); at++) {
    if (int def = opcode.getOperandConstraint(at, MCOI::TIED_TO); def >= 0)
      choices[def].push_back(at);
    choices.push_back({at});
  }
  if (choices.size() >= 2 && opcode.getOperandConstraint(1, MCOI::TIED_TO) < 0 &&
      probe.operandClass(opcode, 0) == probe.operandClass(opcode, 1))
    choices.push_back({0, 1});
  std::vector<Fold> folds;
  for (const auto &operands : choices) {
    auto *regClass = probe.operandClass(opcode, operands[0]);
    if (regClass && regClass->isAllocatable() &&
        opcode.getOperandConstraint(operands[0], MCOI::TIED_TO) < 0)
      folds.push_back({opcode, operands, probe.registers->getSpillSize(*regClass), 1});
  }
  return folds;
}

// Asks a question of every attempt. Each is asked alone, so that a crash costs no other its answer.
inline std::vector<json::Object> gatherFolds(const Recipe &recipe, const Probe &probe,
                                             function_ref<json::Array(Fold)> question) {
  std::vector<Fold> all;
  for (unsigned number : ownOpcodes(recipe, probe))
    if (number > TargetOpcode::GENERIC_OP_END)
      for (Fold &fold : attempts(probe, probe.instructions->get(number)))
        all.push_back(std::move(fold));
  return gather(all.size(), [&](size_t at) { return json::Value(question(all[at])); });
}

// The folds that ralab's spiller makes: of an instruction that has no other access to memory, into
// one that reads the slot from its start.
inline std::vector<json::Object> findOwnFolds(const Recipe &recipe, Probe &probe) {
  return gatherFolds(recipe, probe, [&](Fold fold) -> json::Array {
    bool joinsResult = fold.operands.size() > 1 && fold.opcode.getNumDefs() > 0 &&
                       fold.opcode.getOperandConstraint(fold.operands[1], MCOI::TIED_TO) < 0;
    if (fold.opcode.mayLoad() || fold.opcode.mayStore() || joinsResult)
      return {};
    for (unsigned align : {1u, probe.stackAlign()}) {
      fold.align = align;
      if (std::string becomes = tryGeneralFold(probe, fold);
          StringRef(becomes).contains("slot 1 $noreg 0 $noreg"))
        return json::Array{fold.describe(probe, becomes)};
    }
    return {};
  });
}

// The memory forms that hold for one value of the last immediate, as a narrow load does for
// RISC-V's `ANDI 255`. All values are tried only if one of a few has a form.
inline void addGivenFolds(Probe &probe, const Fold &fold, json::Array &found) {
  auto withValue = [&](size_t value) {
    return tryFold(probe, fold, Immediate{int64_t(value), true});
  };
  const size_t samples[] = {5, 0, 255};
  if (!endsInImmediate(probe, fold) ||
      all_of(samples, [&](size_t it) { return withValue(it).empty(); }))
    return;
  auto answers = askEach(256, [&](size_t value) { return json::Value(withValue(value)); });
  for (auto [value, answer] : enumerate(answers))
    if (StringRef becomes = answer.getAsString().value_or(""); !becomes.empty()) {
      json::Object entry = fold.describe(probe, becomes.str());
      json::Array given;
      given.push_back(json::Array{fold.last(), value});
      entry["given"] = std::move(given);
      found.push_back(std::move(entry));
    }
}

// Every other fold that LLVM's spiller makes.
inline std::vector<json::Object> findForeignFolds(const Recipe &recipe,
                                                  ArrayRef<json::Object> own) {
  std::string features = recipe.variants.front().features + "," + join(recipe.spillFeatures, ",");
  Probe probe(recipe, features, recipe.probeConvention, Spiller::Llvm);
  std::vector<json::Object> all = gatherFolds(recipe, probe, [&](Fold fold) {
    json::Array found;
    for (unsigned align : {1u, unsigned(PowerOf2Ceil(fold.bytes))}) {
      fold.align = align;
      if (std::string becomes = tryGeneralFold(probe, fold); !becomes.empty())
        found.push_back(fold.describe(probe, becomes));
    }
    if (found.empty())
      addGivenFolds(probe, fold, found);
    return found;
  });
  std::set<std::string> known;
  auto isNew = [&](json::Object entry) {
    entry.erase("align");
    return known.insert(formatv("{0}", json::Value(std::move(entry)))).second;
  };
  for_each(own, isNew);
  erase_if(all, [&](const json::Object &entry) { return !isNew(entry); });
  return all;
}
