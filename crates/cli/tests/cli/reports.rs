//! What a report says of problems, the commands that it prints, its plots, and its output for a paper.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use crate::Folder;

/// Eight configurations with long names that differ only in the middle.
const SWEEP: &str = "corpus = 'builtin/riscv64/sort'\nfunctions = 'insertion_sort'\n[matrix]
    allocators = { name = 'split', fold = [true, false], partial-spills = [true, false], \
    place-spills = [true, false], remat = true, remove-redundant = true, share-slots = true }";

/// The text between each `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

fn files_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn every_problem_is_named_with_its_whole_cause() {
    let folder = Folder::new();
    folder.write("before.txt", include_str!("../../../../datasets/cases/2012/before.txt"));
    folder.write(
        "e.toml",
        "corpus = ['before.txt', 'builtin/x86-64']
        [[matrix]]\ncoalescers = ['none', 'buggy-2012']\nallocators = 'none'
        [[matrix]]\nallocators = ['linear-scan', 'coloring']\nregs = 1",
    );
    folder.ralab("run e.toml --out out", 1);
    let page = folder.read("out/report.html");
    let section = |id: &str| between(&page, &format!("<h2 id=\"{id}\""), "<h2")[0];
    assert!(section("wrong").contains("expected: $t1_y as it was on entry"));
    assert!(section("left-out").contains("main</p>\n<pre>buggy-2012: wrong</pre>"));
    let named = between(section("over-budget"), "</span> ", "</p>");
    let failed = folder.read("out/results.csv").matches(",over-budget,").count();
    assert!(failed > 100);
    assert_eq!(named.iter().flat_map(|it| it.split(", ")).count(), failed);
    let finding = between(&page, "id=\"finding\"", "</section>")[0];
    assert_eq!(between(finding, "href=\"#", "\""), ["wrong", "over-budget", "left-out"]);
}

#[test]
fn bars_that_all_lack_a_function_say_so_once() {
    let folder = Folder::new();
    folder.write(
        "e.toml",
        "corpus = 'builtin/x86-64/hash'\n[matrix]\nallocators = ['linear-scan', 'coloring']\nregs = 2",
    );
    folder.ralab("run e.toml --out out", 1);
    let failed = folder.read("out/results.csv").matches(",over-budget,").count() / 2;
    let plot = folder.read("out/plots/cost-terms.svg");
    assert!(plot.contains(&format!("2 registers, {failed} functions left out")), "{plot}");
    assert!(!plot.contains("failed"), "{plot}");
}

#[test]
#[cfg(unix)]
fn printed_commands_work_as_printed_and_old_pages_go() {
    let folder = Folder::new();
    folder.run_odd_names();
    folder.write("-a.mir", &folder.read("corpus/=1+1.mir").replace("=1+1", "-f"));
    let matrix = "[matrix]\ncoalescers = ['lanes', 'none']\nallocators = 'none'";
    folder.write("-e.toml", &format!("corpus = '-a.mir'\ntarget = 'riscv64'\n{matrix}"));
    folder.ralab("run --out whole -- -e.toml", 0);
    folder.ralab("run --out part --shard 1/1 -- -e.toml", 0);
    let pages = folder.read("whole/report.html") + &folder.read("part/report.html");
    let commands = between(&pages, "<pre>ralab ", "</pre>").join("\nralab ").replace("&#39;", "'");
    let mut shell = Command::new("sh");
    shell.current_dir(folder.path("")).env("RALAB", env!("CARGO_BIN_EXE_ralab"));
    let script = format!("ralab() {{ \"$RALAB\" \"$@\"; }}\nralab {commands}");
    let output = shell.args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{output:?}");
    for made in ["view.html", "reduced.mir", "out/-e/report.html", "out/-e-1-of-1/report.html"] {
        assert!(folder.path(made).is_file(), "{made}");
    }

    // `out` has a page for the same numbers of file, function and configuration.
    assert!(folder.path("out/views/view-0-0-1.html").is_file());
    folder.ralab("merge part --out out", 0);
    assert!(!folder.read("out/report.html").contains("views/"));
}

#[test]
fn a_sweep_has_a_label_and_a_style_for_each_and_no_empty_plot() {
    let folder = Folder::new();
    folder.write("e.toml", SWEEP);
    folder.ralab("run e.toml --out out", 0);
    let plot = folder.read("out/plots/ratios.svg");
    let words: String = between(&plot, "\">\n", "\n</text>").concat();
    let table = folder.read("out/summary.md");
    let labels: HashSet<_> = between(&table, "| lanes + ", " |").into_iter().collect();
    assert_eq!(labels.len(), 8);
    assert!(labels.iter().all(|label| words.contains(label)), "{words}");

    let profiles = folder.read("out/plots/profiles.svg");
    let colours: HashSet<_> = between(&profiles, "stroke=\"", "\"").into_iter().collect();
    assert!(colours.len() >= 7 + 2, "seven curves, the axes and the grid: {colours:?}");
    assert!(!folder.path("out/plots/spills-and-reloads.svg").exists(), "nothing spills");
}

#[test]
fn whole_programs_are_drawn_with_the_held_out_ones_apart() {
    let folder = Folder::new();
    folder.run_odd_names();
    let mut results: serde_json::Value =
        serde_json::from_str(&folder.read("out/results.json")).unwrap();
    results["inputs"][2]["held_out"] = true.into();
    let row = |input: usize, configuration: Option<usize>, bytes: u64, time: f64| {
        let compiler = configuration.is_none().then_some("clang");
        let execution =
            serde_json::json!({"code_bytes": bytes, "seconds": [[time, 1.0], [time, 1.001]]});
        serde_json::json!({"input": input, "configuration": configuration, "compiler": compiler,
            "status": "ok", "execution": execution})
    };
    results["compilers"] = (0..3).map(|it| row(it, None, 100, 1.0)).collect();
    results["programs"] =
        [(0, 50), (1, 200), (2, 300)].map(|it| row(it.0, Some(1), it.1, 0.5)).into();
    folder.write("out/results.json", &results.to_string());
    folder.ralab("report out", 0);

    let tables = folder.read("out/tables.md");
    assert!(
        tables.contains("| tuning | lanes | 2 of 2 | 0.500 | 0.497 to 0.503 | faster | 1.000 |"),
        "{tables}"
    );
    let held_out = between(&tables, "## Each held-out program", "##")[0];
    assert!(held_out.contains("| 3.000 |") && !held_out.contains("| 2.000 |"), "{held_out}");
    let plot = folder.read("out/plots/programs.svg");
    assert!(plot.contains("running time, held out") && plot.contains("code size"));
    assert!(!plot.contains("executed instructions"), "none were counted");

    // When one of two programs fails, its point goes, and so does the mean, in both panels.
    let points = |plot: &str| plot.matches("<polygon").count();
    results["programs"][0]["status"] = "wrong".into();
    results["programs"][0]["execution"] = serde_json::Value::Null;
    folder.write("out/results.json", &results.to_string());
    folder.ralab("report out", 1);
    let lacking = folder.read("out/plots/programs.svg");
    assert!(lacking.contains("1 failed"));
    assert_eq!(points(&plot) - points(&lacking), 4);
}

/// Compiles a document in `out`, and insists that all of it fits.
fn compile(folder: &Folder, out: &str, options: &str, body: &str) {
    let document = format!(
        "\\documentclass[{options}]{{article}}\\usepackage{{booktabs,graphicx}}\n\
         \\begin{{document}}\n{body}\\end{{document}}\n"
    );
    folder.write(&format!("{out}/paper.tex"), &document);
    let mut latex = Command::new("pdflatex");
    latex.current_dir(folder.path(out)).args(["-interaction=nonstopmode", "paper.tex"]);
    let output = latex.output().expect("pdflatex is installed");
    let log = String::from_utf8_lossy(&output.stdout);
    let faults = ["Overfull", "too large", "multiply defined", "pdfTeX warning"];
    assert!(output.status.success() && !faults.iter().any(|it| log.contains(it)), "{log}");
}

#[test]
#[ignore = "needs pdflatex"]
fn tables_and_plots_go_into_a_paper_as_they_are() {
    let folder = Folder::new();
    folder.run_odd_names();
    folder.ralab_without_llvm("run");
    // With one register every row fails, which adds a table of causes.
    folder.write("sweep.toml", &format!("{SWEEP}\nregs = ['all', 1]"));
    folder.ralab("run sweep.toml", 1);
    for out in ["out", "out/quick", "out/sweep"] {
        let mut body = String::new();
        for name in files_in(&folder, &format!("{out}/tables")) {
            assert!(
                folder.read(&format!("{out}/tables/{name}")).contains("\\label{tab:"),
                "{name}"
            );
            body += &format!("\\input{{tables/{name}}}\\clearpage\n");
        }
        let mut plots = files_in(&folder, &format!("{out}/plots"));
        plots.retain(|name| name.ends_with(".pdf"));
        assert!(plots.len() > 3 && body.lines().count() > 2);
        for name in plots {
            let pdf = fs::read(folder.path(&format!("{out}/plots/{name}"))).unwrap();
            assert!(String::from_utf8_lossy(&pdf).contains("/FontFile2"), "{name} has its font");
            let figure = format!("\\includegraphics{{plots/{name}}}\\caption{{A caption.}}");
            body += &format!("\\begin{{figure}}{figure}\\end{{figure}}\n");
        }
        compile(&folder, out, "twocolumn", &body);
        for options in ["onecolumn", "twocolumn"] {
            compile(&folder, out, options, "\\input{tables.tex}");
        }
    }
}
