//! Keeping one function's panic from the others.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Failure, Status};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, and turns a panic into a failure that holds its message and place.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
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
