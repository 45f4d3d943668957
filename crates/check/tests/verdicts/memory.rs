//! Loads and stores that change places.

use ralab_check::{Aliasing, check_with};

use super::*;

/// Two accesses in both orders, before a return that reads what was loaded.
fn swapped(first: &str, second: &str) -> [String; 2] {
    [[first, second], [second, first]]
        .map(|[a, b]| format!("{a} ;; {b} ;; RET_ReallyLR implicit $x0"))
}

fn load(from: &str) -> String {
    format!("$x0 = LDRXui $x1, 0 :: (load (s64) from {from})")
}

fn store(reg: u32, into: &str) -> String {
    format!("STRXui $x{reg}, $x{}, 0 :: (store (s64) into {into}, align 4)", reg + 1)
}

#[test]
fn accesses_to_other_bytes_of_one_object_may_change_places() {
    for first in [load("%ir.p + 8"), store(4, "%ir.p - 8")] {
        let [before, after] = swapped(&first, &store(2, "%ir.p"));
        assert_right(AARCH64, &before, &after);
        assert_right(AARCH64, &after, &before);
    }
}

#[test]
fn accesses_that_overlap_may_not() {
    for first in [load("%ir.p + 4"), store(4, "%ir.p + 7")] {
        let [before, after] = swapped(&first, &store(2, "%ir.p"));
        assert_wrong(AARCH64, &before, &after, "may touch the same memory");
        assert_wrong(AARCH64, &after, &before, "may touch the same memory");
    }
}

#[test]
fn two_stores_that_look_alike_may_not() {
    let store = |from: u32| format!("$x2 = COPY $x{from} ;; {}", store(2, "%ir.p"));
    let [before, after] = swapped(&store(4), &store(5));
    assert_wrong(AARCH64, &before, &after, "wrong value in $x2");
}

#[test]
fn the_compiler_decides_for_two_pointers() {
    for first in [load("%ir.q"), store(4, "@q")] {
        let [before, after] = swapped(&first, &store(2, "@p"));
        assert_undecided(AARCH64, &before, &after, "only alias analysis could allow");
        assert!(!runs_differ(AARCH64, &before, &after), "the objects are separate");
        let [before, after] = [before, after].map(|it| function(AARCH64, &it));
        let insts = &after[after.entry()].insts;
        let told =
            |pairs: &[_]| check_with(&before, &after, &Aliasing::of_compiler(pairs.to_vec()));
        assert_eq!(told(&[[insts[0], insts[1]]]), Verdict::Right);
        assert!(told(&[]).is_wrong());
    }
}

#[test]
fn a_legal_change_of_places_hides_no_wrong_value() {
    let [before, after] = swapped(&store(4, "%ir.p + 8"), &store(2, "%ir.p"));
    assert_wrong(AARCH64, &before, &edit(&after, "STRXui $x4", "STRXui $x2"), "wrong value in $x2");
}

/// A loop that walks a list, and in each turn stores `$x4` and loads the next element's address.
fn walk(first: &str, second: &str) -> String {
    format!(
        "B %bb.1
         bb.1: ;; $x4 = COPY $x1 ;; {first} ;; {second} ;; CBNZX $x1, %bb.1
         bb.2: ;; RET_ReallyLR"
    )
}

const NEXT: &str = "$x1 = LDRXui $x1, 0 :: (load (s64) from %ir.q)";

#[test]
fn a_moved_load_that_feeds_its_own_address_needs_alias_analysis() {
    let store = store(4, "@p");
    let [before, after] = [walk(&store, NEXT), walk(NEXT, &store)];
    assert_undecided(AARCH64, &before, &after, "only alias analysis could allow");
    assert_wrong(AARCH64, &before, &edit(&after, "$x4, $x5", "$x4, $x6"), "wrong value in $x6");
    let [before, after] = [before, after].map(|it| edit(&it, "@p", "%ir.q"));
    assert!(verdict(AARCH64, &before, &after).is_wrong());
}

#[test]
fn an_older_load_of_the_same_address_is_no_moved_load() {
    let (old, new) = (edit(&load("%ir.q"), "$x0", "$x7"), load("%ir.q"));
    let body =
        |end| format!("{old} ;; {} ;; {new} ;; {end}RET_ReallyLR implicit $x0", store(2, "@p"));
    assert!(verdict(AARCH64, &body(""), &body("$x0 = COPY $x7 ;; ")).is_wrong());
}

#[test]
fn a_call_sees_the_same_memory_when_the_load_of_its_target_is_folded() {
    let (got, memory) =
        ("$rip, 1, $noreg, target-flags(x86-gotpcrel) @f, $noreg", ":: (load (s64) from got)");
    let store = "MOV64mr $rdi, 1, $noreg, 0, $noreg, $rsi :: (store (s64) into %ir.p)";
    let before =
        format!("%f:gr64 = MOV64rm {got} {memory} ;; {store} ;; CALL64r %f, csr_64 ;; RET 0");
    assert_right(X86, &before, &format!("{store} ;; CALL64m {got}, csr_64 {memory} ;; RET 0"));
}

#[test]
fn no_access_passes_a_volatile_one() {
    let [before, after] =
        swapped(&load("%ir.p + 8"), &edit(&store(2, "%ir.p"), "(store", "(volatile store"));
    assert!(!verdict(AARCH64, &before, &after).is_right());
    assert!(runs_differ(AARCH64, &before, &after));
}

#[test]
fn no_compiler_may_move_a_store_past_a_barrier() {
    let first = "STRWui $w6, $x7, 0 :: (store (s32) into %ir.q) ;; DMB 11";
    let [before, after] = swapped(first, &store(2, "%ir.p")).map(|it| function(AARCH64, &it));
    let verdict = check_with(&before, &after, &Aliasing::of_compiler([]));
    assert!(verdict.is_wrong() && verdict.to_string().contains("`DMB 11`"), "{verdict}");
}

#[test]
fn a_load_passes_each_store_only_if_it_may() {
    let stores = format!("{} ;; {}", store(2, "%ir.p"), store(4, "%ir.p + 8"));
    let [before, _] = swapped(&stores, &load("%ir.p"));
    let [legal, _] =
        swapped(&format!("{} ;; {}", store(2, "%ir.p"), load("%ir.p")), &store(4, "%ir.p + 8"));
    assert_right(AARCH64, &before, &legal);
    // It still follows one store, but that is now the other.
    let [stale, _] =
        swapped(&format!("{} ;; {}", store(4, "%ir.p + 8"), load("%ir.p")), &store(2, "%ir.p"));
    assert_wrong(AARCH64, &before, &stale, "may touch the same memory");
}
