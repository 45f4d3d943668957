//! The SSA view of whole registers, tied to their accesses: LLVM's main ranges and their values.
//!
//! A partial write is a new value that also reads the old one. Control flow is taken both as it is
//! and as LLVM takes it (see [`regions`](crate::regions)), and a register that is read before it
//! is written is live from the entry, in a join that has no value coming in.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use ralab_mir::{Function, VReg};

use crate::graph::find_root;
use crate::solver::Unwritten;
use crate::{Accesses, Cfg, LiveIntervals, SlotIndexes, Value, ValueRange, Values};

pub(crate) struct RegisterValues {
    pub values: Values,
    /// For each access, the value that it reads or writes.
    pub accessed: Vec<Value>,
    /// For each value, the one that the register held on the way into its instruction, if that is
    /// read or partly kept there.
    pub replaced: Vec<PackedOption<Value>>,
}

impl RegisterValues {
    pub fn compute(
        function: &Function,
        cfg: &Cfg,
        slots: &SlotIndexes,
        accesses: &Accesses,
    ) -> RegisterValues {
        let intervals = LiveIntervals::of_wholes(function, cfg, accesses, Unwritten::Live);
        let values = Values::along(slots, &intervals, &accesses.regions.demands);
        let mut accessed = vec![Value::new(0); accesses.all.len()];
        let mut replaced = vec![None.into(); values.iter().len()];
        for vreg in function.vregs.keys() {
            let (range, mut at) = (values.main_range(vreg), 0);
            for &place in accesses.places_of(vreg) {
                let access = &accesses.all[place as usize];
                let position = access.value_position();
                while range.segments[at].end <= position {
                    at += 1;
                }
                accessed[place as usize] = range.values[at];
                if access.is_write() && at > 0 && range.segments[at - 1].end > position.base() {
                    replaced[range.values[at].index()] = range.values[at - 1].into();
                }
            }
        }
        RegisterValues { values, accessed, replaced }
    }

    pub fn components(&self) -> Components {
        let mut components = Components((0..self.replaced.len() as u32).collect());
        let replacements = (0..).map(Value::from_u32).zip(self.replaced.iter().copied());
        for (value, other) in replacements.chain(self.values.joined.iter().copied()) {
            if let Some(other) = other.expand() {
                let [a, b] = [value, other].map(|it| components.first_of(it));
                components.0[a.max(b).index()] = a.min(b).as_u32();
            }
        }
        components
    }
}

/// For each of [`Accesses::all`], the first value of the connected component of its register's
/// live range that it is in: LLVM's `ConnectedVNInfoEqClasses`. A join is connected with its
/// inputs, and a write with the value that its instruction reads or partly keeps.
pub fn connected_components(
    function: &Function,
    cfg: &Cfg,
    slots: &SlotIndexes,
    accesses: &Accesses,
) -> Vec<Value> {
    let ssa = RegisterValues::compute(function, cfg, slots, accesses);
    let mut components = ssa.components();
    ssa.accessed.into_iter().map(|value| components.first_of(value)).collect()
}

/// A union-find forest of values, in which the least of a set is its root.
pub(crate) struct Components(Vec<u32>);

impl Components {
    #[inline]
    pub fn first_of(&mut self, value: Value) -> Value {
        Value::from_u32(find_root(&mut self.0, value.as_u32()))
    }
}

impl Values {
    /// The one subrange of a register that was followed as a whole.
    #[inline]
    pub(crate) fn main_range(&self, vreg: VReg) -> ValueRange<'_> {
        self.subranges(vreg).next().expect("every register has a subrange")
    }
}
