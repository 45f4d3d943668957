//! A set of small numbers that gives up its least or greatest quickly.

/// A bitmap that remembers which stretch of its words may be in use.
pub(crate) struct Worklist {
    words: Vec<u64>,
    start: usize,
    end: usize,
}

impl Worklist {
    /// An empty set of numbers below `len`.
    pub fn new(len: usize) -> Worklist {
        Worklist { words: vec![0; len.div_ceil(64)], start: usize::MAX, end: 0 }
    }

    #[inline]
    pub fn insert(&mut self, number: u32) {
        let at = number as usize / 64;
        self.words[at] |= 1 << (number % 64);
        (self.start, self.end) = (self.start.min(at), self.end.max(at + 1));
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<u32> {
        while self.start < self.end {
            match self.words[self.start] {
                0 => self.start += 1,
                word => return Some(self.take(self.start, word.trailing_zeros())),
            }
        }
        (self.start, self.end) = (usize::MAX, 0);
        None
    }

    #[inline]
    pub fn pop_last(&mut self) -> Option<u32> {
        while self.start < self.end {
            match self.words[self.end - 1] {
                0 => self.end -= 1,
                word => return Some(self.take(self.end - 1, word.ilog2())),
            }
        }
        (self.start, self.end) = (usize::MAX, 0);
        None
    }

    fn take(&mut self, at: usize, bit: u32) -> u32 {
        self.words[at] &= !(1 << bit);
        at as u32 * 64 + bit
    }
}
