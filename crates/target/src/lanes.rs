//! Sets of lanes.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A set of the lanes of one register. Lane 0 holds the lowest bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lanes(pub u64);

impl Lanes {
    /// The empty set.
    pub const NONE: Lanes = Lanes(0);
    /// The most lanes that a register can have.
    pub const LIMIT: usize = 64;

    /// Lanes `0..count`.
    pub fn first(count: usize) -> Lanes {
        Lanes(u64::MAX.unbounded_shr((Self::LIMIT - count) as u32))
    }

    /// The set of one lane.
    pub fn single(lane: usize) -> Lanes {
        Lanes(1 << lane)
    }

    /// Whether there is no lane in the set.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of lanes.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether `lane` is in the set.
    pub fn has(self, lane: usize) -> bool {
        lane < Self::LIMIT && self.0 >> lane & 1 != 0
    }

    /// Whether every lane of `other` is in the set.
    pub fn contains(self, other: Lanes) -> bool {
        other.0 & !self.0 == 0
    }

    /// Whether the sets share a lane.
    pub fn overlaps(self, other: Lanes) -> bool {
        self.0 & other.0 != 0
    }

    /// The lanes in rising order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lane = rest.trailing_zeros() as usize;
            rest &= rest.checked_sub(1)?;
            Some(lane)
        })
    }

    /// Given that a part occupies `self` in a whole, where the part's lanes `inner` are in the
    /// whole. Lanes beyond the part are dropped.
    #[inline]
    pub fn deposit(self, inner: Lanes) -> Lanes {
        if let Some(first) = self.start_of_run() {
            return Lanes(inner.0 << first) & self;
        }
        self.iter().enumerate().filter(|&(at, _)| inner.has(at)).map(|(_, lane)| lane).collect()
    }

    /// The inverse of [`deposit`](Self::deposit): which of the part's lanes are among the
    /// whole's lanes `outer`.
    #[inline]
    pub fn extract(self, outer: Lanes) -> Lanes {
        if let Some(first) = self.start_of_run() {
            return Lanes((outer & self).0 >> first);
        }
        self.iter().enumerate().filter(|&(_, lane)| outer.has(lane)).map(|(at, _)| at).collect()
    }

    /// The first lane, if the lanes are consecutive, as nearly all parts are.
    fn start_of_run(self) -> Option<u32> {
        let first = self.0.trailing_zeros();
        let run = self.0.checked_shr(first)?;
        (run & run.wrapping_add(1) == 0).then_some(first)
    }
}

impl FromIterator<usize> for Lanes {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Self {
        lanes.into_iter().fold(Lanes::NONE, |set, lane| set | Lanes::single(lane))
    }
}

macro_rules! operator {
    ($op:ident $method:ident, $assign:ident $assign_method:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $op for Lanes {
            type Output = Lanes;
            fn $method(self, other: Lanes) -> Lanes {
                let ($a, $b) = (self.0, other.0);
                Lanes($bits)
            }
        }
        impl $assign for Lanes {
            fn $assign_method(&mut self, other: Lanes) {
                *self = $op::$method(*self, other);
            }
        }
    };
}

operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b);
operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b);
operator!(Sub sub, SubAssign sub_assign, |a, b| a & !b);

impl fmt::Debug for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_covers_both_ends_of_the_range() {
        assert_eq!([0, 3, 64].map(Lanes::first), [Lanes(0), Lanes(7), Lanes(u64::MAX)]);
    }

    #[test]
    fn deposit_follows_a_spaced_part() {
        assert_eq!(Lanes(0b110011).deposit(Lanes(0b0110)), Lanes(0b010010));
    }

    #[test]
    fn extract_undoes_deposit() {
        for place in (0..64).map(Lanes) {
            for inner in (0..1 << place.len()).map(Lanes) {
                assert_eq!(place.extract(place.deposit(inner)), inner);
            }
        }
    }
}
