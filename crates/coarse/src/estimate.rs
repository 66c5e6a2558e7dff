//! How much work a loop has: at nominal sizes, to choose a plan, and as a value for the guard to compute.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::Position;
use machine::costs::coarse::*;

use crate::sharing::{Sharing, Sharings};
use crate::summary::{Effort, Summary};
use crate::value::{LoopId, OUTER, Value};

/// Loops that are optimized in another way, which a coarse version would run as they were written.
pub struct Rival {
    pub span: Range<Position>,
    /// On one thread.
    pub speedup: f64,
    pub has_threads: bool,
}

impl Effort {
    /// Its operations, times the chance that the branches lead to it.
    pub fn expected(&self) -> f64 {
        let branches =
            self.path.0.iter().filter(|branch| branch.of.is_none() && branch.test.as_constant().is_none());
        self.operations as f64 * BRANCH_TAKEN.powi(branches.count().min(4) as i32)
    }
}

impl Summary {
    /// How often the body of these loops runs, at the nominal sizes.
    pub fn visits(&self, loops: impl Iterator<Item = LoopId>) -> f64 {
        loops.map(|id| self.trips(id, NOMINAL_TRIPS)).product()
    }

    pub fn nominal(&self, effort: &Effort) -> f64 {
        effort.expected() * self.visits(effort.path.loops())
    }

    pub fn nominal_work(&self) -> f64 {
        self.efforts.iter().map(|effort| self.nominal(effort)).sum()
    }

    /// Whether its sizes are constants, and too small for threads.
    pub fn total_is_small(&self) -> bool {
        self.work(&|_| true).as_constant().is_some_and(|work| work < LEAST_WORK)
    }

    /// What the commit and its log add, as a share of the loop's work.
    pub fn ordered_share(&self, sharings: &Sharings) -> f64 {
        let is_ordered =
            |effort: &&Effort| effort.target.and_then(|id| sharings.get(&id)) == Some(&Sharing::Ordered);
        let logged = |effort: &Effort| self.nominal(effort) / effort.operations as f64 * WORK_PER_COMMIT;
        self.efforts.iter().filter(is_ordered).map(logged).sum::<f64>() / self.nominal_work()
    }

    /// The nominal work if the innermost loops turn out to be long.
    pub fn hopeful_work(&self) -> f64 {
        let of = |effort: &Effort| {
            let innermost = effort.path.loops().last().filter(|&id| id != OUTER);
            self.nominal(effort)
                * innermost.map_or(1.0, |id| self.trips(id, HOPEFUL_TRIPS) / self.trips(id, NOMINAL_TRIPS))
        };
        self.efforts.iter().map(of).sum()
    }

    fn trips(&self, id: LoopId, unknown: i64) -> f64 {
        let trips = self.loops[id.0].trips.as_ref();
        let count = trips.and_then(|trips| {
            Some(trips.most.as_constant()?.min(if trips.is_exact { i64::MAX } else { unknown }))
        });
        count.unwrap_or(if id == OUTER { NOMINAL_OUTER_TRIPS } else { unknown }) as f64
    }

    /// The sum of some amounts, each for every iteration of some loops. It uses the counts that are `available`.
    pub fn total(
        &self,
        amounts: impl Iterator<Item = (f64, Vec<LoopId>)>,
        available: &dyn Fn(&Value) -> bool,
    ) -> Value {
        let mut terms = BTreeMap::<Value, f64>::new();
        for (mut amount, loops) in amounts {
            let mut product = Value::from(1);
            for id in loops {
                let count =
                    self.loops[id.0].trips.as_ref().filter(|trips| trips.is_exact).map(|trips| &trips.most);
                match count.filter(|count| self.graph.is_invariant(count, OUTER) && available(count)) {
                    Some(count) => product = &product * count,
                    None => amount *= self.trips(id, NOMINAL_TRIPS),
                }
            }
            *terms.entry(product).or_default() += amount;
        }
        terms.iter().fold(Value::default(), |sum, (product, amount)| sum + &(product * amount.ceil() as i64))
    }

    pub fn work(&self, available: &dyn Fn(&Value) -> bool) -> Value {
        self.total(
            self.efforts.iter().map(|effort| (effort.expected(), effort.path.loops().collect())),
            available,
        )
    }

    /// The outermost loop around a statement that one of the rivals has, and that rival.
    pub fn rival_of<'a>(&self, effort: &Effort, rivals: &'a [Rival]) -> Option<(LoopId, &'a Rival)> {
        let holding = |id: LoopId| rivals.iter().find(|rival| rival.span.contains(&self.loops[id.0].at));
        effort.path.loops().find_map(|id| Some((id, holding(id)?)))
    }

    /// How much faster the rivals make the whole loop, on one thread.
    pub fn speedup_from(&self, rivals: &[Rival]) -> f64 {
        let time = |effort| {
            self.nominal(effort) / self.rival_of(effort, rivals).map_or(1.0, |(_, rival)| rival.speedup)
        };
        self.nominal_work() / self.efforts.iter().map(time).sum::<f64>()
    }

    /// If rivals with threads of their own have most of the work: that of one run of each.
    pub fn work_of_rivals(&self, rivals: &[Rival]) -> Option<Value> {
        let inside = |effort| {
            self.rival_of(effort, rivals).filter(|(_, rival)| rival.has_threads).map(|(id, _)| (effort, id))
        };
        let threaded: Vec<_> = self.efforts.iter().filter_map(inside).collect();
        let share =
            threaded.iter().map(|(effort, _)| self.nominal(effort)).sum::<f64>() / self.nominal_work();
        let amounts = threaded
            .iter()
            .map(|(effort, id)| (effort.expected(), effort.path.loops().filter(|own| own >= id).collect()));
        (share > 0.8).then(|| self.total(amounts, &|_| true))
    }
}
