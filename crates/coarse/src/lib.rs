//! Coarse-grain parallelization: threads on a loop with any body, which stays much as it was written.
//!
//! It takes the loops that the polyhedral model cannot. `summary` executes the loop symbolically, `sharing` says how
//! the threads share each variable, an `inspector` checks at run time what cannot be proved, and `logs` keep the order
//! of what must keep it. The threads run a prefix of the iterations, as a rule all, and the user's own loop the rest.

mod build;
mod counters;
mod estimate;
mod induction;
mod inspector;
mod logs;
mod reads;
mod scratch;
mod section;
mod sharing;
mod storage;
mod summary;
mod value;

use std::collections::BTreeSet;

use ir::{
    Access, ArrayId, BinaryOp, Errno, Expr, ExprKind, Loop, Nest, Node, Place, Reason, Refusal, walk, written,
};
use itertools::Itertools;
use machine::costs::coarse::*;

pub use build::GIVE_UP;
use build::{Builder, assign, leave, variable};
pub use estimate::Rival;
pub use inspector::Slot;
use inspector::{Footprints, Inspector};
pub use logs::Log;
use logs::Logger;
use reads::Existing;
use scratch::DryRun;
pub use section::MOST_DIMENSIONS;
use section::Walk;
pub use sharing::{Sharing, Sharings};
pub use storage::Memory;
use storage::Storage;
use summary::Summary;
use value::{OUTER, Value};

/// The guard compares each pair.
const MOST_SLOTS: usize = 200;

/// Statements, and then a `long` that they have computed.
pub struct Computed(pub Vec<Node>, pub Expr);

/// A loop on threads, in pieces of IR that share the variables of `nest`.
pub struct Plan {
    pub nest: Nest,
    pub sharings: Sharings,
    /// How many iterations there are. It reads only what the loop's test does.
    pub trips: Computed,
    /// An estimate that reads only what the first iteration does.
    pub rough_work: Computed,
    /// The places that must be found readable before any other input is read.
    pub doubtful: Vec<Place>,
    pub work: Computed,
    /// Whether the inspector would take too long, or inner loops would do better alone.
    pub is_futile: Computed,
    /// The three parts of the inspector, which may all jump to [`GIVE_UP`].
    pub exits: Vec<Node>,
    pub sections: Vec<Node>,
    pub dry_run: Vec<Node>,
    pub slots: Vec<Slot>,
    /// Whether it lists sections, and whether it has rows that it may have to list on a second try.
    pub has_list: bool,
    pub has_rows: bool,
    /// Gives the linear variables their values for the iteration that `iteration` numbers.
    pub skip: Vec<Node>,
    pub iteration: Access,
    /// One iteration. It may jump to [`GIVE_UP`] if there is an `undo`.
    pub body: Vec<Node>,
    /// Each log with the code that carries it out. If there is none, the iterations need no order.
    pub commit: Option<(Log, Vec<Node>)>,
    pub undo: Option<(Log, Vec<Node>)>,
    pub sets_errno: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("{}", .0.reason)]
    Refused(Refusal),
    #[error("it has too little work in each iteration")]
    Light,
    #[error("too much of its work would have to keep its order")]
    Ordered,
    #[error("the loops inside it gain more by themselves")]
    Outdone,
    #[error("an overlap of its arrays would show too late")]
    Unsafe,
}

impl From<Refusal> for Declined {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// `nest` is a loop from its test onward. An `eager` plan need not pay.
pub fn plan(mut nest: Nest, rivals: &[Rival], eager: bool) -> Result<Plan, Declined> {
    counters::lower(&mut nest);
    let outer = take_loop(&mut nest)?;
    let mut summary = Summary::new(&nest, &outer);
    if summary.loops[OUTER.0]
        .trips
        .as_ref()
        .is_none_or(|trips| !trips.is_exact || !summary.graph.is_invariant(&trips.most, OUTER))
    {
        return Err(Reason::NotCounted.at(outer.at).into());
    }
    let (work, iterations) = (summary.nominal_work(), summary.visits([OUTER].into_iter()));
    if iterations < 2.0 || !eager && (work < LEAST_WORK_IN_ITERATION * iterations || summary.total_is_small())
    {
        return Err(Declined::Light);
    } else if !eager && summary.speedup_from(rivals) > MOST_SPEEDUP_OF_RIVALS {
        return Err(Declined::Outdone);
    }
    let footprints = Footprints::new(&nest, &summary, &written(&outer.body));
    let tallies = sharing::tallies(&outer, &nest, &summary);
    let classify = |tallies| {
        let sharings = sharing::classify(&nest, &outer, &summary, &footprints, tallies)?;
        let share = summary.ordered_share(&sharings);
        let has_result = sharings.values().any(|own| matches!(own, Sharing::Divided | Sharing::Ordered));
        (has_result && share < if eager { 0.9 } else { MOST_ORDERED_SHARE })
            .then_some(sharings)
            .ok_or(Declined::Ordered)
    };
    let sharings = classify(&tallies).or_else(|_| classify(&[]))?;
    let mut outer = outer;
    join_members(&nest, &sharings, &mut outer, &mut summary);
    let footprints = Footprints::new(&nest, &summary, &written(&outer.body));
    Planner { nest, outer, summary: &summary, sharings, rivals }.finish(&footprints)
}

/// Leaves what comes before the loop, which is to set offsets to zero.
fn take_loop(nest: &mut Nest) -> Result<Loop, Refusal> {
    let (at, obstacles) = (nest.at(), nest.obstacles());
    let leaves = obstacles.iter().find(|obstacle| matches!(obstacle.node, Node::Leave(_)));
    let refusal = leaves.map_or(Reason::NotCounted.at(at), |obstacle| obstacle.refusal());
    let is_zero = |node: &&Node| node.as_assign().is_some_and(|assign| assign.value.as_integer() == Some(0));
    let before = nest.body.iter().take_while(is_zero).count();
    let is_open = |array: &ir::Array| !array.is_memory() && array.extents.contains(&0.into());
    match nest.body.split_off(before).into_iter().next() {
        _ if nest.arrays.values().any(is_open) => {
            Err(Reason::Unsupported("an array of variable length").at(at))
        }
        Some(Node::Loop(outer)) if !summary::jumps_out(&outer.body) => Ok(outer),
        _ => Err(refusal),
    }
}

/// Makes one array of the members of a struct that are shared alike, so that the host sees that they lie side by side.
fn join_members(nest: &Nest, sharings: &Sharings, outer: &mut Loop, summary: &mut Summary) {
    let key = |id: ArrayId| {
        let own = &nest.arrays[id];
        (own.origin().filter(|_| own.is_memory()), own.element, &own.extents, sharings.get(&id))
    };
    let used = summary
        .uses
        .iter()
        .map(|own| own.array)
        .unique()
        .filter(|&id| nest.arrays[id].is_memory())
        .collect_vec();
    let first = |id: ArrayId| used.iter().copied().find(|&other| key(other) == key(id)).unwrap_or(id);
    ir::change_accesses(&mut outer.body, |access| access.array = first(access.array));
    summary.uses.iter_mut().for_each(|own| own.array = first(own.array));
}

fn is_exit(node: &Node) -> bool {
    matches!(node, Node::Call(_) | Node::Unreachable(_) | Node::Opaque(_))
}

fn errno(expr: &Expr) -> Errno {
    if let ExprKind::Call(function, _) = &expr.kind { function.errno } else { Errno::Never }
}

struct Planner<'a> {
    nest: Nest,
    outer: Loop,
    summary: &'a Summary,
    sharings: Sharings,
    rivals: &'a [Rival],
}

impl Planner<'_> {
    fn finish(mut self, footprints: &Footprints) -> Result<Plan, Declined> {
        let (summary, at) = (self.summary, self.outer.at);
        let calls = || walk(&self.outer.body).flat_map(Node::inputs).flat_map(Expr::parts);
        let sets_errno =
            !self.nest.semantics.ignores_errno && calls().any(|part| errno(part) != Errno::Never);
        let storages = Storage::all(&self.nest, summary, &self.sharings, sets_errno);
        let (exits, may_exit) = self.exits()?;
        let inspector = Inspector::new(&self.nest, summary, footprints, &storages, exits)
            .ok_or(Reason::NotCounted.at(at))?;
        if inspector.slots.len().max(storages.len()) > MOST_SLOTS {
            return Err(Reason::TooLarge { what: "sections of arrays", limit: MOST_SLOTS }.at(at).into());
        }
        let arrays = inspector
            .slots
            .iter()
            .enumerate()
            .filter_map(|(nth, slot)| Some((storages[slot.storage].array()?, nth)));
        let tracked = arrays
            .clone()
            .filter(|&(_, nth)| inspector.slots[nth].is_tracked)
            .map(|(id, _)| id)
            .collect_vec();
        let scratch = arrays.filter(|(id, _)| self.sharings.get(id) == Some(&Sharing::Scratch)).collect_vec();
        let dry_run = DryRun::new(summary, &scratch).ok_or(Declined::Ordered)?;
        if storage::could_mislead(&self.outer, stale(&storages, &tracked)) {
            return Err(Declined::Unsafe);
        }

        let [at_test, in_body] = Existing::find(&self.nest, &self.outer);
        let trips = &summary.loops[OUTER.0].trips.as_ref().expect("it is counted").most;
        if !at_test.can_compute(trips, &self.nest, summary) {
            return Err(Reason::NotCounted.at(at).into());
        }
        let rough_work = summary.work(&|count| in_body.can_compute(count, &self.nest, summary));
        let (work, doubtful) = (summary.work(&|_| true), in_body.doubtful(&self.nest));
        let is_futile = self.is_futile(&work, &inspector, &dry_run);
        let [trips, rough_work, work] =
            [trips, &rough_work, &work].map(|value| self.compute(|builder| builder.value(value)));
        let exits = self.build(|builder| inspector.look_for_exits(builder));
        let sections = self.build(|builder| inspector.find_sections(builder));
        let dry_run = self.build(|builder| dry_run.build(builder));
        let iteration = variable(&mut self.nest, "iteration");
        let skip = self.skip(&iteration);

        let Self { mut nest, outer: Loop { mut body, .. }, sharings, .. } = self;
        let is_speculative = may_exit || !tracked.is_empty() || sharings.values().contains(&Sharing::Ordered);
        // The inspector has ruled out those that it can see coming.
        ir::replace_nodes(&mut body, &mut |node| vec![if is_exit(&node) { leave(GIVE_UP) } else { node }]);
        let (commit, undo) =
            (Log::new(&mut nest, "logged"), is_speculative.then(|| Log::new(&mut nest, "saved")));
        let mut logger = Logger { nest: &mut nest, sharings: &sharings, tracked: &tracked, commit, undo };
        logger.rewrite(&mut body)?;
        let (commit, undo) = (is_speculative.then_some(logger.commit), logger.undo);
        let [commit, undo] = [(commit, false), (undo, true)].map(|(log, backward)| {
            let code = log.as_ref()?.replay(&mut nest, backward);
            log.zip(Some(code))
        });
        let (has_list, has_rows, slots) =
            (inspector.calls("note_listed"), inspector.calls("note_row"), inspector.slots);
        Ok(Plan {
            nest,
            sharings,
            trips,
            rough_work,
            doubtful,
            work,
            is_futile,
            exits,
            sections,
            dry_run,
            slots,
            has_list,
            has_rows,
            skip,
            iteration,
            body,
            commit,
            undo,
            sets_errno,
        })
    }

    /// The ways to the exits that the inspector can see coming, and whether there are others.
    fn exits(&self) -> Result<(Vec<Walk>, bool), Refusal> {
        let (mut walks, mut has_others) = (Vec::new(), false);
        for exit in &self.summary.exits {
            let is_sure =
                exit.path.0.iter().all(|branch| branch.of.is_some() || branch.test.as_constant().is_some());
            let walk = self.summary.walk_to(&exit.path, BTreeSet::new(), exit.path.tests().iter());
            match walk.filter(|walk| walk.loops.iter().all(|&id| id == OUTER)) {
                Some(walk) if !is_sure => walks.push(walk),
                None if exit.is_benign && !is_sure => has_others = true,
                _ => return Err(exit.refusal.clone()),
            }
        }
        Ok((walks, has_others))
    }

    fn is_futile(&mut self, work: &Value, inspector: &Inspector, dry_run: &DryRun) -> Computed {
        let walks = inspector.walks().map(|(walk, price)| (walk.loops.clone(), price));
        let walks = walks.chain(dry_run.walks().map(|walk| (walk.loops, WORK_PER_MARK)));
        let amounts = walks.map(|(loops, price)| ((price * INSPECTOR_SHARE) as f64, Vec::from_iter(loops)));
        let (cost, of_rivals) =
            (self.summary.total(amounts, &|_| true), self.summary.work_of_rivals(self.rivals));
        let excesses =
            [(cost, work.clone())].into_iter().chain(of_rivals.map(|own| (own, MOST_WORK_OF_RIVALS.into())));
        self.compute(|builder| {
            let tests = excesses.map(|(own, most)| {
                Expr::binary(BinaryOp::Greater, builder.value(&own), builder.value(&most))
            });
            Expr::joined(BinaryOp::Or, tests).expect("there is one")
        })
    }

    fn skip(&mut self, iteration: &Access) -> Vec<Node> {
        let linear = sharing::with(&self.sharings, Sharing::Linear).collect_vec();
        self.build(|builder| {
            builder.at_iteration(OUTER, iteration.clone());
            // One variable's closed form may read what another was before the loop.
            let mut stores = Vec::new();
            for id in linear {
                let (value, copy) = (
                    builder.value(&builder.summary.loops[OUTER.0].inductions[&id]),
                    variable(builder.nest, "start"),
                );
                builder.out.push(assign(&copy, value));
                stores.push(assign(
                    &Access::scalar(id, iteration.at),
                    builder.nest.load(copy).cast(builder.nest.arrays[id].element),
                ));
            }
            builder.out.extend(stores);
        })
    }

    fn build(&mut self, build: impl FnOnce(&mut Builder)) -> Vec<Node> {
        Builder::new(&mut self.nest, self.summary).nested(build)
    }

    fn compute(&mut self, build: impl FnOnce(&mut Builder) -> Expr) -> Computed {
        let mut builder = Builder::new(&mut self.nest, self.summary);
        let value = build(&mut builder);
        Computed(builder.out, value)
    }
}

/// The arrays that a thread may read before it is known that nothing stores to them through another name.
fn stale(storages: &[Storage], tracked: &[ArrayId]) -> BTreeSet<ArrayId> {
    let is_tracked = |own: &Storage| own.array().is_some_and(|id| tracked.contains(&id));
    let may_be_stale = |own: &&Storage| {
        let changes = |other: &Storage| {
            other.sharing.is_some() && own.may_clash_in_c(other) && own.has_like_type(other)
        };
        own.sharing != Some(Sharing::Ordered)
            && storages.iter().any(|other| changes(other) && (is_tracked(own) || is_tracked(other)))
    };
    storages.iter().filter(may_be_stale).filter_map(Storage::array).collect()
}
