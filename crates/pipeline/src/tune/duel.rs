//! Tells whether one build is faster than another, on a machine whose speed wanders.
//!
//! The two run in turns, and are compared within each turn. The wider the gap, the fewer turns it takes.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;

/// After so many turns, the challenger wins if its worst time is below this share of the rival's best.
const EARLY_WINS: [(usize, f64); 3] = [(2, 0.75), (3, 0.9), (5, 0.95)];
/// After this many, it wins if it has lost at most one and its median is within [`MARGIN`].
const TURNS: usize = 7;
/// A gain that is smaller than this is not worth an entry.
pub const MARGIN: f64 = 0.97;

/// One run of the program.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// Spent in the nest that is being tuned.
    pub nest: Duration,
    pub whole: Duration,
}

/// The median times of a duel that the challenger won.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verdict {
    pub challenger: Duration,
    pub rival: Duration,
}

impl Verdict {
    pub fn gain(self) -> f64 {
        self.rival.div_duration_f64(self.challenger)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, theirs] = [self.challenger, self.rival].map(|time| time.as_secs_f64() * 1e3);
        write!(f, "{:.2}x faster, {ours:.2} ms in place of {theirs:.2} ms", self.gain())
    }
}

/// `turn` runs both, the challenger first if it is told so, and gives their timings with the challenger's
/// in front. It gives None when there is no time for that.
pub fn duel<E>(mut turn: impl FnMut(bool) -> Result<Option<[Timing; 2]>, E>) -> Result<Option<Verdict>, E> {
    let mut turns: Vec<[Timing; 2]> = Vec::new();
    while let Some(timings) = turn(turns.len() % 2 == 1)? {
        turns.push(timings);
        let [ours, theirs] =
            [0, 1].map(|side| turns.iter().map(|turn| turn[side].nest).sorted().collect_vec());
        let verdict = Verdict { challenger: median(&ours), rival: median(&theirs) };
        if turns.iter().filter(|[ours, theirs]| ours.nest >= theirs.nest).count() > 1 {
            break;
        }
        let is_early = |&(least, share): &(usize, f64)| {
            turns.len() >= least && ours[ours.len() - 1] < theirs[0].mul_f64(share)
        };
        let is_late = turns.len() == TURNS && verdict.challenger < verdict.rival.mul_f64(MARGIN);
        // A nest can gain at the cost of its neighbours, by leaving its data in other caches.
        let costs_more = turns.iter().all(|[ours, theirs]| ours.whole.mul_f64(MARGIN) > theirs.whole);
        if (is_late || EARLY_WINS.iter().any(is_early)) && !costs_more {
            return Ok(Some(verdict));
        }
        if turns.len() == TURNS {
            break;
        }
    }
    Ok(None)
}

pub fn median(times: &[Duration]) -> Duration {
    let sorted = times.iter().sorted().collect_vec();
    (*sorted[(sorted.len() - 1) / 2] + *sorted[sorted.len() / 2]) / 2
}
