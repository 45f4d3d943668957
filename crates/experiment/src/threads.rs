//! The threads that strategies run on.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::{Error, Failure, Status};

/// Room for strategies that recurse over a large function. Only what is touched is paid for.
const STACK_BYTES: usize = 64 << 20;

/// Threads with room for any strategy: `jobs` of them, or with 0, one for each core.
pub fn thread_pool(jobs: usize) -> Result<rayon::ThreadPool, Error> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES);
    builder.build().map_err(|cause| Error::new(format_args!("cannot start threads: {cause}")))
}

/// Runs `work`, and stops waiting for it after `limit`. A thread cannot be stopped, so late work
/// goes on unseen until it ends or the process does.
pub(crate) fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(work())))
        .map_err(|cause| Failure::new(Status::OverBudget, cause))?;
    let late = |_| Failure::new(Status::OverBudget, format_args!("not done after {limit:?}"));
    receiver.recv_timeout(limit).map_err(late)
}
