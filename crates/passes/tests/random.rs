//! Random functions through every strategy and pass, judged by the checker.

use ralab_generate::{Shape, generate};
use ralab_live::{Cfg, FixedIntervals, LiveIntervals, Precision, Pressure, SlotIndexes};
use ralab_mir::{Function, Stage};
use ralab_passes::{Dag, DagBuilder, Node, PhiStrategy, lower, propagate_copies, schedule};
use ralab_syntax::write_body;
use ralab_target::{Budget, Target};

fn functions(shape: Shape) -> impl Iterator<Item = Function> {
    let rounds = std::env::var("RALAB_ROUNDS").map_or(400, |text| text.parse().unwrap());
    let targets: Vec<_> = Target::builtin_names().map(|it| Target::builtin(it).unwrap()).collect();
    (0..rounds).map(move |seed: u64| generate(targets[seed as usize % targets.len()], seed, &shape))
}

#[track_caller]
fn assert_right(before: &Function, after: &Function) {
    ralab_mir::verify(after).unwrap();
    let verdict = ralab_check::check(before, after);
    let (target, name) = (before.target().name(), &before.name);
    let texts = || [before, after].map(write_body).join("\nbecame\n");
    assert!(verdict.is_right(), "{}\n{target} {name}: {verdict}", texts());
}

#[test]
fn every_strategy_lowers_ssa_rightly() {
    for before in functions(Shape::ssa()) {
        for &strategy in PhiStrategy::ALL {
            let mut after = before.clone();
            lower(&mut after, strategy).unwrap();
            ralab_passes::settle_edges(&mut after);
            assert!(after.stage() >= Stage::Virtual);
            assert!(strategy != PhiStrategy::NoSplit || after.layout == before.layout);
            assert_right(&before, &after);
        }
    }
}

#[test]
fn copy_propagation_is_right_and_adds_no_instruction() {
    let lowered = functions(Shape::ssa()).map(|mut function| {
        lower(&mut function, PhiStrategy::default()).unwrap();
        function
    });
    let mut removed = 0;
    for before in functions(Shape::default()).chain(lowered) {
        let mut after = before.clone();
        propagate_copies(&mut after);
        assert_right(&before, &after);
        removed += before.code().count().checked_sub(after.code().count()).unwrap();
    }
    assert!(removed > 0);
}

fn block_peaks(function: &Function) -> Vec<u32> {
    let slots = SlotIndexes::compute(function);
    let intervals =
        LiveIntervals::compute(function, &Cfg::compute(function), &slots, Precision::Lanes);
    let fixed = FixedIntervals::compute(function, &slots);
    let mut peaks = Vec::new();
    let pressure = Pressure::compute(function, &slots, &intervals, Some(&fixed));
    for (bank, _) in function.target().banks() {
        peaks.extend(function.layout.iter().map(|&block| pressure.block_peak(bank, block)));
    }
    peaks
}

#[test]
fn scheduling_is_right_and_raises_no_peak() {
    let mut shape = Shape::default();
    shape.statements = 16;
    let mut lowered = 0;
    for (mut before, regs) in functions(shape).zip([None, Some(6)].into_iter().cycle()) {
        before.machine = before.machine.with_budget(Budget { regs, ..Budget::default() });
        let mut after = before.clone();
        schedule(&mut after);
        assert_right(&before, &after);
        for (old, new) in block_peaks(&before).into_iter().zip(block_peaks(&after)) {
            assert!(new <= old, "{} {}: {old} to {new}", before.target().name(), before.name);
            lowered += old - new;
        }
    }
    assert!(lowered > 0);
}

/// A random order that respects the links and keeps glued nodes together.
fn shuffle(dag: &Dag, rng: &mut fastrand::Rng) -> Vec<Node> {
    let nodes: Vec<_> = dag.nodes().collect();
    let mut groups: Vec<_> = nodes.chunk_by(|_, &next| dag.is_glued(next)).collect();
    let mut order = Vec::new();
    while !groups.is_empty() {
        rng.shuffle(&mut groups);
        let is_ready = |group: &&[Node]| {
            let mut links = group.iter().flat_map(|&node| dag.operands(node));
            links.all(|link| order.contains(&link.node) || group.contains(&link.node))
        };
        let next = groups.iter().position(is_ready).expect("the graph has no cycle");
        order.extend(groups.swap_remove(next));
    }
    order
}

#[test]
fn any_order_that_the_dag_allows_is_right() {
    let mut rng = fastrand::Rng::with_seed(1);
    for before in functions(Shape::default()) {
        let (mut after, builder) = (before.clone(), DagBuilder::new(&before));
        for &block in &before.layout {
            let dag = builder.build(block);
            let order = shuffle(&dag, &mut rng);
            after[block].insts = order.into_iter().filter_map(|node| dag.inst(node)).collect();
        }
        assert_right(&before, &after);
    }
}
