//! An assignment with its cost kept up to date, and changes that can be taken back.

use std::rc::Rc;

use ralab_mir::{SecondaryMap, VReg};
use ralab_target::PReg;
use smallvec::smallvec;

use super::layout::Layout;
use super::prices;
use crate::assignment::Pieces;
use crate::mincut::MinCut;
use crate::web::Web;
use crate::{Assignment, Piece, Point, Problem, Value};

/// A change must save this much to be kept. Less is rounding.
pub(crate) const LEAST_GAIN: f64 = 1e-6;

pub(crate) struct Board<'a> {
    pub problem: &'a Problem<'a>,
    pub assignment: Assignment<'a>,
    pub(super) graph: MinCut,
    /// Whether a callee-saved register is being given back, so that no other may be opened.
    pub(super) is_closing: bool,
    webs: SecondaryMap<VReg, Option<Rc<Web<'a>>>>,
    /// The cost of each value apart from its copies, or `None` if it has no place yet.
    own_costs: SecondaryMap<VReg, Option<f64>>,
    /// How much the total has risen since the outermost trial began, saved registers apart.
    rise: f64,
    /// What the open trials have replaced.
    journal: Vec<(VReg, Pieces, Option<f64>)>,
    notes: Vec<(VReg, String)>,
    open_trials: usize,
    /// What the outermost trials have saved in all.
    total_gain: f64,
    work_done: u64,
    work_limit: u64,
    /// What a step must promise to save for each site that it visits.
    pub price_of_work: f64,
}

impl<'a> Board<'a> {
    /// The assignment must be empty.
    pub fn new(assignment: Assignment<'a>) -> Board<'a> {
        let problem = assignment.problem();
        Board {
            problem,
            assignment,
            graph: MinCut::default(),
            is_closing: false,
            webs: SecondaryMap::new(),
            own_costs: SecondaryMap::with_capacity(problem.function().vregs.len()),
            rise: 0.0,
            journal: Vec::new(),
            notes: Vec::new(),
            open_trials: 0,
            total_gain: 0.0,
            work_done: 0,
            work_limit: 0,
            price_of_work: 0.0,
        }
    }

    pub fn allow_work(&mut self, work: u64) {
        self.work_limit = self.work_done + work;
    }

    pub fn spend(&mut self, work: usize) {
        self.work_done += work as u64;
    }

    pub fn work_left(&self) -> u64 {
        self.work_limit.saturating_sub(self.work_done)
    }

    /// What it must be possible to save for a pass over these sites to be made.
    pub(super) fn fare(&self, sites: f64) -> f64 {
        LEAST_GAIN + self.price_of_work * sites
    }

    /// Whether a value costs enough for this many passes over it.
    pub(super) fn is_worth(&self, vreg: VReg, passes: f64) -> bool {
        self.work_left() > 0
            && self.excess(vreg) > self.fare(passes * size(self.problem.value(vreg)))
    }

    pub fn work_done(&self) -> u64 {
        self.work_done
    }

    pub fn total_gain(&self) -> f64 {
        self.total_gain
    }

    pub(crate) fn web(&mut self, value: Value<'a>) -> Rc<Web<'a>> {
        let build = || {
            // After a copy to a fixed register, the value may move on before the call.
            let arguments = value.aliases().iter().map(|alias| alias.0.start.next());
            Rc::new(Web::new(self.problem, value, &arguments.collect::<Vec<_>>()))
        };
        self.webs[value.vreg()].get_or_insert_with(build).clone()
    }

    pub fn is_placed(&self, vreg: VReg) -> bool {
        self.own_costs[vreg].is_some()
    }

    pub(super) fn own_cost(&self, vreg: VReg) -> f64 {
        self.own_costs[vreg].unwrap_or(0.0)
    }

    /// What a value costs with its copies.
    pub fn cost(&self, vreg: VReg) -> f64 {
        let copies = |piece: &Piece| self.assignment.copy_cost(vreg, piece.span, piece.reg);
        self.own_cost(vreg) + self.assignment.pieces(vreg).iter().map(copies).sum::<f64>()
    }

    /// What a value costs beyond the least that it could.
    pub fn excess(&self, vreg: VReg) -> f64 {
        self.cost(vreg) - prices::least(self.problem.value(vreg))
    }

    /// Takes a value off the board.
    pub fn lift(&mut self, vreg: VReg) {
        self.replace(vreg, Pieces::new(), None);
    }

    pub fn place_whole(&mut self, vreg: VReg, reg: PReg) {
        let value = self.problem.value(vreg);
        self.replace(
            vreg,
            smallvec![Piece { span: value.extent(), reg }],
            Some(prices::of_whole(value)),
        );
    }

    pub(super) fn replace(&mut self, vreg: VReg, pieces: Pieces, own_cost: Option<f64>) {
        if self.open_trials == 0 {
            self.swap(vreg, pieces, own_cost);
            return;
        }
        self.rise -= self.cost(vreg);
        let old = self.swap(vreg, pieces, own_cost);
        self.rise += self.cost(vreg);
        self.journal.push((vreg, old.0, old.1));
    }

    fn swap(&mut self, vreg: VReg, pieces: Pieces, own_cost: Option<f64>) -> (Pieces, Option<f64>) {
        let old = self.assignment.lift(vreg);
        pieces.into_iter().for_each(|piece| self.assignment.assign(vreg, piece.span, piece.reg));
        (old, std::mem::replace(&mut self.own_costs[vreg], own_cost))
    }

    /// Records what happened to a value, unless a trial takes it back.
    pub fn note(&mut self, vreg: VReg, text: impl FnOnce() -> String) {
        if self.problem.options().explain {
            self.notes.push((vreg, text()));
        }
    }

    /// The total cost, from an origin that holds within one trial.
    pub fn level(&self) -> f64 {
        self.rise + self.assignment.saved_cost()
    }

    /// Makes a change, and keeps it only if it completes and raises the total by less than
    /// `allowance`, which is usually zero. The change is told the level that it has to get below.
    pub fn trial(&mut self, allowance: f64, change: impl FnOnce(&mut Self, f64) -> bool) -> bool {
        let (mark, rise, limit) =
            (self.journal.len(), self.rise, self.level() + allowance - LEAST_GAIN);
        let notes = self.notes.len();
        self.open_trials += 1;
        let is_kept = change(self, limit) && self.level() < limit;
        self.open_trials -= 1;
        if !is_kept {
            while self.journal.len() > mark {
                let (vreg, pieces, own_cost) =
                    self.journal.pop().expect("the journal is longer than its mark");
                self.swap(vreg, pieces, own_cost);
            }
            self.rise = rise;
            self.notes.truncate(notes);
        }
        if self.open_trials == 0 {
            self.total_gain += limit - allowance + LEAST_GAIN - self.level();
            self.journal.clear();
            self.notes.drain(..).for_each(|(vreg, text)| self.assignment.note(vreg, || text));
            self.rise = 0.0;
        }
        is_kept
    }

    /// The values that keep `value` out of `reg`, unless the code itself does, or more than `most`.
    pub fn holders(&self, value: Value<'a>, reg: PReg, most: usize) -> Option<Vec<Value<'a>>> {
        if self.assignment.blocked_at(value.vreg(), value.extent(), reg).is_some() {
            return None;
        }
        let mut holders: Vec<Value<'a>> = Vec::new();
        for (rival, _) in self.assignment.rivals(value.vreg(), value.extent(), reg) {
            if rival != value.vreg() && !holders.iter().any(|known| known.vreg() == rival) {
                if holders.len() == most {
                    return None;
                }
                holders.push(self.problem.value(rival));
            }
        }
        Some(holders)
    }

    /// Whether nothing could be saved: no value costs more than it must, and none is in a
    /// callee-saved register.
    pub fn is_ideal(&self) -> bool {
        let is_ideal = |value: Value<'_>| {
            let is_saved =
                |piece: &Piece| self.problem.function().machine.is_callee_saved(piece.reg);
            self.excess(value.vreg()) <= LEAST_GAIN
                && !self.assignment.pieces(value.vreg()).iter().any(is_saved)
        };
        self.problem.values().all(is_ideal)
    }

    /// Whether an operand that needs a register has none.
    pub fn has_unmet_need(&self, vreg: VReg) -> bool {
        let mut needs =
            self.problem.value(vreg).occurrences().iter().filter(|it| it.needs_register());
        needs.any(|need| self.assignment.register_at(vreg, need.span.start).is_none())
    }

    /// A point at which a value costs something. `draw`, from 0 to 1, chooses among them in
    /// proportion to their costs.
    pub fn dear_point(&mut self, vreg: VReg, draw: f64) -> Point {
        let layout = Layout::of(self, self.problem.value(vreg));
        let (web, labels) = (&layout.web, &layout.labels);
        let at_sites = (0..labels.len())
            .map(|site| (layout.site_cost(self, site, labels[site]), web.sites[site].span.start));
        let at_links = web.links.iter().enumerate().map(|(at, link)| {
            let (from, to) = (link.from as usize, link.to as usize);
            (layout.link_cost(at, labels[from], labels[to]), web.sites[from].span.end.previous())
        });
        let all: Vec<_> = at_sites.chain(at_links).collect();
        let mut left = draw * all.iter().map(|it| it.0).sum::<f64>();
        let reaches = |it: &&(f64, Point)| {
            left -= it.0;
            left < 0.0
        };
        all.iter().find(reaches).map_or(layout.value.extent().start, |it| it.1)
    }
}

/// About how many sites a value has.
pub(super) fn size(value: Value<'_>) -> f64 {
    const POINTS_PER_BLOCK: f64 = 12.0;
    2.0 * value.occurrences().len() as f64 + f64::from(value.length()) / POINTS_PER_BLOCK
}
