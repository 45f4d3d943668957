//! Finds the functions that llc cannot finish from MIR.
//!
//! Each target keeps facts about a function that MIR has no key for: the area where ARM saves
//! variadic arguments, the bytes that a callee pops, the size of a jump table's entries. No list of
//! them stays whole, so we ask llc. It compiles the module's IR twice: straight through, and
//! stopping after allocation to resume from the text. Where the two differ, something was lost.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use ralab_mir::{Function, Module};
use ralab_syntax::{ReadOptions, read_file, write_pinned};
use rayon::prelude::*;

use crate::cache;
use crate::error::{About, LlvmError, Result};
use crate::outline::Outline;
use crate::platform::{NO_SCHEDULER, Platform};
use crate::tools::Tool;

/// How many functions llc gets at a time; see [`Outline`].
const BATCH: usize = 96;

/// These switch off the optimisations that would differ harmlessly, since they use what MIR also
/// loses: the live ranges of spill slots, alias analysis, and the order of predecessors.
const FLAGS: [&str; 12] = [
    NO_SCHEDULER,
    "-disable-ssc",
    "-disable-post-ra",
    "-enable-post-misched=false",
    "-disable-block-placement",
    "-disable-branch-fold",
    "-disable-tail-duplicate",
    "-aarch64-enable-ldst-opt=false",
    "-arm-load-store-opt=false",
    "-no-integrated-as",
    "-asm-verbose=false",
    "-filetype=asm",
];

/// A module's text for llc to resume from, with as much put back as the text can say.
pub fn resumable_text(module: &Module) -> String {
    if module.target.name() != "aarch64" || !module.ir.contains("vscale x") {
        return write_pinned(module);
    }
    let ir: String = module.ir.split_inclusive('\n').map(with_sve_convention).collect();
    write_pinned(&Module { ir: ir.into(), ..module.clone() })
}

/// A function that takes or returns SVE values must save more registers. Llc notes that as it
/// lowers the arguments, and the convention's name is the one other way to tell it.
fn with_sve_convention(line: &str) -> Cow<'_, str> {
    const BEFORE_CONVENTION: [&str; 13] = [
        "define",
        "private",
        "internal",
        "linkonce",
        "linkonce_odr",
        "weak",
        "weak_odr",
        "external",
        "dso_local",
        "dso_preemptable",
        "default",
        "hidden",
        "protected",
    ];
    let has_sve = line.contains("<vscale x") || line.contains("aarch64.svcount");
    if !has_sve || !line.trim_start().starts_with("define ") {
        return line.into();
    }
    let opening = line
        .split_inclusive(' ')
        .take_while(|it| *it == " " || BEFORE_CONVENTION.contains(&it.trim()));
    let (start, rest) = line.split_at(opening.map(str::len).sum());
    let rest = rest.strip_prefix("fastcc ").unwrap_or(rest);
    let word = rest.split(' ').next().unwrap_or_default();
    if word.ends_with("cc") || word.starts_with("aarch64_") {
        return line.into();
    }
    format!("{start}aarch64_sve_vector_pcs {rest}").into()
}

/// The name of the first function that comes out differently, and how it does.
pub fn find(
    module: &Module,
    platform: &Platform,
    llc: &Tool,
    llc_flags: &[String],
) -> Result<Option<(String, String)>> {
    let (Some(rewriter), Some(_)) = (platform.rewriter, platform.cpu) else { return Ok(None) };
    let Some((_, ir)) = module.ir.split_once("--- |\n") else { return Ok(None) };
    let ir = ir.trim_end().trim_end_matches("...");
    let search = Search { module, outline: Outline::new(ir), platform, rewriter, llc, llc_flags };
    let found: Vec<_> =
        module.functions.par_chunks(BATCH).map(|batch| search.among(batch)).collect();
    found.into_iter().find_map(Result::transpose).transpose()
}

struct Search<'a> {
    module: &'a Module,
    outline: Outline<'a>,
    platform: &'a Platform,
    rewriter: &'a str,
    llc: &'a Tool,
    llc_flags: &'a [String],
}

impl Search<'_> {
    fn among(&self, functions: &[Function]) -> Result<Option<(String, String)>> {
        let ir = self.outline.keeping(|name| functions.iter().any(|it| it.name == name));
        let ir = without_local_blocks(&ir, functions);
        // The IR may be only a stub for MIR that was written by hand. Then it shows nothing.
        let Some(straight) = self.run(&ir, &[], "s")? else { return Ok(None) };
        let Some(stopped) = self.run(&ir, &[&format!("-stop-after={}", self.rewriter)], "mir")?
        else {
            return Ok(None);
        };
        let Ok(mut allocated) = read_file(stopped, &ReadOptions::for_target(self.module.target))
        else {
            return Ok(None);
        };
        allocated.functions.iter_mut().for_each(forget_local_block);
        let start = format!("-start-after={}", self.rewriter);
        match (self.run(&resumable_text(&allocated), &[&start, "-x", "mir"], "s")?, functions) {
            (Some(resumed), _) => first_difference(&straight, &resumed),
            (None, [only]) => Ok(Some((only.name.clone(), "resumed from MIR, it fails".into()))),
            (None, _) => {
                let (front, back) = functions.split_at(functions.len() / 2);
                self.among(front)?.map_or_else(|| self.among(back), |found| Ok(Some(found)))
            }
        }
    }

    /// The path of llc's output, unless it fails.
    fn run(&self, input: &str, flags: &[&str], extension: &str) -> Result<Option<PathBuf>> {
        let mut command = self.platform.llc(self.llc, &self.module.ir, self.llc_flags);
        match cache::filter(self.llc, command.args(FLAGS).args(flags), input.as_bytes(), extension)
        {
            Err(LlvmError::Failed(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The IR with the variables of some functions given sizes that are not known until they run.
///
/// Those are the functions whose variables LLVM has laid out in one block. Resumed, their frames
/// are padded to keep that layout, and the other offsets would hide any difference that matters.
fn without_local_blocks(ir: &str, functions: &[Function]) -> String {
    let has_block = |name: String| {
        let function = functions.iter().find(|it| it.name == name);
        function.is_some_and(|it| {
            it.stack.values().any(|object| it[object.entry].contains("local-offset"))
        })
    };
    // Memory tagging keeps state of its own about variables of fixed size.
    let may_resize = !ir.contains("sanitize_memtag");
    let (mut text, mut is_resized) = (String::new(), false);
    for line in ir.split_inclusive('\n') {
        if let Some(name) = crate::ir::defined_name(line) {
            is_resized = may_resize && has_block(name);
        }
        match fixed_alloca(line).filter(|_| is_resized) {
            Some((start, end)) => {
                text.extend([start, ", i32 ptrtoint (ptr @ralab.count to i32)", end])
            }
            None => text += line,
        }
    }
    text + "\n  @ralab.count = external global i8\n"
}

/// Keeps the writer from padding what is left of such a block.
fn forget_local_block(function: &mut Function) {
    for object in function.stack.keys() {
        let fields = function[function[object].entry].split(", ");
        let kept: Vec<_> =
            fields.filter(|it| !it.starts_with("local-offset:") || it.ends_with('}')).collect();
        function[object].entry = function.keep(&kept.join(", "));
    }
}

/// An `alloca` that has no count and may take one, cut where that would stand.
fn fixed_alloca(line: &str) -> Option<(&str, &str)> {
    let (start, end) = line.split_at(line.find(", align ")?);
    let shape = start.split_once(" = alloca ")?.1;
    let has_count = shape.rsplit([']', '}', '>']).next()?.contains(',');
    let must_stay = ["StackGuardSlot", "vscale", "swifterror"].iter().any(|it| start.contains(it));
    (!has_count && !must_stay).then_some((start, end))
}

fn first_difference(straight: &Path, resumed: &Path) -> Result<Option<(String, String)>> {
    let [straight, resumed] = [straight, resumed].map(|path| fs::read(path).about(path));
    let (straight, resumed) = (straight?, resumed?);
    let [straight, resumed] = [&straight, &resumed].map(|text| String::from_utf8_lossy(text));
    let mut found = code(&resumed);
    Ok(code(&straight).find_map(|(function, expected)| {
        let found = found.next().map_or("nothing".into(), |it| it.1);
        let how = || format!("resumed from MIR, it writes `{found}` for `{expected}`");
        (found != expected).then(|| (function.to_owned(), how()))
    }))
}

/// Each line of each function, with the function's name. Llc renumbers local labels when it reads
/// MIR, so they are left out, and so is debug information.
fn code(assembly: &str) -> impl Iterator<Item = (&str, String)> {
    let mut function = None;
    assembly.lines().map(str::trim).filter_map(move |line| {
        let words: Vec<_> = line.split_ascii_whitespace().collect();
        match words[..] {
            [".type", rest] if rest.ends_with("function") => {
                function = rest.rsplit_once(',').map(|it| it.0)
            }
            [".size", ..] => return Some((function.take()?, ".size".to_owned())),
            [] | [".loc" | ".file", ..] => return None,
            [label] if label.ends_with(':') => return None,
            // The passes that pick an execution domain and break false dependences cannot be
            // switched off, and they follow the order of predecessors. So of x86's vector
            // instructions only the places in the frame count, and ARM's vector moves not at all.
            _ if ["%xmm", "%ymm", "%zmm"].iter().any(|it| line.contains(it)) => {
                let place = words.iter().find(|it| it.contains("(%rsp") || it.contains("(%rbp"))?;
                return Some((function?, format!("{})", place.split(')').next()?)));
            }
            _ if ["vmov", "vorr"].iter().any(|it| line.starts_with(it)) => return None,
            _ => {}
        }
        let joined = words.join(" ");
        let mut pieces = joined.split(".L");
        let start = pieces.next().unwrap_or_default().to_owned();
        let is_in_label = |it: char| it.is_ascii_alphanumeric() || it == '_';
        Some((
            function?,
            pieces.fold(start, |text, piece| text + ".L" + piece.trim_start_matches(is_in_label)),
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_and_execution_domains_make_no_difference_but_the_frame_does() {
        let lines = |body: &str| {
            let text = format!(".type f,@function\nf:\n{body}\n.size f, 4");
            code(&text).map(|it| it.1).collect::<Vec<_>>()
        };
        let usual = lines("jmp .LBB0_1\nmovsd %xmm0, 8(%rsp)");
        assert_eq!(usual, lines("jmp .LBB0_2\nxorps %xmm1, %xmm1\nmovq %xmm0, 8(%rsp)"));
        assert_ne!(usual, lines("jmp .LBB0_1\nmovsd %xmm0, 16(%rsp)"));
    }
}
