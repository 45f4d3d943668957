//! LLVM's method: walk the blocks from the deepest loop outward, and join two registers if every
//! value of each can be resolved against the other.
//!
//! After LLVM 22's `RegisterCoalescer`. It keeps its own live ranges with value numbers
//! ([`ranges`]), and decides by LLVM's classes of conflict ([`resolve`]). A copy that cannot be
//! joined gets LLVM's fallbacks: a cheap constant is rematerialised, a copy back is removed, and a
//! partly redundant copy is hoisted.
//!
//! Departures:
//!
//! * LLVM joins a tie and commutes the instruction later, if that frees another copy. Here a
//!   block's ties wait for its other copies, and then take whichever input fits.
//! * Ranges do not shrink or grow after a fallback, and `CR_Replace` makes no new PHI values.
//! * Hoisting is done once, at the end.
//! * There are no target hooks such as `shouldCoalesce`, and no limit on the size of an interval.
//!   The joiner's limits on classes hold, and it checks every join by its own test too.
//!
//! `buggy-2012` is the same with the copy-back shortcut as it was until LLVM r166944, and without
//! commuting, which in 2012 was tried after it.

mod ranges;
mod resolve;

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use ralab_mir::VReg;

use self::ranges::{LiveRanges, MadeBy};
use self::resolve::{Resolver, widen};
use crate::{CoalesceError, Coalescer, CopyId, Joiner, Refusal};

pub(super) struct JoinVals {
    has_fault_of_2012: bool,
}

impl JoinVals {
    pub const FIXED: JoinVals = JoinVals { has_fault_of_2012: false };
    pub const BUGGY: JoinVals = JoinVals { has_fault_of_2012: true };
}

impl Coalescer for JoinVals {
    fn name(&self) -> &str {
        if self.has_fault_of_2012 { "buggy-2012" } else { "joinvals" }
    }

    fn summary(&self) -> &str {
        match self.has_fault_of_2012 {
            false => "LLVM's method: resolves the two registers value by value",
            true => "joinvals with LLVM's copy-back fault of 2012: WRONG on purpose",
        }
    }

    fn commutes(&self) -> bool {
        !self.has_fault_of_2012
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        joiner.forward_reserved_registers();
        joiner.inflate_classes();
        joiner.hoist_copies();
        let live = LiveRanges::new(joiner);
        let mut open = SecondaryMap::<VReg, Vec<CopyId>>::new();
        for copy in joiner.copies() {
            ends(joiner, copy).into_iter().flatten().for_each(|web| open[web].push(copy));
        }
        let has_fault_of_2012 = self.has_fault_of_2012;
        RegisterCoalescer { joiner, live, open, has_fault_of_2012 }.join_all_intervals();
        Ok(())
    }
}

struct RegisterCoalescer<'j, 'f> {
    joiner: &'j mut Joiner<'f>,
    live: LiveRanges,
    /// The copies from and to each web. Some may have been joined since they were listed.
    open: SecondaryMap<VReg, Vec<CopyId>>,
    has_fault_of_2012: bool,
}

impl RegisterCoalescer<'_, '_> {
    fn join_all_intervals(&mut self) {
        let (mut again, mut locals, mut current_depth) = (Vec::new(), Vec::new(), u32::MAX);
        for (depth, mut copies) in blocks_by_priority(self.joiner) {
            // A copy with an end that lives in one block is easy, so it waits for all the others
            // at its depth.
            if std::mem::replace(&mut current_depth, depth) > depth {
                again.extend(self.join_copies(std::mem::take(&mut locals)));
            }
            let block = copies.clone();
            copies.sort_by_cached_key(|&copy| self.waits_as_terminal(copy, &block));
            let (local, global): (Vec<_>, _) =
                copies.into_iter().partition(|&it| self.is_local(it));
            locals.extend(local);
            again.extend(self.join_copies(global));
        }
        again.extend(self.join_copies(locals));
        // A join can make two values one, and so let an earlier copy through.
        loop {
            let before = again.len();
            again = self.join_copies(again);
            if again.len() == before {
                break;
            }
        }
    }

    /// Returns the copies that are worth another try.
    fn join_copies(&mut self, mut copies: Vec<CopyId>) -> Vec<CopyId> {
        copies.retain(|&copy| {
            matches!(
                self.join_copy(copy),
                Err(Refusal::Interference { .. } | Refusal::Clobber { .. })
            )
        });
        copies
    }

    fn join_copy(&mut self, copy: CopyId) -> Result<(), Refusal> {
        if self.joiner.is_joined(copy) {
            return Ok(());
        }
        let Err(refusal) = self.join_intervals(copy, false) else { return Ok(()) };
        if self.joiner.copy(copy).alternative.is_some() && self.join_intervals(copy, true).is_ok() {
            return Ok(());
        }
        self.joiner.decline(copy, refusal);
        if self.joiner.cheap_source(copy).is_some() && self.joiner.rematerialise(copy) {
            self.forget_copy(copy);
            return Ok(());
        }
        let is_copied_back = match self.has_fault_of_2012 {
            true => self.joiner.copy_back_as_in_2012(copy),
            false => self.joiner.copy_back(copy),
        };
        if is_copied_back { Ok(()) } else { Err(refusal) }
    }

    fn join_intervals(&mut self, copy: CopyId, commuted: bool) -> Result<(), Refusal> {
        let plan = &self.joiner.align(copy, commuted)?;
        let assignments = Resolver { joiner: self.joiner, live: &self.live, plan }.map_values()?;
        self.joiner.join_as(copy, commuted)?;
        let (web, target) =
            (self.joiner.place(plan.webs()[0]).web, self.joiner.function().target());
        let widen = [0, 1].map(|side| move |lanes| widen(target, plan, side, lanes));
        self.live.join(plan, web, widen, &assignments.erased, &assignments.replaced);
        let mut lists = plan.webs().map(|it| std::mem::take(&mut self.open[it]));
        lists.sort_by_key(Vec::len);
        let [few, mut many] = lists;
        many.extend(few);
        self.open[web] = many;
        Ok(())
    }

    /// Notes that another instruction stands in a copy's place.
    fn forget_copy(&mut self, copy: CopyId) {
        let data = self.joiner.copy(copy);
        let web = data.destination.vreg().map(|it| self.joiner.place(it).web);
        if let Some(value) = web.and_then(|web| self.live.defined_at(web, data.slot)) {
            self.live.values[value].made_by = MadeBy::Instruction;
        }
    }

    /// LLVM's terminal rule: a copy whose destination has no other copy goes last in its block, if
    /// it could be in the way of one from the same source that has more to gain.
    fn waits_as_terminal(&mut self, copy: CopyId, block: &[CopyId]) -> bool {
        let [Some(to), Some(from)] = ends(self.joiner, copy) else { return false };
        if !self.is_terminal(to, copy) {
            return false;
        }
        let candidates = std::cmp::min_by_key(block, &self.open[from], |it| it.len());
        let rival = |&other: &CopyId| match ends(self.joiner, other) {
            _ if other == copy || self.joiner.copy(other).block != self.joiner.copy(copy).block => {
                None
            }
            [Some(a), Some(b)] if (a == from) != (b == from) => {
                Some((other, if a == from { b } else { a }))
            }
            _ => None,
        };
        let rivals: Vec<_> = candidates.iter().filter_map(rival).collect();
        rivals
            .into_iter()
            .any(|(other, web)| !self.is_terminal(web, other) && self.live.overlap(web, to))
    }

    fn is_terminal(&mut self, web: VReg, copy: CopyId) -> bool {
        let open = &mut self.open[web];
        while let Some(at) = open.iter().rposition(|&it| it != copy) {
            if !self.joiner.is_joined(open[at]) {
                return false;
            }
            open.swap_remove(at);
        }
        true
    }

    fn is_local(&self, copy: CopyId) -> bool {
        let (data, slots) = (self.joiner.copy(copy), self.joiner.slots());
        let block = slots.block(data.block);
        let is_inside = |vreg| {
            let extent = self.live.ranges[self.joiner.place(vreg).web].extent();
            extent.is_some_and(|it| block.start < it.start && it.end < block.end)
        };
        data.is_virtual()
            && [data.destination, data.source].iter().filter_map(|it| it.vreg()).any(is_inside)
    }
}

/// The webs of a copy's destination and source.
fn ends(joiner: &Joiner<'_>, copy: CopyId) -> [Option<VReg>; 2] {
    let data = joiner.copy(copy);
    [data.destination, data.source].map(|end| Some(joiner.place(end.vreg()?).web))
}

/// The loop depth and the copies of each block: deeper loops first, then blocks with more edges,
/// which are the harder to get right later.
fn blocks_by_priority(joiner: &Joiner<'_>) -> Vec<(u32, Vec<CopyId>)> {
    let copies = joiner.copies();
    let mut blocks: Vec<_> =
        copies.chunk_by(|&a, &b| joiner.copy(a).block == joiner.copy(b).block).collect();
    let block_of = |copies: &[CopyId]| joiner.copy(copies[0]).block;
    blocks.sort_by_cached_key(|copies| {
        let block = block_of(copies);
        let edges =
            joiner.cfg().predecessors(block).len() + joiner.function().successors(block).len();
        (Reverse((joiner.loops().depth(block), edges)), joiner.function()[block].number)
    });
    let with_ties_last = |copies: &[CopyId]| {
        let mut sorted = copies.to_vec();
        sorted.sort_by_key(|&it| joiner.copy(it).alternative.is_some());
        (joiner.loops().depth(block_of(copies)), sorted)
    };
    blocks.into_iter().map(with_ties_last).collect()
}
