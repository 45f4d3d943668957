//! Debug dumps.

use ralab_mir::{Function, MemoryFlags, StackKind};
use ralab_syntax::{ReadOptions, read_log, write, write_body};

use crate::{assert_refused, read, text_of};

pub const MODERN: &str = include_str!("modern.log");

fn function(text: &str) -> Function {
    read(text).unwrap_or_else(|error| panic!("{error}")).functions.remove(0)
}

fn listings(text: &str) -> Vec<(String, String)> {
    let listings = read_log(text, &ReadOptions::default()).unwrap().remove(0);
    listings.into_iter().map(|it| (it.title, write_body(&it.function))).collect()
}

#[test]
fn a_2012_dump_keeps_its_lanes_slots_and_weights() {
    let function = function(&text_of("cases/2012/before.txt"));
    assert_eq!(function.target().name(), "r600-2012");
    let slots = function.dump_slots.as_ref().unwrap();
    let at = |slot| function.code().find(|it| slots.insts[it.1] == Some(slot)).unwrap().1;
    assert_eq!(function.display_inst(at(624)).to_string(), "undef %21.sel_x = COPY %3");
    assert_eq!(function.display_inst(at(416)).to_string(), "JUMP %bb.3, $predicate_bit");
    assert_eq!(
        function.layout.iter().map(|&it| slots.blocks[it]).collect::<Vec<_>>(),
        [0, 304, 448, 608].map(Some)
    );
    assert!(write_body(&function).contains("successors: %bb.2(0x04000000), %bb.3(0x7c000000)"));
}

#[test]
fn a_whole_log_holds_both_stages() {
    let body = |name| write_body(&function(&text_of(name)));
    let expected = [
        ("COMPUTING LIVE INTERVALS".to_owned(), body("cases/2012/before.txt")),
        ("SIMPLE REGISTER COALESCING".to_owned(), body("cases/2012/after-buggy.txt")),
    ];
    assert_eq!(listings(&text_of("cases/2012/full-log.txt")), expected);
    assert_eq!(body("cases/2012/full-log.txt"), expected[0].1);
}

/// Breaks lines at the last space before column 72, as mail programs do.
fn wrapped(text: &str) -> String {
    let mut result = String::new();
    for mut line in text.lines() {
        while let Some(at) = line.get(..72).and_then(|start| start.rfind(' ')).filter(|&at| at > 20)
        {
            result.extend([&line[..at], "\n"]);
            line = &line[at + 1..];
        }
        result.extend([line, "\n"]);
    }
    result
}

#[test]
fn mail_does_no_harm() {
    let quoted = |text: &str, mark: &str| {
        text.lines().map(|line| format!("{mark}{line}\n")).collect::<String>()
    };
    for log in [text_of("cases/2012/full-log.txt"), MODERN.to_owned()] {
        for variant in [
            format!("On Wednesday, someone wrote:\n{}\nThanks", quoted(&log, "> ")),
            quoted(&log, "> > ").replace("\n> > 64B", "\n> Is this one right?\n> > 64B"),
            quoted(&wrapped(&log), ">> ").replace('\n', "\r\n"),
            log.replace('\t', "    "),
            log.replace([' ', '\t'], "\u{a0}"),
        ] {
            let bodies = |text| listings(text).into_iter().map(|it| it.1).collect::<Vec<_>>();
            assert_eq!(bodies(&variant), bodies(&log));
        }
    }
}

#[test]
fn a_modern_log_gives_masks_assembly_tables_and_slots() {
    let mut log = read_log(MODERN, &ReadOptions::default()).unwrap().remove(0);
    let (after, before) = (log.pop().unwrap(), log.pop().unwrap());
    assert_eq!(before.title, "Before Register Coalescer (register-coalescer)");
    let text = write_body(&before.function);
    assert!(text.contains("@g, csr_64, implicit $rsp"), "{text}");
    assert!(text.contains("&\"add $1, $0 # a;b\", 1, 10, def %"), "{text}");
    assert_eq!(before.function.jump_tables[0].blocks.len(), 4);
    let kinds = |it: &Function| it.stack.values().map(|object| object.kind).collect::<Vec<_>>();
    assert_eq!(kinds(&before.function), [StackKind::Local]);
    assert_eq!(kinds(&after.function)[..2], [StackKind::Local, StackKind::Spill]);
    let alone = function(&MODERN[MODERN.rfind("# Machine code").unwrap()..]);
    assert_eq!(kinds(&alone), kinds(&after.function));
}

#[test]
fn an_old_dump_of_a_current_target_is_read() {
    let function = function(
        "# Machine code for function f: Post SSA\nBB#0: derived from LLVM BB %0\n\
         \t%vreg1<def> = MOV32rm %RIP, 1, %noreg, <ga:@x+4>, %noreg; mem:Volatile LD4[@x] GR32:%vreg1\n\
         \t%vreg1<def,tied1> = NEG32r %vreg1<kill,tied0>, %EFLAGS<imp-def,dead>; GR32:%vreg1\n\
         \tCALL64pcrel32 <es:g>, <regmask>, %RSP<imp-use>\n# End machine code for function f.",
    );
    let insts: Vec<_> = function.code().map(|it| it.1).collect();
    assert_eq!(function[insts[0]].memory, MemoryFlags::LOAD | MemoryFlags::ORDERED);
    assert_eq!(function.display_inst(insts[1]).to_string(), "%1 = NEG32r %1, implicit-def $eflags");
    assert_eq!(
        function.display_inst(insts[2]).to_string(),
        "CALL64pcrel32 &\"g\", csr_64, implicit $rsp"
    );
}

#[test]
fn a_dump_is_written_as_mir_that_reads_back() {
    for dump in [text_of("cases/2012/before.txt"), MODERN.to_owned()] {
        let module = read(&dump).unwrap();
        let again = read(&write(&module)).unwrap();
        assert_eq!(again.target.name(), module.target.name());
        assert_eq!(write_body(&again.functions[0]), write_body(&module.functions[0]));
    }
}

#[test]
fn faults_are_named_with_their_line() {
    let dump = text_of("cases/2012/after-buggy.txt");
    assert_refused(read(&dump[..dump.find("608B\tBB#3").unwrap()]), 13, "cut off");
    assert_refused(read(&dump.replace("TRUNC", "TRUNK")), 23, "r600-2012 has no opcode `TRUNK`");
    assert_refused(read(&dump.replace("read-undef", "odd")), 19, "`odd` is not a flag");
    assert_refused(read_log("hello", &ReadOptions::default()), 1, "no debug dump");
}

#[test]
fn no_listing_is_skipped_in_silence() {
    let opening = MODERN.rfind("# Machine code").unwrap();
    let line = &MODERN[opening..opening + MODERN[opening..].find('\n').unwrap()];
    let with = |new: &str| [&MODERN[..opening], new, &MODERN[opening + line.len()..]].concat();
    for spoilt in [format!("[12/40] Building x.o{line}"), format!("\x1b[32m{line}\x1b[0m")] {
        assert_eq!(listings(&with(&spoilt)), listings(MODERN));
    }
    let error = ralab_syntax::read_log(&with("# Machi"), &Default::default()).unwrap_err();
    assert!(error.cause.contains("has no first line"), "{error}");
}
