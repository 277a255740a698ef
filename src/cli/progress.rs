//! The progress bar on standard error. It shows on a terminal only, once the work has taken half a second.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use mpisim::{Activity, Progress};

/// The one bar, with its label.
fn bar() -> MutexGuard<'static, Option<(&'static str, ProgressBar)>> {
    static BAR: Mutex<Option<(&str, ProgressBar)>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The library's progress callback. It never cancels, since an interrupt ends the whole process.
pub(super) fn show(progress: Progress) -> ControlFlow<()> {
    let label = match progress.activity {
        Activity::Run => "simulating",
        Activity::CriticalPath => "finding the critical path",
        Activity::Report => "analysing",
        Activity::Exploration => "executions",
        Activity::Tolerance | Activity::Profile => "runs",
        Activity::Sweep => "sweeping",
        Activity::Generation => "writing",
        Activity::Reading => "reading",
        _ => "working",
    };
    set(label, progress.done, progress.total);
    ControlFlow::Continue(())
}

/// Moves the bar, or without a `total` the counter. A new activity starts a new bar.
fn set(label: &'static str, done: u64, total: Option<u64>) {
    let mut bar = bar();
    bar.take_if(|(shown, bar)| *shown != label || bar.length() != total || done == 0 && bar.position() > 0);
    let (_, bar) = bar.get_or_insert_with(|| (label, start(label, total)));
    if bar.elapsed() > Duration::from_millis(500) {
        // Runs on several threads each report their own count.
        bar.set_position(done.max(bar.position()));
    }
}

/// Removes the bar, so that text can take its line.
pub(super) fn clear() {
    bar().take();
}

fn start(label: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {percent}%, {eta} left"),
        None => (ProgressBar::no_length(), "{msg}: {human_pos} in {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
