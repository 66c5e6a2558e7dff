//! Tries many seeds, counts what they exercised, and shrinks each failure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Mutex;

use super::program::{Generator, Program};
use super::trial::{Bench, Outcome, Setup};

const SHRINKING_TRIALS: usize = 100;
const PROGRESS_EVERY: usize = 500;

#[derive(Default, Clone, Copy)]
pub struct Count {
    pub valid: usize,
    /// Those that were transformed, and took the fast path in some call.
    pub fast: usize,
}

#[derive(Default)]
pub struct Tally {
    pub all: Count,
    invalid: usize,
    pub host_differs: Vec<u64>,
    /// By shape, compiler, processor and sanitizer.
    groups: BTreeMap<(u8, String), Count>,
    /// Among the programs that ran fast.
    pub steps: BTreeMap<String, usize>,
    pub faults: Vec<String>,
}

pub fn campaign(seeds: Range<u64>, program: Generator, setup_for: fn(u64) -> Setup) -> Tally {
    let (bench, seeds, tally) = (Bench::new(), Mutex::new(seeds), Mutex::new(Tally::default()));
    let next = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let (made, setup) = (program(seed, &BTreeSet::new()), setup_for(seed));
            let mut outcome = bench.trial(&made, setup);
            if let Outcome::Fault(stage, message) = &mut outcome {
                // A fault that is common would otherwise take all the time.
                let trials = SHRINKING_TRIALS / (1 + tally.lock().unwrap().faults.len() / 4);
                *message = shrunk(&bench, program, seed, setup, (stage, message.clone()), trials);
                eprintln!("{message}");
            }
            if matches!(outcome, Outcome::HostDiffers) {
                save(seed, &made);
            }
            tally.lock().unwrap().add(seed, &made.shape, setup, outcome);
        }
    };
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    tally.into_inner().unwrap()
}

/// Saves the simplest program found that fails at the same stage, and describes its failure.
fn shrunk(
    bench: &Bench,
    program: Generator,
    seed: u64,
    setup: Setup,
    (stage, mut message): (&str, String),
    mut trials: usize,
) -> String {
    let (mut cuts, mut tried) = (BTreeSet::new(), BTreeSet::new());
    let mut best = program(seed, &cuts);
    while let Some(&cut) = best.possible_cuts.iter().find(|&&cut| tried.insert(cut)).filter(|_| trials > 0) {
        let more = cuts.iter().copied().chain([cut]).collect();
        let simpler = program(seed, &more);
        if simpler.text == best.text || simpler.shape != best.shape {
            continue;
        }
        trials -= 1;
        match bench.trial(&simpler, setup) {
            Outcome::Fault(own, said) if own == stage => (cuts, best, message) = (more, simpler, said),
            _ => {}
        }
    }
    format!("seed {seed} fails in {stage}: {setup} {}\n{message}", save(seed, &best))
}

fn save(seed: u64, Program { file, text, .. }: &Program) -> String {
    let path = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), file.replacen('a', &format!("seed{seed}"), 1));
    std::fs::write(&path, text).unwrap();
    path
}

impl Tally {
    fn add(&mut self, seed: u64, shape: &str, setup: Setup, outcome: Outcome) {
        match outcome {
            Outcome::Invalid => self.invalid += 1,
            Outcome::HostDiffers => self.host_differs.push(seed),
            Outcome::Fault(_, message) => self.faults.push(message),
            Outcome::Same { steps, ran_fast } => {
                let count = |count: &mut Count| {
                    *count = Count { valid: count.valid + 1, fast: count.fast + usize::from(ran_fast) }
                };
                count(&mut self.all);
                let names = [Some(shape), Some(setup.compiler), Some(setup.processor), setup.sanitizer];
                for (kind, name) in (0..).zip(names).filter_map(|(kind, name)| Some((kind, name?))) {
                    count(self.groups.entry((kind, name.into())).or_default());
                }
                steps
                    .into_iter()
                    .filter(|_| ran_fast)
                    .for_each(|step| *self.steps.entry(step).or_default() += 1);
                if self.all.valid.is_multiple_of(PROGRESS_EVERY) {
                    eprintln!("up to seed {seed}:\n{self}");
                }
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:24}{:>8}{:>10}", "", "same", "ran fast")?;
        for (name, count) in
            self.groups.iter().map(|(key, count)| (&key.1[..], count)).chain([("all", &self.all)])
        {
            writeln!(f, "{name:24}{:8}{:10}", count.valid, count.fast)?;
        }
        writeln!(f, "steps that ran: {:?}", self.steps)?;
        let Self { faults, invalid, host_differs, .. } = self;
        write!(
            f,
            "{} faults; {invalid} invalid; the host alone differs at seeds {host_differs:?}",
            faults.len()
        )
    }
}
