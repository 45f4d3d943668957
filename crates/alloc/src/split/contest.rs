//! Lowering one value's cost by taking a register from its holders.
//!
//! The value's advance and the holders' ways out are posed in one graph and tied together, so one
//! cut finds the best division of the register among them all. A holder that has another register
//! to go to moves there whole. Any other retreats to memory where it must.

use ralab_mir::VReg;
use ralab_target::PReg;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Board;
use super::board::LEAST_GAIN;
use super::layout::{Layout, Posed};
use super::openings::{Obstacles, Openings};
use crate::Span;
use crate::mincut::{MinCut, Node};
use crate::points::overlapping;

/// A contest takes about as long as this many passes over the value.
const PASSES: f64 = 4.0;

/// For the holders seen so far, what it costs each to move whole, if it can.
type Relocations = FxHashMap<VReg, Option<f64>>;

enum WayOut<'a> {
    Relocate(Node),
    Retreat { layout: Layout<'a>, open: Vec<usize>, posed: Posed },
}

/// A new division of a register, and what the cut says that it saves.
struct Division<'a> {
    reg: PReg,
    gain: f64,
    advanced: Layout<'a>,
    /// Each with the places that it retreats to, or none if it moves whole.
    losers: Vec<(VReg, Option<Layout<'a>>)>,
}

impl Division<'_> {
    /// The sites of the values that it changes.
    fn size(&self) -> usize {
        let retreated = self.losers.iter().filter_map(|loser| loser.1.as_ref());
        retreated.chain([&self.advanced]).map(|layout| layout.labels.len()).sum()
    }
}

impl<'a> Board<'a> {
    /// Tries to take the `count` most promising registers, those that cost their holders least
    /// first. The holders' losses count `discount` times in the cut, since they may find other
    /// registers afterwards.
    pub fn contest(&mut self, vreg: VReg, count: usize, discount: f64) -> bool {
        let is_over = |board: &Self| !board.is_worth(vreg, PASSES);
        if is_over(self) {
            return false;
        }
        let mut relocations = Relocations::default();
        let mut divisions = self.divisions(vreg, count, discount, &mut relocations);
        divisions.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let mut has_won = false;
        for division in divisions {
            let reg = division.reg;
            let take = |board: &mut Self, _| {
                let layout = has_won.then(|| Layout::of(board, board.problem.value(vreg)));
                board.lift(vreg);
                let division = layout.map_or(Some(division), |layout| {
                    let openings = Openings::find(board, &layout, vec![reg], Obstacles::Code);
                    let is_open = |site| openings.has(site, 0);
                    board.divide(&layout, reg, is_open, discount, &mut Relocations::default())
                });
                division
                    .filter(|it| it.gain > board.fare(it.size() as f64))
                    .map(|it| board.carry_out(&it))
                    .is_some()
            };
            has_won |= !is_over(self) && self.trial(0.0, take);
        }
        has_won
    }

    /// How each of the `count` most promising registers would be divided.
    fn divisions(
        &mut self,
        vreg: VReg,
        count: usize,
        discount: f64,
        relocations: &mut Relocations,
    ) -> Vec<Division<'a>> {
        let layout = Layout::of(self, self.problem.value(vreg));
        self.lift(vreg);
        let mut registers = self.candidates(&layout, |span, reg| {
            self.assignment.blocked_at(vreg, span, reg).is_none()
                && self.can_clear(vreg, span, reg, relocations)
        });
        registers.retain(|&reg| self.assignment.saving_cost(reg) == 0.0);
        let mut openings = Openings::find(self, &layout, registers, Obstacles::Code);
        for &site in &layout.web.operands {
            openings.retain_at(site, |reg| {
                self.can_clear(vreg, layout.web.sites[site].span, reg, relocations)
            });
        }
        self.spend(
            4 * layout.labels.len()
                + openings.registers.len() * layout.web.operands.len()
                + 8 * relocations.len(),
        );
        let mut ranking = openings.rank(self, &layout, 1.0);
        if ranking.len() > count {
            let own = layout.value.spill_cost();
            for (promise, at) in &mut ranking {
                *promise /=
                    1.0 + self.burden(&layout, &openings, *at, relocations) / (own + LEAST_GAIN);
            }
            ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let mut divisions = Vec::new();
        for &(_, at) in ranking.iter().rev().take(count) {
            let reg = openings.registers[at];
            divisions.extend(self.divide(
                &layout,
                reg,
                |site| openings.has(site, at),
                discount,
                relocations,
            ));
        }
        layout.commit(self);
        divisions
    }

    /// The spill cost of the dearest holder that would have to retreat from an operand.
    fn burden(
        &self,
        layout: &Layout<'a>,
        openings: &Openings,
        at: usize,
        relocations: &mut Relocations,
    ) -> f64 {
        let operands = layout.web.operands.iter().filter(|&&site| openings.has(site, at));
        let spans = operands.map(|&site| layout.web.sites[site].span);
        let holders = spans.flat_map(|span| {
            self.assignment.rivals(layout.value.vreg(), span, openings.registers[at])
        });
        let stuck = holders.filter(|holder| self.relocation(holder.0, relocations).is_none());
        stuck.map(|holder| self.problem.value(holder.0).spill_cost()).fold(0.0, f64::max)
    }

    fn relocation(&self, holder: VReg, known: &mut Relocations) -> Option<f64> {
        *known.entry(holder).or_insert_with(|| {
            let (now, extent) =
                (self.assignment.whole(holder)?, self.problem.value(holder).extent());
            let other = self.assignment.best_free(holder, extent)?;
            let copies = |reg| self.assignment.copy_cost(holder, extent, reg);
            Some(copies(other) - copies(now) + self.assignment.saving_cost(other))
        })
    }

    /// Whether everything that is in `reg` over a span has a way out.
    fn can_clear(&self, vreg: VReg, span: Span, reg: PReg, relocations: &mut Relocations) -> bool {
        let can_leave = |(rival, _): (VReg, _)| {
            let needs = self
                .problem
                .value(rival)
                .occurrences_in(span)
                .iter()
                .filter(|it| it.needs_register());
            let mut held = needs.filter_map(|it| self.assignment.register_at(rival, it.span.start));
            !held.any(|held| self.problem.target().overlap(held, reg))
                || self.relocation(rival, relocations).is_some()
        };
        self.assignment.rivals(vreg, span, reg).all(can_leave)
    }

    /// The best division of `reg` between a value, which is off the board, and those that hold it.
    fn divide(
        &mut self,
        layout: &Layout<'a>,
        reg: PReg,
        is_open: impl Fn(usize) -> bool,
        discount: f64,
        relocations: &mut Relocations,
    ) -> Option<Division<'a>> {
        let vreg = layout.value.vreg();
        let is_clear = |site| {
            is_open(site) && self.can_clear(vreg, layout.web.sites[site].span, reg, relocations)
        };
        let open = layout.advances(self, reg, is_clear);
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let posed = layout.pose(self, &mut graph, Some(reg), &open, 1.0);
        let (mut holders, mut index) = (Vec::new(), FxHashMap::default());
        for &site in &open {
            let span = layout.web.sites[site].span;
            let mut rivals: SmallVec<[_; 8]> =
                self.assignment.rivals(vreg, span, reg).map(|it| it.0).collect();
            rivals.dedup();
            for rival in rivals {
                let at = *index.entry(rival).or_insert_with(|| {
                    holders
                        .push((rival, self.pose_way_out(rival, &mut graph, discount, relocations)));
                    holders.len() - 1
                });
                self.tie(&mut graph, posed.switches[site], &holders[at].1, span, reg);
            }
        }
        graph.solve();
        self.spend(layout.labels.len() / 2 + 4 * open.len());
        let advanced = layout.read(self, &graph, &posed, &open);
        let losers: Vec<_> = holders
            .iter()
            .filter_map(|(holder, way)| match way {
                WayOut::Relocate(node) => graph.is_source_side(*node).then_some((*holder, None)),
                WayOut::Retreat { layout, open, posed } => {
                    Some((*holder, Some(layout.read(self, &graph, posed, open)?)))
                }
            })
            .collect();
        self.graph = graph;
        let advanced = advanced?;
        let loss = |(loser, retreated): &(VReg, Option<Layout<'a>>)| match retreated {
            Some(new) => new.cost(self, 0.0) - self.cost(*loser),
            None => relocations[loser].unwrap_or(0.0),
        };
        let gain = layout.cost(self, 0.0)
            - advanced.cost(self, 0.0)
            - discount * losers.iter().map(loss).sum::<f64>();
        Some(Division { reg, gain, advanced, losers })
    }

    fn pose_way_out(
        &mut self,
        holder: VReg,
        graph: &mut MinCut,
        discount: f64,
        relocations: &mut Relocations,
    ) -> WayOut<'a> {
        if let Some(cost) = self.relocation(holder, relocations) {
            let node = graph.add_nodes(1);
            graph.pull(node, -discount * cost.max(0.0));
            return WayOut::Relocate(node);
        }
        let layout = Layout::of(self, self.problem.value(holder));
        self.spend(2 * layout.labels.len());
        let open = layout.retreats();
        WayOut::Retreat { posed: layout.pose(self, graph, None, &open, discount), open, layout }
    }

    /// Makes a holder leave `reg` over a span if `advance` switches.
    fn tie(&self, graph: &mut MinCut, advance: Node, way: &WayOut<'a>, span: Span, reg: PReg) {
        match way {
            WayOut::Relocate(node) => graph.connect(advance, *node, f64::INFINITY, 0.0),
            WayOut::Retreat { layout, posed, .. } => {
                let first = layout.web.site_at(span.start);
                for site in first..first + overlapping(&layout.web.sites, span, |it| it.span).len()
                {
                    if layout.labels[site]
                        .is_some_and(|held| self.problem.target().overlap(held, reg))
                    {
                        debug_assert!(
                            posed.switches[site] != MinCut::SINK,
                            "the span was found to be clear"
                        );
                        graph.connect(advance, posed.switches[site], f64::INFINITY, 0.0);
                    }
                }
            }
        }
    }

    fn carry_out(&mut self, &Division { reg, ref advanced, ref losers, .. }: &Division<'a>) {
        let (problem, vreg) = (self.problem, advanced.value.vreg());
        for (loser, retreated) in losers {
            match retreated {
                Some(layout) => layout.commit(self),
                None => self.lift(*loser),
            }
        }
        advanced.commit(self);
        for &(loser, _) in losers.iter().filter(|loser| loser.1.is_none()) {
            match self.assignment.best_free(loser, problem.value(loser).extent()) {
                Some(other) => self.place_whole(loser, other),
                None => self.improve(loser, 1.0),
            }
        }
        for &(loser, _) in losers.iter().filter(|loser| loser.1.is_some()) {
            self.improve(loser, 1.0);
            let (by, reg) =
                (problem.function().display_reg(vreg), problem.function().display_reg(reg));
            self.note(loser, || format!("gave up {reg} to {by} where that needs it more"));
        }
        self.improve(vreg, 1.0);
    }
}
