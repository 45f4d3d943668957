//! The `ralab` command with a coalescer and an allocator named `unruly`. They misbehave on each
//! function as its name says, so that tests can see what a compilation makes of that.

use std::process::ExitCode;

use ralab::alloc::{Options, Split, allocate};
use ralab::mir::{Function, Operand};
use ralab::{Failure, Findings, Kind, Registry, Status, Strategy};

fn misbehave(function: &mut Function) -> Result<Findings, Failure> {
    match function.name.as_str() {
        "panics" => panic!("as asked"),
        "dies" => std::process::abort(),
        "refuses" => return Err(Failure::new(Status::Unsupported, "as asked")),
        "prints" => println!("as asked"),
        "miscompiles" => {
            let operands = function.insts.values_mut().flat_map(|data| &mut data.operands);
            let mut registers = operands.filter_map(Operand::as_reg_mut).filter(|it| it.is_read());
            let first = registers.next().expect("it reads an argument").reg;
            registers.next().expect("it reads another").reg = first;
        }
        _ => {}
    }
    Ok(Findings::default())
}

fn main() -> ExitCode {
    let mut registry = Registry::builtin();
    registry.add(Kind::Coalescer, "unruly", "Misbehaves", |_| {
        Ok(Strategy::per_function(|function, _| misbehave(function)))
    });
    registry.add(Kind::Allocator, "unruly", "Misbehaves, and then allocates", |_| {
        Ok(Strategy::per_function(|function, _| {
            let findings = misbehave(function)?;
            allocate(function, &Split::default(), &Options::default()).expect("it has registers");
            Ok(findings)
        }))
    });
    ralab::main(&registry)
}
