//! Copies of tuples, cut down to the elements that have to move.

use ralab_mir::{Reg, RegOperand};
use ralab_target::Lanes;
use smallvec::SmallVec;

use super::{Fallback, Joiner};
use crate::Optimisation;
use crate::copies::{CopyData, CopyId};

/// A part of a copy, as its operands will be written.
pub(super) struct PartialCopy {
    pub destination: RegOperand,
    pub source: RegOperand,
    /// Its lanes, counted within the whole copy.
    pub lanes: Lanes,
}

impl Joiner<'_> {
    /// Lets a copy of a tuple skip the elements that are dead, undefined or in place already, and
    /// says whether it can be taken apart. Other values may then be joined into those lanes.
    pub fn narrow(&mut self, id: CopyId) -> bool {
        let copy = self.copy(id);
        let Some(delivered) = copy.delivered.filter(|_| copy.moves != 1) else { return false };
        if self.switches.is_off(Optimisation::Narrow)
            || !matches!(self.fallbacks[id], Fallback::None)
        {
            return false;
        }
        let elements = self.elements(copy);
        let has_parts = |&lanes: &Lanes| self.piece(copy, lanes).is_some();
        if !self.options.lanes
            || copy.widens
            || elements.len() < 2
            || !elements.iter().all(has_parts)
        {
            return false;
        }
        let kept = copy.to.deposit(touched(elements, copy.to.extract(delivered)));
        self.set_fallback(id, Fallback::Narrowed(kept));
        true
    }

    /// The part of a narrowed copy's elements that have `missing` lanes of the destination.
    pub(super) fn share(&self, copy: &CopyData, missing: Lanes) -> f64 {
        touched(self.elements(copy), copy.to.extract(missing)).len() as f64 / copy.to.len() as f64
    }

    /// The fewest copies that move `missing` lanes of the destination and no other element, in an
    /// order in which none overwrites the source of a later one.
    pub(super) fn pieces(&self, copy: &CopyData, missing: Lanes) -> SmallVec<[PartialCopy; 4]> {
        let elements = self.elements(copy);
        let wanted = touched(elements, copy.to.extract(missing));
        let mut rest: &[Lanes] =
            &elements.iter().filter(|it| wanted.contains(**it)).copied().collect::<Vec<_>>();
        let [to, from] = [(copy.destination, copy.to), (copy.source, copy.from)]
            .map(|(end, lanes)| end.vreg().map(|it| (self.place(it), lanes)));
        let shift = to
            .zip(from)
            .filter(|(to, from)| to.0.web == from.0.web)
            .map(|(to, from)| (to.0.lanes.deposit(to.1), from.0.lanes.deposit(from.1)));
        // A tuple that shifts within its own register moves one element at a time.
        let longest =
            if shift.is_some_and(|(to, from)| to.overlaps(from)) { 1 } else { rest.len() };
        let mut pieces = SmallVec::<[PartialCopy; 4]>::new();
        while !rest.is_empty() {
            let run = |count: usize| rest[..count].iter().fold(Lanes::NONE, |all, &it| all | it);
            let mut runs = (1..=rest.len().min(longest)).rev();
            let found = runs.find_map(|count| Some((count, self.piece(copy, run(count))?)));
            let (count, piece) = found.expect("a narrowed copy has a piece for each element");
            pieces.push(piece);
            rest = &rest[count..];
        }
        if let Some((to, from)) = shift {
            // Lanes keep their order, so those that move down go first and those that move up last
            // to first.
            pieces.sort_by_key(|piece| {
                let (to, from) = (to.deposit(piece.lanes), from.deposit(piece.lanes));
                if to < from { (false, to.0) } else { (true, !to.0) }
            });
        }
        pieces
    }

    /// The lanes of each register that a copy moves, if it takes several moves.
    fn elements(&self, copy: &CopyData) -> &'static [Lanes] {
        let (function, target) = (&*self.function, self.function.target());
        let is_even = function.lanes(&copy.destination).len() == function.lanes(&copy.source).len();
        match function.operand_class(&copy.destination) {
            Some(class) if is_even && target.class(class).moves > 1 => target.elements(class),
            _ => &[],
        }
    }

    fn piece(&self, copy: &CopyData, lanes: Lanes) -> Option<PartialCopy> {
        let target = self.function.target();
        let part = |end: RegOperand, moved: Lanes| match end.reg {
            Reg::Physical(reg) => Some(RegOperand::read(target.part(reg, lanes)?)),
            Reg::Virtual(vreg) => {
                let index = target.subreg_of(self.function[vreg].class, moved.deposit(lanes))?;
                Some(end.at(index))
            }
        };
        let destination = part(copy.destination, copy.to)?;
        Some(PartialCopy { destination, source: part(copy.source, copy.from)?, lanes })
    }
}

/// The elements that have any of `lanes`.
fn touched(elements: &[Lanes], lanes: Lanes) -> Lanes {
    elements.iter().filter(|it| it.overlaps(lanes)).fold(Lanes::NONE, |all, &it| all | it)
}
