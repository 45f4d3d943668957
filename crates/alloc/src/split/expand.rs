//! Lowering one value's cost by giving it free registers wherever that pays.

use ralab_mir::VReg;

use super::Board;
use super::board::LEAST_GAIN;
use super::layout::Layout;
use super::openings::{Obstacles, Openings};
use super::prices::Label;

/// After this many registers in a row bring nothing, the rest are not tried.
const PATIENCE: usize = 3;

impl<'a> Board<'a> {
    /// Gives a value the best places that are free. It pays `share` of the cost of a callee-saved
    /// register that it is the first to use.
    pub fn improve(&mut self, vreg: VReg, share: f64) {
        let mut layout = Layout::of(self, self.problem.value(vreg));
        self.lift(vreg);
        let registers =
            self.candidates(&layout, |span, reg| self.assignment.is_free(vreg, span, reg));
        let openings = Openings::find(self, &layout, registers, Obstacles::All);
        self.spend(4 * layout.labels.len());

        let mut cost = layout.cost(self, share);
        let mut adopt = |board: &mut Self, layout: &mut Layout<'a>, label, open: &[usize]| {
            let new = board.expanded(layout, label, open).map(|new| (new.cost(board, share), new));
            let new = new.filter(|new| new.0 < cost - LEAST_GAIN);
            new.map(|new| (cost, *layout) = new).is_some()
        };
        // Memory is dearer than any move, except for a constant.
        if layout.value.is_rematerialisable() {
            let open = layout.retreats();
            adopt(self, &mut layout, None, &open);
        }
        let mut ranking = openings.rank(self, &layout, share);
        let (mut latest, mut failures) = (None, 0);
        while let Some((_, at)) = ranking.pop().filter(|_| failures < PATIENCE) {
            if latest == Some(at) {
                continue;
            }
            let reg = openings.registers[at];
            let open = layout.advances(self, reg, |site| openings.has(site, at));
            if adopt(self, &mut layout, Some(reg), &open) {
                (ranking, latest, failures) = (openings.rank(self, &layout, share), Some(at), 0);
            } else {
                failures += 1;
            }
        }
        layout.commit(self);
    }

    fn expanded(
        &mut self,
        layout: &Layout<'a>,
        label: Label,
        open: &[usize],
    ) -> Option<Layout<'a>> {
        open.first()?;
        self.spend(layout.labels.len() / 2 + 2 * open.len());
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let posed = layout.pose(self, &mut graph, label, open, 1.0);
        graph.solve();
        let new = layout.read(self, &graph, &posed, open);
        self.graph = graph;
        new
    }
}
