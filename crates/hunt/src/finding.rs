//! A reduced test, and the name of the group that it belongs to.

use ralab_mir::{BlockFlags, Function, InstData};
use ralab_target::Opcode;

/// How many runs the interpreter gets to show a difference.
const SEEDS: u64 = 64;

pub(crate) struct Finding {
    /// What it shares with others of its cause, as a file name.
    pub group: String,
    pub test: String,
    /// Whether the interpreter sees the fault too.
    pub is_confirmed: bool,
}

/// Reduction leaves only what a fault needs. So two tests are taken to have one cause if they are
/// for one target, pass, symptom and set of flags, and have the same of these rarer things in them.
pub(crate) fn group(function: &Function, circumstances: &str) -> String {
    let has = |opcode| function.code().any(|(_, inst)| function[inst].opcode == opcode);
    let has_block = |flag| function.layout.iter().any(|&it| function[it].flags.contains(flag));
    let undefines_lanes = function.code().any(|(_, inst)| {
        let data = &function[inst];
        data.opcode == Opcode::IMPLICIT_DEF && data.defs().any(|it| !it.subreg.is_whole())
    });
    let traits = [
        ("implicit-def-of-lanes", undefines_lanes),
        ("identity-copy", function.code().any(|(_, inst)| is_identity_copy(&function[inst]))),
        ("subreg-to-reg", has(Opcode::SUBREG_TO_REG)),
        ("asm-goto", has(Opcode::INLINEASM_BR)),
        ("landing-pad", has_block(BlockFlags::LANDING_PAD)),
    ];
    let traits = traits.iter().filter(|it| it.1).map(|it| it.0);
    let words: Vec<_> = std::iter::once(circumstances).chain(traits).collect();
    let text = words.join(" ");
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-")
}

pub(crate) fn is_identity_copy(data: &InstData) -> bool {
    data.as_copy().is_some_and(|(to, from)| to.same_place(&from) && !from.is_undef())
}

/// Whether some run of the interpreter tells two functions apart.
pub(crate) fn is_observed(before: &Function, after: &Function) -> bool {
    (0..SEEDS).any(|seed| ralab_check::compare(before, after, seed).is_some())
}
