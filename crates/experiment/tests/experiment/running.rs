//! The runner: shared work, failures, resuming and shards.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ralab_experiment::statistics::Sample;
use ralab_experiment::{
    Error, FileOutput, Findings, Kind, Registry, Results, RunOptions, Status, Strategy, run,
};
use tempfile::TempDir;

const FUNCTIONS: [&str; 5] = ["a", "b", "c", "d", "e"];

const MATRIX: &str = "[matrix]\ncoalescers = 'counted'\nallocators = ['coloring', 'linear-scan']";

/// A corpus of five functions, and a coalescer that counts the functions that it is given.
struct Bench {
    folder: TempDir,
    registry: Registry,
    calls: Arc<AtomicUsize>,
}

impl Bench {
    fn new() -> Bench {
        let (mut registry, calls) = (Registry::builtin(), Arc::new(AtomicUsize::new(0)));
        let counter = calls.clone();
        let counted = Strategy::per_function(move |_, _| {
            counter.fetch_add(1, Ordering::Relaxed);
            Ok(Findings::default())
        });
        let faulty = Strategy::per_function(|function, _| {
            let entry = function.entry();
            match function.name.as_str() {
                "a" => panic!("on purpose"),
                "b" => function[entry].insts.swap(1, 2),
                "c" => loop {
                    std::thread::park()
                },
                _ => {}
            }
            Ok(Findings::default())
        });
        let by_file = Strategy::per_file(|module, _| {
            let functions = module.functions.iter().cloned().map(Ok).collect();
            Ok(FileOutput::new(functions, Duration::from_millis(5)))
        });
        for (name, strategy) in [("counted", counted), ("faulty", faulty), ("by-file", by_file)] {
            registry.add(Kind::Coalescer, name, "", move |_| Ok(strategy.clone()));
        }
        let bench = Bench { folder: TempDir::new().unwrap(), registry, calls };
        bench.write_corpus(1);
        bench
    }

    fn write_corpus(&self, addend: u32) {
        let function = |name| {
            format!(
                "---\nname: {name}\nbody: |\n  bb.0:\n    liveins: $x10\n    %0:gpr = COPY $x10\n    \
                 %0:gpr = ADDI %0, {addend}\n    $x10 = COPY %0\n    PseudoRET implicit $x10\n...\n"
            )
        };
        fs::write(self.path("in.mir"), FUNCTIONS.map(function).concat()).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run_with(
        &self,
        rest: &str,
        out: &str,
        set: impl FnOnce(&mut RunOptions),
    ) -> Result<Results, Error> {
        let text = format!("corpus = 'in.mir'\ntarget = 'riscv64'\n{rest}");
        let mut options = RunOptions::new(self.path(out));
        set(&mut options);
        let results = run(
            &crate::parse(&text, self.folder.path(), &self.registry)?,
            &self.registry,
            &options,
        )?;
        results.save(&options.out)?;
        Ok(results)
    }

    fn run(&self, rest: &str) -> Results {
        self.run_with(rest, "out", |_| ()).unwrap()
    }

    fn shard(&self, rest: &str, shard: &str, out: &str) -> PathBuf {
        self.run_with(rest, out, |options| options.shard = Some(shard.parse().unwrap())).unwrap();
        self.path(out)
    }

    /// The functions that were coalesced since this was last asked.
    fn calls(&self) -> usize {
        self.calls.swap(0, Ordering::Relaxed)
    }
}

/// The stored rows without their times.
fn counts(mut results: Results) -> String {
    results.rows.iter_mut().for_each(|row| row.times = None);
    serde_json::to_string(&results).unwrap()
}

#[test]
fn allocators_share_the_coalescer_s_work() {
    let bench = Bench::new();
    let results = bench.run(MATRIX);
    assert_eq!((results.rows.len(), bench.calls()), (10, 5));
    assert!(results.rows.iter().all(|row| row.status == Status::Ok));
}

#[test]
fn the_matrix_is_a_union_of_products() {
    let results = Bench::new().run(
        "functions = '[a-c]'\nexclude = 'b'
        [[matrix]]
        regs = ['all', 4]
        allocators = { name = 'coloring', fold = [true, false], remat = [true, false] }
        [[matrix]]
        lanes = [true, false]
        allocators = ['none', 'coloring:remat=on,fold=on']",
    );
    assert_eq!((results.configurations.len(), results.rows.len()), (8 + 3, 2 * 11));
}

#[test]
fn a_row_fails_alone_and_is_left_out_of_every_line() {
    let results = Bench::new()
        .run("time_limit = 3\n[matrix]\ncoalescers = ['none', 'faulty']\nallocators = 'none'");
    let faulty: Vec<_> = results.rows.iter().filter(|row| row.configuration == 1).collect();
    let statuses: Vec<_> = faulty.iter().map(|row| row.status.name()).collect();
    assert_eq!(statuses, ["panic", "wrong", "over-budget", "ok", "ok"]);
    assert!(faulty[0].detail.starts_with("on purpose (") && faulty[1].measures.is_none());
    let sample = Sample::new(&results, &[0, 1], |_| true);
    assert_eq!((sample.population(), sample.pairs(0, 0).len()), (5, 2));
}

#[test]
fn a_strategy_may_take_a_whole_file() {
    let results = Bench::new().run("[matrix]\ncoalescers = 'by-file'");
    assert!(
        results
            .rows
            .iter()
            .all(|it| it.status == Status::Ok && it.times.unwrap().coalesce_ms >= 0.999)
    );
    assert_eq!(results.timed_per_file, [0]);
}

#[test]
fn threads_change_no_count() {
    let bench = Bench::new();
    let on = |jobs: usize| bench.run_with(MATRIX, &jobs.to_string(), |it| it.jobs = jobs).unwrap();
    assert_eq!(counts(on(1)), counts(on(2)));
}

#[test]
fn a_run_that_was_cut_short_resumes() {
    let bench = Bench::new();
    let whole = counts(bench.run(MATRIX));
    let journal = fs::read(bench.path("out/journal.jsonl")).unwrap();
    fs::write(bench.path("out/journal.jsonl"), &journal[..journal.len() - 30]).unwrap();
    bench.calls();
    assert_eq!((counts(bench.run(MATRIX)), bench.calls()), (whole.clone(), 1));
    assert_eq!((counts(bench.run(MATRIX)), bench.calls()), (whole, 0));
}

#[test]
fn a_changed_input_is_redone() {
    let bench = Bench::new();
    bench.run(MATRIX);
    bench.write_corpus(2);
    bench.run(MATRIX);
    assert_eq!(bench.calls(), 10);
    assert_eq!(fs::read_to_string(bench.path("out/journal.jsonl")).unwrap().lines().count(), 10);
}

#[test]
fn merged_shards_equal_one_run() {
    let bench = Bench::new();
    let shards = [
        bench.shard(MATRIX, "2/3", "b"),
        bench.shard(MATRIX, "0/3", "c"),
        bench.shard(MATRIX, "1/3", "a"),
    ];
    assert_eq!(bench.calls(), 5);
    assert_eq!(counts(Results::merge(&shards).unwrap()), counts(bench.run(MATRIX)));
}

#[test]
fn merge_refuses_shards_that_are_not_one_run() {
    let bench = Bench::new();
    let first = bench.shard(MATRIX, "1/2", "first");
    let assert_refused = |others: &[PathBuf], expected: &str| {
        let error = Results::merge(&[std::slice::from_ref(&first), others].concat()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    };
    assert_refused(&[], "missing shard 2/2");
    assert_refused(&[bench.shard(MATRIX, "1/2", "twin")], "repeats shard 1/2");
    assert_refused(&[bench.shard(MATRIX, "2/3", "third")], "one of 3 shards");
    assert_refused(&[bench.shard("[matrix]", "2/2", "other")], "the experiments differ");
    bench.write_corpus(2);
    assert_refused(&[bench.shard(MATRIX, "2/2", "changed")], "the input in.mir differs");
}

#[test]
fn a_matrix_may_be_for_some_targets_only() {
    let bench = Bench::new();
    let matrices = "[[matrix]]\n[[matrix]]\ntargets = 'aarch64'\ncoalescers = 'none'";
    let results = Results::merge(&[bench.shard(matrices, "1/1", "out")]).unwrap();
    let sample = Sample::new(&results, &[0, 1], |_| true);
    assert_eq!((results.rows.len(), sample.pairs(0, 0).len(), sample.pairs(1, 0).len()), (5, 5, 0));
}
