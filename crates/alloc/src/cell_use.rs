//! Which value is in one cell of the register file at each point. A value's time in the cell is a
//! *stay*, and stays never overlap.

use ralab_mir::VReg;
use smallvec::SmallVec;

use crate::points::PointSet;
use crate::{Point, Span};

#[derive(Clone, Default)]
pub(crate) struct CellUse {
    pub taken: PointSet,
    /// The points at which a value's stay in the cell starts.
    starts: PointSet,
    /// For each word of `starts`, the values of its stays in order.
    owners: Vec<SmallVec<[VReg; 4]>>,
    /// The callee-saved register that the cell is part of.
    pub saved: Option<usize>,
    /// Whether no value may have it.
    pub is_withheld: bool,
}

impl CellUse {
    /// Where in `owners` the stay that starts at a point is listed.
    #[inline]
    fn position(&self, start: Point) -> (usize, usize) {
        let word = start.0 as usize / 64;
        (word, (self.starts.word(word) & !(u64::MAX << (start.0 % 64))).count_ones() as usize)
    }

    #[inline]
    fn owner(&self, start: Point) -> VReg {
        let (word, rank) = self.position(start);
        self.owners[word][rank]
    }

    /// The values in the cell over a span, each with the first point of a stay that is in the span.
    #[inline]
    pub fn occupants(&self, span: Span) -> impl Iterator<Item = (VReg, Point)> {
        let first = self
            .taken
            .first_in(span)
            .map(|point| (self.starts.last_up_to(point).expect("every stay has a start"), point));
        let next = move |&(_, point): &(Point, Point)| {
            self.starts.first_in(Span::new(point.next(), span.end)).map(|start| (start, start))
        };
        std::iter::successors(first, next).map(move |(start, point)| (self.owner(start), point))
    }

    pub fn add(&mut self, vreg: VReg, stay: Span, end_of_code: Point) {
        if self.owners.is_empty() {
            self.owners.resize(end_of_code.0.div_ceil(64) as usize, SmallVec::new());
            self.taken.reserve(end_of_code);
            self.starts.reserve(end_of_code);
        }
        let (word, rank) = self.position(stay.start);
        self.owners[word].insert(rank, vreg);
        self.taken.insert(stay);
        self.starts.insert(Span::at(stay.start));
    }

    pub fn remove(&mut self, stay: Span) {
        let (word, rank) = self.position(stay.start);
        self.owners[word].remove(rank);
        self.taken.remove(stay);
        self.starts.remove(Span::at(stay.start));
    }
}
