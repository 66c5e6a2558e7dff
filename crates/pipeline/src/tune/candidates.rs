//! The lists of steps that lie one change away from a given one. The checker weeds out the illegal ones later.

use itertools::Itertools;
use machine::Cpu;
use opt::transform::{Context, LoopId, Step, parse_steps};
use planner::{Goal, search};

use super::variant::{Mark, Variant};
use crate::Analysed;

/// What a size or a count is multiplied by, the likeliest first.
const SCALES: [(i64, i64); 6] = [(2, 1), (1, 2), (3, 2), (2, 3), (4, 1), (1, 4)];
/// The first tiles of a band that has none: the size along its outer loops, and along its innermost.
const FIRST_TILES: [(i64, i64); 2] = [(32, 256), (32, 32)];
const FIRST_JAM: usize = 4;

pub struct Candidate {
    /// Names the change, so that the search can tell when it meets the same one again.
    pub change: String,
    pub steps: Vec<Step>,
}

pub struct Space<'a> {
    context: Context<'a>,
    threads: bool,
    /// What the planner makes of the nest when it is told of other machines.
    plans: Vec<(&'static str, Vec<Step>)>,
}

impl<'a> Space<'a> {
    pub fn new(analysed: &'a Analysed) -> Self {
        let (context, Analysed { analysis, goal, .. }) = (analysed.context(), analysed);
        let changes: [(_, fn(&mut Goal)); 4] = [
            ("plan for one thread", |goal| goal.threads = false),
            ("plan for larger caches", |goal| scale_caches(&mut goal.cpu, |bytes| bytes * 2)),
            ("plan for smaller caches", |goal| scale_caches(&mut goal.cpu, |bytes| bytes / 2)),
            ("plan for fewer registers", |goal| goal.cpu.vector_registers /= 2),
        ];
        let plans = changes.into_iter().filter_map(|(name, change)| {
            let mut goal = goal.clone();
            change(&mut goal);
            context.solver.renew();
            Some((name, search(context.nest, analysis, &goal, context.solver).plan?.steps))
        });
        Self { context, threads: goal.threads, plans: plans.chain([("off", vec![])]).collect() }
    }

    /// The kinds of change take turns, so that a short budget sees some of each.
    pub fn around(&self, steps: &[Step]) -> Vec<Candidate> {
        let variant = Variant::new(steps.to_vec(), self.context);
        let paths = variant.hot_paths();
        let along_paths = |changes: &dyn Fn(&[LoopId]) -> Vec<Candidate>| {
            take_turns(paths.iter().map(|path| changes(path)))
        };
        let plans = self.plans.iter().map(|(name, steps)| Candidate::new(*name, steps.clone()));
        take_turns([
            rescaled(steps, &SCALES[..2]),
            along_paths(&|path| self.remarked(&variant, path)),
            plans.collect(),
            along_paths(&|path| reordered(&variant, path)),
            rescaled(steps, &SCALES[2..]),
            along_paths(&|path| tiled(&variant, path)),
            shortened(&variant),
        ])
    }

    /// Threads, lanes or jamming on another loop, or on one where there were none.
    fn remarked(&self, variant: &Variant, path: &[LoopId]) -> Vec<Candidate> {
        // The threads of `share` and `pipeline` are bound to their loops.
        let is_bound =
            variant.schedule.marks(path).iter().any(|marks| marks.stretch.is_some() || marks.pipelined);
        let moves_threads = self.threads && !is_bound;
        let moves = |mark: Mark| {
            let holder = path.iter().find_map(|&id| Some((id, variant.count(mark, id)?)));
            let bare = holder.map_or_else(|| variant.clone(), |(id, _)| variant.unmarked(mark, id));
            let points = path.iter().rev().copied().filter(|&id| !variant.is_block(id));
            let (loops, count) = match mark {
                Mark::Threads => (path.iter().copied().filter(|_| moves_threads).take(3).collect_vec(), 1),
                Mark::Lanes => (points.collect(), 1),
                Mark::Jam => (points.filter(|id| path.last() != Some(id)).collect(), FIRST_JAM),
            };
            let moved = |id| {
                // One vector is the count that goes without saying, so scaling does not find it.
                let count = match holder {
                    Some((own, 1)) if own == id => 2,
                    Some((_, own)) => own,
                    None => count,
                };
                let change = format!("{mark:?} on {}", variant.schedule.name_of(id));
                Some(Candidate::new(change, bare.marked(mark, id, count)?.steps))
            };
            loops.into_iter().filter_map(moved).collect()
        };
        take_turns(Mark::ALL.map(moves))
    }
}

impl Candidate {
    pub fn new(change: impl Into<String>, steps: Vec<Step>) -> Self {
        Self { change: change.into(), steps }
    }
}

fn scale_caches(cpu: &mut Cpu, scale: fn(usize) -> usize) {
    for size in [&mut cpu.level1_cache, &mut cpu.level2_cache, &mut cpu.level3_cache] {
        *size = scale(*size);
    }
}

fn take_turns(lists: impl IntoIterator<Item = Vec<Candidate>>) -> Vec<Candidate> {
    let numbered = lists.into_iter().flat_map(|list| list.into_iter().enumerate());
    numbered.sorted_by_key(|(turn, _)| *turn).map(|(_, candidate)| candidate).collect()
}

/// One number of a step scaled, or all of them. It works on the text, so it serves steps that it has never met.
fn rescaled(steps: &[Step], scales: &[(i64, i64)]) -> Vec<Candidate> {
    let of_step = |(place, step): (usize, &Step)| {
        // The numbers of these follow from the dependences.
        if let Step::Skew { .. }
        | Step::Shift { .. }
        | Step::Peel(..)
        | Step::Split(..)
        | Step::Affine { .. } = step
        {
            return vec![];
        }
        let text = step.to_string();
        let pieces =
            text.split_inclusive(['(', ' ', ':', ',', ')']).map(|piece| piece.split_at(piece.len() - 1));
        let pieces = pieces.collect_vec();
        let numbers = pieces.iter().positions(|(word, _)| word.parse::<i64>().is_ok()).collect_vec();
        let choices = numbers.chunks(1).chain(Some(&numbers[..]).filter(|all| all.len() > 1));
        let scaled = |(&(times, over), chosen): (&(i64, i64), &[usize])| {
            let words = pieces.iter().enumerate().map(|(at, (word, end))| match word.parse::<i64>() {
                Ok(number) if chosen.contains(&at) => format!("{}{end}", (number * times / over).max(1)),
                _ => format!("{word}{end}"),
            });
            let new = parse_steps(&words.collect::<String>()).ok()?;
            let shape = text.replace(|letter: char| letter.is_ascii_digit(), "");
            let change = format!("{shape} {chosen:?} times {times}/{over}");
            Some(Candidate::new(change, [&steps[..place], &new, &steps[place + 1..]].concat()))
        };
        scales.iter().cartesian_product(choices).filter_map(scaled).collect()
    };
    take_turns(steps.iter().enumerate().map(of_step))
}

/// One step dropped. Later steps go first, since fewer others rest on them.
fn shortened(variant: &Variant) -> Vec<Candidate> {
    let dropped = |(place, step)| Candidate::new(format!("drop {step}"), variant.without(place).steps);
    variant.steps.iter().enumerate().rev().map(dropped).collect()
}

/// Two loops swapped, with their marks and without.
fn reordered(variant: &Variant, path: &[LoopId]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for [&b, &a] in path.iter().rev().array_combinations() {
        let step = Step::Interchange(variant.schedule.name_of(a), variant.schedule.name_of(b));
        let Some(swapped) = variant.then(step.clone()).filter(|_| variant.is_block(a) == variant.is_block(b))
        else {
            continue;
        };
        let in_place = Mark::ALL.into_iter().cartesian_product([(a, b), (b, a)]).try_fold(
            swapped.clone(),
            |variant, (mark, (from, to))| match variant.count(mark, from) {
                Some(count) => variant.unmarked(mark, from).marked(mark, to, count),
                None => Some(variant),
            },
        );
        candidates
            .extend(in_place.map(|variant| Candidate::new(format!("{step} under the marks"), variant.steps)));
        candidates.push(Candidate::new(step.to_string(), swapped.steps));
    }
    candidates
}

/// Tiles for each band that has none. Threads go to the blocks of the loop that had them.
fn tiled(variant: &Variant, path: &[LoopId]) -> Vec<Candidate> {
    let bands = path.chunk_by(|&outer, inner| variant.schedule.band(outer).contains(inner));
    let bands = bands.filter(|band| band.len() > 1 && !path.iter().any(|&id| variant.is_block(id)));
    let tile = |(band, (outer, inner)): (&[LoopId], (i64, i64))| {
        let size = |id| if path.last() == Some(id) { inner } else { outer };
        let step = Step::Tile(band.iter().map(|id| (variant.schedule.name_of(*id), size(id))).collect());
        let mut tiled = variant.then(step.clone())?;
        if let Some(level) = band.iter().position(|&id| variant.count(Mark::Threads, id).is_some()) {
            let block = tiled.schedule.around(band[0])[variant.schedule.depth(band[0]) + level];
            tiled = tiled.unmarked(Mark::Threads, band[level]).marked(Mark::Threads, block, 1)?;
        }
        Some(Candidate::new(step.to_string(), tiled.steps))
    };
    bands.cartesian_product(FIRST_TILES).filter_map(tile).collect()
}
