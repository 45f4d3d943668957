//! The lanes that are needed: strong liveness, in which a copy reads a lane of its source only if
//! the lane that it lands in is needed in turn. As in LLVM's `DetectDeadLanes`, need is marked
//! backward from the real uses, so lanes that only go round a loop of copies are not needed.

use ralab_target::Lanes;

use super::{DefKind, Inputs, ValueDefs};
use crate::{SlotIndex, Value};

/// Fills in `needed` and `source`. Returns the lanes that each access really reads.
pub(super) fn mark(
    inputs: &Inputs<'_, impl Fn(SlotIndex) -> DefKind>,
    definitions: &mut ValueDefs,
) -> Vec<Lanes> {
    let (all, accessed) = (&inputs.accesses.all, &inputs.ssa.accessed);
    let mut read_lanes = vec![Lanes::NONE; all.len()];
    // The reads by copies into virtual registers, whose write is the next access.
    let mut copies = Vec::new();
    for (place, access) in all.iter().enumerate().filter(|(_, access)| !access.is_write()) {
        let is_own = |next: &crate::RegAccess| next.index().base() == access.index().base();
        read_lanes[place] = match (inputs.transfer)(access.index()) {
            DefKind::Copy { to, from, .. } if all.get(place + 1).is_some_and(is_own) => {
                definitions[accessed[place + 1]].source = accessed[place].into();
                copies.push((place, to, from));
                continue;
            }
            DefKind::Copy { from, .. } => from,
            _ if access.subreg.is_whole() => inputs.ssa.values[accessed[place]].lanes,
            _ => access.named_lanes(inputs.function),
        };
        definitions[accessed[place]].needed |= read_lanes[place];
    }
    propagate(inputs, definitions);
    for (place, to, from) in copies {
        read_lanes[place] = from.deposit(to.extract(definitions[accessed[place + 1]].needed));
    }
    read_lanes
}

/// Passes need on from copies, partial writes and joins to the values that they take lanes from.
fn propagate(inputs: &Inputs<'_, impl Fn(SlotIndex) -> DefKind>, definitions: &mut ValueDefs) {
    let passes_on = |it: &super::ValueDef| it.is_join() || it.kept.is_some() || it.source.is_some();
    let seeds = definitions.iter().filter(|(_, it)| !it.needed.is_empty() && passes_on(it));
    let mut pending: Vec<Value> = seeds.map(|(value, _)| value).collect();
    while let Some(value) = pending.pop() {
        let definition = definitions[value];
        let mut need = |input: Value, lanes: Lanes| {
            let data = &mut definitions[input];
            if !data.needed.contains(lanes) {
                data.needed |= lanes;
                if passes_on(data) {
                    pending.push(input);
                }
            }
        };
        if definition.is_join() {
            for input in inputs.ssa.values.joined_at(value).flatten() {
                need(input, definition.needed);
            }
        }
        if let Some(kept) = definition.kept.expand() {
            need(kept, definition.needed - definition.written);
        }
        if let Some(source) = definition.source.expand()
            && let DefKind::Copy { to, from, .. } = (inputs.transfer)(definition.at)
        {
            need(source, from.deposit(to.extract(definition.needed)));
        }
    }
}
