//! Keeping the trouble of one row from the others.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Once, mpsc};
use std::thread;
use std::time::Duration;

use crate::{Error, Failure, Status};

/// Room for strategies that recurse over a large function. Only what is touched is paid for.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Threads with room for any strategy: `jobs` of them, or with 0, one for each core.
pub fn thread_pool(jobs: usize) -> Result<rayon::ThreadPool, Error> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES);
    builder.build().map_err(|cause| Error::new(format_args!("cannot start threads: {cause}")))
}

/// Runs `work`, and turns a panic into a failure that holds its message and place.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() || std::env::var_os("RALAB_BACKTRACE").is_some() {
                print(info);
            }
            let message = info.payload_as_str().unwrap_or("panicked");
            let place = info.location().map(|at| format!(" ({at})")).unwrap_or_default();
            LAST_PANIC.set(format!("{message}{place}"));
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(Failure::new(Status::Panic, LAST_PANIC.take())))
}

/// Runs `work` like [`without_panic`], and stops waiting for it after `limit`. A thread cannot be
/// stopped, so late work goes on unseen until it ends or the process does.
pub(crate) fn within<T: Send + 'static>(
    limit: Option<Duration>,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let Some(limit) = limit else { return without_panic(work) };
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(without_panic(work))))
        .map_err(|cause| Failure::new(Status::OverBudget, cause))?;
    receiver.recv_timeout(limit).unwrap_or_else(|_| {
        Err(Failure::new(Status::OverBudget, format_args!("not done after {limit:?}")))
    })
}
