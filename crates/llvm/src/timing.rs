//! Timing two builds of a program against each other, on a machine that may be noisy.
//!
//! Both start at the same moment on one core, and each one's CPU time is taken. The scheduler
//! interleaves them finely, so whatever else the host is doing hits both alike. This follows the
//! idea of Bulej, Horký, Tůma, Farquet and Prokopec, "Duet Benchmarking" (2020), who give each side
//! a core of its own.

use std::process::{Child, Command};

use wait4::Wait4;

use crate::error::{About, Result};
use crate::program::{Program, compare_output};

/// How two builds share the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Schedule {
    /// At once. They then share caches and branch predictors too.
    #[default]
    Together,
    /// One after the other, which suits only a quiet machine.
    InTurn,
}

/// The CPU seconds of one run of each of two native programs, which must print `expected`. Each is
/// the mean of two runs, one with either program started first.
pub fn time_pair(programs: [&Program; 2], schedule: Schedule, expected: &[u8]) -> Result<[f64; 2]> {
    let core = last_core()?;
    let start = |side: usize| {
        let mut command = Command::new("taskset");
        command.args(["-c", &core, "./program"]);
        programs[side].start(command)
    };
    let finish = |side: usize, child: Child| {
        let used = child.wait4().about(&programs[side].path())?;
        compare_output(&programs[side].output(used.status)?, expected)?;
        Ok((used.rusage.utime + used.rusage.stime).as_secs_f64())
    };
    let mut seconds = [0.0; 2];
    for [first, second] in [[0, 1], [1, 0]] {
        let taken: [Result<f64>; 2] = match schedule {
            Schedule::Together => {
                let [a, b] = [start(first), start(second)];
                [a.and_then(|it| finish(first, it)), b.and_then(|it| finish(second, it))]
            }
            Schedule::InTurn => [first, second].map(|side| finish(side, start(side)?)),
        };
        for (side, taken) in [first, second].into_iter().zip(taken) {
            seconds[side] += taken? / 2.0;
        }
    }
    Ok(seconds)
}

/// The last core that this process may use, so that `taskset` on ralab itself chooses it.
fn last_core() -> Result<String> {
    let path = "/proc/self/status".as_ref();
    let status = std::fs::read_to_string(path).about(path)?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let core = list.and_then(|it| it.trim().rsplit([',', '-']).next());
    core.map(str::to_owned).ok_or("lists no cores").about(path)
}
