//! Chooses which input of a commutable instruction is tied to its result.
//!
//! The copy for a tie can be joined only if the input dies there, so a dying input comes first.
//! Between equals, the better one was copied from where the result is copied to: the same
//! physical register, or the same PHI of a loop.

use cranelift_entity::SecondaryMap;
use ralab_live::FlowCache;
use ralab_mir::{Function, Inst, InstData, Reg, RegOperand, VReg};

use super::{Tie, class_at, fits, open_ties};
use crate::liveness::Liveness;

/// How many copies are followed from an operand.
const REACH: usize = 6;

pub(super) fn commute_ties(function: &mut Function, cache: &mut FlowCache) {
    let target = function.target();
    let can_commute = |&inst: &Inst| {
        open_ties(&function[inst]).count() == 1
            && !target.commutes(function[inst].opcode).is_empty()
    };
    let candidates: Vec<_> = function.code().map(|(_, inst)| inst).filter(can_commute).collect();
    if candidates.is_empty() {
        return;
    }
    let mut chains = Chains::new(function, cache);
    for inst in candidates {
        let data = &function[inst];
        let tie = open_ties(data).next().expect("a candidate has a tie");
        let mut best = (chains.merit(function, inst, &tie.input, &tie.result), None);
        let ways = target.commutes(data.opcode).iter();
        for commute in ways.filter(|commute| commute.operands.contains(&tie.position)) {
            let Some(commuted) = data.commuted(commute).filter(|it| is_legal(function, it)) else {
                continue;
            };
            let Some(&input) = commuted.operands[tie.position].as_reg() else { continue };
            let merit = chains.merit(function, inst, &input, &tie.result);
            if merit > best.0 {
                best = (merit, Some(commuted));
            }
        }
        if let Some(commuted) = best.1 {
            open_ties(&commuted).for_each(|tie| chains.link(tie));
            function[inst] = commuted;
        }
    }
}

fn is_legal(function: &Function, data: &InstData) -> bool {
    data.indexed_regs().all(|(position, operand)| {
        class_at(function, data.opcode, position).is_none_or(|class| fits(function, operand, class))
    })
}

/// The copies and ties that each register comes from and goes to.
struct Chains {
    liveness: Liveness,
    sources: SecondaryMap<VReg, Option<Reg>>,
    destinations: SecondaryMap<VReg, Option<Reg>>,
}

impl Chains {
    fn new(function: &Function, cache: &mut FlowCache) -> Chains {
        let (sources, destinations) = Default::default();
        let mut this =
            Chains { liveness: Liveness::compute(function, cache), sources, destinations };
        for (_, inst) in function.code() {
            let copy = function[inst].as_copy();
            let copy = copy.map(|(result, input)| Tie { position: 1, input, result });
            for link in copy.into_iter().chain(open_ties(&function[inst])) {
                if link.input.vreg().is_none() || this.dies(function, inst, &link.input) {
                    this.link(link);
                }
            }
        }
        this
    }

    fn link(&mut self, Tie { input, result, .. }: Tie) {
        result.vreg().inspect(|&vreg| self.sources[vreg] = Some(input.reg));
        input.vreg().inspect(|&vreg| self.destinations[vreg] = Some(result.reg));
    }

    fn dies(&self, function: &Function, inst: Inst, input: &RegOperand) -> bool {
        !self.liveness.is_live(function, input, self.liveness.slots.inst(inst).dead())
    }

    /// How good it is to tie an input to a result. Greater is better.
    fn merit(
        &self,
        function: &Function,
        inst: Inst,
        input: &RegOperand,
        result: &RegOperand,
    ) -> [bool; 3] {
        let is_shared = |a, b| match (a, b) {
            (Reg::Physical(a), Reg::Physical(b)) => function.target().overlap(a, b),
            _ => a == b,
        };
        let closes_circle = follow(&self.sources, input.reg)
            .any(|source| follow(&self.destinations, result.reg).any(|it| is_shared(source, it)));
        let needs_no_copy = input.is_undef() || input.same_place(result);
        [needs_no_copy, self.dies(function, inst, input), closes_circle]
    }
}

fn follow(links: &SecondaryMap<VReg, Option<Reg>>, first: Reg) -> impl Iterator<Item = Reg> {
    let next = |&reg: &Reg| if let Reg::Virtual(vreg) = reg { links[vreg] } else { None };
    std::iter::successors(Some(first), next).take(REACH)
}
