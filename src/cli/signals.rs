//! An interrupt leaves no temporary file.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use toolchain::clean_up_and;

/// The process still ends by the signal, which is how `make` and shells tell that it was interrupted.
pub fn clean_up_at_interrupts() {
    // What `nohup` has set to be ignored must stay so, for the compiler too.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_heeded = |signal: &i32| ignored.is_some_and(|mask| mask >> (signal - 1) & 1 == 0);
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(is_heeded))
    else {
        return;
    };
    std::thread::spawn(move || {
        // A file over the size limit is then an error like a full disk.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            clean_up_and(|| _ = signal_hook::low_level::emulate_default_handler(signal));
        }
    });
}
