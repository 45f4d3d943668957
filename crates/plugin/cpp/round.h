// An allocator's answer, applied so that greedy and the rewriter can still run after it.
//
// The answer names physical registers, so greedy finds nothing of this round left to assign. But
// LLVM's analyses outlive the round: they hold the variables' locations, and the registers of other
// rounds.

#pragma once

#include "edit.h"
#include "llvm/CodeGen/LiveDebugVariables.h"
#include "llvm/CodeGen/LiveRegMatrix.h"
#include "llvm/CodeGen/VirtRegMap.h"

namespace ralab {

struct RoundAnalyses {
  LiveIntervals &LIS;
  LiveDebugVariables &Variables;
  VirtRegMap &VRM;
  LiveRegMatrix &Matrix;
};

/// LiveDebugVariables holds each variable's location as a virtual register over a range of slots,
/// and learns of splits only as new virtual registers with intervals. So each place that a value
/// stays in gets a register that no instruction names, assigned to that place.
inline void relocateVariables(MachineFunction &MF, ArrayRef<Stay> Stays, const Editor &Edited,
                              const RoundAnalyses &Analyses) {
  auto [LIS, Variables, VRM, Matrix] = Analyses;
  MachineRegisterInfo &MRI = MF.getRegInfo();
  // A location is recorded at the register slot of the instruction before it.
  auto SlotAt = [&LIS = LIS, &Edited](unsigned Block, unsigned Position) {
    const std::vector<MachineInstr *> &Code = Edited.Code[Block];
    if (Position == 0)
      return LIS.getMBBStartIdx(Edited.Blocks[Block]);
    if (Position > Code.size())
      return LIS.getMBBEndIdx(Edited.Blocks[Block]);
    return LIS.getInstructionIndex(*Code[Position - 1]).getRegSlot();
  };
  while (!Stays.empty()) {
    Register Value = Stays.front().Value;
    SmallDenseMap<std::pair<unsigned, int>, Register> Places;
    SmallVector<Register> Parts;
    for (; !Stays.empty() && Stays.front().Value == Value; Stays = Stays.drop_front()) {
      const Stay &Stay = Stays.front();
      Register &Part = Places[{Stay.Physical.id(), Stay.Slot}];
      if (!Part) {
        Part = Parts.emplace_back(MRI.createVirtualRegister(MRI.getRegClass(Value)));
        VRM.grow();
        if (Stay.Physical)
          VRM.assignVirt2Phys(Part, Stay.Physical);
        else
          VRM.assignVirt2StackSlot(Part, Stay.Slot);
        LIS.createEmptyInterval(Part).getNextValue(SlotAt(Stay.Block, Stay.From),
                                                   LIS.getVNInfoAllocator());
      }
      LiveInterval &Interval = LIS.getInterval(Part);
      Interval.addSegment(
          {SlotAt(Stay.Block, Stay.From), SlotAt(Stay.Block, Stay.To), Interval.getValNumInfo(0)});
    }
    Variables.splitRegister(Value, Parts, LIS);
    for (Register Part : Parts)
      LIS.removeInterval(Part);
  }
}

/// Drops the live ranges of register units, which LiveIntervals computes again if asked. It cannot
/// do so for a unit that is live into the entry or a landing pad, so those stay unless this round
/// may have allocated them.
inline void forgetUnits(MachineFunction &MF, LiveIntervals &LIS, const BitVector &RoundClasses) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  BitVector Kept(TRI.getNumRegUnits());
  for (const MachineBasicBlock &MBB : MF)
    if (MBB.isEntryBlock() || MBB.isEHPad())
      for (const MachineBasicBlock::RegisterMaskPair &LiveIn : MBB.liveins())
        if (none_of(RoundClasses.set_bits(),
                    [&](unsigned ID) { return TRI.getRegClass(ID)->contains(LiveIn.PhysReg); }))
          for (MCRegUnit Unit : TRI.regunits(LiveIn.PhysReg))
            Kept.set(unsigned(Unit));
  for (unsigned Unit = 0; Unit < TRI.getNumRegUnits(); ++Unit)
    if (!Kept[Unit])
      LIS.removeRegUnit(MCRegUnit(Unit));
}

/// Applies the answer. `UpdateFlow` is called if there are new blocks, before any interval is
/// computed. Gives the new blocks that do not follow their predecessor.
inline std::vector<MachineBasicBlock *> applyRound(MachineFunction &MF, const Numbering &Numbers,
                                                   const Answer &New, const BitVector &RoundClasses,
                                                   const RoundAnalyses &Analyses,
                                                   function_ref<void()> UpdateFlow) {
  auto [LIS, Variables, VRM, Matrix] = Analyses;
  MachineRegisterInfo &MRI = MF.getRegInfo();
  // An earlier round's registers may be assigned but not yet rewritten, as AMX tiles are.
  SmallVector<std::pair<Register, MCRegister>> Assigned;
  for (unsigned Index = 0; Index < MRI.getNumVirtRegs(); ++Index) {
    Register Reg = Register::index2VirtReg(Index);
    if (!LIS.hasInterval(Reg))
      continue;
    if (VRM.hasPhys(Reg) && !MRI.reg_nodbg_empty(Reg)) {
      Assigned.emplace_back(Reg, VRM.getPhys(Reg));
      Matrix.unassign(LIS.getInterval(Reg));
    }
    LIS.removeInterval(Reg);
  }
  forgetUnits(MF, LIS, RoundClasses);

  Editor Edited(MF, Numbers, New, &LIS);
  Edited.edit();
  VRM.grow();
  if (New.Blocks.size() > Numbers.Blocks.size())
    UpdateFlow();

  for (unsigned Index = 0; Index < MRI.getNumVirtRegs(); ++Index)
    if (Register Reg = Register::index2VirtReg(Index); !MRI.reg_nodbg_empty(Reg))
      LIS.createAndComputeVirtRegInterval(Reg);
  Matrix.invalidateVirtRegs();
  for (auto [Reg, Physical] : Assigned)
    Matrix.assign(LIS.getInterval(Reg), Physical);
  relocateVariables(MF, New.Stays, Edited, Analyses);

  std::vector<MachineBasicBlock *> OutOfLine;
  for (auto [MBB, Block] : zip(Edited.Blocks, New.Blocks))
    if (!Block.Survivor && !MBB->isPredecessor(MBB->getPrevNode()))
      OutOfLine.push_back(MBB);
  return OutOfLine;
}

} // namespace ralab
