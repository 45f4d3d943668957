//! The extracted targets, against facts from the processors' manuals and ABIs.

use ralab_target::{
    Budget, Class, CompilerFacts, Conditions, FrameFacts, FramePointerUse, Lanes, Machine, PReg,
    SubReg, Target,
};

#[derive(Clone, Copy)]
struct Names(&'static Target);

fn target(name: &str) -> Names {
    Names(Target::builtin(name).unwrap())
}

impl Names {
    fn reg(self, name: &str) -> PReg {
        self.0.register_named(name).unwrap_or_else(|| panic!("no register {name}"))
    }

    fn class(self, name: &str) -> Class {
        self.0.class_named(name).unwrap_or_else(|| panic!("no class {name}"))
    }

    fn index(self, name: &str) -> SubReg {
        self.0.subreg_named(name).unwrap_or_else(|| panic!("no index {name}"))
    }

    fn lanes(self, class: &str, index: &str) -> Lanes {
        self.0.subreg_lanes(self.class(class), self.index(index)).unwrap()
    }

    fn part(self, class: &str, reg: &str, index: &str) -> &'static str {
        let part = self.0.subregister(self.class(class), self.reg(reg), self.index(index));
        self.0.register_name(part.unwrap())
    }

    fn order(self, machine: &Machine, class: &str) -> String {
        let names = machine.order(self.class(class)).iter().map(|&it| self.0.register_name(it));
        names.collect::<Vec<_>>().join(" ")
    }

    fn spill(self, features: &str, class: &str) -> &'static str {
        let machine = self.0.machine(&Conditions { features, ..Conditions::default() });
        self.0.opcode_name(machine.spill_form(self.class(class)).unwrap().store.opcode)
    }
}

#[test]
fn every_subregister_of_every_allocatable_class_exists() {
    for Names(target) in Target::builtin_names().map(target) {
        for class in target.classes().filter(|&class| target.class(class).allocatable) {
            let members = &target.class(class).registers;
            for &reg in members.first().into_iter().chain(members.last()) {
                for &(index, lanes) in target.subregs(class) {
                    let place = (target.class_name(class), target.subreg_name(index));
                    assert!(target.subregister(class, reg, index).is_some(), "{place:?}");
                    let found = target.subreg_of(class, lanes).unwrap();
                    assert_eq!(target.subreg_lanes(class, found), Some(lanes), "{place:?}");
                }
            }
        }
    }
}

#[test]
fn lanes_cover_the_bits_that_llvm_misses() {
    let x86 = target("x86_64-unknown-linux-gnu");
    assert_eq!(x86.0.class(x86.class("gr64")).lane_bits, [8, 8, 16, 32]);
    assert_eq!(x86.lanes("gr64", "sub_32bit"), Lanes(0b111));
    assert_eq!(x86.lanes("gr16_abcd", "sub_8bit_hi"), Lanes(0b10));
    assert_eq!(x86.0.units(x86.reg("ymm0")).len(), x86.0.units(x86.reg("xmm0")).len() + 1);
    assert_eq!(x86.0.class(x86.class("fr32")).lane_bits, [8, 8, 16]);
}

#[test]
fn narrow_writes_zero_the_rest_where_the_hardware_does() {
    let written = |it: Names, class, index| it.0.written_lanes(it.class(class), it.index(index));
    let (x86, a64) = (target("x86-64"), target("aarch64"));
    assert_eq!(written(x86, "gr64", "sub_32bit"), Some(Lanes(0b1111)));
    assert_eq!(written(x86, "gr64", "sub_16bit"), Some(Lanes(0b0011)));
    assert_eq!(written(a64, "qq", "dsub1"), Some(a64.lanes("qq", "qsub1")));
    assert_eq!(written(target("armv7"), "dpr_vfp2", "ssub_0"), Some(Lanes(0b01)));
}

#[test]
fn tuples_keep_their_elements_in_order() {
    let (a64, arm, gcn) = (target("aarch64"), target("armv7"), target("amdgcn"));
    let elements = ["qsub0", "qsub1", "qsub2", "qsub3"].map(|index| a64.lanes("qqqq", index));
    assert_eq!(elements, [0, 5, 10, 15].map(|at| Lanes(0b11111 << at)));
    assert_eq!(a64.part("qqqq", "q31_q0_q1_q2", "qsub1"), "q0");
    assert_eq!(arm.part("qqpr", "q8_q9", "dsub_3"), "d19");
    assert_eq!(gcn.part("vreg_96", "vgpr4_vgpr5_vgpr6", "sub1_sub2"), "vgpr5_vgpr6");
    assert_eq!(target("r600").part("r600_reg128", "t3_xyzw", "sub3"), "t3_w");
}

#[test]
fn indices_compose() {
    let arm = target("armv7");
    let composed = arm.0.compose(arm.class("qqpr"), arm.index("qsub_1"), arm.index("dsub_1"));
    assert_eq!(composed, Some(arm.index("dsub_3")));
}

#[test]
fn classes_narrow_as_in_llvm() {
    let x86 = target("x86-64");
    let name = |class: Option<Class>| class.map(|class| x86.0.class_name(class));
    let common = |a, b| name(x86.0.common_subclass(x86.class(a), x86.class(b)));
    assert_eq!(common("gr64", "gr64_nosp"), Some("gr64_nosp"));
    assert_eq!(common("fr32", "vr128"), Some("vr128"));
    assert_eq!(common("gr32", "fr32"), None);
    let high = x86.0.subclass_with(x86.class("gr32"), x86.index("sub_8bit_hi"));
    assert_eq!(name(high), Some("gr32_abcd"));
    let joined =
        x86.0.matching_subclass(x86.class("gr64"), x86.index("sub_32bit"), x86.class("gr32"));
    assert_eq!(name(joined), Some("gr64_with_sub_8bit"));
}

#[test]
fn a_call_keeps_only_the_low_half_of_a_saved_vector() {
    let a64 = target("aarch64");
    let mask = a64.0.mask_named("csr_aarch64_aapcs").unwrap();
    let kept = ["d8", "q8", "d7", "x19", "x9"].map(|name| a64.0.preserves(mask, a64.reg(name)));
    assert_eq!(kept, [true, false, false, true, false]);
}

#[test]
fn orders_put_saved_registers_last_and_follow_the_budget() {
    let x86 = target("x86-64");
    let machine = x86.0.machine(&Conditions::default());
    assert_eq!(
        x86.order(machine, "gr64"),
        "rax rcx rdx rsi rdi r8 r9 r10 r11 rbx r14 r15 r12 r13 rbp"
    );
    let small = machine.with_budget(Budget { regs: Some(3), reserve: vec![x86.reg("cl")] });
    assert_eq!(x86.order(small, "gr32"), "eax edx esi");
}

#[test]
fn the_frame_decides_what_is_reserved() {
    let x86 = target("x86-64");
    let reserved = |frame| {
        let machine = x86.0.machine(&Conditions { frame, ..Conditions::default() });
        ["ebp", "ebx"].map(|name| machine.is_reserved(x86.reg(name)))
    };
    let plain = FrameFacts::default;
    assert_eq!(reserved(plain()), [false, false]);
    assert_eq!(
        reserved(FrameFacts { frame_pointer: FramePointerUse::Always, ..plain() }),
        [true, false]
    );
    assert_eq!(reserved(FrameFacts { max_align: 32, ..plain() }), [true, false]);
    assert_eq!(
        reserved(FrameFacts { max_align: 32, stack_pointer_moves: true, ..plain() }),
        [true, true]
    );
}

#[test]
fn features_reserve_registers() {
    let is_reserved = |name, features, frame: &FrameFacts, reg| {
        let it = target(name);
        let conditions = Conditions { features, frame: frame.clone(), ..Conditions::default() };
        it.0.machine(&conditions).is_reserved(it.reg(reg))
    };
    let plain = FrameFacts::default();
    let moving = FrameFacts { stack_pointer_moves: true, ..plain.clone() };
    let realigned = FrameFacts { max_align: 64, ..plain.clone() };
    for (name, features, frame, reg) in [
        ("aarch64", "+neon,+sve", &moving, "x19"),
        ("aarch64", "+reserve-lr-for-ra", &plain, "lr"),
        ("riscv64", "+v", &realigned, "x9"),
        ("riscv64", "+e", &plain, "x20"),
        ("armv7", "-d32", &plain, "d20"),
    ] {
        assert!(is_reserved(name, features, frame, reg), "{name} {features}");
        assert!(!is_reserved(name, "", frame, reg), "{name} without {features}");
    }
}

#[test]
fn features_decide_spill_forms() {
    let x86 = target("x86-64");
    assert_eq!(x86.spill("", "vr128"), "MOVAPSmr");
    assert_eq!(x86.spill("+avx", "vr128"), "VMOVAPSmr");
    assert_eq!(x86.spill("+avx", "vr256"), "VMOVUPSYmr");
    assert_eq!(x86.spill("+avx,+avx512f,+avx512vl", "vr128x"), "VMOVAPSZ128mr");
    let haswell = x86.0.machine(&Conditions { cpu: "haswell", ..Conditions::default() });
    assert_eq!(haswell.variant(), "avx");
    assert_eq!(target("aarch64").spill("", "dddd"), "ST1Fourv1d");
    assert!(!target("nvptx").0.can_allocate());
}

#[test]
fn tuples_count_by_their_registers() {
    let size = |it: Names, name| {
        let class = it.class(name);
        (it.0.class(class).moves, it.0.pressure(class, it.0.lanes(class)))
    };
    assert_eq!(size(target("aarch64"), "qqqq"), (4, 4));
    assert_eq!(size(target("aarch64"), "zpr"), (1, 1));
    assert_eq!(size(target("r600"), "r600_reg128"), (4, 4));
    assert_eq!(size(target("amdgcn"), "sreg_64"), (1, 2));
}

#[test]
fn x86_has_commuted_and_folded_forms() {
    let x86 = target("x86-64").0;
    let opcode = |name| x86.opcode_named(name).unwrap();
    let folds = x86.folds(opcode("ADD64rr")).iter();
    let folds: Vec<_> =
        folds.map(|it| (&it.operands[..], x86.opcode_name(it.template.opcode))).collect();
    assert_eq!(folds, [(&[0, 1][..], "ADD64mr"), (&[2][..], "ADD64rm")]);
    let (at, conditions) = x86.commutes(opcode("CMOV64rr"))[0].immediate.clone().unwrap();
    assert_eq!((at, conditions[4]), (3, (4, 5)));
    assert!(x86.commutes(opcode("SUB64rr")).is_empty());
}

#[test]
fn other_systems_are_refused() {
    let error = Target::builtin("x86_64-pc-windows-msvc").unwrap_err();
    assert!(error.cause.contains("other register conventions"), "{error}");
    assert!(Target::builtin("mips").unwrap_err().cause.contains("x86-64, aarch64"));
}

#[test]
fn the_compilers_facts_are_taken_as_given() {
    let x86 = target("x86-64");
    let regs = |names: &str| names.split(' ').map(|name| x86.reg(name)).collect::<Vec<_>>();
    let machine = x86.0.machine_from(CompilerFacts {
        features: "+sse2,+avx",
        reserved: regs("ah"),
        callee_saved: regs("rcx"),
        orders: vec![(x86.class("gr64"), regs("rcx rdx rax"))],
        slot_align: Some(8),
    });
    assert_eq!(machine.spill_form(x86.class("vr128")).unwrap().align, 8);
    assert_eq!(machine.variant(), "avx");
    assert!(machine.is_reserved(x86.reg("ah")) && !machine.is_reserved(x86.reg("rax")));
    assert_eq!(x86.order(machine, "gr64"), "rcx rdx rax");
    assert_eq!(x86.order(machine, "gr8_abcd_h"), "dh bh ch");
    let limited = machine.with_budget(Budget { regs: Some(1), reserve: regs("ecx") });
    assert_eq!(x86.order(limited, "gr64"), "rdx");
}

#[test]
fn any_set_of_preserved_registers_has_a_mask() {
    let Names(riscv) = target("riscv64");
    let registers: Vec<_> = riscv.registers().collect();
    for named in riscv.masks() {
        let kept: Vec<_> = riscv.registers().filter(|&reg| riscv.preserves(named, reg)).collect();
        assert!(riscv.masks().any(|mask| mask == riscv.mask_preserving(&kept)));
    }
    for pair in registers[..40].iter().flat_map(|&a| registers[..40].iter().map(move |&b| [a, b])) {
        let mask = riscv.mask_preserving(&pair);
        assert!(pair.iter().all(|&reg| riscv.preserves(mask, reg)));
        assert!(!riscv.preserves(mask, registers[registers.len() - 1]));
    }
}

#[test]
fn features_follow_from_each_other_and_from_the_cpu() {
    let machine = |name, cpu, features| {
        let frame = FrameFacts { stack_pointer_moves: true, ..FrameFacts::default() };
        target(name).0.machine(&Conditions { cpu, features, frame, ..Conditions::default() })
    };
    for (cpu, features, variant) in [
        ("", "+avx2", "avx"),
        ("haswell", "", "avx"),
        ("haswell", "-sse4.2", "sse2"),
        ("", "+avx512vl,-avx2", "avx"),
        ("no-such-cpu", "-avx,+avx512bw", "avx512f"),
    ] {
        assert_eq!(machine("x86-64", cpu, features).variant(), variant, "{cpu} {features}");
    }
    for (name, cpu, features, reg, is_reserved) in [
        ("aarch64", "generic", "", "x19", false),
        ("aarch64", "neoverse-v1", "", "x19", true),
        ("aarch64", "", "+sme2", "za", true),
        ("armv7", "", "", "d16", false),
        ("armv7", "cortex-a9", "-d32", "d16", true),
    ] {
        let found = machine(name, cpu, features).is_reserved(target(name).reg(reg));
        assert_eq!(found, is_reserved, "{cpu} {features} {reg}");
    }
}
