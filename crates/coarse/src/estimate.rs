//! How much work a loop has: at nominal sizes, to choose a plan, and as a value for the guard to compute.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::{Access, Expr, Loop, Node, Position, VarId};
use machine::costs::Costs;
use machine::costs::coarse::*;
use machine::costs::guard::WORK_IN_LANES;
use machine::{Cpu, Target};

use crate::build::GIVE_UP;
use crate::summary::{Effort, Summary};
use crate::value::{LoopId, OUTER, Value};

/// Loops that are optimized in another way, which a coarse version would run as they were written.
#[derive(Clone)]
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
        let amounts =
            self.efforts.iter().map(|effort| (effort.expected(), effort.path.loops().skip(1).collect()));
        let each = self.total(amounts, &|_| true).as_constant();
        each.zip(self.outer_bound).is_some_and(|(each, trips)| each.saturating_mul(trips) < LEAST_WORK)
    }

    /// The nominal work if the innermost loops turn out to be long.
    pub fn hopeful_work(&self) -> f64 {
        let of = |effort: &Effort| effort.expected() * self.hopeful_visits(effort.path.loops());
        self.efforts.iter().map(of).sum()
    }

    pub fn hopeful_visits(&self, loops: impl Iterator<Item = LoopId>) -> f64 {
        let is_innermost =
            |id: LoopId| self.loops.get(id.0 + 1).is_none_or(|next| !next.entry.loops().any(|own| own == id));
        loops.map(|id| self.trips(id, if is_innermost(id) { HOPEFUL_TRIPS } else { NOMINAL_TRIPS })).product()
    }

    fn trips(&self, id: LoopId, unknown: i64) -> f64 {
        let trips = self.loops[id.0].trips.as_ref();
        let count = trips.and_then(|trips| {
            Some(trips.most.as_constant()?.min(if trips.is_exact { i64::MAX } else { unknown }))
        });
        count.unwrap_or(if id == OUTER { self.outer_bound.unwrap_or(NOMINAL_OUTER_TRIPS) } else { unknown })
            as f64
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

/// The operations of a value. Scalars are in registers, and addresses are stepped along unless they are looked up.
pub fn operations(expr: &Expr) -> i64 {
    let inside = |operands: &[Expr]| operands.iter().map(operations).sum::<i64>();
    match expr.as_load() {
        Some(access) => moves(access),
        None => expr.cost() + inside(expr.operands()),
    }
}

fn moves(access: &Access) -> i64 {
    let is_stepped = |index: &&Expr| {
        index.parts().all(|part| part.cost() <= 1) && index.loads().all(|load| load.subscripts.is_empty())
    };
    let looked_up = access.subscripts.iter().filter(|index| !is_stepped(index));
    i64::from(!access.subscripts.is_empty()) + looked_up.map(operations).sum::<i64>()
}

/// The same for what a node itself does.
pub fn work_of(node: &Node) -> i64 {
    match node {
        Node::Assign(own) => operations(&own.value) + moves(&own.target),
        Node::If { condition, .. } | Node::Loop(Loop { condition, .. }) => operations(condition) + 1,
        Node::Call(_) => WORK_PER_TOUCH,
        _ => 0,
    }
}

/// Estimates the cycles of code that is made from the loop's, at the nominal sizes.
#[derive(Clone)]
pub struct Timer<'a> {
    pub summary: &'a Summary,
    pub costs: Costs,
    /// Of the loops that run in lanes, by their counters.
    pub speedups: BTreeMap<VarId, f64>,
    pub branch_taken: f64,
}

impl<'a> Timer<'a> {
    pub fn new(summary: &'a Summary, cpu: &Cpu) -> Self {
        Self {
            summary,
            costs: Costs::of(Target::Cpu, cpu),
            speedups: BTreeMap::new(),
            branch_taken: BRANCH_TAKEN,
        }
    }

    pub fn time(&self, block: &[Node]) -> f64 {
        self.weigh(block, &|node| work_of(node) as f64 * self.costs.operation)
    }

    /// The sum of a price for each time that a node runs.
    pub fn weigh(&self, block: &[Node], price: &dyn Fn(&Node) -> f64) -> f64 {
        block.iter().rev().fold(0.0, |rest, node| {
            let inner: f64 = node.blocks().into_iter().map(|inner| self.weigh(inner, price)).sum();
            let own = match node {
                Node::Loop(header) => {
                    // One that the summary does not know goes over strips, of which there is mostly one.
                    let trips = self.id(header).map_or(1.0, |id| self.summary.trips(id, NOMINAL_TRIPS));
                    trips * (price(node) + inner) / self.speedups.get(&header.counter).unwrap_or(&1.0)
                }
                Node::If { .. } => price(node) + inner * self.branch_taken,
                _ => price(node) + inner,
            };
            let is_skip = |own: &Node| matches!(own, Node::Leave(leave) if leave.label != GIVE_UP);
            let skips = matches!(node, Node::If { .. })
                && node.blocks().iter().any(|arm| arm.last().is_some_and(is_skip));
            own + rest * if skips { self.branch_taken } else { 1.0 }
        })
    }

    pub fn constant_trips(&self, header: &Loop) -> Option<f64> {
        Some(self.summary.loops[self.id(header)?.0].trips.as_ref()?.most.as_constant()? as f64)
    }

    fn id(&self, header: &Loop) -> Option<LoopId> {
        self.summary.loops.iter().position(|facts| facts.counter == header.counter).map(LoopId)
    }

    /// The loop's operations, for the guard. Those in lanes count for less.
    pub fn work(&self, available: &dyn Fn(&Value) -> bool) -> Value {
        let amounts =
            self.summary.efforts.iter().map(|effort| (self.amount(effort), effort.path.loops().collect()));
        self.summary.total(amounts, available)
    }

    pub fn nominal_work(&self) -> f64 {
        self.summary
            .efforts
            .iter()
            .map(|effort| self.amount(effort) * self.summary.visits(effort.path.loops()))
            .sum()
    }

    fn amount(&self, effort: &Effort) -> f64 {
        let speedups =
            effort.path.loops().filter_map(|id| self.speedups.get(&self.summary.loops[id.0].counter));
        effort.expected() / speedups.product::<f64>().clamp(1.0, WORK_IN_LANES as f64)
    }
}
