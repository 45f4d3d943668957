// Register classes with their layouts, copy costs and spill forms.
#pragma once

#include "llvm/Support/Regex.h"
#include "registers.h"

// The subregister indices that mean the same lanes in every register of the class.
inline std::map<unsigned, uint64_t> commonLayout(const RegisterFile &file, ArrayRef<MCRegister> members) {
  std::map<unsigned, uint64_t> common;
  if (!members.empty())
    common = file[members.front()].layout;
  for (MCRegister reg : members)
    std::erase_if(common, [&](auto &entry) {
      auto found = file[reg].layout.find(entry.first);
      return found == file[reg].layout.end() || found->second != entry.second;
    });
  return common;
}

// How many instructions copy one register of the class to another.
inline unsigned countMoves(Probe &probe, ArrayRef<MCPhysReg> order) {
  auto apart = find_if(order, [&](MCRegister reg) { return !probe.registers->regsOverlap(reg, order[0]); });
  if (apart == order.end())
    return 1;
  std::string count = askSafely([&] {
    auto copy = BuildMI(probe.block, DebugLoc(), probe.instructions->get(TargetOpcode::COPY), order[0]);
    probe.instructions->copyPhysReg(*probe.block, copy.addReg(*apart), DebugLoc(), order[0], *apart, false);
    return std::to_string(probe.block->size() - 1);
  });
  return std::max(1, atoi(count.c_str()));
}

inline void describeClasses(const Recipe &recipe, Probe &probe, const RegisterFile &file, json::Object &out,
                            json::Object &notation) {
  const TargetRegisterInfo &info = *probe.registers;
  json::Array classes;
  json::Object layouts, classMasks, subregMasks;
  std::map<std::map<unsigned, uint64_t>, std::string> layoutNames;
  for (const TargetRegisterClass *regClass : info.regclasses()) {
    std::vector<MCRegister> members;
    copy_if(*regClass, std::back_inserter(members), [&](MCRegister reg) { return file.isReal(reg); });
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
      if (auto *wide = info.getLargestLegalSuperClass(regClass, *probe.function); wide && wide != regClass)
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

// The block's one instruction as a template. Empty unless it moves `value` whole.
inline std::string takeSpillTemplate(Probe &probe, Register value) {
  if (probe.block->size() != 1)
    return "";
  MachineInstr &inst = *probe.block->front().removeFromParent();
  std::string text = probe.instructions->getName(inst.getOpcode()).str();
  for (auto [at, operand] : enumerate(inst.explicit_operands())) {
    // For a class that it cannot spill, an optimised LLVM may run on into another's case.
    auto *accepted = probe.instructions->getRegClass(inst.getDesc(), at);
    if (accepted && operand.isReg() && operand.getReg() == value &&
        !probe.registers->getCommonSubClass(accepted, probe.function->getRegInfo().getRegClass(value)))
      return "";
    if (operand.isFI())
      addWord(text, "slot");
    else if (operand.isImm())
      addWord(text, std::to_string(operand.getImm()));
    else if (!operand.isReg() || operand.getSubReg())
      return "";
    else if (operand.getReg() == value)
      addWord(text, "reg");
    else if (operand.getReg() && probe.name(operand.getReg().asMCReg()) == "sp_reg")
      addWord(text, "$sgpr32"); // AMDGCN's placeholder for its stack pointer.
    else
      addWord(text, "$" + (operand.getReg() ? probe.name(operand.getReg().asMCReg()) : "noreg"));
  }
  return inst.mayLoadOrStore() && !inst.isInlineAsm() ? text : "";
}

inline std::string askSpillForm(Probe &probe, const TargetRegisterClass *regClass) {
  MachineFrameInfo &frame = probe.function->getFrameInfo();
  MachineRegisterInfo &vregs = probe.function->getRegInfo();
  unsigned bytes = probe.registers->getSpillSize(*regClass);
  unsigned align = std::min<unsigned>(probe.registers->getSpillAlign(*regClass).value(), probe.stackAlign());
  int slot = frame.CreateSpillStackObject(bytes, Align(align));
  Register value = vregs.createVirtualRegister(regClass);
  probe.instructions->storeRegToStackSlot(*probe.block, probe.block->end(), value, false, slot, regClass, value);
  std::string store = takeSpillTemplate(probe, value);
  probe.instructions->loadRegFromStackSlot(*probe.block, probe.block->end(), value, slot, regClass, value);
  std::string load = takeSpillTemplate(probe, value);
  if (store.empty() || load.empty())
    return "";
  json::Object form{{"store", store}, {"load", load}, {"bytes", bytes}, {"align", align}};
  if (vregs.getRegClass(value) != regClass)
    form["needs_class"] = probe.name(vregs.getRegClass(value));
  if (frame.getStackID(slot) == TargetStackID::SGPRSpill)
    form["stack_id"] = "sgpr-spill";
  else if (frame.getStackID(slot) == TargetStackID::ScalableVector)
    form["stack_id"] = "scalable-vector";
  else if (frame.getStackID(slot) == TargetStackID::ScalablePredicateVector)
    form["stack_id"] = "scalable-predicate-vector";
  return formatv("{0}", json::Value(std::move(form)));
}

inline json::Array describeSpills(const Recipe &recipe, Probe &probe) {
  Groups spills("classes");
  for (const TargetRegisterClass *regClass : probe.registers->regclasses()) {
    if (!regClass->isAllocatable() || !regClass->getNumRegs() || recipe.spills == Recipe::None)
      continue;
    // These are spilled by element. LLVM's forms store 16 bits of each x86 mask, and 32 of each
    // RISC-V register, which is not how their lanes lie.
    if (Regex("^(vk[0-9]+|gpr)pair").match(probe.name(regClass)))
      continue;
    // ARM's half floats are narrower than a lane, so they are spilled as the singles that hold them.
    const TargetRegisterClass *spilledAs = regClass;
    if (probe.name(regClass) == "hpr")
      spilledAs = *find_if(probe.registers->regclasses(), [&](auto *it) { return probe.name(it) == "spr"; });
    if (recipe.spills == Recipe::Imaginary) {
      unsigned bytes = probe.registers->getSpillSize(*regClass);
      spills.add(probe.name(regClass),
                 json::Object{{"store", "SPILL reg slot"}, {"load", "RELOAD reg slot"}, {"bytes", bytes}, {"align", 4}});
    } else if (std::string form = askSafely([&] { return askSpillForm(probe, spilledAs); }); !form.empty()) {
      spills.add(probe.name(regClass), *cantFail(json::parse(form)).getAsObject());
    }
  }
  return spills.finish();
}
