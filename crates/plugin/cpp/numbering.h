// The numbers by which the plug-in and the server name the parts of a function.

#pragma once

#include "llvm/CodeGen/MachineBasicBlock.h"

namespace ralab {

using namespace llvm;

/// An instruction that takes no slot index, and so must change no decision: a debug instruction or
/// a pseudo probe. Or the PHI with this number, of which only debug information is left.
struct Note {
  MachineInstr *Instruction = nullptr;
  unsigned PHINumber = 0;
};

/// What the numbers in a description stand for, so that an answer can use them.
struct Numbering {
  std::vector<MachineBasicBlock *> Blocks;
  /// Null for one that is only shown; see undefined.h.
  std::vector<MachineInstr *> Instructions;
  std::vector<Note> Notes;
  /// Operands that ralab only compares: symbols, constants, metadata and the like. They keep their
  /// numbers from one description of a function to the next.
  std::vector<MachineOperand> Opaque;
  std::vector<std::string> OpaqueTexts;
  DenseMap<MachineOperand, unsigned> OpaqueNumbers;
  /// In a validation, so do memory operands.
  DenseMap<const MachineMemOperand *, unsigned> MemoryNumbers;
};

} // namespace ralab
