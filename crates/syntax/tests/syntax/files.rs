//! Whole MIR files.

use ralab_generate::{Shape, generate};
use ralab_mir::{Function, Module, StackKind};
use ralab_syntax::{
    ReadOptions, isolate, read_bytes, read_file, write, write_body, write_function,
};
use ralab_target::Target;

use crate::{assert_refused, dataset, files_in, read, text_of};

fn file(attributes: &str, keys: &str) -> String {
    format!(
        "--- |\n  target triple = \"x86_64-unknown-linux-gnu\"\n  \
         define void @\"f \\C3\\A9\"(i32 %a) #0 {{ unreachable }}\n  attributes #0 = {{ {attributes} }}\n\
         ...\n---\nname: 'f é'\n{keys}\nbody: |\n  bb.0:\n    %0:gr32 = COPY $edi\n    RET 0\n...\n"
    )
}

fn function(attributes: &str, keys: &str) -> Function {
    read(&file(attributes, keys)).unwrap_or_else(|error| panic!("{error}")).functions.remove(0)
}

fn bodies(module: &Module) -> Vec<String> {
    module.functions.iter().map(write_body).collect()
}

#[test]
fn every_dataset_is_written_as_it_reads_back() {
    let folders = files_in(&dataset("builtin/mir")).into_iter().chain([dataset("cases/mir")]);
    for path in folders.flat_map(|folder| files_in(&folder)) {
        let text = write(&read_file(&path, &ReadOptions::default()).unwrap());
        assert!(write(&read(&text).unwrap()) == text, "{}", path.display());
    }
}

#[test]
fn generated_functions_read_back_with_their_target() {
    for target in Target::builtin_names().map(|name| Target::builtin(name).unwrap()) {
        for (seed, shape) in (0..40).zip([Shape::default(), Shape::ssa()].iter().cycle()) {
            let made = generate(target, seed, shape);
            let module = read(&write_function(&made)).unwrap();
            assert_eq!(module.target.name(), target.name());
            assert_eq!(bodies(&module), [write_body(&made)]);
            assert!(std::ptr::eq(module.functions[0].machine, made.machine));
        }
    }
}

#[test]
fn the_form_of_the_text_does_not_matter() {
    let clean = text_of("cases/mir/x86-phi-in-landing-pad.mir");
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "  \n"),
        clean.trim_end_matches(['.', '\n']).to_owned(),
        clean
            .replace("\nbody: |", "\n# größe\n\nbody: | # code")
            .replace("\n  bb.2:", "\n  ; two\n  bb.2: ; two"),
        format!("# RUN: llc -mtriple x86_64-- %s\n{}", &clean[clean.find("---\nname").unwrap()..]),
    ] {
        assert_eq!(bodies(&read(&variant).unwrap()), bodies(&read(&clean).unwrap()), "{variant}");
    }
}

#[test]
fn attributes_and_frame_decide_what_is_reserved() {
    let realigned = "stack:\n- { id: 0, size: 64, alignment: 64 }";
    for (attributes, keys, expected) in [
        ("", "", "xmm16"),
        ("\"target-features\"=\"+avx,+avx512f,+avx512vl\"", "", ""),
        ("\"frame-pointer\"=\"all\"", "", "rbp xmm16"),
        ("", "frameInfo:\n  isFrameAddressTaken: true", "rbp xmm16"),
        ("", realigned, "rbp xmm16"),
        ("", &format!("{realigned}\n- id: 1\n  type: variable-sized"), "rbp rbx xmm16"),
    ] {
        let machine = function(attributes, keys).machine;
        let is_reserved =
            |name: &&str| machine.is_reserved(machine.target().register_named(name).unwrap());
        let reserved: Vec<_> = ["rbp", "rbx", "xmm16"].into_iter().filter(is_reserved).collect();
        assert_eq!(reserved.join(" "), expected, "{attributes}{keys}");
    }
    assert_eq!(function("", "calleeSavedRegisters: [ '$rdi' ]").machine.callee_saved().len(), 1);
}

#[test]
fn unknown_keys_pass_through_and_new_slots_are_added() {
    let mut made = function(
        "",
        "futureKey:\n  - { a: 1 } # kept\nstack:\n  - id: 3\n    name: x\n    size: 4",
    );
    let form = made.machine.spill_form(made.target().class_named("gr64").unwrap()).unwrap();
    made.add_spill_slot(form);
    let text = write_function(&made);
    assert!(
        text.contains("futureKey:\n  - { a: 1 } # kept\nstack:\n  - { id: 3, name: x, size: 4 }\n")
    );
    let stack = read(&text).unwrap().functions.remove(0).stack;
    let objects: Vec<_> = stack.values().map(|it| (it.number, it.kind, it.bytes)).collect();
    assert_eq!(objects, [(3, StackKind::Local, 4), (4, StackKind::Spill, 8)]);
}

#[test]
fn an_unused_register_may_have_a_bank_for_a_class() {
    assert_eq!(function("", "registers:\n  - { id: 1, class: gpr }").code().count(), 2);
}

#[test]
fn positions_of_calls_are_dropped_once_the_code_changes() {
    let mut made = function("", "callSites:\n  - { bb: 0, offset: 1 }");
    assert!(write_function(&made).contains("callSites"));
    let entry = made.entry();
    made[entry].insts.remove(0);
    assert!(!write_function(&made).contains("callSites"));
}

#[test]
fn properties_follow_the_code() {
    let properties = |function: &Function| {
        let text = write_function(function);
        ["noPhis", "isSSA", "noVRegs"]
            .map(|key| text.lines().any(|it| it.starts_with(key) && it.ends_with("true")))
    };
    assert_eq!(properties(&function("", "isSSA: false")), [true, false, false]);
    let mut made = function("", "isSSA: true\nnoVRegs: false");
    assert_eq!(properties(&made), [true, true, false]);
    let entry = made.entry();
    made[entry].insts.remove(0);
    assert_eq!(properties(&made), [true, false, true]);
}

#[test]
fn an_isolated_function_keeps_its_machine_and_loses_the_ir() {
    let module =
        read_file(dataset("builtin/mir/x86-64/json.mir.zst"), &ReadOptions::default()).unwrap();
    for function in &module.functions {
        let text = write(&isolate(&module, function));
        let alone = read(&text).unwrap().functions.remove(0);
        assert!(!text.contains("%ir") && std::ptr::eq(alone.machine, function.machine), "{text}");
        assert_eq!(alone.code().count(), function.code().count());
    }
}

#[test]
fn faults_are_named_with_their_line() {
    let clean = file("", "");
    let nested = format!("frameInfo: {}{}", "[".repeat(40), "]".repeat(40));
    for (text, line, cause) in [
        (String::new(), 1, "found no machine function"),
        ("define void @f() {\n  ret void\n}\n".into(), 1, "llc -stop-before=register-coalescer"),
        (
            clean.replace("x86_64", "sparc"),
            2,
            "unknown target `sparc-unknown-linux-gnu`; give --target",
        ),
        (clean.replace("target triple", "; "), 1, "no `target triple`; give --target"),
        (clean.clone() + &clean[clean.find("---\n").unwrap()..], 14, "two functions `f é`"),
        (file("", "legalized: true"), 8, "GlobalISel"),
        (file("", "registers:\n  - { id: 0, class: _ }").replace(":gr32", ""), 9, "GlobalISel"),
        (file("", "registers:\n  - { id: 0, class: gr64 }"), 12, "two classes"),
        (file("", "name: g"), 8, "`name` is given twice"),
        (file("", "stack:\n  - { size: 4 }"), 9, "no `id`"),
        (file("", "stack:\n  - { id: 0, size: big }"), 9, "expected a number"),
        (file("", "liveins: [ { reg: '$rdi' ]"), 8, "bad YAML"),
        (file("", "frameInfo: &a [ *a ]"), 8, "aliases"),
        (file("", &nested), 8, "limit of 32"),
        (clean.replace("RET 0", "RET %stack.2"), 12, "%stack.2 is not declared"),
    ] {
        assert_refused(read(&text), line, cause);
    }
}

#[test]
fn faults_of_a_file_name_it() {
    let message = |name: &str, content: &[u8]| {
        read_bytes(name, content, &ReadOptions::default()).unwrap_err().to_string()
    };
    assert_eq!(message("größe.mir", b"a\n\xff"), "größe.mir:2: the text is not UTF-8");
    assert!(message("x.mir.zst", b"name: f").starts_with("x.mir.zst: cannot decompress"));
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(2 << 30).unwrap();
    let error = read_file(huge.path(), &ReadOptions::default()).unwrap_err();
    assert!(error.cause.contains("limit of 1 GiB"));
}

#[test]
fn a_large_local_block_is_padded_and_ordered_once_it_is_allocated() {
    let text = |code: &str| {
        format!(
            "# llc -mtriple=aarch64\n---\nname: f\nstack:\n  \
             - {{ id: 0, size: 4, alignment: 4, local-offset: -212 }}\n  \
             - {{ id: 1, size: 200, alignment: 16, local-offset: -208 }}\n\
             body: |\n  bb.0:\n    {code} = ADDXri %stack.0, 0, 0\n    RET_ReallyLR\n...\n"
        )
    };
    let objects = |text: &str| -> Vec<String> {
        let entries = text.lines().filter(|line| line.contains("size: "));
        entries
            .map(|line| line.split([',', '}']).take(3).collect::<String>().trim().into())
            .collect()
    };
    let pinned = write(&read(&text("$x0")).unwrap());
    let expected = [(2, 8, 8), (3, 16, 16), (1, 200, 16), (0, 4, 4)]
        .map(|(id, size, align)| format!("- {{ id: {id} size: {size} alignment: {align}"));
    assert_eq!(objects(&pinned), expected);
    assert_eq!(objects(&write(&read(&pinned).unwrap())), expected);

    let unallocated = text("%0:gpr64sp");
    assert_eq!(objects(&write(&read(&unallocated).unwrap())), objects(&unallocated));
}
