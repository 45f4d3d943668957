//! No location is ever wrong: on random functions, under real strategies, the interpreter must see
//! the same value in a register of BEFORE and in the place that is given for it in AFTER.
//! `RALAB_ROUNDS` sets how many functions.

use fastrand::Rng;
use ralab_debug::{Locations, Place, Run, carry};
use ralab_generate::{Shape, generate};
use ralab_mir::{
    Block, Function, Inst, InstData, MemoryFlags, Operand, Reg, RegFlags, RegOperand, SlotAccess,
    VReg,
};
use ralab_passes::PhiStrategy;
use ralab_target::{Budget, Class, Opcode, OpcodeFlags, Piece, SubReg, Target};
use smallvec::smallvec;

const TARGETS: [&str; 5] = ["x86-64", "aarch64", "riscv64", "armv7", "amdgcn"];

/// How many registers get a variable.
const VARIABLES: u32 = 100;

/// A random function as it is generated, lowered, coalesced and allocated.
fn stages(seed: u64) -> [Function; 4] {
    let mut random = Rng::with_seed(seed);
    let target = Target::builtin(TARGETS[seed as usize % TARGETS.len()]).unwrap();
    let shape = if random.bool() { Shape::ssa() } else { Shape::default() };
    let mut generated = generate(target, seed, &shape);
    let regs = random.choice([Some(6), Some(8), None]).unwrap();
    generated.machine = generated.machine.with_budget(Budget { regs, reserve: Vec::new() });
    // Every stage must know the symbols that `with_variables` will use.
    generated.intern("!DIExpression()");
    (0..VARIABLES).for_each(|number| _ = generated.intern(&format!("!{number}")));
    let mut lowered = generated.clone();
    ralab_passes::lower(&mut lowered, *random.choice(PhiStrategy::ALL).unwrap()).unwrap();
    let mut coalesced = lowered.clone();
    let coalescer = random.choice(["lanes", "lanes", "joinvals", "briggs", "none"]).unwrap();
    let coalescer = ralab_coalesce::coalescer_named(coalescer).unwrap();
    ralab_coalesce::coalesce(&mut coalesced, coalescer, &Default::default()).unwrap();
    ralab_passes::settle_edges(&mut coalesced);
    let mut allocated = coalesced.clone();
    let name = random.choice(["split", "split", "linear-scan", "coloring", "ssa"]).unwrap();
    let allocator = ralab_alloc::allocators().into_iter().find(|it| it.name() == name).unwrap();
    // Where an instruction's operands do not fit, the function stays as it is.
    _ = ralab_alloc::allocate(&mut allocated, allocator.as_ref(), &Default::default());
    [generated, lowered, coalesced, allocated]
}

/// Calls `test` with each step of each random function, and with all the steps as one.
fn for_each_step(mut test: impl FnMut(&mut Rng, &Function, &Function)) {
    for seed in 0..std::env::var("RALAB_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap()) {
        let stages = stages(seed);
        for (before, after) in [(0, 1), (1, 2), (2, 3), (0, 3)] {
            test(&mut Rng::with_seed(seed), &stages[before], &stages[after]);
        }
    }
}

/// A claim that a place holds what a register of BEFORE holds, just before a surviving instruction.
struct Claim {
    block: Block,
    inst: Inst,
    vreg: VReg,
    place: Place,
}

fn insert_before(function: &mut Function, claim: &Claim, data: InstData) {
    let at = function[claim.block].insts.iter().position(|&it| it == claim.inst).unwrap();
    let inst = function.insts.push(data);
    function[claim.block].insts.insert(at, inst);
}

/// An instruction with effects that reads a register, so that the interpreter compares it.
fn probe(function: &mut Function, operand: RegOperand) -> InstData {
    let text = Operand::Symbol(function.intern("&\"probe\""));
    let input = operand.with(RegFlags::IMPLICIT).into();
    InstData::new(Opcode::INLINEASM, smallvec![text, Operand::Imm(1), input])
}

/// The instruction that brings a place's value into a new register, and that register.
fn fetch(function: &mut Function, class: Class, place: Place) -> Option<(InstData, VReg)> {
    let vreg = function.add_vreg(class);
    let source = match place {
        Place::Virtual(vreg, subreg) => RegOperand::read(vreg).at(subreg),
        Place::Physical(preg) => RegOperand::read(preg),
        Place::Slot { slot, offset } => {
            let form = function.machine.spill_form(class).filter(|_| offset == 0)?;
            let mut load = InstData::from_template(function.target(), &form.load, |it| match it {
                Piece::Value => RegOperand::write(vreg).into(),
                _ => Operand::Stack(slot),
            });
            let bytes = form.bytes;
            load.slot_access = Some(SlotAccess { slot, offset, bytes, loads: true, stores: false });
            load.memory = MemoryFlags::LOAD;
            return Some((load, vreg));
        }
    };
    Some((InstData::copy(RegOperand::write(vreg), source), vreg))
}

/// What the interpreter has against some claims.
fn refutation(before: &Function, after: &Function, claims: &[Claim]) -> Option<String> {
    let (mut before, mut after) = (before.clone(), after.clone());
    for claim in claims {
        let Some((fetch, vreg)) = fetch(&mut after, before[claim.vreg].class, claim.place) else {
            continue;
        };
        insert_before(&mut after, claim, fetch);
        for (function, vreg) in [(&mut before, claim.vreg), (&mut after, vreg)] {
            let probe = probe(function, RegOperand::read(vreg));
            insert_before(function, claim, probe);
        }
    }
    let difference = (0..3).find_map(|seed| ralab_check::compare(&before, &after, seed))?;
    let [earlier, later] = [&before, &after].map(ralab_syntax::write_body);
    Some(format!("{}: {difference}\n{earlier}\n{later}", before.name))
}

/// The surviving instructions that a probe can stand before, with their positions on both sides.
fn anchors(before: &Function, after: &Function) -> Vec<(Block, Inst, [usize; 2])> {
    let anchor = |(block, inst): (Block, Inst)| {
        let position = |function: &Function| {
            let at = function[block].insts.iter().position(|&it| it == inst)?;
            let room = function.first_insertion_point(block)..=function.first_terminator(block);
            (room.contains(&at) && !function[inst].bundled).then_some(at)
        };
        Some((block, inst, [position(before)?, position(after)?]))
    };
    let is_shared = |&(block, _): &(Block, Inst)| after.layout.contains(&block);
    before.code().filter(is_shared).filter_map(anchor).collect()
}

#[test]
fn every_run_holds_its_register() {
    let (mut in_slots, mut spoilt, mut noticed) = (0, 0, 0);
    for_each_step(|random, before, after| {
        let runs = Locations::compute(before, after).runs();
        let mut claims = Vec::new();
        for (block, inst, [_, later]) in anchors(before, after) {
            let follows = |it: &&Run| it.block == block && (it.from..it.to).contains(&later);
            let claim = |it: &Run| Claim { block, inst, vreg: it.vreg, place: it.place };
            claims.extend(runs.iter().filter(follows).filter(|_| random.u8(..3) == 0).map(claim));
        }
        if let Some(fault) = refutation(before, after, &claims) {
            panic!("{fault}");
        }
        in_slots += claims.iter().filter(|it| matches!(it.place, Place::Slot { .. })).count();

        // The probes can fail: two registers of one class change places.
        let alike = |pair: &&mut [Claim]| before[pair[0].vreg].class == before[pair[1].vreg].class;
        let pairs = claims.chunks_exact_mut(2).filter(alike);
        let swapped =
            pairs.map(|pair| (pair[0].place, pair[1].place) = (pair[1].place, pair[0].place));
        if swapped.count() >= 10 {
            spoilt += 1;
            noticed += usize::from(refutation(before, after, &claims).is_some());
        }
    });
    assert!(in_slots > 100 && noticed > spoilt / 2, "{in_slots} in slots; {noticed} of {spoilt}");
}

#[test]
fn the_inputs_of_surviving_instructions_are_found() {
    let (mut asked, mut found) = (0, 0);
    for_each_step(|_, before, after| {
        let mut locations = Locations::compute(before, after);
        let (runs, mut claims) = (locations.runs(), Vec::new());
        for (block, inst, [earlier, later]) in anchors(before, after) {
            let inputs = before[inst].reads().filter(|it| it.subreg.is_whole());
            for vreg in inputs.filter_map(RegOperand::vreg) {
                let answer = locations.find(block, earlier, vreg, SubReg::WHOLE);
                if runs.iter().any(|it| it.vreg == vreg && it.block == block) {
                    asked += 1;
                    found += usize::from(answer.is_some());
                }
                if let Some((_, place)) = answer.filter(|it| it.0 == later) {
                    claims.push(Claim { block, inst, vreg, place });
                }
            }
        }
        if let Some(fault) = refutation(before, after, &claims) {
            panic!("{fault}");
        }
    });
    // The rest have dead lanes that were not kept, or are constants that are made in place.
    assert!(found * 100 >= asked * 95, "{found} of {asked}");
}

/// Gives each register a variable, which is assigned after some of the register's writes. Returns
/// the function with `DBG_VALUE`s, and one in which each is a copy to a register that stands for
/// the variable, with those registers.
fn with_variables(random: &mut Rng, function: &Function) -> (Function, Function, Vec<VReg>) {
    let (mut noted, mut model) = (function.clone(), function.clone());
    let shadows: Vec<_> = function.vregs.values().map(|it| model.add_vreg(it.class)).collect();
    for &block in &function.layout {
        let (mut notes, mut code) = (Vec::new(), Vec::new());
        for (at, &inst) in function[block].insts.iter().enumerate() {
            code.push(inst);
            let room = function.first_insertion_point(block)..=function.first_terminator(block);
            let result = function[inst].regs().find_map(RegOperand::vreg);
            let is_bundled =
                function[block].insts.get(at + 1).is_some_and(|&it| function[it].bundled);
            let fits = room.contains(&(at + 1)) && !is_bundled && random.bool();
            let Some(vreg) = result.filter(|it| fits && it.as_u32() < VARIABLES) else { continue };
            let names = [format!("!{}", vreg.as_u32()), "!DIExpression()".to_owned()];
            let [name, expression] = names.map(|it| Operand::Symbol(noted.intern(&it)));
            let operands =
                smallvec![RegOperand::read(vreg).into(), Operand::NoReg, name, expression];
            notes.push((at + 1, noted.insts.push(InstData::new(Opcode::DBG_VALUE, operands))));
            let shadow = RegOperand::write(shadows[vreg.as_u32() as usize]);
            code.push(model.insts.push(InstData::copy(shadow, RegOperand::read(vreg))));
        }
        noted.set_debug_insts(block, notes);
        model[block].insts = code;
    }
    (noted, model, shadows)
}

#[test]
fn every_carried_note_names_its_value() {
    let mut claimed = 0;
    for_each_step(|random, before, after| {
        let (noted, model, shadows) = with_variables(random, before);
        let mut carried = after.clone();
        carry(&noted, &mut carried);
        ralab_mir::verify(&carried).unwrap();
        let (anchors, mut claims) = (anchors(before, after), Vec::new());
        for &block in &carried.layout {
            let mut latest = std::collections::BTreeMap::new();
            for inst in carried.with_debug_insts(block) {
                let operands = &carried[inst].operands;
                if carried.flags(inst).contains(OpcodeFlags::DEBUG) {
                    let Operand::Symbol(name) = operands[2] else { panic!("it has a variable") };
                    let is_plain = matches!(operands[3], Operand::Symbol(it) if &carried[it] == "!DIExpression()");
                    let place = match operands[0] {
                        Operand::Reg(it) => Some(match it.reg {
                            Reg::Virtual(vreg) => Place::Virtual(vreg, it.subreg),
                            Reg::Physical(preg) => Place::Physical(preg),
                        }),
                        Operand::Stack(slot) if is_plain => Some(Place::Slot { slot, offset: 0 }),
                        _ => None,
                    };
                    latest.insert(shadows[carried[name][1..].parse::<usize>().unwrap()], place);
                    continue;
                }
                if anchors.iter().any(|it| (it.0, it.1) == (block, inst)) {
                    let claim = |(&vreg, &place): (_, &Option<_>)| {
                        Some(Claim { block, inst, vreg, place: place? })
                    };
                    claims.extend(latest.iter().filter_map(claim));
                }
                // LLVM ends a location in a register by itself, but one in a slot must be ended.
                latest.retain(|_, place| matches!(place, Some(Place::Slot { .. })));
            }
        }
        claimed += claims.len();
        if let Some(fault) = refutation(&model, after, &claims) {
            panic!("{fault}");
        }
    });
    assert!(claimed > 1000, "{claimed}");
}
