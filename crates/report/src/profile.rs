//! What running the program showed. A pair of figures is for the original, then for the optimized program.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct Profile {
    pub seconds: [f64; 2],
    /// Where their output or their status differs.
    pub difference: Option<String>,
    /// What the original said, if its status was not 0.
    pub complaint: Option<String>,
}

/// Of one nest.
#[derive(Debug, Clone, Serialize)]
pub struct Timing {
    pub runs: u64,
    /// Whether its runs were so brief that only some were timed.
    pub is_estimate: bool,
    /// Without the time of the other nests that it holds or calls.
    pub seconds: [f64; 2],
    /// Those at which it spent the most time.
    #[serde(skip)]
    pub sizes: BTreeMap<String, i64>,
    pub sizes_vary: bool,
    /// At those sizes.
    #[serde(skip)]
    pub seconds_a_run: Option<[f64; 2]>,
    /// Each way that its guard decided: `fast`, or `original: WHY`.
    pub guard: Vec<String>,
    /// Their product is its speed-up.
    pub gains: Vec<Gain>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gain {
    pub cause: &'static str,
    pub factor: f64,
}

impl Timing {
    pub fn ran_fast(&self) -> bool {
        self.guard.iter().any(|verdict| verdict == "fast")
    }

    /// None where both programs ran the same loop, and only chance sets their times apart.
    pub fn speedup(&self) -> Option<f64> {
        Some(self.seconds[0] / self.seconds[1]).filter(|ratio| ratio.is_normal() && self.ran_fast())
    }

    /// The guard's decisions in words.
    pub fn verdicts(&self) -> impl Iterator<Item = String> {
        self.guard.iter().map(|verdict| match verdict.strip_prefix("original: ") {
            Some(why) => format!("the original ran: {why}"),
            None => "the guard held".into(),
        })
    }
}
