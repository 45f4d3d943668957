//! `explain`, `graph` and external coalescers.

use crate::Folder;

/// `%b` starts as a copy of `%a`, and changes while `%a` is still needed.
const FUNCTION: &str = "name: f
body: |
  bb.0:
    liveins: $x10
    %a:gpr = COPY $x10
    %b:gpr = COPY %a
    %b:gpr = ADDI %b, 1
    %c:gpr = COPY %b
    SD %a, %c, 0
    PseudoRET
";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("f.mir", FUNCTION);
    folder
}

#[test]
fn explain_says_where_a_kept_copy_interferes() {
    let out = folder().ralab("explain f.mir --target riscv64 --coalescer chaitin", 0).out;
    assert!(
        out.contains("kept: two values would share all of a gpr in bb.0 at `%b = ADDI %b, 1`"),
        "{out}"
    );
    assert!(out.contains("weighted moves between virtual registers: 2.00 -> 1.00"), "{out}");
}

#[test]
fn an_exported_graph_gives_the_result_of_its_function() {
    let folder = folder();
    folder.ralab("graph f.mir --target riscv64 --regs 4 --format challenge -o f.graph", 0);
    let out = folder.ralab("graph f.graph --run iterated --run exact", 0).out;
    let rows: Vec<_> =
        out.lines().skip(1).map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["(input) 2 2000 0", "iterated 1 1000 0", "exact 1 1000 0 optimal"]);
    assert!(folder.ralab("graph f.graph --challenge --format dimacs", 0).out.contains("p edge 7 "));
    assert!(folder.ralab("graph f.graph --run lanes", 2).err.contains("works on code"));
    assert!(folder.ralab("graph f.mir --target riscv64 --dag 0", 0).out.starts_with("digraph"));
}

#[cfg(unix)]
#[test]
fn an_external_program_is_believed_only_where_the_joiner_agrees() {
    use std::os::unix::fs::PermissionsExt;
    let folder = folder();
    let run = |name: &str, script: &str, status| {
        folder.write(name, &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        let coalescer = format!("external:program={name}");
        folder.ralab(&format!("explain f.mir --target riscv64 --coalescer {coalescer}"), status)
    };
    assert!(run("all", r#"echo '{"joins": [0, 1]}'"#, 0).out.contains("2.00 -> 1.00"));
    assert!(run("far", r#"echo '{"joins": [2]}'"#, 1).err.contains("named affinity 2"));
    assert!(run("sad", "echo no luck >&2; exit 3", 1).err.contains("no luck"));
}
