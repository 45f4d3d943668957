//! `ralab generate`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use ralab_experiment::{Registry, target_named};
use ralab_generate::{Hard, Shape};
use ralab_mir::Module;

use super::{Fallible, Outcome};
use crate::output;

const RANDOM: &str = "random";

/// The most instructions that one command writes.
const LIMIT: u64 = 10_000_000;

/// Write random functions, or one function in a shape that is hard at scale
#[derive(clap::Args)]
#[command(
    after_help = "The opcodes are real but their immediates are not, so llc cannot finish these functions.

Examples:
  ralab generate --target aarch64 --seed 7 --count 100 -o random.mir
  ralab generate --shape phi-chain --size 100000 --ssa -o chain.mir"
)]
pub struct Arguments {
    /// Where to write the MIR, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// The target's name, a triple or a target file
    #[arg(long, default_value = "x86-64")]
    target: String,
    /// What to write
    #[arg(long, default_value = RANDOM, value_parser = shapes())]
    shape: String,
    /// About how many instructions a function has [default: 100 if random, else 10000]
    #[arg(long, value_name = "N", value_parser = up_to_limit())]
    size: Option<usize>,
    /// Write SSA, with PHIs and three-address instructions
    #[arg(long)]
    ssa: bool,
    /// The seed of the first random function [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many random functions, each with the next seed [default: 1]
    #[arg(long, value_name = "N", value_parser = up_to_limit())]
    count: Option<usize>,
}

fn shapes() -> PossibleValuesParser {
    PossibleValuesParser::new([RANDOM].into_iter().chain(Hard::ALL.iter().map(|it| it.name())))
}

fn up_to_limit() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=LIMIT)
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let target = target_named(&arguments.target)?;
    if !ralab_generate::can_generate(target) {
        return Err(format!(
            "{} has no class of three registers that can be spilled",
            target.name()
        )
        .into());
    }
    let functions = match Hard::ALL.iter().find(|hard| hard.name() == arguments.shape) {
        Some(_) if arguments.seed.is_some() || arguments.count.is_some() => {
            return Err("--seed and --count are for the shape `random`".into());
        }
        Some(&hard) => {
            vec![ralab_generate::generate_hard(
                target,
                hard,
                arguments.size.unwrap_or(10_000),
                arguments.ssa,
            )]
        }
        None => {
            let (size, count) =
                (arguments.size.unwrap_or(100), arguments.count.unwrap_or(1) as u64);
            if size as u64 * count > LIMIT {
                return Err(format!("--size times --count is over the limit of {LIMIT}").into());
            }
            let mut shape = Shape::default();
            shape.ssa = arguments.ssa;
            shape.blocks = size.div_ceil(100 / shape.blocks);
            let seeds = (0..count).map(|at| arguments.seed.unwrap_or(0).wrapping_add(at));
            seeds.map(|seed| ralab_generate::generate(target, seed, &shape)).collect()
        }
    };
    output::write(
        &arguments.output,
        &ralab_syntax::write(&Module { target, ir: "".into(), functions }),
    )?;
    Ok(Outcome::Right)
}
