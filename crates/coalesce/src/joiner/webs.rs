//! Webs: sets of registers that will become one, each member at its own lanes.

use cranelift_entity::{EntityRef, PrimaryMap};
use ralab_live::ValueSegment;
use ralab_mir::{Function, VReg};
use ralab_target::{Class, Lanes, SubReg, Target};
use smallvec::{SmallVec, smallvec};

use super::align::{Alignment, Embedding};
use super::range::{RangeJournal, WebRange};
use crate::analysis::Analysis;

/// Where a register is in its web.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The member that the web is named after.
    pub web: VReg,
    /// The index that the register's operands will have.
    pub index: SubReg,
    /// The register's lanes among the web's.
    pub lanes: Lanes,
}

#[derive(Clone)]
pub(crate) struct WebData {
    pub class: Class,
    /// The most registers of its bank that an instruction which names it needs at once.
    pub max_operands: u8,
    pub members: SmallVec<[VReg; 2]>,
    pub range: WebRange,
}

#[derive(Default)]
pub(crate) struct Webs {
    pub places: PrimaryMap<VReg, Place>,
    /// Only those that a place names mean anything.
    pub webs: PrimaryMap<VReg, WebData>,
}

/// What it takes to reverse a change.
pub(crate) enum WebUndo {
    Merge(Merged),
    /// Each member as it was.
    Separation(Vec<(VReg, Place, WebData)>),
}

pub(crate) struct Merged {
    /// The web that stayed, and what it was.
    kept: VReg,
    class: Class,
    max_operands: u8,
    members: usize,
    range: Option<WebRange>,
    journal: RangeJournal,
    places: Vec<(VReg, Place)>,
}

impl Webs {
    /// Every register alone.
    pub fn new(function: &Function, analysis: &Analysis) -> Webs {
        let (mut places, mut webs) = (PrimaryMap::new(), PrimaryMap::new());
        places.reserve(function.vregs.len());
        webs.reserve(function.vregs.len());
        for (place, web) in function.vregs.keys().map(|vreg| alone(function, analysis, vreg)) {
            places.push(place);
            webs.push(web);
        }
        Webs { places, webs }
    }

    /// Makes each member of a register's web a web of its own.
    pub fn separate(&mut self, function: &Function, analysis: &Analysis, vreg: VReg) -> WebUndo {
        let members = self.of(vreg).members.clone();
        let reset = |member| {
            let (place, web) = alone(function, analysis, member);
            let place = std::mem::replace(&mut self.places[member], place);
            (member, place, std::mem::replace(&mut self.webs[member], web))
        };
        WebUndo::Separation(members.into_iter().map(reset).collect())
    }

    #[inline]
    pub fn of(&self, vreg: VReg) -> &WebData {
        &self.webs[self.places[vreg].web]
    }

    /// Merges the lighter of two webs into the heavier. The heavier is touched all over only if it
    /// becomes wider, which happens at most once for each lane. `settle` sees each segment that is
    /// moved. With `undoable` the merge can be reversed.
    pub fn merge(
        &mut self,
        target: &Target,
        analysis: &mut Analysis,
        pair: [VReg; 2],
        alignment: &Alignment,
        settle: impl Fn(ValueSegment) -> ValueSegment,
        undoable: bool,
    ) -> Option<WebUndo> {
        let weight = |web: &WebData| web.members.len() + web.range.len(&analysis.live.segments);
        let heavy = usize::from(weight(&self.webs[pair[1]]) > weight(&self.webs[pair[0]]));
        let (kept, gone) = (pair[heavy], pair[1 - heavy]);
        let (kept_at, gone_at) = (alignment.sides[heavy], alignment.sides[1 - heavy]);
        let [web, other] = self.webs.get_disjoint_mut([kept, gone]).expect("two different webs");
        let mut undo = Merged {
            kept,
            class: web.class,
            max_operands: web.max_operands,
            members: web.members.len(),
            range: None,
            journal: RangeJournal::new(),
            places: Vec::new(),
        };
        let mut relocate = |members: &[VReg], at: &Embedding| {
            for &member in members {
                let old = self.places[member];
                undo.places.extend(undoable.then_some((member, old)));
                let index = target.compose(alignment.class, at.index, old.index).expect(COMPOSES);
                self.places[member] =
                    Place { web: kept, index, lanes: at.lanes.deposit(old.lanes) };
            }
        };
        relocate(&other.members, &gone_at);
        if !kept_at.is_whole() {
            relocate(&web.members, &kept_at);
            let placed = web.range.iter(&analysis.live.segments).map(|it| kept_at.place(it));
            let placed = WebRange::new(placed);
            undo.range = Some(std::mem::replace(&mut web.range, placed));
        }
        let journal = undoable.then_some(&mut undo.journal);
        let mut editor =
            web.range.edit(&analysis.live.segments, &mut analysis.live.numbers, journal);
        other
            .range
            .iter(&analysis.live.segments)
            .for_each(|it| editor.add(settle(gone_at.place(it))));
        web.members.extend_from_slice(&other.members);
        (web.class, web.max_operands) = (alignment.class, web.max_operands.max(other.max_operands));
        // An undo needs the lighter web as it was; otherwise its memory can go.
        if !undoable {
            (other.members, other.range) = (SmallVec::new(), WebRange::Own(gone));
        }
        undoable.then_some(WebUndo::Merge(undo))
    }

    /// Reverses the latest change that has not been reversed.
    pub fn undo(&mut self, undo: WebUndo) {
        match undo {
            WebUndo::Merge(merged) => self.unmerge(merged),
            WebUndo::Separation(members) => {
                for (member, place, web) in members {
                    (self.places[member], self.webs[member]) = (place, web);
                }
            }
        }
    }

    fn unmerge(&mut self, undo: Merged) {
        let web = &mut self.webs[undo.kept];
        (web.class, web.max_operands) = (undo.class, undo.max_operands);
        web.members.truncate(undo.members);
        match undo.range {
            Some(range) => web.range = range,
            None => web.range.undo(undo.journal),
        }
        undo.places.into_iter().for_each(|(member, place)| self.places[member] = place);
    }
}

fn alone(function: &Function, analysis: &Analysis, vreg: VReg) -> (Place, WebData) {
    let place = Place { web: vreg, index: SubReg::WHOLE, lanes: function.all_lanes(vreg.into()) };
    let (class, max_operands) = (function[vreg].class, analysis.max_operands[vreg.index()]);
    (place, WebData { class, max_operands, members: smallvec![vreg], range: WebRange::Own(vreg) })
}

pub(crate) const COMPOSES: &str = "a part of a part of a register has an index";
