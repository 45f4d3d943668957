//! Removing the PHIs that are not needed, after one was put at every join for every variable.

use ralab_mir::{Function, Inst, Reg, SecondaryMap, VReg};
use ralab_target::Opcode;

/// Removes the PHIs that merge one value, and those that only feed each other.
pub fn prune(function: &mut Function) {
    let code = function.code().map(|(_, inst)| inst);
    let mut phis: Vec<_> = code.filter(|&inst| function[inst].opcode == Opcode::PHI).collect();
    forward_trivial(function, &mut phis);
    let needed = needed_registers(function, &phis);
    for block in function.layout.clone() {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&it| function[it].opcode != Opcode::PHI || needed[result(function, it)]);
        function[block].insts = insts;
    }
}

fn result(function: &Function, phi: Inst) -> VReg {
    function[phi].defs().find_map(|it| it.vreg()).expect("a PHI has a virtual result")
}

/// Makes the readers of each PHI that merges one value read that value, and drops it from `phis`.
fn forward_trivial(function: &mut Function, phis: &mut Vec<Inst>) {
    let mut replaced = SecondaryMap::new();
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            let own = result(function, phi);
            let inputs = function[phi].reads().filter_map(|it| it.vreg());
            let mut others = inputs.map(|it| resolve(&mut replaced, it)).filter(|&it| it != own);
            let only = others.next().filter(|&first| others.all(|it| it == first));
            replaced[own] = only;
            only.is_none()
        });
        if phis.len() == before {
            break;
        }
        // A chain of joins collapses forwards and a nest of loops backwards.
        phis.reverse();
    }
    for data in function.insts.values_mut() {
        for operand in data.regs_mut().filter(|it| !it.is_def()) {
            if let Reg::Virtual(vreg) = &mut operand.reg {
                *vreg = resolve(&mut replaced, *vreg);
            }
        }
    }
}

fn resolve(replaced: &mut SecondaryMap<VReg, Option<VReg>>, mut vreg: VReg) -> VReg {
    while let Some(next) = replaced[vreg] {
        replaced[vreg] = replaced[next].or(Some(next));
        vreg = next;
    }
    vreg
}

/// The registers that some instruction other than a PHI depends on.
fn needed_registers(function: &Function, phis: &[Inst]) -> SecondaryMap<VReg, bool> {
    let mut phi_of = SecondaryMap::<VReg, Option<Inst>>::new();
    phis.iter().for_each(|&phi| phi_of[result(function, phi)] = Some(phi));
    let code = function.code().map(|(_, inst)| inst);
    let mut work: Vec<_> = code.filter(|&inst| function[inst].opcode != Opcode::PHI).collect();
    let mut needed = SecondaryMap::new();
    while let Some(inst) = work.pop() {
        for vreg in function[inst].reads().filter_map(|it| it.vreg()) {
            if !std::mem::replace(&mut needed[vreg], true) {
                work.extend(phi_of[vreg]);
            }
        }
    }
    needed
}
