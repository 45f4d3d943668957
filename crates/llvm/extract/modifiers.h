// Source modifiers of the GPUs. libLLVM exports no table of operand names, so the operands are
// found by their types or their places.
#pragma once

#include "probe.h"

inline const MCInstrDesc &opcodeNamed(const Probe &probe, StringRef name) {
  unsigned opcode = 0;
  while (probe.instructions->getName(opcode) != name)
    opcode++;
  return probe.instructions->get(opcode);
}

// An R600 ALU input is followed by `neg`, `rel` and, unless the opcode has three inputs, `abs`.
inline std::string r600Modifiers(const Probe &probe, const MCInstrDesc &opcode, unsigned at) {
  const unsigned threeInputs = 19, predicateFromEnd = 3;
  if (at < opcode.getNumDefs() || at + predicateFromEnd >= opcode.getNumOperands() ||
      !probe.operandClass(opcode, at))
    return "";
  std::string words = "float neg=" + std::to_string(at + 1);
  if (opcode.getNumOperands() != threeInputs)
    addWord(words, "abs=" + std::to_string(at + 3));
  return words;
}

// An AMDGCN input follows its `src_modifiers`: bit 0 negates, and bit 1 takes the absolute value
// unless the opcode has a second result in its place. Only 32- and 64-bit floats are described.
inline std::string amdgcnModifiers(const Probe &probe, const MCInstrDesc &opcode, unsigned at) {
  static const auto single = opcodeNamed(probe, "V_ADD_F32_e64").operands();
  static const auto wide = opcodeNamed(probe, "V_ADD_F64_e64").operands();
  auto type = opcode.operands()[at].OperandType;
  if (at == 0 || opcode.operands()[at - 1].OperandType != single[1].OperandType ||
      (type != single[2].OperandType && type != wide[2].OperandType) ||
      opcode.getOperandConstraint(at, MCOI::TIED_TO) >= 0)
    return "";
  std::string words = "float neg=" + std::to_string(at - 1) + ":0";
  if (opcode.getNumDefs() == 1)
    addWord(words, "abs=" + std::to_string(at - 1) + ":1");
  return words;
}
