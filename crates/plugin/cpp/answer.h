// The server's answer, as ../src/answer.rs writes it: the whole function as it is to be.
//
// It is read to its end before anything is edited, since an edit cannot be undone.

#pragma once

#include "describe.h"

namespace ralab {

/// LLVM's numbers for the things that the server has named.
class NamesReceived {
public:
  /// Reads the definitions that open a message.
  void learn(Reader &In) {
    for (unsigned Left = In.count(); Left; --Left) {
      std::vector<Entry> &Entries = Tables[In.below(MaskName)];
      unsigned Id = In.below(1 << 20);
      Entries.resize(std::max<size_t>(Entries.size(), Id + 1));
      Entries[Id].Spelling = In.text();
    }
  }

  unsigned resolve(Reader &In, NameKind Kind, uint64_t Id, const TargetSubtargetInfo &STI) {
    if (Id >= Tables[Kind].size())
      return In.fail("the answer uses a name that it has not defined");
    Entry &Name = Tables[Kind][Id];
    if (!Name.Number) {
      if (Spellings[Kind].empty())
        spell(Kind, STI);
      auto Found = Spellings[Kind].find(Name.Spelling);
      if (Found == Spellings[Kind].end())
        return In.fail("this LLVM has no `" + Name.Spelling + "`");
      Name.Number = Found->second;
    }
    return *Name.Number;
  }

private:
  struct Entry {
    std::string Spelling;
    std::optional<unsigned> Number;
  };

  void spell(NameKind Kind, const TargetSubtargetInfo &STI) {
    const TargetRegisterInfo &TRI = *STI.getRegisterInfo();
    const TargetInstrInfo &TII = *STI.getInstrInfo();
    StringMap<unsigned> &Numbers = Spellings[Kind];
    if (Kind == OpcodeName) {
      for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
        Numbers[TII.getName(Opcode)] = Opcode;
    } else if (Kind == RegisterName) {
      for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
        Numbers[StringRef(TRI.getName(Reg)).lower()] = Reg;
    } else if (Kind == ClassName) {
      for (const TargetRegisterClass *RC : TRI.regclasses())
        Numbers[StringRef(TRI.getRegClassName(RC)).lower()] = RC->getID();
    } else {
      for (unsigned Index = 0; Index < TRI.getNumSubRegIndices(); ++Index)
        Numbers[Index ? TRI.getSubRegIndexName(Index) : ""] = Index;
    }
  }

  std::array<std::vector<Entry>, MaskName> Tables;
  std::array<StringMap<unsigned>, MaskName> Spellings;
};

struct NewOperand {
  MachineOperand Operand;
  /// For an input, one more than the position of the result that it is tied to.
  unsigned TiedTo = 0;
  /// For a block, which may not exist yet, its place in the new layout.
  unsigned Block = 0;
};

struct NewInstruction {
  /// The instruction that this one is, if it is no new one.
  MachineInstr *Survivor = nullptr;
  unsigned Opcode = 0;
  bool HasNoFPException = false;
  SmallVector<NewOperand, 6> Operands;
  SmallVector<MachineMemOperand *, 1> Memory;
  /// Each access to a new spill slot: the slot, the offset, the size, and load | store << 1.
  SmallVector<std::array<unsigned, 4>, 0> SlotAccesses;
  /// For a spill or a reload, the class to give the target's hook. `Operands` is then the register,
  /// the slot, and any implicit operands to add.
  const TargetRegisterClass *SpilledClass = nullptr;
};

struct NewBlock {
  /// The block that this one is, if it is no new one.
  MachineBasicBlock *Survivor = nullptr;
  SmallVector<unsigned, 2> Successors;
  SmallVector<MachineBasicBlock::RegisterMaskPair, 0> LiveIns;
  std::vector<NewInstruction> Instructions;
};

struct NewSlot {
  uint64_t Bytes;
  Align Alignment;
  uint8_t StackID;
};

/// Where a note goes, and what its virtual registers become. No register means that the value is
/// nowhere.
struct NewNote {
  unsigned Block, Position;
  SmallVector<std::pair<Register, unsigned>, 1> Registers;
};

/// A stretch of a block over which the value of a virtual register is in one place.
struct Stay {
  Register Value;
  unsigned Block, From, To;
  /// If there is none, the place is `Slot`.
  MCRegister Physical;
  int Slot;
};

struct Answer {
  /// Virtual registers that are new, or have a new class.
  std::vector<std::pair<Register, const TargetRegisterClass *>> Classes;
  std::vector<NewSlot> Slots;
  std::vector<NewBlock> Blocks;
  std::vector<std::vector<unsigned>> JumpTables;
  /// One for each of `Numbering::Notes`.
  std::vector<NewNote> Notes;
  /// Sorted by value.
  std::vector<Stay> Stays;
};

class AnswerReader {
public:
  AnswerReader(const MachineFunction &MF, Reader &In, const Numbering &Numbers,
               NamesReceived &Names)
      : STI(MF.getSubtarget()), In(In), Numbers(Numbers), Names(Names) {}

  Answer read() {
    Answer All;
    for (unsigned Left = In.count(); Left; --Left) {
      Register Reg = Register::index2VirtReg(In.number());
      All.Classes.emplace_back(Reg, registerClass(In.number()));
    }
    for (unsigned Left = In.count(); Left; --Left)
      All.Slots.push_back(slot());
    BlockCount = In.count();
    for (unsigned Left = BlockCount; Left; --Left)
      All.Blocks.push_back(block());
    for (unsigned Left = In.count(); Left; --Left)
      All.JumpTables.push_back(blocks<std::vector<unsigned>>());
    for (size_t Left = Numbers.Notes.size(); Left; --Left)
      All.Notes.push_back(note());
    for (unsigned Left = In.count(); Left; --Left)
      All.Stays.push_back(stay());
    return All;
  }

private:
  NewSlot slot() {
    NewSlot Slot{In.number(), MaybeAlign(In.number()).valueOrOne(), 0};
    std::string Name = In.text();
    while (stackIDName(Slot.StackID) != Name)
      if (++Slot.StackID == 0)
        return In.fail("this LLVM has no stack `" + Name + "`"), Slot;
    return Slot;
  }

  NewBlock block() {
    NewBlock Block{optional(Numbers.Blocks), blocks<SmallVector<unsigned, 2>>(), {}, {}};
    for (unsigned Left = In.count(); Left; --Left) {
      MCRegister Reg = name(RegisterName, In.number());
      Block.LiveIns.emplace_back(Reg, LaneBitmask(~In.number()));
    }
    Block.Instructions.resize(In.count());
    for (NewInstruction &Instruction : Block.Instructions)
      instruction(Instruction);
    return Block;
  }

  void instruction(NewInstruction &New) {
    New.Survivor = optional(Numbers.Instructions);
    New.Opcode = name(OpcodeName, In.number());
    New.HasNoFPException = In.number();
    if (uint64_t Class = In.number())
      New.SpilledClass = registerClass(Class - 1);
    for (unsigned Left = In.count(); Left; --Left)
      New.Operands.push_back(operand(New.Survivor));
    if (const MachineInstr *Model = optional(Numbers.Instructions))
      append_range(New.Memory, Model->memoperands());
    New.SlotAccesses.resize(In.count());
    for (auto &Access : New.SlotAccesses)
      for (unsigned &Field : Access)
        Field = In.number();
  }

  NewOperand operand(const MachineInstr *Survivor) {
    switch (OperandTag(In.number())) {
    case OperandTag::Register:
      return registerOperand();
    case OperandTag::NoRegister:
      return {MachineOperand::CreateReg(Register(), false)};
    case OperandTag::Immediate:
      return {MachineOperand::CreateImm(In.number())};
    case OperandTag::SubReg:
      return {MachineOperand::CreateImm(name(SubRegName, In.number()))};
    case OperandTag::Block:
      return {MachineOperand::CreateMBB(nullptr), 0, In.below(BlockCount)};
    case OperandTag::Stack:
      return {MachineOperand::CreateFI(In.number())};
    case OperandTag::Opaque:
      if (uint64_t Index = In.number(); Index < Numbers.Opaque.size())
        return {Numbers.Opaque[Index]};
      break;
    case OperandTag::Mask:
      for (unsigned I = 0; Survivor && I < Survivor->getNumOperands(); ++I)
        if (Survivor->getOperand(I).isRegMask())
          return {MachineOperand::CreateRegMask(Survivor->getOperand(I).getRegMask())};
      break;
    }
    return {MachineOperand::CreateImm(In.fail("the answer has an operand that is not known"))};
  }

  NewOperand registerOperand() {
    uint64_t Number = In.number();
    Register Reg = Number & 1 ? Register::index2VirtReg(Number >> 1)
                              : Register(name(RegisterName, Number >> 1));
    unsigned SubReg = name(SubRegName, In.number());
    uint64_t Flags = In.number();
    MachineOperand Operand = MachineOperand::CreateReg(
        Reg, Flags & Def, Flags & Implicit, Flags & Killed, Flags & Dead, Flags & Undef,
        Flags & EarlyClobber, SubReg, /*isDebug=*/false, Flags & Internal, Flags & Renamable);
    return {Operand, unsigned(In.number())};
  }

  NewNote note() {
    NewNote Note{In.below(BlockCount), unsigned(In.number()), {}};
    for (unsigned Left = In.count(); Left; --Left) {
      uint64_t Number = In.number();
      Register Reg = Number ? Register::index2VirtReg(Number - 1) : Register();
      Note.Registers.emplace_back(Reg, name(SubRegName, In.number()));
    }
    return Note;
  }

  Stay stay() {
    Stay Stay{Register::index2VirtReg(In.number()),
              In.below(BlockCount),
              unsigned(In.number()),
              unsigned(In.number()),
              MCRegister(),
              0};
    uint64_t Place = In.number();
    if (Place & 1)
      Stay.Slot = Place >> 1;
    else
      Stay.Physical = name(RegisterName, Place >> 1);
    return Stay;
  }

  template <typename List> List blocks() {
    List Blocks(In.count());
    for (unsigned &Block : Blocks)
      Block = In.below(BlockCount);
    return Blocks;
  }

  /// One of `Items` by its number plus one, or null for zero.
  template <typename Item> Item *optional(const std::vector<Item *> &Items) {
    unsigned Number = In.below(Items.size() + 1);
    return Number ? Items[Number - 1] : nullptr;
  }

  unsigned name(NameKind Kind, uint64_t Id) { return Names.resolve(In, Kind, Id, STI); }

  const TargetRegisterClass *registerClass(uint64_t Id) {
    return STI.getRegisterInfo()->getRegClass(name(ClassName, Id));
  }

  const TargetSubtargetInfo &STI;
  Reader &In;
  const Numbering &Numbers;
  NamesReceived &Names;
  unsigned BlockCount = 0;
};

} // namespace ralab
