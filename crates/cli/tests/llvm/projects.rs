//! Whole projects as corpora.

use std::fs;
use std::path::Path;

use ralab_experiment::{Results, read_mir};

use crate::commands::{ralab, said};

/// Two programs and a library, each with a static function of one name.
fn project() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let source = |name: &str| {
        format!(
            "#include <step.h>\n__attribute__((noinline)) static int helper(int x) {{ return x * STEP; }}\n\
             int {name}(int count, char **words) {{ return helper(count); }}\n"
        )
    };
    for (path, text) in [
        ("include/step.h", "#ifndef STEP\n#define STEP 3\n#endif\n".to_owned()),
        ("lib/main.c", source("work")),
        ("main.c", source("main")),
        ("test/main.c", source("main")),
    ] {
        fs::create_dir_all(folder.path().join(path).with_file_name("")).unwrap();
        fs::write(folder.path().join(path), text).unwrap();
    }
    folder
}

fn functions(path: &Path) -> usize {
    read_mir(path, None).unwrap().functions.len()
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_compilation_database_gives_every_function() {
    let folder = project();
    let folder = folder.path();
    let database = r#"[
        {"directory": "lib", "file": "main.c", "command": "cc -I../include -c main.c -o a.o"},
        {"directory": "lib", "file": "main.c", "command": "cc -I ../include -D'STEP=1 + 4' -c main.c"},
        {"directory": ".", "file": "main.c", "arguments": ["cc", "-Iinclude", "-MD", "-c", "main.c"]},
        {"directory": "lib", "file": "../test/main.c", "command": "cc -I../include ../test/main.c"}]"#;
    fs::write(folder.join("compile_commands.json"), database).unwrap();
    said(&mut ralab(folder, "import compile_commands.json -o all.mir"), 0);
    assert_eq!(functions(&folder.join("all.mir")), 8);
    said(&mut ralab(folder, "import compile_commands.json -o corpus"), 0);
    assert_eq!(functions(&folder.join("corpus/lib/main.c~2.mir")), 2);
    assert!(!folder.join("main.d").exists());
    for corpus in ["corpus", "compile_commands.json"] {
        let experiment = format!("corpus = '{corpus}'\nmatrix = {{ allocators = 'split' }}");
        fs::write(folder.join("e.toml"), experiment).unwrap();
        said(&mut ralab(folder, "run e.toml --out out"), 0);
        assert_eq!(Results::load(&folder.join("out")).unwrap().rows.len(), 8);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_build_through_the_driver_can_be_imported() {
    let folder = project();
    let folder = folder.path();
    fs::write(folder.join("conftest.c"), "int probe(void) { return 0; }").unwrap();
    for line in ["cc -O2 -c conftest.c", "cc -O2 -Iinclude main.c lib/main.c -o program"] {
        // The usual cache has the plug-in.
        said(ralab(folder, line).env("RALAB_LOG", "log").env_remove("RALAB_CACHE"), 0);
    }
    fs::remove_file(folder.join("conftest.c")).unwrap();
    said(&mut ralab(folder, "import log -o all.mir"), 0);
    assert_eq!(functions(&folder.join("all.mir")), 4);
}
