//! ralab under an earlier release of LLVM. `RALAB_OTHER_LLVM` names the folder of its programs, which
//! must include clang and have LLVM's headers beside them. Without it there is nothing to test.

use std::process::Command;

#[test]
#[ignore = "needs another release of LLVM"]
fn tables_are_taken_from_the_selected_llvm() {
    let Some(other) = std::env::var_os("RALAB_OTHER_LLVM") else {
        return eprintln!("skipped: RALAB_OTHER_LLVM is not set");
    };
    let folder = tempfile::tempdir().unwrap();
    let ralab = |line: &str, selects: bool| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ralab"));
        command.current_dir(&folder).args(line.split(' ')).env_remove("RALAB_LLVM");
        command.envs(selects.then_some(("RALAB_LLVM", &other))).output().unwrap()
    };
    // Inline assembly names a class by its number, which differs from release to release.
    let program = "int printf(const char *, ...);
        long mix(long a, double b) { __asm__(\"\" : \"+r\"(a)); return a * 6 + (long)b; }
        int main(int count, char **arguments) { printf(\"%ld\\n\", mix(count + 5, count * 6.5)); }";
    std::fs::write(folder.path().join("main.c"), program).unwrap();
    for target in ["armv7", "riscv64", "aarch64", "x86-64"] {
        for line in [
            &format!("import main.c --target {target} -o main.mir"),
            "alloc main.mir -o theirs.mir --coalescer llvm-coalescer --allocator llvm-greedy",
            "check main.mir theirs.mir",
            "alloc main.mir -o ours.mir --regs 8",
            "emit ours.mir -o main.o",
        ] {
            let output = ralab(line, true);
            assert!(output.status.success(), "{target}: {line}: {output:?}");
        }
    }
    let linked = Command::new("cc").current_dir(&folder).args(["main.o", "-o", "main"]).status();
    assert!(linked.unwrap().success());
    assert_eq!(Command::new(folder.path().join("main")).output().unwrap().stdout, b"42\n");

    let mut compiler = Command::new(env!("CARGO_BIN_EXE_ralab"));
    compiler.current_dir(&folder).env("RALAB_LLVM", &other).env("RALAB_LOG", "log");
    assert!(compiler.args(["cc", "-O2", "-g", "-c", "main.c"]).status().unwrap().success());
    let log = folder.path().join("log").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let log = log.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let log: String = log.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert_eq!(log.matches(r#""by":"ralab""#).count(), 2, "{log}");
    let linked = Command::new("cc").current_dir(&folder).args(["main.o", "-o", "main"]).status();
    assert!(linked.unwrap().success());
    assert_eq!(Command::new(folder.path().join("main")).output().unwrap().stdout, b"42\n");

    // LLVM 22 is the first release that has this opcode, so the tables show whose they are.
    let body =
        "# llc -mtriple=x86_64\n---\nname: f\nbody: |\n  bb.0:\n    RELOC_NONE &f\n    RET 0\n";
    std::fs::write(folder.path().join("new.mir"), body).unwrap();
    assert!(ralab("stats new.mir", false).status.success());
    let complaint = String::from_utf8(ralab("stats new.mir", true).stderr).unwrap();
    assert!(complaint.contains("no opcode `RELOC_NONE`"), "{complaint}");
}
