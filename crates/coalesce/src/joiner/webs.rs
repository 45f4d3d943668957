//! Webs: sets of registers that will become one, each member at its own lanes.

use cranelift_entity::PrimaryMap;
use ralab_mir::{Function, VReg};
use ralab_target::{Class, Lanes, SubReg, Target};
use smallvec::{SmallVec, smallvec};

use super::align::{Alignment, Embedding};
use super::occupancy::{Journal, Occupancy};
use crate::flow::{Flow, Span};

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
pub(crate) struct Web {
    pub class: Class,
    /// The largest of its members' crowds.
    pub crowd: u8,
    pub members: SmallVec<[VReg; 2]>,
    pub occupancy: Occupancy,
}

pub(crate) struct Webs {
    pub places: PrimaryMap<VReg, Place>,
    /// Only those that a place names mean anything.
    pub webs: PrimaryMap<VReg, Web>,
}

/// What it takes to reverse a change.
pub(crate) enum Undo {
    Merge(Merged),
    /// Each member as it was.
    Separation(Vec<(VReg, Place, Web)>),
}

pub(crate) struct Merged {
    /// The web that stayed, and what it was.
    kept: VReg,
    class: Class,
    crowd: u8,
    members: usize,
    occupancy: Option<Occupancy>,
    journal: Journal,
    places: Vec<(VReg, Place)>,
}

impl Webs {
    /// Every register alone.
    pub fn new(function: &Function, flow: &Flow) -> Webs {
        let (mut places, mut webs) = (PrimaryMap::new(), PrimaryMap::new());
        places.reserve(function.vregs.len());
        webs.reserve(function.vregs.len());
        for (place, web) in function.vregs.keys().map(|vreg| alone(function, flow, vreg)) {
            places.push(place);
            webs.push(web);
        }
        Webs { places, webs }
    }

    /// Makes each member of a register's web a web of its own.
    pub fn separate(&mut self, function: &Function, flow: &Flow, vreg: VReg) -> Undo {
        let members = self.of(vreg).members.clone();
        let reset = |member| {
            let (place, web) = alone(function, flow, member);
            let place = std::mem::replace(&mut self.places[member], place);
            (member, place, std::mem::replace(&mut self.webs[member], web))
        };
        Undo::Separation(members.into_iter().map(reset).collect())
    }

    pub fn of(&self, vreg: VReg) -> &Web {
        &self.webs[self.places[vreg].web]
    }

    /// Merges the lighter of two webs into the heavier. The heavier is touched all over only if it
    /// becomes wider, which happens at most once for each lane. `settle` sees each span that is
    /// moved. With `undoable` the merge can be reversed.
    pub fn merge(
        &mut self,
        target: &Target,
        flow: &mut Flow,
        pair: [VReg; 2],
        alignment: &Alignment,
        settle: impl Fn(Span) -> Span,
        undoable: bool,
    ) -> Option<Undo> {
        let weight = |web: &Web| web.members.len() + web.occupancy.len(&flow.spans);
        let heavy = usize::from(weight(&self.webs[pair[1]]) > weight(&self.webs[pair[0]]));
        let (kept, gone) = (pair[heavy], pair[1 - heavy]);
        let (kept_at, gone_at) = (alignment.sides[heavy], alignment.sides[1 - heavy]);
        let [web, other] = self.webs.get_disjoint_mut([kept, gone]).expect("two different webs");
        let mut undo = Merged {
            kept,
            class: web.class,
            crowd: web.crowd,
            members: web.members.len(),
            occupancy: None,
            journal: Journal::new(),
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
            let placed = web.occupancy.iter(&flow.spans).map(|it| (it.end, kept_at.place(it)));
            let placed = Occupancy::Merged(placed.collect());
            undo.occupancy = Some(std::mem::replace(&mut web.occupancy, placed));
        }
        let journal = undoable.then_some(&mut undo.journal);
        let mut editor = web.occupancy.edit(&flow.spans, &mut flow.values, journal);
        other.occupancy.iter(&flow.spans).for_each(|it| editor.add(settle(gone_at.place(it))));
        web.members.extend_from_slice(&other.members);
        (web.class, web.crowd) = (alignment.class, web.crowd.max(other.crowd));
        if !undoable {
            (other.members, other.occupancy) = (SmallVec::new(), Occupancy::Own(gone));
        }
        undoable.then_some(Undo::Merge(undo))
    }

    /// Reverses the latest change that has not been reversed.
    pub fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Merge(merged) => self.unmerge(merged),
            Undo::Separation(members) => {
                for (member, place, web) in members {
                    (self.places[member], self.webs[member]) = (place, web);
                }
            }
        }
    }

    fn unmerge(&mut self, undo: Merged) {
        let web = &mut self.webs[undo.kept];
        (web.class, web.crowd) = (undo.class, undo.crowd);
        web.members.truncate(undo.members);
        match undo.occupancy {
            Some(occupancy) => web.occupancy = occupancy,
            None => web.occupancy.undo(undo.journal),
        }
        undo.places.into_iter().for_each(|(member, place)| self.places[member] = place);
    }
}

fn alone(function: &Function, flow: &Flow, vreg: VReg) -> (Place, Web) {
    let place = Place { web: vreg, index: SubReg::WHOLE, lanes: function.all_lanes(vreg.into()) };
    let (class, crowd) = (function[vreg].class, flow.code.crowds[vreg]);
    (place, Web { class, crowd, members: smallvec![vreg], occupancy: Occupancy::Own(vreg) })
}

pub(crate) const COMPOSES: &str = "a part of a part of a register has an index";
