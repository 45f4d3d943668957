//! What `split` and `search` aim at.

use ralab_cost::{Aim, CostModel, Emphasis, GpuModel, MachineModel, RegAllocScore, Total};
use ralab_live::{CfgInfo, FlowCache};
use ralab_mir::Function;

use crate::frame::save_point;

/// What an allocator lowers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objective {
    /// The `cost` measure.
    Cost,
    /// Spill code first, then the registers used, then `cost`. Only [`Search`](crate::Search) takes
    /// registers away; to [`Split`](crate::Split) this is `Cost`.
    Registers,
    /// Running time on the target, with a small charge for each byte.
    Time,
    /// Bytes of code.
    Size,
    /// `Size` for a function with `optsize` or `minsize`, and otherwise `Time`. With a profile, time
    /// counts in proportion to the function's calls. On an AMD GPU it is `Occupancy`.
    Auto,
    /// On an AMD GPU, the most waves that can be had with no spill to scratch memory and at most 2%
    /// more instructions, and then the fewest instructions and spills. Elsewhere it is `Cost`.
    Occupancy,
}

impl Objective {
    /// What an allocated function costs in this objective's model, whoever has allocated it.
    #[doc(hidden)]
    pub fn price(self, function: &Function) -> f64 {
        let model = self.model(function, Emphasis::default());
        total(model.as_ref(), function, &FlowCache::default().get(function)).all
    }

    pub(crate) fn is_occupancy(self, function: &Function) -> bool {
        matches!(self, Objective::Occupancy | Objective::Auto) && function.target().gpu().is_some()
    }

    pub(crate) fn model(self, function: &Function, emphasis: Emphasis) -> Box<dyn CostModel> {
        let aim = match self {
            _ if self.is_occupancy(function) => return Box::new(GpuModel(function.target())),
            Objective::Cost | Objective::Registers | Objective::Occupancy => {
                return Box::new(RegAllocScore);
            }
            Objective::Time => Aim::Time,
            Objective::Size => Aim::Size,
            Objective::Auto => Aim::Auto,
        };
        Box::new(MachineModel::new(function, aim, emphasis))
    }
}

/// Prices allocated code whole, with its prologue where the model expects it.
pub(crate) fn total(model: &dyn CostModel, function: &Function, flow: &CfgInfo) -> Total {
    let frequencies = flow.frequencies(function);
    let save = model.follows_shrink_wrapping().then(|| save_point(function, flow));
    let prologue = save.flatten().map_or(1.0, |block| frequencies.block(block));
    Total::of(model, function, |block| frequencies.block(block), prologue)
}

impl std::str::FromStr for Objective {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Objective, Self::Err> {
        match name {
            "cost" => Ok(Objective::Cost),
            "registers" => Ok(Objective::Registers),
            "time" => Ok(Objective::Time),
            "size" => Ok(Objective::Size),
            "auto" => Ok(Objective::Auto),
            "occupancy" => Ok(Objective::Occupancy),
            _ => Err("it is `cost`, `time`, `size`, `occupancy`, `auto` or `registers`"),
        }
    }
}
