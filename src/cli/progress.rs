//! Shows what a long command is doing. It is drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::timing::Progress;

/// Seldom, since the user's program is being timed meanwhile.
const TICK: Duration = Duration::from_millis(500);

/// For work of unknown length.
pub fn with_spinner<T>(work: impl FnOnce(Progress) -> T) -> T {
    show(ProgressBar::new_spinner(), "{spinner} {elapsed:>3} {wide_msg}", work)
}

pub fn with_bar<T>(expected: Duration, work: impl FnOnce(Progress) -> T) -> T {
    show(ProgressBar::new(expected.as_millis() as u64), "{bar:24} {elapsed:>3} {wide_msg}", work)
}

fn show<T>(bar: ProgressBar, template: &str, work: impl FnOnce(Progress) -> T) -> T {
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(TICK);
    }
    let result = work(&|doing| {
        bar.set_position(bar.elapsed().as_millis() as u64);
        bar.set_message(doing.to_owned());
    });
    bar.finish_and_clear();
    result
}
