// Register classes with their layouts, and what copies within them cost.
#pragma once

#include "registers.h"

// The subregister indices that mean the same lanes in every register of the class.
inline std::map<unsigned, uint64_t> commonLayout(const RegisterFile &file,
                                                 ArrayRef<MCRegister> members) {
  std::map<unsigned, uint64_t> common;
  if (!members.empty())
    common = file[members.front()].layout;
  for (MCRegister reg : members)
    for (auto [index, lanes] : std::map(common))
      if (auto found = file[reg].layout.find(index);
          found == file[reg].layout.end() || found->second != lanes)
        common.erase(index);
  return common;
}

// Fills the block with the instructions that a copy becomes.
inline void expandCopy(Probe &probe, MCRegister to, MCRegister from) {
  probe.block->clear();
  auto copy = BuildMI(probe.block, DebugLoc(), probe.instructions->get(TargetOpcode::COPY), to);
  probe.instructions->copyPhysReg(*probe.block, copy.addReg(from), DebugLoc(), to, from, false);
  copy->eraseFromParent();
}

// How many instructions copy one register of the class to another.
inline unsigned countMoves(Probe &probe, ArrayRef<MCPhysReg> order) {
  auto apart =
      find_if(order, [&](MCRegister reg) { return !probe.registers->regsOverlap(reg, order[0]); });
  if (apart == order.end())
    return 1;
  json::Value count = askAlone([&] {
    expandCopy(probe, order[0], *apart);
    return json::Value(probe.block->size());
  });
  return std::max<int64_t>(1, count.getAsInteger().value_or(1));
}

// Whether every register of a copy's instructions is in the class of its operand.
inline bool isEncodable(Probe &probe, MCRegister to, MCRegister from) {
  expandCopy(probe, to, from);
  for (const MachineInstr &inst : *probe.block)
    for (auto [at, operand] : enumerate(inst.explicit_operands())) {
      auto *accepted = probe.operandClass(inst.getDesc(), at);
      if (accepted && operand.isReg() && operand.getReg() && !accepted->contains(operand.getReg()))
        return false;
    }
  return true;
}

// The copies that the machine cannot make, though one class holds both registers: x86 has no move
// between `$ah` and `$dil`. Registers that are in the same classes are tried as one.
inline json::Array describeUncopyable(Probe &probe, const RegisterFile &file) {
  std::map<std::vector<unsigned>, std::vector<MCRegister>> byClasses;
  for (unsigned reg = 1; reg < probe.registers->getNumRegs(); reg++) {
    std::vector<unsigned> classes;
    for (const TargetRegisterClass *regClass : probe.registers->regclasses())
      if (regClass->isAllocatable() && regClass->contains(reg))
        classes.push_back(regClass->getID());
    if (file.isReal(reg) && !file[reg].isTuple && !probe.function->getRegInfo().isReserved(reg))
      byClasses[classes].emplace_back(reg);
  }
  std::vector<std::pair<ArrayRef<MCRegister>, ArrayRef<MCRegister>>> pairs;
  for (const auto &[toClasses, to] : byClasses)
    for (const auto &[fromClasses, from] : byClasses)
      if (toClasses != fromClasses && file[to[0]].bits == file[from[0]].bits &&
          std::find_first_of(toClasses.begin(), toClasses.end(), fromClasses.begin(),
                             fromClasses.end()) != toClasses.end())
        pairs.emplace_back(to, from);
  auto works = [&](MCRegister to, MCRegister from) {
    return askAlone([&] { return json::Value(isEncodable(probe, to, from)); }) == true;
  };
  auto answers = askEach(pairs.size(), [&](size_t at) {
    return json::Value(isEncodable(probe, pairs[at].first[0], pairs[at].second[0]));
  });
  json::Array all;
  for (auto [pair, answer] : zip(pairs, answers)) {
    auto [to, from] = pair;
    // Where no copy works, as among x87's registers, a pass of the target lowers them.
    if (answer != true && works(to.front(), to.back()) && works(from.front(), from.back()))
      all.push_back(json::Object{{"to", file.list(to)}, {"from", file.list(from)}});
  }
  return all;
}

inline void describeClasses(const Recipe &recipe, Probe &probe, const RegisterFile &file,
                            json::Object &out, json::Object &notation) {
  const TargetRegisterInfo &info = *probe.registers;
  json::Array classes;
  json::Object layouts, classMasks, subregMasks;
  std::map<std::map<unsigned, uint64_t>, std::string> layoutNames;
  for (const TargetRegisterClass *regClass : info.regclasses()) {
    std::vector<MCRegister> members;
    copy_if(*regClass, std::back_inserter(members),
            [&](MCRegister reg) { return file.isReal(reg); });
    json::Object entry{{"name", probe.name(regClass)}, {"registers", file.list(members)}};
    unsigned bits = info.getRegSizeInBits(*regClass);
    auto layout = commonLayout(file, members);
    if (!members.empty() && layout.empty() && bits < file[members.front()].bits)
      entry["bits"] = bits;
    if (!layout.empty()) {
      auto [name, isNew] = layoutNames.try_emplace(layout, probe.name(regClass));
      entry["layout"] = name->second;
      json::Object lanes;
      for (auto [index, mask] : layout)
        lanes[StringRef(info.getSubRegIndexName(index)).lower()] = mask;
      layouts.try_emplace(name->second, std::move(lanes));
    }
    if (regClass->isAllocatable()) {
      ArrayRef<MCPhysReg> order = regClass->getRawAllocationOrder(*probe.function);
      if (file.list(order) != file.list(members))
        entry["order"] = file.list(order);
      bool isTuple = !order.empty() && file[order[0]].isTuple;
      entry["moves"] = isTuple ? countMoves(probe, order) : 1;
      if (recipe.isGpu)
        entry["parts"] = std::max(1u, bits / 32);
      if (auto *wide = info.getLargestLegalSuperClass(regClass, *probe.function);
          wide && wide != regClass)
        entry["inflates_to"] = probe.name(wide);
    } else {
      entry["fixed"] = true;
    }
    if (regClass->HasDisjunctSubRegs)
      classMasks[probe.name(regClass)] = regClass->getLaneMask().getAsInteger();
    classes.push_back(std::move(entry));
  }
  for (unsigned index = 1; index < info.getNumSubRegIndices(); index++)
    subregMasks[StringRef(info.getSubRegIndexName(index)).lower()] =
        info.getSubRegIndexLaneMask(index).getAsInteger();
  out["classes"] = std::move(classes);
  out["layouts"] = std::move(layouts);
  notation["class_masks"] = std::move(classMasks);
  notation["subreg_masks"] = std::move(subregMasks);
}
