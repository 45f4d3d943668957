//! The search for a GPU's occupancy.
//!
//! An allocation with all the registers sets the terms: a step is worth reaching only with no more
//! spills to scratch memory than that has, and hardly more instructions. The steps are then tried
//! from the highest down, and the cost is lowered under the one that was reached.

use ralab_cost::GpuModel;
use ralab_live::Frequencies;
use ralab_mir::Function;
use ralab_target::OpcodeFlags;

use super::{Searcher, Shuffled};
use crate::occupancy::{Packing, Steps, is_scalar, tightest_fit};
use crate::{AllocError, Assignment, DefaultPolicy, Policy};

/// The share of a kernel's weighted instructions that may be added for more waves.
const MOST_ADDED: f64 = 0.02;
const PACKING_ROUNDS: usize = 60;
/// How many shuffled priorities are tried under a step, after the packing and the default.
const SHUFFLES: usize = 2;

/// What finished code runs, weighted.
#[derive(Clone, Copy, Default)]
struct Work {
    instructions: f64,
    /// Registers stored to scratch memory, or loaded from it.
    scratch: f64,
}

impl Work {
    fn of(function: &Function, frequencies: &Frequencies) -> Work {
        let (target, mut work) = (function.target(), Work::default());
        for (block, inst) in function.code() {
            let (data, frequency) = (&function[inst], frequencies.block(block));
            let count = match (data.as_copy(), data.slot_access) {
                (Some((to, from)), _) => function.moves(&to, &from) * u32::from(from.is_read()),
                (None, Some(access)) => {
                    let class = data.regs().next().and_then(|it| function.operand_class(it));
                    let registers = class.map_or(1, |it| target.class(it).parts);
                    if function[access.slot].stack_id.is_none() {
                        work.scratch += frequency * f64::from(registers);
                    }
                    registers
                }
                _ => u32::from(!function.flags(inst).contains(OpcodeFlags::META)),
            };
            work.instructions += frequency * f64::from(count);
        }
        work
    }
}

/// The state of the search, beyond its best candidate.
pub(super) struct Climb<'a> {
    steps: Steps<'a>,
    /// What the allocation with all the registers runs, once that is known.
    terms: Option<Work>,
    best: Standing,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    waves: u32,
    /// The waves that this round's registers alone allow.
    waves_alone: u32,
    work: Work,
}

impl<'a> Climb<'a> {
    pub fn new(steps: Steps<'a>) -> Climb<'a> {
        Climb { steps, terms: None, best: Standing::default() }
    }

    /// The score of finished code whose spills and reloads cost `memory`. The best score so far is
    /// `to_beat`.
    pub fn score(
        &mut self,
        function: &Function,
        frequencies: &Frequencies,
        memory: f64,
        to_beat: Option<[f64; 3]>,
    ) -> [f64; 3] {
        let [waves, waves_alone] = [self.steps, self.steps.alone()].map(|it| it.waves_of(function));
        let work = Work::of(function, frequencies);
        let counts_waves = self.terms.is_some_and(|terms| {
            work.scratch <= terms.scratch
                && work.instructions <= (1.0 + MOST_ADDED) * terms.instructions
        });
        // Sums that differ only by the order of their terms must compare as equal.
        let cost = ((memory + GpuModel::INSTRUCTION * work.instructions) * 1e6).round();
        let score =
            [if counts_waves { -f64::from(waves) } else { 0.0 }, cost, -f64::from(waves_alone)];
        if to_beat.is_none_or(|best| score < best) {
            self.best = Standing { waves, waves_alone, work };
        }
        score
    }
}

impl<'a> Searcher<'a> {
    /// Gives an empty assignment that is limited to the step that has been reached.
    pub(super) fn raise_occupancy(
        &mut self,
        empty: &Assignment<'a>,
    ) -> Result<Assignment<'a>, AllocError> {
        let steps = self.climb().steps;
        self.start(empty, &DefaultPolicy)?;
        if let Some((limited, packing)) =
            tightest_fit(&steps, empty, &DefaultPolicy, PACKING_ROUNDS)
        {
            self.start(&limited, &packing)?;
        }
        let Standing { waves: reached, work, .. } = self.climb().best;
        // A kernel that spills is at its limit, and only its cost is left to lower.
        if work.scratch > 0.0 {
            self.start(empty, &Packing::find(empty, &DefaultPolicy, PACKING_ROUNDS))?;
            return Ok(empty.clone());
        }
        self.climb().terms = Some(work);
        self.best.as_mut().expect("there has been a start").score[0] = -f64::from(reached);
        // Scalars can wait in lanes, and some vectors can be computed again.
        let function = self.problem.function();
        let highest = steps.waves_by_pressure(|value| {
            !is_scalar(function, value.class())
                && !value.is_rematerialisable()
                && value.derivation().is_none()
        });
        for waves in reached + 1..=highest {
            if self.climb().best.waves < waves && !self.reach(empty, waves) {
                break;
            }
        }
        Ok(steps.limit(empty, self.climb().best.waves_alone))
    }

    fn reach(&mut self, empty: &Assignment<'a>, waves: u32) -> bool {
        let limited = self.climb().steps.limit(empty, waves);
        let packing = Packing::find(&limited, &DefaultPolicy, PACKING_ROUNDS);
        let shuffles = [(); SHUFFLES].map(|()| Shuffled(self.random.u64(..)));
        let others = shuffles.iter().map(|it| it as &dyn Policy);
        // Too few registers for one instruction only means that the step is out of reach.
        [&packing as &dyn Policy, &DefaultPolicy]
            .into_iter()
            .chain(others)
            .any(|policy| self.start(&limited, policy).is_ok() && self.climb().best.waves >= waves)
    }

    fn climb(&mut self) -> &mut Climb<'a> {
        self.climb.as_mut().expect("the objective is occupancy")
    }
}
