// Lanes that have no value, though only LiveIntervals says so.
//
// When LLVM's coalescer joins `undef %b.sub0 = COPY %a.sub0`, or an IMPLICIT_DEF, it erases the
// instruction and leaves a gap in the live ranges of the other lanes. In the code alone, an older
// value of those lanes then seems to reach their readers. Greedy gives the gap to other values. To
// know as much as it does, ralab is shown an IMPLICIT_DEF wherever such a gap ends.

#pragma once

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

namespace ralab {

using namespace llvm;

class UndefinedLanes {
public:
  /// `Reg.SubReg = IMPLICIT_DEF`.
  struct Definition {
    Register Reg;
    unsigned SubReg;
  };

  UndefinedLanes() = default;

  UndefinedLanes(const MachineFunction &MF, const LiveIntervals &LIS) : MF(&MF), LIS(&LIS) {
    const MachineRegisterInfo &MRI = MF.getRegInfo();
    for (unsigned Index = 0; Index < MRI.getNumVirtRegs(); ++Index) {
      Register Reg = Register::index2VirtReg(Index);
      if (!MRI.reg_nodbg_empty(Reg) && LIS.hasInterval(Reg) && LIS.getInterval(Reg).hasSubRanges())
        findGaps(LIS.getInterval(Reg));
    }
  }

  /// The definitions to show before an instruction, or at the end of the block if it is null.
  ArrayRef<Definition> before(const MachineBasicBlock &MBB, const MachineInstr *MI) const {
    auto Found = All.find({&MBB, MI});
    return Found == All.end() ? ArrayRef<Definition>() : Found->second;
  }

private:
  void findGaps(const LiveInterval &Interval) {
    for (const MachineInstr &MI : MF->getRegInfo().reg_nodbg_instructions(Interval.reg())) {
      LaneBitmask Read;
      for (const MachineOperand &MO : MI.all_uses())
        if (MO.getReg() == Interval.reg() && !MO.isUndef())
          Read |= lanesOf(MO);
      add(Interval, Read, *MI.getParent(), &MI);
    }
    for (const MachineBasicBlock &MBB : *MF) {
      LaneBitmask Wanted;
      for (const MachineBasicBlock *Next : MBB.successors())
        Wanted |= liveAt(Interval, LIS->getMBBStartIdx(Next));
      Wanted &= ~liveAt(Interval, LIS->getMBBEndIdx(&MBB).getPrevSlot());
      if (Wanted.none())
        continue;
      if (const MachineInstr *Exit = earlyExit(MBB))
        add(Interval, Wanted, MBB, Exit);
      auto Last = MBB.getFirstTerminator();
      add(Interval, Wanted, MBB, Last == MBB.end() ? nullptr : &*Last);
    }
  }

  /// The `asm goto` or throwing call of a block. Its edge passes nothing that follows it.
  static const MachineInstr *earlyExit(const MachineBasicBlock &MBB) {
    for (const MachineInstr &MI : reverse(MBB))
      if (MI.getOpcode() == TargetOpcode::INLINEASM_BR || (MI.isCall() && MBB.hasEHPadSuccessor()))
        return &MI;
    return nullptr;
  }

  /// Defines those of some lanes that are not live at a place, though a definition reaches it.
  void add(const LiveInterval &Interval, LaneBitmask Lanes, const MachineBasicBlock &MBB,
           const MachineInstr *MI) {
    if (Lanes.none())
      return;
    SlotIndex Place = MI ? LIS->getInstructionIndex(*MI) : LIS->getMBBEndIdx(&MBB).getPrevSlot();
    LaneBitmask Live = liveAt(Interval, Place);
    Register Reg = Interval.reg();
    Lanes = reaching(Reg, Lanes & ~Live, MBB, Place);
    auto IsOwn = [&](const Definition &Known) { return Known.Reg == Reg; };
    if (Lanes.none() || any_of(before(MBB, MI), IsOwn))
      return;
    const MachineRegisterInfo &MRI = MF->getRegInfo();
    SmallVector<unsigned> Indexes;
    if (Live.none())
      Indexes.push_back(0);
    else
      MRI.getTargetRegisterInfo()->getCoveringSubRegIndexes(MRI.getRegClass(Reg), Lanes, Indexes);
    for (unsigned Index : Indexes)
      All[{&MBB, MI}].push_back({Reg, Index});
  }

  /// Those of some lanes that the code alone gives a value at a place.
  LaneBitmask reaching(Register Reg, LaneBitmask Lanes, const MachineBasicBlock &Start,
                       SlotIndex Place) const {
    LaneBitmask Found;
    DenseMap<const MachineBasicBlock *, LaneBitmask> Seen;
    SmallVector<std::tuple<const MachineBasicBlock *, SlotIndex, LaneBitmask>> Pending;
    if (Lanes.any())
      Pending.emplace_back(&Start, Place, Lanes);
    while (!Pending.empty()) {
      auto [MBB, End, Open] = Pending.pop_back_val();
      SmallVector<std::pair<SlotIndex, const MachineOperand *>> Defs;
      for (const MachineOperand &MO : MF->getRegInfo().def_operands(Reg))
        if (SlotIndex At = LIS->getInstructionIndex(*MO.getParent());
            MO.getParent()->getParent() == MBB && At < End)
          Defs.emplace_back(At, &MO);
      sort(Defs, less_first());
      for (auto [At, MO] : reverse(Defs)) {
        Found |= Open & lanesOf(*MO);
        Open &= MO->isUndef() ? LaneBitmask() : ~lanesOf(*MO);
      }
      for (const MachineBasicBlock *Earlier : MBB->predecessors()) {
        if (LaneBitmask New = Open & ~Seen[Earlier]; New.any()) {
          Seen[Earlier] |= New;
          Pending.emplace_back(Earlier, LIS->getMBBEndIdx(Earlier), New);
        }
      }
    }
    return Found;
  }

  LaneBitmask lanesOf(const MachineOperand &MO) const {
    const MachineRegisterInfo &MRI = MF->getRegInfo();
    return MO.getSubReg() ? MRI.getTargetRegisterInfo()->getSubRegIndexLaneMask(MO.getSubReg())
                          : MRI.getMaxLaneMaskForVReg(MO.getReg());
  }

  static LaneBitmask liveAt(const LiveInterval &Interval, SlotIndex Place) {
    LaneBitmask Lanes;
    for (const LiveInterval::SubRange &Range : Interval.subranges())
      if (Range.liveAt(Place))
        Lanes |= Range.LaneMask;
    return Lanes;
  }

  const MachineFunction *MF = nullptr;
  const LiveIntervals *LIS = nullptr;
  DenseMap<std::pair<const MachineBasicBlock *, const MachineInstr *>, SmallVector<Definition, 1>>
      All;
};

} // namespace ralab
