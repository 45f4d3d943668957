//! The dependence graph and the scheduler on small blocks.

mod common;

use common::assert_becomes;
use ralab_mir::EntityRef;
use ralab_passes::{DagBuilder, Node, schedule};
use ralab_syntax::read_body;

/// The edges of the first block's graph, as DOT has them.
fn edges(target: &str, body: &str) -> Vec<String> {
    let function = read_body(target, body).unwrap();
    let dot = DagBuilder::new(&function).build(function.entry()).dot(&function, "").to_string();
    dot.lines().filter(|line| line.contains(" -> ")).map(|line| line.trim().to_owned()).collect()
}

const MESSAGES: &str = "bb.0:
    undef %0.x:vec2 = MOVI 1
    %0.y:vec2 = MOVI 2
    %1:vec4 = READ %0 :: (load (s128))
    %2:grf, %3:grf = ADDC 0, %1.x, 0, %0.y
    %1.w:vec4 = CBIT 0, %3
    WRITE %0, %1 :: (store (s128))";

#[test]
fn data_edges_go_by_result_and_lane() {
    let edges = edges("gen", MESSAGES);
    let expected = [
        r#"t2:r0 -> t4 [label="%0.y"];"#,
        r#"t4:r1 -> t5 [label="%3"];"#,
        r#"t3:r0 -> t6 [label="%1 \{0, 1, 2\}"];"#,
        r#"t5:r0 -> t6 [label="%1.w"];"#,
        r#"t3 -> t5 [style=dotted, label="%1"];"#,
        "t3 -> t6 [style=dashed, color=blue];",
    ];
    for edge in expected {
        assert!(edges.iter().any(|it| it == edge), "{edge} is not in {edges:#?}");
    }
    assert!(!edges.iter().any(|it| it.starts_with("t1:r0 -> t4")), "{edges:#?}");
}

#[test]
fn flags_and_call_sequences_are_glued() {
    let body = "bb.0:
        %0:gr64 = MOV64ri 1
        TEST64rr %0, %0, implicit-def $eflags
        %1:gr8 = SETCCr 4, implicit $eflags
        ADJCALLSTACKDOWN64 0, 0, 0, implicit-def $rsp, implicit-def $eflags, implicit-def $ssp, implicit $rsp, implicit $ssp
        CALL64pcrel32 @f, csr_64, implicit $rsp, implicit $ssp, implicit-def $rax
        ADJCALLSTACKUP64 0, 0, implicit-def $rsp, implicit-def $eflags, implicit-def $ssp, implicit $rsp, implicit $ssp
        %2:gr64 = COPY $rax
        %3:gr64 = MOV64ri 2";
    let edges = edges("x86-64", body);
    let glue: Vec<_> =
        edges.iter().filter_map(|it| it.strip_suffix(" [style=bold, color=red];")).collect();
    assert_eq!(glue, ["t2 -> t3", "t4 -> t5", "t5 -> t6", "t6 -> t7"]);
}

#[test]
fn the_predecessor_query_gives_up_at_its_limit() {
    let function = read_body("gen", MESSAGES).unwrap();
    let dag = DagBuilder::new(&function).build(function.entry());
    let ask = |node, other, steps| dag.has_predecessor(Node::new(node), Node::new(other), steps);
    assert_eq!([ask(5, 1, 1), ask(5, 1, 10), ask(1, 5, 0)], [None, Some(true), Some(false)]);
    assert_eq!(dag.users(Node::new(4)).iter().map(|it| it.node.index()).collect::<Vec<_>>(), [5]);
}

#[test]
fn values_are_made_as_they_are_needed() {
    let body = "bb.0:
        %0:grf = MOVI 0
        %1:grf = MOVI 1
        %2:grf = MOVI 2
        %3:grf = MOVI 3
        %4:grf = ADD 0, %0, 0, %1
        %5:grf = ADD 0, %4, 0, %2
        %6:grf = ADD 0, %5, 0, %3
        EOT implicit %6";
    let expected = "%0 = MOVI 0
        %1 = MOVI 1
        %4 = ADD 0, %0, 0, %1
        %2 = MOVI 2
        %5 = ADD 0, %4, 0, %2
        %3 = MOVI 3
        %6 = ADD 0, %5, 0, %3
        EOT";
    assert_becomes("gen", body, schedule, expected);
}

#[test]
fn an_order_that_cannot_be_bettered_stays() {
    let body = "bb.0:
        %1:grf = MOVI 1
        %0:grf = MOVI 0
        %2:grf = ADD 0, %0, 0, %1
        EOT implicit %2";
    assert_becomes("gen", body, schedule, "%1 = MOVI 1\n%0 = MOVI 0\n%2 = ADD 0, %0, 0, %1\nEOT");
}

#[test]
fn the_last_read_of_a_tied_input_moves_above_its_copy() {
    let body = "bb.0:
        %0:grf = MOVI 7
        %1:grf = COPY %0
        %2:grf, %1:grf = SINCOS %1
        %3:grf = CBIT 0, %0
        EOT implicit %1, implicit %2, implicit %3";
    let expected = "%0 = MOVI 7
        %3 = CBIT 0, %0
        %1 = COPY %0
        %2, %1 = SINCOS %1
        EOT";
    assert_becomes("gen", body, schedule, expected);
}

#[test]
fn the_last_read_of_a_loop_variable_moves_above_its_next_value() {
    let body = "bb.0:
        %0:grf = MOVI 7
      bb.1:
        %1:grf = COPY %0
        %2:grf = FBL 0, %1
        %3:grf = CBIT 0, %1
        %0:grf = COPY %2
        BRC %bb.1, 0, %2
      bb.2:
        EOT implicit %3";
    let expected = "%0 = MOVI 7
        bb.1:
        %1 = COPY %0
        %3 = CBIT 0, %1
        %2 = FBL 0, %1
        %0 = COPY %2
        BRC %bb.1, 0, %2
        bb.2:
        EOT";
    assert_becomes("gen", body, schedule, expected);
}

#[test]
fn the_checker_does_not_accept_a_load_that_passes_a_store() {
    let (load, store) = ("%2:vec4 = READ %0 :: (load (s128))", "WRITE %0, %1 :: (store (s128))");
    let ordered = |first, second| {
        let start = "bb.0:\nliveins: $d0, $q1\n%0:vec2 = COPY $d0\n%1:vec4 = COPY $q1";
        read_body("gen", &format!("{start}\n{first}\n{second}\nEOT implicit %2")).unwrap()
    };
    let verdict = ralab_check::check(&ordered(load, store), &ordered(store, load));
    assert!(!verdict.is_right() && verdict.to_string().contains("past a write"), "{verdict}");
}
