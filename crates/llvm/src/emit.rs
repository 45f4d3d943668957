//! From MIR at any stage to assembly or an object file, refusing what llc would get wrong.

use std::process::Command;

use ralab_mir::{Function, Inst, Module, Operand, RegFlags, Stage};
use ralab_target::{Opcode, OpcodeFlags};

use crate::error::{LlvmError, Result};
use crate::ir::absent_functions;
use crate::lost_state;
use crate::platform::{NO_SCHEDULER, Platform};
use crate::tools::{self, Tool};

/// What [`emit`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Assembly text.
    Assembly,
    /// An object file.
    Object,
}

/// Opcodes, by target and the start of their names, that llc deals with between the coalescer and
/// the end of allocation.
const LOWERED_DURING_ALLOCATION: [(&str, &str, &str); 4] = [
    ("riscv64", "PseudoV", "vector code"),
    ("x86-64", "PLDTILECFG", "AMX tile code"),
    ("x86-64", "PTILE", "AMX tile code"),
    ("aarch64", "COALESCER_BARRIER", "a change of streaming mode"),
];

const WAY_OUT: &str = "build it with `ralab cc`";

/// Has llc finish a module from whatever stage it is at, with its verifier on.
pub fn emit(module: &Module, format: Format, llc_flags: &[String]) -> Result<Vec<u8>> {
    let mut finish = Finish::new(module, is_coalesced(module), llc_flags)?;
    finish.command.arg("-verify-machineinstrs");
    finish.run(format)
}

/// Whether a coalescer has run on a module. Up to LLVM's, the last read of each virtual register is
/// marked `killed`; it drops those marks, and so do ours. A function may have none by chance, or
/// have been passed over because it returns twice, so the majority decides.
fn is_coalesced(module: &Module) -> bool {
    let vote = |function: &Function| {
        let reads = function.code().flat_map(|(_, inst)| function[inst].reads());
        let marks =
            reads.filter(|it| it.vreg().is_some()).map(|it| it.flags.contains(RegFlags::KILLED));
        marks.max().map_or(0, |has_marks| if has_marks { -1 } else { 1 })
    };
    module.functions.iter().map(vote).sum::<i64>() >= 0
}

/// A run of llc from the middle of its pipeline to the end. Llc always verifies what it reads; to
/// verify after each of its own passes too takes three times as long.
pub struct Finish {
    platform: &'static Platform,
    command: Command,
    mir: String,
    has_asm_goto: bool,
}

impl Finish {
    /// Unless `is_coalesced`, llc's coalescer runs on code that has virtual registers.
    pub fn new(module: &Module, is_coalesced: bool, llc_flags: &[String]) -> Result<Finish> {
        let platform = Platform::of(module.target)?;
        let stage = module.functions.iter().map(Function::stage).min().unwrap_or(Stage::Virtual);
        if stage >= Stage::Virtual {
            module.functions.iter().try_for_each(refuse_divergent_branches)?;
        }
        let start = match (stage, platform.rewriter, platform.cannot_resume) {
            (Stage::Phis | Stage::ThreeAddress, ..) => {
                "-start-before=phi-node-elimination".to_owned()
            }
            (Stage::Allocated, Some(_), Some(cause)) => {
                return Err(LlvmError::Unsupported(format!(
                    "allocated code for {} cannot be emitted, since {cause}; emit the coalesced code",
                    platform.name
                )));
            }
            (Stage::Allocated, Some(rewriter), None) => format!("-start-after={rewriter}"),
            _ if is_coalesced => "-start-after=register-coalescer".to_owned(),
            _ => "-start-before=register-coalescer".to_owned(),
        };
        if let Some(name) = absent_functions(module).first() {
            let cause = format!("the IR defines `{name}`, and there is no machine function for it");
            return Err(LlvmError::Unsupported(cause));
        }
        for function in &module.functions {
            refuse_traps(function, platform, stage == Stage::Allocated)?;
        }
        let llc = Tool::find("llc")?;
        if let Some((function, how)) = lost_state::find(module, platform, &llc, llc_flags)? {
            return Err(LlvmError::Unsupported(format!(
                "cannot emit `{function}`: llc knows something of it that MIR does not keep \
                 ({how}); {WAY_OUT}"
            )));
        }
        let mut command = platform.llc(&llc, &module.ir, llc_flags);
        command.args([NO_SCHEDULER, &start, "-x", "mir"]);
        let has_asm_goto = (module.functions.iter())
            .any(|it| it.code().any(|(_, inst)| it[inst].opcode == Opcode::INLINEASM_BR));
        Ok(Finish { platform, command, mir: lost_state::resumable_text(module), has_asm_goto })
    }

    pub fn run(mut self, format: Format) -> Result<Vec<u8>> {
        if !self.has_asm_goto {
            self.command.args((format == Format::Object).then_some("-filetype=obj"));
            return tools::run(&mut self.command, self.mir.as_bytes());
        }
        // Resumed from MIR, llc's own assembler makes `asm goto` jump to labels that do not exist.
        let assembly = tools::run(self.command.arg("-no-integrated-as"), self.mir.as_bytes())?;
        if format == Format::Assembly {
            return Ok(assembly);
        }
        let mut assembler = self.platform.clang(&Tool::find("clang")?);
        tools::run(assembler.args(["-c", "-x", "assembler", "-", "-o", "-"]), &assembly)
    }
}

/// Refuses what [`lost_state`] cannot find, since it depends on the flags that the MIR was made with
/// or on who allocated it; and exceptions, which are common enough to spare the search.
fn refuse_traps(function: &Function, platform: &Platform, is_allocated: bool) -> Result<()> {
    let target = function.target();
    let name = |inst: Inst| target.opcode_name(function[inst].opcode);
    // LLVM's own output for vector code has been through the pass that inserts `vsetvli`, and reads
    // the type that it sets. A `vsetvli` alone proves nothing, since an intrinsic makes one too.
    let vtype = target.register_named("vtype");
    let is_lowered = || {
        let operations = function.code().filter(|&(_, inst)| !name(inst).starts_with("PseudoVSET"));
        operations
            .flat_map(|(_, inst)| function[inst].reads())
            .any(|it| vtype.is_some() && it.preg() == vtype)
    };
    let mut late = LOWERED_DURING_ALLOCATION.to_vec();
    late.retain(|it| is_allocated && it.0 == platform.name && !is_lowered());
    let mut in_call_sequence = false;
    for (_, inst) in function.code() {
        let flags = function.flags(inst);
        in_call_sequence |= flags.contains(OpcodeFlags::FRAME_SETUP);
        in_call_sequence &= !flags.contains(OpcodeFlags::FRAME_DESTROY);
        let cause = if has_nameless_label(function, inst) {
            format!("it handles exceptions, and MIR does not keep the tables for that; {WAY_OUT}")
        } else if flags.contains(OpcodeFlags::IMAGINARY) {
            format!(
                "it spills, and {} has no instruction for that; allow more registers",
                platform.name
            )
        } else if in_call_sequence && platform.name == "x86-64" && name(inst).starts_with("PUSH") {
            format!(
                "it pushes call arguments, which MIR does not record, so it would crash; make the \
                 MIR with `ralab import` or with llc's flag -no-x86-call-frame-opt, or {WAY_OUT}"
            )
        } else if let Some((.., what)) = late.iter().find(|it| name(inst).starts_with(it.1)) {
            format!(
                "it has {what}, which llc lowers in the middle of allocation; emit the \
                 coalesced code, or {WAY_OUT}"
            )
        } else {
            continue;
        };
        let place = match function[inst].line {
            0 => String::new(),
            line => format!(" on line {line}"),
        };
        let (function, opcode) = (&function.name, name(inst));
        return Err(LlvmError::Unsupported(format!(
            "cannot emit `{function}` ({opcode}{place}): {cause}"
        )));
    }
    Ok(())
}

/// AMDGCN's divergent branches are lowered just after PHI elimination, by a pass that would be
/// wrong on coalesced code.
fn refuse_divergent_branches(function: &Function) -> Result<()> {
    let name = |inst: Inst| function.target().opcode_name(function[inst].opcode);
    if function.code().any(|(_, inst)| ["SI_IF", "SI_LOOP", "SI_END_CF"].contains(&name(inst))) {
        return Err(LlvmError::Unsupported(format!(
            "cannot emit `{}`: it has divergent branches, which llc lowers before the coalescer; \
             start from MIR taken there, and not in SSA form",
            function.name
        )));
    }
    Ok(())
}

fn has_nameless_label(function: &Function, inst: Inst) -> bool {
    let is_nameless =
        |it: &Operand| matches!(*it, Operand::Symbol(text) if &function[text] == "<mcsymbol >");
    function[inst].opcode == Opcode::EH_LABEL && function[inst].operands.iter().any(is_nameless)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Refusals come before llc is looked for.
    fn refusal(target: &str, body: &str) -> String {
        let function = ralab_syntax::read_body(target, body).unwrap();
        let module = Module { target: function.target(), ir: "".into(), functions: vec![function] };
        match emit(&module, Format::Assembly, &[]) {
            Err(LlvmError::Unsupported(message)) => message,
            other => panic!("not refused: {other:?}"),
        }
    }

    #[test]
    fn pushed_arguments_are_refused_with_the_flag_to_use() {
        let body = "bb.0:
            ADJCALLSTACKDOWN64 8, 0, 8, implicit-def $rsp, implicit-def $eflags, implicit-def $ssp, implicit $rsp, implicit $ssp
            PUSH64i32 7, implicit-def $rsp, implicit $rsp
            RET 0";
        assert!(refusal("x86-64", body).contains("-no-x86-call-frame-opt"));
    }

    #[test]
    fn exception_labels_are_refused() {
        assert!(refusal("x86-64", "bb.0:\n EH_LABEL <mcsymbol >\n RET 0").contains("exceptions"));
    }

    #[test]
    fn allocated_vector_code_is_refused_on_riscv() {
        let body = "bb.0:\n $x10 = PseudoVSETIVLI 4, 208\n $v8 = PseudoVMV_V_I_M1 undef $v8, 0, 4, 5, 0\n PseudoRET implicit $v8";
        assert!(refusal("riscv64", body).contains("vector code"));
    }

    #[test]
    fn allocated_code_is_refused_on_amdgcn() {
        assert!(refusal("amdgcn", "bb.0:\n S_ENDPGM 0").contains("three rounds"));
    }
}
