//! The debug instructions of AFTER, made from those of BEFORE.
//!
//! Each keeps its place among the surviving instructions and names where its value is now. A new
//! `DBG_VALUE` follows wherever the value leaves that place for another. The rest is left to LLVM's
//! `LiveDebugValues`, which takes a location into a block if all its predecessors end with it, and
//! ends a location when its register is overwritten. It does not watch the slot of a `DBG_VALUE`,
//! so a location in a slot is ended here.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function, Inst, InstData, Operand, RegOperand};
use ralab_target::{Opcode, OpcodeFlags};
use smallvec::SmallVec;

use crate::Place;
use crate::expression::Expression;
use crate::locs::Home;
use crate::state::LaneValue;
use crate::stays::{Content, Places, Trace, best_at, itinerary};
use crate::variables::{Assignment, expression, expression_position, movable, shape};

/// Runs a step on a function, and [carries](carry) its debug instructions across. The step does not
/// see them, so they can change none of its decisions.
pub fn carrying<T>(function: &mut Function, step: impl FnOnce(&mut Function) -> T) -> T {
    if !has_notes(function) {
        return step(function);
    }
    let before = function.clone();
    function.blocks.values_mut().for_each(|block| block.debug_insts.clear());
    let outcome = step(function);
    carry(&before, function);
    outcome
}

fn has_notes(function: &Function) -> bool {
    function.layout.iter().any(|&block| !function[block].debug_insts.is_empty())
}

/// Gives `after` the debug instructions of `before`, with each variable following its value. Those
/// that `after` had are dropped. See the [crate] for how the two functions may differ.
pub fn carry(before: &Function, after: &mut Function) {
    if !has_notes(before) {
        return;
    }
    let mut notes = Planner::plan(before, after);
    for block in after.blocks.keys() {
        let mut notes = std::mem::take(&mut notes[block]);
        // What is new at a position is about the values from before it.
        notes.sort_by_key(|note| (note.position, note.order));
        let made = notes.iter().filter_map(|it| Some((it.position, it.make(before, after)?)));
        let made: Vec<_> = made.collect();
        after.set_debug_insts(block, made);
    }
}

/// A debug instruction to be made.
#[derive(Clone)]
struct Note {
    position: usize,
    /// The instruction of BEFORE that it is modelled on.
    model: Inst,
    /// The model's place in its block, if this stands in for it.
    order: Option<usize>,
    /// A place for each of the model's movable operands, or `None` for no location.
    places: Option<Places>,
}

/// A variable whose value is being followed.
struct Followed {
    model: Inst,
    order: Option<usize>,
    form: u32,
    contents: SmallVec<[Content; 1]>,
    since: usize,
    /// Where it was at the end of a predecessor.
    previous: Option<Places>,
}

/// The form and the places that are in force for each variable that has a location.
type Shown = BTreeMap<usize, (u32, Places)>;

struct Planner<'f> {
    before: &'f Function,
    after: &'f Function,
    trace: Trace<'f>,
    notes: SecondaryMap<Block, Vec<Note>>,
    at_start: SecondaryMap<Block, Shown>,
    at_end: SecondaryMap<Block, Shown>,
}

impl<'f> Planner<'f> {
    fn plan(before: &'f Function, after: &'f Function) -> SecondaryMap<Block, Vec<Note>> {
        let (notes, at_start, at_end) = Default::default();
        let trace = Trace::new(before, after, true);
        let mut planner = Planner { before, after, trace, notes, at_start, at_end };
        let cfg = &planner.trace.flow.later.cfg;
        let blocks = [cfg.reverse_post_order(), cfg.unreachable()].concat();
        blocks.iter().for_each(|&block| planner.block(block));
        blocks.iter().for_each(|&block| planner.join(block));
        planner.notes
    }

    fn block(&mut self, block: Block) {
        self.trace.go_to(block);
        let (before, room) = (self.before, self.room(block));
        let mut followed = self.incoming(block, room.start);
        let code = self.trace.flow.blocks.is_shared(block).then(|| before.with_debug_insts(block));
        let mut earlier_position = 0;
        for (order, inst) in code.into_iter().flatten().enumerate() {
            if !before.flags(inst).contains(OpcodeFlags::DEBUG) {
                earlier_position += 1;
                continue;
            }
            let position = self.trace.positions[earlier_position].clamp(room.start, room.end - 1);
            let read = |(_, operand): &(usize, RegOperand)| {
                shape(before, operand).and_then(|_| self.trace.read(operand, earlier_position))
            };
            let contents = movable(before, &before[inst]).iter().map(read).collect::<Option<_>>();
            let assignment = self.trace.flow.pair.variables.assignments[inst];
            if let Some(Assignment { variable, .. }) = assignment {
                self.supersede(block, &mut followed, variable, inst, position);
            }
            let order = Some(order);
            match (assignment, contents) {
                (Some(Assignment { variable, form: Some(form) }), Some(contents)) => {
                    let (model, since, previous) = (inst, position, None);
                    followed.insert(
                        variable,
                        Followed { model, order, form, contents, since, previous },
                    );
                }
                (_, contents) => {
                    let places = contents.and_then(|it| self.places_at(&it, position));
                    self.notes[block].push(Note { position, model: inst, order, places });
                }
            }
        }
        for (variable, followed) in followed {
            let form = followed.form;
            if let Some(places) = self.follow(block, variable, followed, room.end) {
                self.at_end[block].insert(variable, (form, places));
            }
        }
    }

    /// The positions of a block at which a debug instruction may stand.
    fn room(&self, block: Block) -> Range<usize> {
        let last = self.after.first_terminator(block);
        self.after.first_insertion_point(block).min(last)..last + 1
    }

    /// The variables that come into a block with a value.
    fn incoming(&self, block: Block, since: usize) -> BTreeMap<usize, Followed> {
        let (pair, cfg) = (&self.trace.flow.pair, &self.trace.flow.later.cfg);
        let mut followed = BTreeMap::new();
        for change in &self.trace.changes {
            let (Home::Variable(variable), LaneValue::Form(form)) =
                (pair.before.locs.home(change.lane), change.value)
            else {
                continue;
            };
            let mut lanes = &pair.variables.variables[variable].lanes[1..];
            let content = |&(class, count)| {
                let own = lanes.split_off(..count).expect("a variable has lanes for all its forms");
                self.trace.content(class, own, 0)
            };
            let description = &pair.variables.forms[form as usize];
            let (model, contents) =
                (description.example, description.registers.iter().map(content).collect());
            let shown =
                cfg.predecessors(block).iter().find_map(|&it| self.at_end[it].get(&variable));
            let previous = shown.map(|it| it.1.clone());
            followed
                .insert(variable, Followed { model, order: None, form, contents, since, previous });
        }
        followed
    }

    /// Stops following what a debug instruction assigns to.
    fn supersede(
        &mut self,
        block: Block,
        followed: &mut BTreeMap<usize, Followed>,
        variable: usize,
        note: Inst,
        position: usize,
    ) {
        for other in self.trace.flow.pair.variables.variables[variable].overlapping.clone() {
            let Some(old) = followed.remove(&other) else { continue };
            let (model, order) = (old.model, old.order);
            let last = self.follow(block, other, old, position);
            // The note may be about another inlined instance, and then leaves this one in force.
            let scope = |inst: Inst| &self.before[self.before[inst].attachments];
            if last.as_ref().is_some_and(has_slot) && scope(model) != scope(note) {
                self.notes[block].push(Note { position, model, order, places: None });
            }
        }
    }

    /// Plans the notes for a variable until a position, and returns where it is by then.
    fn follow(
        &mut self,
        block: Block,
        variable: usize,
        it: Followed,
        until: usize,
    ) -> Option<Places> {
        let Followed { model, order, form, since, .. } = it;
        let stays = it.contents.iter().map(|it| self.trace.stays(it, since..usize::MAX));
        let stays: Vec<_> = stays.collect();
        let mut current: Option<Places> = None;
        for (position, places) in itinerary(&stays, since..until.max(since + 1), it.previous) {
            if position == since && order.is_none() {
                self.at_start[block].extend(places.clone().map(|it| (variable, (form, it))));
            } else if position == since
                || places.is_some()
                || current.as_ref().is_some_and(has_slot)
            {
                let order = order.filter(|_| position == since);
                self.notes[block].push(Note { position, model, order, places: places.clone() });
            }
            current = places;
        }
        current
    }

    fn places_at(&mut self, contents: &SmallVec<[Content; 1]>, position: usize) -> Option<Places> {
        let place =
            |it| Some(best_at(&self.trace.stays(it, position..usize::MAX), position, None)?.place);
        contents.iter().map(place).collect()
    }

    /// Plans the notes at the start of a block, for what LLVM would not find or would wrongly keep.
    fn join(&mut self, block: Block) {
        let (flow, position) = (&self.trace.flow, self.room(block).start);
        let predecessors = flow.later.cfg.predecessors(block);
        let mut notes = Vec::new();
        let mut add = |form: u32, places| {
            let model = flow.pair.variables.forms[form as usize].example;
            notes.push(Note { position, model, order: None, places });
        };
        for (variable, (form, places)) in
            predecessors.first().into_iter().flat_map(|&it| &self.at_end[it])
        {
            if has_slot(places) && !self.at_start[block].contains_key(variable) {
                add(*form, None);
            }
        }
        for (variable, shown) in &self.at_start[block] {
            if predecessors.iter().any(|&it| self.at_end[it].get(variable) != Some(shown)) {
                add(shown.0, Some(shown.1.clone()));
            }
        }
        self.notes[block].splice(0..0, notes);
    }
}

fn has_slot(places: &Places) -> bool {
    places.iter().any(|place| matches!(place, Place::Slot { .. }))
}

impl Note {
    /// Makes the instruction, unless it is a `DBG_PHI` whose value is in no register.
    fn make(&self, before: &Function, after: &mut Function) -> Option<Inst> {
        let model = &before[self.model];
        let registers = movable(before, model);
        let located = self.places.as_ref().and_then(|places| located(before, after, model, places));
        if located.is_none() && model.opcode == Opcode::DBG_PHI {
            return None;
        }
        let data = located.unwrap_or_else(|| {
            let mut data = model.clone();
            registers.iter().for_each(|&(at, _)| data.operands[at] = Operand::NoReg);
            data
        });
        Some(after.insts.push(data))
    }
}

/// A debug instruction with its movable operands in these places, if that can be written.
fn located(
    before: &Function,
    after: &mut Function,
    model: &InstData,
    places: &Places,
) -> Option<InstData> {
    let mut data = model.clone();
    for ((at, operand), &place) in movable(before, model).into_iter().zip(places) {
        data.operands[at] = match place {
            Place::Virtual(vreg, subreg) => RegOperand::read(vreg).at(subreg).into(),
            Place::Physical(preg) => RegOperand::read(preg).into(),
            Place::Slot { slot, offset } => {
                let (class, lanes) = shape(before, &operand)?;
                let bits: u32 = before.target().class(class).lane_bits.get(..lanes)?.iter().sum();
                let mut expression = expression(after, &data)?;
                load(&mut data, &mut expression, at, offset, bits.div_ceil(8))?;
                let text = Operand::Symbol(after.intern(&expression.to_string()));
                data.operands[expression_position(model)?] = text;
                Operand::Stack(slot)
            }
        };
    }
    Some(data)
}

/// Makes a debug instruction take its operand `at` as the address of a slot that has the value.
fn load(
    data: &mut InstData,
    expression: &mut Expression,
    at: usize,
    offset: u32,
    bytes: u32,
) -> Option<()> {
    /// DWARF computes with values of the size of an address.
    const WIDEST_COMPUTED: u32 = 8;
    let mut words = Vec::new();
    if offset > 0 {
        words.extend(["DW_OP_plus_uconst".to_owned(), offset.to_string()]);
    }
    // The size is spelled out, since LLVM would take that of the slot, which may be shared.
    let sized =
        (bytes <= WIDEST_COMPUTED).then(|| ["DW_OP_deref_size".to_owned(), bytes.to_string()]);
    if data.opcode != Opcode::DBG_VALUE {
        words.extend(sized?);
        expression.append_to_argument(at.checked_sub(2)?, &words);
        return Some(());
    }
    if data.operands[1] != Operand::NoReg {
        // It was indirect already: the slot holds the variable's address.
        words.push("DW_OP_deref".to_owned());
    } else if expression.has("DW_OP_stack_value") {
        words.extend(sized?);
    } else if expression.computes() {
        // The expression gives the variable's address.
        words.push("DW_OP_deref".to_owned());
    } else {
        data.operands[1] = Operand::Imm(0);
    }
    expression.prepend(&words);
    Some(())
}
