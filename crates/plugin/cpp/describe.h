// A machine function and the facts about its registers, as a message. ../src/receive.rs reads it.

#pragma once

#include "numbering.h"
#include "stacks.h"
#include "undefined.h"
#include "wire.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/RegisterClassInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/MC/MCSymbol.h"

namespace ralab {

/// What outlasts a function.
struct ModuleFacts {
  RegisterClassInfo Classes;
  /// By content, since a function's own masks are freed with it.
  StringMap<unsigned> Masks;
  DenseMap<const TargetSubtargetInfo *, unsigned> Subtargets;
  std::optional<ProfileSummaryInfo> Profile;
};

/// The largest alignment that a new spill slot can have. Registers are reserved by now, so the
/// stack can be realigned only if those that this takes are among them.
inline Align slotAlignment(const MachineFunction &MF, Align Wanted) {
  const TargetSubtargetInfo &STI = MF.getSubtarget();
  Align Stack = STI.getFrameLowering()->getStackAlign();
  return Wanted > Stack && !STI.getRegisterInfo()->canRealignStack(MF) ? Stack : Wanted;
}

/// Why a function is described.
enum class Purpose { Edit, Validate };

class Describer {
public:
  Describer(MachineFunction &MF, Writer &Out, Numbering &Numbers, ModuleFacts &Facts, Purpose Aim)
      : MF(MF), MRI(MF.getRegInfo()), MFI(MF.getFrameInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), TII(*MF.getSubtarget().getInstrInfo()), Out(Out),
        Numbers(Numbers), Facts(Facts), Aim(Aim), Positions(MF.getNumBlockIDs()) {}

  void function(UndefinedLanes Gaps = {}) {
    Undefined = std::move(Gaps);
    Numbers.Blocks.clear();
    Numbers.Instructions.clear();
    Numbers.Notes.clear();
    for (MachineBasicBlock &MBB : MF) {
      Positions[MBB.getNumber()] = Numbers.Blocks.size();
      Numbers.Blocks.push_back(&MBB);
    }
    Out.text(MF.getName());
    Out.number(MF.exposesReturnsTwice());
    machine();
    if (Aim == Purpose::Edit)
      orders();
    size_t PlaceOfTable = Out.Data.size();
    virtualRegisters();
    frame();
    Out.number(MF.size());
    for (MachineBasicBlock &MBB : MF)
      Out.number(MBB.getNumber());
    for (MachineBasicBlock &MBB : MF)
      block(MBB);
    jumpTables();
    // The table of opaque operands is complete only now, but is read before the code.
    Bytes Table;
    Table.number(Numbers.OpaqueTexts.size());
    for (const std::string &Text : Numbers.OpaqueTexts)
      Table.text(Text);
    Out.Data.insert(PlaceOfTable, Table.Data);
  }

  /// What only a function that is to be edited needs.
  void context(const MachineBlockFrequencyInfo &Frequencies) {
    for (MachineBasicBlock &MBB : MF)
      Out.number(bit_cast<uint64_t>(Frequencies.getBlockFreqRelativeToEntryBlock(&MBB)));
    importance();
    Out.number(MF.getFunction().getSubprogram() != nullptr);
    Out.number(NotePlaces.size() + MF.DebugPHIPositions.size());
    for (auto [MI, Position] : NotePlaces) {
      Numbers.Notes.push_back({MI});
      Out.number(Positions[MI->getParent()->getNumber()]);
      Out.number(Position);
      Out.number(count_if(MI->operands(), isVirtual));
      for (const MachineOperand &MO : make_filter_range(MI->operands(), isVirtual))
        noteRegister(MO.getReg(), MO.getSubReg());
    }
    for (auto &[Number, PHI] : MF.DebugPHIPositions) {
      Numbers.Notes.push_back({nullptr, Number});
      Out.number(Positions[PHI.MBB->getNumber()]);
      Out.number(0);
      Out.number(1);
      noteRegister(PHI.Reg, PHI.SubReg);
    }
  }

  static bool isVirtual(const MachineOperand &MO) { return MO.isReg() && MO.getReg().isVirtual(); }

private:
  /// Whether the function is marked for size, and how hot a profile says that it is.
  void importance() {
    const Function &F = MF.getFunction();
    if (!Facts.Profile)
      Facts.Profile.emplace(*F.getParent());
    std::optional<Function::ProfileCount> Calls = F.getEntryCount();
    bool IsProfiled = Calls && Facts.Profile->hasProfileSummary();
    Out.number(F.hasOptSize());
    Out.number(IsProfiled ? Calls->getCount() : 0);
    Out.number(IsProfiled ? std::max<uint64_t>(Facts.Profile->getOrCompHotCountThreshold(), 1) : 0);
  }

  void machine() {
    const TargetSubtargetInfo &STI = MF.getSubtarget();
    unsigned Subtarget = Facts.Subtargets.try_emplace(&STI, Facts.Subtargets.size()).first->second;
    Out.name(FeaturesName, Subtarget, [&] {
      std::string Features;
      for (const SubtargetFeatureKV &Feature : STI.getEnabledProcessorFeatures())
        Features += (Features.empty() ? "+" : ",+") + std::string(Feature.Key);
      return Features;
    });
    Out.number(slotAlignment(MF, Align(1024)).value());
    registers(to_vector(MRI.getReservedRegs().set_bits()));
    SmallVector<MCPhysReg, 32> Saved;
    for (const MCPhysReg *Reg = MRI.getCalleeSavedRegs(); *Reg; ++Reg)
      Saved.push_back(*Reg);
    registers(Saved);
    attributes();
  }

  /// On AMDGCN they set a function's limits.
  void attributes() {
    SmallVector<std::pair<StringRef, StringRef>> Pairs;
    if (MF.getSubtarget().getTargetTriple().isAMDGCN()) {
      Pairs.emplace_back("target-cpu", MF.getSubtarget().getCPU());
      CallingConv::ID Convention = MF.getFunction().getCallingConv();
      bool IsCalled =
          Convention < CallingConv::FirstTargetCC || Convention == CallingConv::AMDGPU_Gfx;
      Pairs.emplace_back("convention", IsCalled ? "ccc" : "amdgpu_kernel");
      for (Attribute Attr : MF.getFunction().getAttributes().getFnAttrs())
        if (Attr.isStringAttribute())
          Pairs.emplace_back(Attr.getKindAsString(), Attr.getValueAsString());
    }
    Out.number(Pairs.size());
    for (auto [Key, Value] : Pairs) {
      Out.text(Key);
      Out.text(Value);
    }
  }

  void orders() {
    BitVector Used(TRI.getNumRegClasses());
    for (unsigned I = 0; I < MRI.getNumVirtRegs(); ++I)
      if (const TargetRegisterClass *RC = classIfUsed(I))
        Used.set(RC->getID());
    Facts.Classes.runOnMachineFunction(MF);
    Out.number(Used.count());
    for (unsigned ID : Used.set_bits()) {
      className(ID);
      Out.number(ID);
      registers(Facts.Classes.getOrder(TRI.getRegClass(ID)));
    }
  }

  const TargetRegisterClass *classIfUsed(unsigned Index) {
    Register Reg = Register::index2VirtReg(Index);
    return MRI.reg_nodbg_empty(Reg) ? nullptr : MRI.getRegClassOrNull(Reg);
  }

  void virtualRegisters() {
    Out.number(MRI.getNumVirtRegs());
    for (unsigned I = 0; I < MRI.getNumVirtRegs(); ++I) {
      const TargetRegisterClass *RC = classIfUsed(I);
      if (RC)
        className(RC->getID());
      Out.number(RC ? RC->getID() + 1 : 0);
    }
  }

  void frame() {
    Out.number(MFI.getObjectIndexEnd());
    for (int FI = 0; FI < MFI.getObjectIndexEnd(); ++FI) {
      bool IsDead = MFI.isDeadObjectIndex(FI);
      Out.number(MFI.isVariableSizedObjectIndex(FI) ? 1 : !IsDead && isSpillSlot(FI) ? 2 : 0);
      Out.number(IsDead ? 0 : MFI.getObjectSize(FI));
      Out.number(MFI.getObjectAlign(FI).value());
      Out.text(stackIDName(MFI.getStackID(FI)));
    }
  }

  bool isSpillSlot(int FI) { return FI >= 0 && MFI.isSpillSlotObjectIndex(FI); }

  void block(MachineBasicBlock &MBB) {
    Out.number(MBB.isEHPad() | MBB.isInlineAsmBrIndirectTarget() << 1 | MBB.hasAddressTaken() << 2);
    Out.number(MBB.succ_size());
    for (auto It = MBB.succ_begin(); It != MBB.succ_end(); ++It) {
      Out.number(Positions[(*It)->getNumber()]);
      Out.number(MBB.getSuccProbability(It).getNumerator());
    }
    Out.number(size(MBB.liveins_dbg()));
    for (const MachineBasicBlock::RegisterMaskPair &LiveIn : MBB.liveins_dbg()) {
      MCRegister Reg = realRegister(LiveIn.PhysReg);
      registerName(Reg);
      Out.number(Reg.id());
      Out.number(~LiveIn.LaneMask.getAsInteger());
    }
    size_t First = Numbers.Instructions.size();
    SmallVector<UndefinedLanes::Definition> Shown;
    auto ShowBefore = [&](const MachineInstr *MI) {
      append_range(Shown, Undefined.before(MBB, MI));
      Numbers.Instructions.insert(Numbers.Instructions.end(), Undefined.before(MBB, MI).size(),
                                  nullptr);
    };
    for (MachineInstr &MI : MBB.instrs()) {
      ShowBefore(&MI);
      if (MI.isDebugOrPseudoInstr())
        NotePlaces.emplace_back(&MI, Numbers.Instructions.size() - First);
      else
        Numbers.Instructions.push_back(&MI);
    }
    ShowBefore(nullptr);
    Out.number(Numbers.Instructions.size() - First);
    const auto *NextShown = Shown.begin();
    for (size_t Index = First; Index < Numbers.Instructions.size(); ++Index) {
      if (const MachineInstr *MI = Numbers.Instructions[Index])
        instruction(*MI, Index);
      else
        implicitDef(*NextShown++);
    }
  }

  void implicitDef(UndefinedLanes::Definition Lanes) {
    MachineInstr *MI = MF.CreateMachineInstr(TII.get(TargetOpcode::IMPLICIT_DEF), DebugLoc());
    MachineOperand Result = MachineOperand::CreateReg(Lanes.Reg, /*isDef=*/true);
    Result.setSubReg(Lanes.SubReg);
    MI->addOperand(MF, Result);
    instruction(*MI, 0);
    MF.deleteMachineInstr(MI);
  }

  /// Late passes may name a register that only stands for some bits of another, as x86's `$hsi`
  /// does for the top of `$esi`. This gives the narrowest that an instruction could name.
  MCRegister realRegister(MCRegister Reg) {
    if (TRI.isArtificial(Reg))
      for (MCRegister Whole : TRI.superregs(Reg))
        if (!TRI.isArtificial(Whole))
          return Whole;
    return Reg;
  }

  void instruction(const MachineInstr &MI, unsigned Index) {
    Out.name(OpcodeName, MI.getOpcode(), [&] { return TII.getName(MI.getOpcode()); });
    Out.number(MI.isBundledWithPred() | MI.getFlag(MachineInstr::NoFPExcept) << 1 |
               MI.getFlag(MachineInstr::FrameSetup) << 2 |
               MI.getFlag(MachineInstr::FrameDestroy) << 3);
    Out.number(MI.getNumOperands());
    for (const MachineOperand &MO : MI.operands())
      operand(MI, MO);
    memory(MI, Index);
    Out.text(attachments(MI));
  }

  void operand(const MachineInstr &MI, const MachineOperand &MO) {
    if (MO.isReg() && MO.getReg()) {
      Out.number(OperandTag::Register);
      anyRegister(MO.getReg(), MO.isImplicit());
      subRegister(MO.getSubReg());
      bool IsRenamable = MO.getReg().isPhysical() && MO.isRenamable();
      // The checker does not read kill flags, and passes that change nothing else are many.
      bool IsKilled = MO.isKill() && Aim == Purpose::Edit;
      Out.number(MO.isDef() * Def | MO.isImplicit() * Implicit | MO.isUndef() * Undef |
                 MO.isEarlyClobber() * EarlyClobber | MO.isDead() * Dead | IsKilled * Killed |
                 IsRenamable * Renamable | MO.isInternalRead() * Internal);
      Out.number(MO.isUse() && MO.isTied() ? MI.findTiedOperandIdx(MO.getOperandNo()) + 1 : 0);
    } else if (MO.isReg() && MO.isUse() && !MO.isImplicit()) {
      Out.number(OperandTag::NoRegister);
    } else if (MO.isImm() && MI.isOperandSubregIdx(MO.getOperandNo())) {
      Out.number(OperandTag::SubReg);
      subRegister(MO.getImm());
    } else if (MO.isImm() && !MO.getTargetFlags()) {
      Out.number(OperandTag::Immediate);
      Out.number(MO.getImm());
    } else if (MO.isMBB() && !MO.getTargetFlags()) {
      Out.number(OperandTag::Block);
      Out.number(Positions[MO.getMBB()->getNumber()]);
    } else if (MO.isFI() && MO.getIndex() >= 0 && !MO.getTargetFlags()) {
      Out.number(OperandTag::Stack);
      Out.number(MO.getIndex());
    } else if (MO.isRegMask()) {
      Out.number(OperandTag::Mask);
      mask(MO.getRegMask());
    } else {
      Out.number(OperandTag::Opaque);
      Out.number(opaque(MO));
    }
  }

  void mask(const uint32_t *Mask) {
    size_t Bytes = MachineOperand::getRegMaskSize(TRI.getNumRegs()) * sizeof(*Mask);
    StringRef Content(reinterpret_cast<const char *>(Mask), Bytes);
    Out.name(MaskName, Facts.Masks.try_emplace(Content, Facts.Masks.size()).first->second, [&] {
      std::string Preserved;
      for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
        if (!MachineOperand::clobbersPhysReg(Mask, Reg))
          Preserved += StringRef(TRI.getName(Reg)).lower() + " ";
      return Preserved;
    });
  }

  unsigned opaque(const MachineOperand &MO) {
    // The copy must not lead back to an instruction that an edit may erase.
    MachineOperand Copy = MO;
    Copy.clearParent();
    auto [Entry, IsNew] = Numbers.OpaqueNumbers.try_emplace(Copy, Numbers.Opaque.size());
    if (IsNew) {
      Numbers.Opaque.push_back(Copy);
      raw_string_ostream Text(Numbers.OpaqueTexts.emplace_back());
      // To print these LLVM would number the whole module, each time.
      if (MO.isMetadata() || MO.isBlockAddress() || (MO.isGlobal() && !MO.getGlobal()->hasName()))
        Text << "<operand " << Entry->second << ">";
      else
        MO.print(Text, &TRI);
    }
    return Entry->second;
  }

  /// A summary of the memory operands, a number that stands for them, and the stretch of each spill
  /// slot that they name.
  void memory(const MachineInstr &MI, unsigned Index) {
    unsigned Summary = 0;
    SmallVector<std::pair<int, const MachineMemOperand *>, 1> Slots;
    for (const MachineMemOperand *MMO : MI.memoperands()) {
      // LLVM's own passes may reorder `unordered` atomics.
      bool IsOrdered = !MMO->isUnordered() || (MMO->isAtomic() && Aim == Purpose::Edit);
      Summary |= MMO->isLoad() | MMO->isStore() << 1 | IsOrdered << 2;
      const auto *Object = dyn_cast_or_null<FixedStackPseudoSourceValue>(MMO->getPseudoValue());
      if (Object && isSpillSlot(Object->getFrameIndex()))
        Slots.emplace_back(Object->getFrameIndex(), MMO);
    }
    Out.number(Summary | (Summary == 1 && MI.isDereferenceableInvariantLoad()) << 3);
    if (!Summary)
      return;
    if (auto &Known = Numbers.MemoryNumbers; Aim == Purpose::Validate)
      Index = Known.try_emplace(MI.memoperands().front(), Known.size()).first->second;
    Out.number(Index);
    Out.number(Slots.size());
    for (auto [FI, MMO] : Slots) {
      Out.number(FI);
      Out.number(MMO->getOffset());
      Out.number(MMO->getSize().hasValue() ? MMO->getSize().getValue().getKnownMinValue() : 0);
      Out.number(MMO->isLoad() | MMO->isStore() << 1);
    }
  }

  /// What the checker must see stay with an instruction, spelt as in MIR.
  static std::string attachments(const MachineInstr &MI) {
    std::string Text;
    auto Add = [&](const Twine &Item) { Text += (Text.empty() ? "" : ", ") + Item.str(); };
    if (MCSymbol *Symbol = MI.getPreInstrSymbol())
      Add("pre-instr-symbol " + Symbol->getName());
    if (MCSymbol *Symbol = MI.getPostInstrSymbol())
      Add("post-instr-symbol " + Symbol->getName());
    if (MI.getHeapAllocMarker())
      Add("heap-alloc-marker !0");
    if (MI.getPCSections())
      Add("pcsections !0");
    if (MI.getCFIType())
      Add("cfi-type " + Twine(MI.getCFIType()));
    return Text;
  }

  void jumpTables() {
    const MachineJumpTableInfo *Info = MF.getJumpTableInfo();
    auto Tables = Info ? ArrayRef(Info->getJumpTables()) : ArrayRef<MachineJumpTableEntry>();
    Out.number(Tables.size());
    for (const MachineJumpTableEntry &Table : Tables) {
      Out.number(Table.MBBs.size());
      for (const MachineBasicBlock *MBB : Table.MBBs)
        Out.number(Positions[MBB->getNumber()]);
    }
  }

  void noteRegister(Register Reg, unsigned SubReg) {
    Out.number(Reg.isVirtual() ? Reg.virtRegIndex() + 1 : 0);
    subRegister(SubReg);
  }

  template <typename Range> void registers(const Range &Registers) {
    Out.number(Registers.size());
    for (unsigned Reg : Registers) {
      registerName(Reg);
      Out.number(Reg);
    }
  }

  /// An implicit operand only says what is live, so a wider register may stand for it.
  void anyRegister(Register Reg, bool IsImplicit) {
    if (Reg.isPhysical()) {
      if (IsImplicit)
        Reg = realRegister(Reg.asMCReg());
      registerName(Reg.asMCReg());
    }
    Out.number(Reg.isVirtual() ? Reg.virtRegIndex() << 1 | 1 : Reg.id() << 1);
  }

  void registerName(MCRegister Reg) {
    Out.define(RegisterName, Reg.id(), [&] { return StringRef(TRI.getName(Reg)).lower(); });
  }

  void className(unsigned ID) {
    Out.define(ClassName, ID,
               [&] { return StringRef(TRI.getRegClassName(TRI.getRegClass(ID))).lower(); });
  }

  void subRegister(unsigned Index) {
    Out.name(SubRegName, Index, [&] { return Index ? TRI.getSubRegIndexName(Index) : ""; });
  }

  MachineFunction &MF;
  const MachineRegisterInfo &MRI;
  const MachineFrameInfo &MFI;
  const TargetRegisterInfo &TRI;
  const TargetInstrInfo &TII;
  Writer &Out;
  Numbering &Numbers;
  ModuleFacts &Facts;
  Purpose Aim;
  UndefinedLanes Undefined;
  /// By a block's number, its place in the layout.
  std::vector<unsigned> Positions;
  /// Each note, with how many instructions stand before it in its block.
  std::vector<std::pair<MachineInstr *, unsigned>> NotePlaces;
};

} // namespace ralab
