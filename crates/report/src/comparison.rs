//! What `compare` found. A pair of figures is for the original, then for the optimized program.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use itertools::Itertools;

use crate::layout::{counted, list};
use crate::summary::Summary;

pub struct Comparison {
    /// Of a project's build.
    pub summary: Option<Summary>,
    /// None if it did not come to timing.
    pub times: Option<[Times; 2]>,
    pub outcome: Outcome,
    /// What agreement does not prove.
    pub caveats: Vec<String>,
}

/// In seconds.
pub struct Times {
    pub runs: usize,
    pub mean: f64,
    /// The standard deviation. One run has none.
    pub deviation: Option<f64>,
}

pub enum Outcome {
    /// With the bytes that were compared of standard output, and then of each file.
    Same {
        sizes: Vec<(String, usize)>,
        status: ExitStatus,
    },
    Different {
        place: String,
        cause: Cause,
    },
}

pub enum Cause {
    /// The original differs from itself. The `options` would leave out those lines.
    Varies {
        options: String,
    },
    /// Without these the two agree.
    Rounding(Vec<Licence>),
    /// They differ even where no nest is optimized.
    Build,
    Nest {
        name: String,
        directive: &'static str,
    },
}

#[derive(Clone, Copy)]
pub enum Licence {
    Fuse,
    Reorder,
    /// One of our own options.
    Ours,
}

impl Times {
    pub fn of(times: &[Duration]) -> Self {
        let (seconds, runs) = (times.iter().map(Duration::as_secs_f64), times.len());
        let mean = seconds.clone().sum::<f64>() / runs as f64;
        let squares: f64 = seconds.map(|own| (own - mean).powi(2)).sum();
        Self { runs, mean, deviation: (runs > 1).then(|| (squares / (runs - 1) as f64).sqrt()) }
    }
}

impl Comparison {
    pub fn is_sound(&self) -> bool {
        matches!(self.outcome, Outcome::Same { .. } | Outcome::Different { cause: Cause::Rounding(_), .. })
    }

    /// With its standard deviation.
    fn speedup([before, after]: &[Times; 2]) -> (f64, Option<f64>) {
        let (ratio, relative) =
            (before.mean / after.mean, |times: &Times| Some(times.deviation? / times.mean));
        (
            ratio,
            relative(before).zip(relative(after)).map(|(first, second)| ratio * crate::hypot(first, second)),
        )
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for summary in self.summary.iter() {
            [summary.headline()]
                .into_iter()
                .chain(summary.omissions())
                .try_for_each(|line| writeln!(f, "{line}"))?;
        }
        for (name, Times { runs, mean, deviation }) in
            ["original", "loopwright"].iter().zip(self.times.iter().flatten())
        {
            let spread = deviation.map(|own| format!(" ± {own:.3}")).unwrap_or_default();
            writeln!(f, "{name:10} {mean:.3} s{spread} ({})", counted(*runs, "run"))?;
        }
        match &self.outcome {
            Outcome::Same { sizes, status } => {
                let files =
                    sizes[1..].iter().map(|(name, bytes)| format!(", {name} ({bytes} bytes)")).join("");
                writeln!(f, "same output ({} bytes){files} and {status}", sizes[0].1)?;
            }
            Outcome::Different { place, cause: cause @ Cause::Rounding(_) } => {
                writeln!(f, "rounding differs: {place}\n{cause}")?
            }
            Outcome::Different { place, cause } => return writeln!(f, "DIFFERENT: {place}\n{cause}"),
        }
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "note: {caveat}"))?;
        let Some(times) = &self.times else { return Ok(()) };
        match Self::speedup(times) {
            (ratio, Some(spread)) if (ratio - 1.0).abs() < spread => {
                writeln!(f, "speed-up   {ratio:.2}x ± {spread:.2}, which is within the noise")
            }
            (ratio, Some(spread)) => writeln!(f, "speed-up   {ratio:.2}x ± {spread:.2}"),
            (ratio, None) => writeln!(f, "speed-up   {ratio:.2}x"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Varies { options } => write!(
                f,
                "The original's own output varies from run to run. Give random numbers a fixed seed, and leave out times:{}",
                if options.is_empty() { " --ignore REGEX" } else { options }
            ),
            Self::Rounding(licences) => {
                let words = licences.iter().map(|licence| match licence {
                    Licence::Fuse => "the flags let the compiler fuse a product and a sum",
                    Licence::Reorder => "the flags let the compiler reorder sums",
                    Licence::Ours => "--reassociate or --device-math was given",
                });
                write!(
                    f,
                    "That is only because {}.\nChecked again without that, under -ffp-contract=off -fno-fast-math: same output.",
                    list(&words.collect_vec(), "and")
                )
            }
            Self::Build => f.write_str(
                "They differ even where no nest is optimized: the program may print when it was built, or depend on chance.",
            ),
            Self::Nest { name, directive } => write!(
                f,
                "Bisection finds the cause in the nest at {name}.\n\
                 That points to undefined behaviour or a false `independent` there, or to a fault in Loopwright.\n\
                 `{directive} off` above it keeps it as written."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spreads_of_both_go_into_that_of_the_speed_up() {
        let times =
            [[970, 1000, 1030], [480, 500, 520]].map(|runs| Times::of(&runs.map(Duration::from_millis)));
        let outcome = Outcome::Same {
            sizes: vec![(String::new(), 3), ("a.dat".into(), 8)],
            status: ExitStatus::default(),
        };
        assert_eq!(
            Comparison { summary: None, times: Some(times), outcome, caveats: vec![] }.to_string(),
            "original   1.000 s ± 0.030 (3 runs)\nloopwright 0.500 s ± 0.020 (3 runs)\n\
             same output (3 bytes), a.dat (8 bytes) and exit status: 0\nspeed-up   2.00x ± 0.10\n"
        );
    }
}
