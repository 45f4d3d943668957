//! Memory, as separate objects.
//!
//! Each base that a memory operand names is an object of its own, so what LLVM's alias analysis
//! allows never shows as a difference. An access sees how many stores have overlapped it. What they
//! stored is not kept, since a wrong value shows at its store. A call, or a store that is not
//! described, changes every object.

use super::hashing::mix;
use crate::aliasing::Location;
use crate::program::{Operation, Program};

pub struct Memory<'a> {
    /// Changes whenever `stores` is emptied.
    version: u64,
    stores: Vec<Location<'a>>,
}

impl<'a> Memory<'a> {
    pub fn new(seed: u64) -> Memory<'a> {
        Memory { version: seed, stores: Vec::new() }
    }

    /// Runs an operation, and gives what it finds in the memory that it touches.
    pub fn access(&mut self, program: &Program<'a>, operation: &Operation) -> u64 {
        if !operation.loads && !operation.stores {
            return 0;
        }
        let location = Location::of(program.function, operation.inst);
        let is_described = !program.function[operation.inst].memory.is_empty();
        let overlapping = match &location {
            // A call sees everything, though its memory operand may name where its target is kept.
            _ if operation.stores && !operation.is_movable => self.stores.len(),
            Some(location) => self.stores.iter().filter(|it| it.overlaps(location)).count(),
            None if is_described => 0,
            None => self.stores.len(),
        };
        let found = mix(self.version, overlapping as u64);
        if operation.stores && operation.is_movable {
            self.stores.extend(location);
        } else if operation.stores {
            self.settle();
        }
        found
    }

    /// Marks a point that no access may be moved past.
    pub fn settle(&mut self) {
        self.version = mix(self.version, self.stores.len() as u64);
        self.stores.clear();
    }
}
