//! What the joiner knows of a function at the start of a round.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use ralab_live::{
    Accesses, CfgInfo, DefKind, FlowCache, LiveValues, RegAccess, SlotIndex, SlotIndexes, ValueDef,
};
use ralab_mir::{Function, Inst, RegFlags, RegOperand, VReg};

use crate::copies::{self, CopyData, CopyId, CopyRole};

pub(crate) struct Analysis {
    pub info: Arc<CfgInfo>,
    pub slots: SlotIndexes,
    pub roles: SecondaryMap<Inst, CopyRole>,
    pub copies: PrimaryMap<CopyId, CopyData>,
    pub live: LiveValues,
    /// The most registers of its bank that an instruction which names a register needs at once.
    pub max_operands: Vec<u8>,
}

impl Analysis {
    /// With `commute`, a copy that feeds the tie of a commutable instruction is treated as part of
    /// that instruction, so that either input can take the tie.
    pub fn compute(function: &Function, commute: bool, cache: &mut FlowCache) -> Analysis {
        let (info, slots) = (cache.get(function), SlotIndexes::compute(function));
        let (roles, mut copies) =
            copies::find(function, &slots, info.frequencies(function), commute);
        let view = |inst, operand: &RegOperand| match roles[inst] {
            CopyRole::Tie(_) => None,
            CopyRole::Tied(copy) if operand.tied_to.is_some() => Some(copies[copy].source),
            _ => Some(*operand),
        };
        let accesses = Accesses::viewed(function, &slots, view);
        let max_operands = count_operands(function, &accesses);
        let transfer = |inst| match roles[inst] {
            CopyRole::Constant => DefKind::Constant,
            CopyRole::Undefine => DefKind::Undefine,
            CopyRole::Copy(copy) => {
                let CopyData { to, from, keeps_values, .. } = copies[copy];
                DefKind::Copy { to, from, keeps_values }
            }
            CopyRole::Plain | CopyRole::Tie(_) | CopyRole::Tied(_) => DefKind::Compute,
        };
        let live = LiveValues::compute(function, info.cfg(), &slots, accesses, transfer);
        for copy in copies.values_mut() {
            for (access, value) in live.values_at(&slots, copy.accesses_at) {
                if !access.is_write() && Some(access.vreg) == copy.source.vreg() {
                    copy.read = value.into();
                } else if access.is_write() && copy.alternative.is_none() {
                    copy.written = value.into();
                    copy.delivered = Some(live[value].held & live[value].written);
                }
            }
        }
        Analysis { info, slots, roles, copies, live, max_operands }
    }

    /// The role of the instruction at a position. The start of a block is plain.
    pub fn role_at(&self, at: SlotIndex) -> CopyRole {
        self.slots.inst_at(at).map_or(CopyRole::Plain, |inst| self.roles[inst])
    }

    /// The value of a register that the instruction at a position reads.
    pub fn read(&self, at: SlotIndex, vreg: VReg) -> Option<&ValueDef> {
        self.live.read(&self.slots, at, vreg)
    }

    /// The value that the instruction at a position writes to a register.
    pub fn written(&self, at: SlotIndex, vreg: VReg) -> Option<&ValueDef> {
        self.live.written(&self.slots, at, vreg)
    }

    /// The instructions before one in its block, the nearest first.
    pub fn before<'a>(
        &self,
        function: &'a Function,
        at: SlotIndex,
    ) -> impl Iterator<Item = Inst> + use<'a> {
        let insts = &function[self.slots.block_at(at)].insts;
        let position = insts.partition_point(|&inst| self.slots.inst(inst) < at);
        insts[..position].iter().rev().copied()
    }
}

fn count_operands(function: &Function, accesses: &Accesses) -> Vec<u8> {
    let mut most = vec![1u8; function.vregs.len()];
    // An early-clobber result is alive together with the inputs.
    let is_input = |it: &RegAccess| !it.is_write() || it.flags.contains(RegFlags::EARLY_CLOBBER);
    let mut distinct = Vec::new();
    for operands in accesses.all().chunk_by(|a, b| a.index().base() == b.index().base()) {
        match operands {
            [_] => continue,
            [input, result] if !input.is_write() && !is_input(result) => continue,
            _ => distinct.clear(),
        }
        for (at, access) in operands.iter().enumerate() {
            let is_same =
                |it: &RegAccess| (it.vreg, it.is_write()) == (access.vreg, access.is_write());
            if !operands[..at].iter().any(is_same) {
                distinct.push((function.target().class(function[access.vreg].class).bank, access));
            }
        }
        for &(bank, access) in &distinct {
            let rivals = distinct.iter().filter(|it| it.0 == bank).map(|it| it.1);
            let inputs = rivals.clone().filter(|it| is_input(it)).count();
            let at_once = inputs.max(rivals.filter(|it| it.is_write()).count());
            let most = &mut most[access.vreg.index()];
            *most = at_once.try_into().unwrap_or(u8::MAX).max(*most);
        }
    }
    most
}
