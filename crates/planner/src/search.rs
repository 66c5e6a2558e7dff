//! Ranks what the strategies propose, and takes back what loses or is illegal.

use std::cell::RefCell;

use itertools::Itertools;
use machine::costs::Costs;
use opt::transform::{Cell, LoopId, Schedule, Step, Tree, check, leaves, storage};

use crate::declined::{Outcome, require};
use crate::{Candidate, Cost, Declined, Denial, Plan, Planner, Resource, Scope, Search};

/// A choice ends when no more is left to gain than this share of the loop's ideal time, plus this share of the nest's.
const NEAR_IDEAL: f64 = 0.2;
const NEGLIGIBLE: f64 = 0.05;
/// Once so many schedules have been costed for one nest, each choice ends with its first gain.
const MOST_CANDIDATES: usize = 200;

/// What the search keeps when it takes a candidate back.
#[derive(Default)]
pub struct Progress {
    /// For each choice under way, the cycles of its best candidate so far.
    bounds: Vec<f64>,
    /// Whether the candidate that is being built has been given up, since it cannot stay within them.
    is_cut: bool,
    /// Different strategies often lead to the same steps.
    costs: RefCell<Vec<(Vec<Step>, Scope, Cost)>>,
    /// The time of the whole nest at best.
    ideal: f64,
    /// The last steps that passed the checker, and the leaves that it left out.
    checked: (Vec<Step>, Vec<String>),
    candidates: Vec<Candidate>,
    denials: RefCell<Vec<Denial>>,
}

impl Planner<'_> {
    pub fn run(mut self) -> Search {
        let (whole, written) = (Scope::default(), self.cost_as_written());
        self.progress.candidates.push(Candidate { strategy: "as written", steps: vec![], cost: written });
        self.progress.ideal = self.cost(&whole).ideal;
        let nominal_size = self.model.nominal_size(leaves(&self.schedule.body));
        let is_gpu = self.goal.target.is_gpu();
        let hot = self.children(None).into_iter().flat_map(|id| self.hot_leaves(id)).collect_vec();
        if self.goal.threads || !is_gpu {
            self.plan_inside(None);
        }
        // All other steps come from a choice, which has recorded them.
        self.record("fusion");
        let cost = self.cost(&whole);
        let Costs { least_gain, least_saving, most_loss_alone, .. } = self.model.costs;
        let is_clear = cost.cycles() < (1.0 - least_gain) * written.cycles() - least_saving;
        // It may get no second core.
        let holds_alone =
            || self.cost_alone(&self.schedule).cycles() <= (1.0 + most_loss_alone) * written.cycles();
        let gains = if is_gpu {
            is_clear && self.has_grids(&hot)
        } else {
            self.goal.is_eager || is_clear && holds_alone()
        };
        for (path, _) in self.schedule.placed_leaves().into_iter().filter(|_| !gains) {
            let in_lanes = path.into_iter().filter(|&id| self.schedule.headers[id].marks.vectors.is_some());
            in_lanes.for_each(|id| self.deny(id, Resource::Lanes, &Declined::HostDoesAsWell));
        }
        let Self { schedule, steps, progress: Progress { candidates, denials, .. }, .. } = self;
        let plan = (gains && !steps.is_empty()).then_some(Plan { schedule, steps });
        Search { plan, cost, candidates, nominal_size, denials: denials.into_inner() }
    }

    /// Has each strategy plan `id`, and keeps the cheapest legal candidate, unless the loop is better as it stands.
    pub fn choose<F: FnOnce(&mut Self, LoopId) -> Outcome>(
        &mut self,
        id: LoopId,
        strategies: Vec<(&'static str, F)>,
    ) -> Outcome {
        self.choose_across([id, id], strategies)
    }

    /// The same for two loops of one body, and all that stands between them.
    pub fn choose_across<F: FnOnce(&mut Self, LoopId) -> Outcome>(
        &mut self,
        ends: [LoopId; 2],
        strategies: Vec<(&'static str, F)>,
    ) -> Outcome {
        let (scope, start) = (self.scope(ends), self.snapshot());
        let mut bound = self.progress.bounds.last().copied().unwrap_or(f64::INFINITY);
        // Branch and bound: even at best, this part alone would take longer than a known candidate around it.
        self.progress.is_cut = self.progress.is_cut || bound.is_finite() && self.cost(&scope).ideal > bound;
        require(!self.progress.is_cut, Declined::NoGain)?;
        let (mut best, mut was_cut) = (None, false);
        for (strategy, propose) in strategies {
            self.progress.bounds.push(bound);
            let proposal = propose(self, ends[0]).ok().filter(|()| self.steps.len() > start.steps.len());
            self.progress.bounds.pop();
            let is_cut = std::mem::take(&mut self.progress.is_cut);
            was_cut |= is_cut;
            if let Some(cost) = proposal.filter(|()| !is_cut).map(|()| self.cost(&scope)) {
                let is_better = match &best {
                    Some((_, rival)) => self.model.prefers(&cost, rival),
                    // One that only ties with the loop as it stands may still gain at other sizes.
                    None => {
                        cost.cycles()
                            <= self.cost_of(&start.schedule, &start.steps, &scope).cycles() * (1.0 + 1e-9)
                    }
                };
                if !is_better {
                    self.record(strategy);
                } else if self.check(&scope).is_ok() {
                    self.record(strategy);
                    (best, bound) = (Some((self.snapshot(), cost)), bound.min(cost.cycles()));
                }
            }
            self.restore(&start);
            if best.as_ref().is_some_and(|(_, cost)| self.is_good_enough(cost)) {
                break;
            }
        }
        self.progress.is_cut = was_cut && best.is_none();
        best.map(|(best, _)| self.restore(&best)).ok_or(Declined::NoGain)
    }

    fn is_good_enough(&self, cost: &Cost) -> bool {
        cost.cycles() - cost.ideal <= NEAR_IDEAL * cost.ideal + NEGLIGIBLE * self.progress.ideal
            || self.progress.costs.borrow().len() > MOST_CANDIDATES
    }

    /// Keeps the present candidate for the report, if it is for an outermost loop.
    fn record(&mut self, strategy: &'static str) {
        if self.progress.bounds.is_empty()
            && self.progress.candidates.iter().all(|known| known.steps != self.steps)
        {
            let cost = self.cost(&Scope::default());
            self.progress.candidates.push(Candidate { strategy, steps: self.steps.clone(), cost });
        }
    }

    /// Keeps what `change` does to the statements in `id` only if it succeeds and is legal.
    pub fn attempt<T>(&mut self, id: LoopId, change: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.attempt_across([id, id], change)
    }

    pub fn attempt_across<T>(
        &mut self,
        ends: [LoopId; 2],
        change: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let (scope, start) = (self.scope(ends), self.snapshot());
        let outcome = change(self).and_then(|result| {
            if self.steps.len() > start.steps.len() {
                self.check(&scope).map(|()| result)
            } else {
                Ok(result)
            }
        });
        outcome.inspect_err(|_| self.restore(&start))
    }

    /// The cost of the loop after a `change`, legal or not, which is then taken back.
    pub fn cost_if(&mut self, id: LoopId, change: impl FnOnce(&mut Self) -> Outcome) -> Option<Cost> {
        let (scope, start) = (self.scope([id, id]), self.snapshot());
        let cost = change(self).ok().map(|()| self.cost(&scope));
        self.restore(&start);
        cost
    }

    /// Whether the loop would be any cheaper with `step`.
    pub fn gains(&mut self, id: LoopId, step: &Step) -> bool {
        let before = self.cost(&self.scope([id, id])).cycles();
        self.cost_if(id, |this| this.apply(step.clone())).is_some_and(|after| after.cycles() < before)
    }

    /// Ranks variants of one strategy, without the checker and without planning the loops inside.
    pub fn cheapest<T: Copy>(
        &mut self,
        id: LoopId,
        variants: &[T],
        change: impl Fn(&mut Self, T) -> Outcome,
    ) -> Outcome<T> {
        let costed = variants
            .iter()
            .filter_map(|&variant| Some((variant, self.cost_if(id, |this| change(this, variant))?)));
        let best = costed
            .collect_vec()
            .into_iter()
            .reduce(|best, next| if self.model.prefers(&next.1, &best.1) { next } else { best });
        best.map(|(variant, _)| variant).ok_or(Declined::Form)
    }

    /// Notes why a loop got no threads or no lanes, under the loops of the source that it runs.
    pub fn deny(&self, id: LoopId, of: Resource, why: &Declined) {
        let (depth, mut denials) = (self.schedule.depth(id), self.progress.denials.borrow_mut());
        for leaf in self.leaves(id) {
            let source =
                self.statement(&leaf).loops.iter().rfind(|source| leaf.rows[depth].mentions(source.counter));
            let denial = source.map(|source| Denial { at: source.at, of, why: why.clone() });
            let new = denial.filter(|denial| !denials.contains(denial));
            denials.extend(new);
        }
    }

    fn cost(&self, scope: &Scope) -> Cost {
        self.cost_of(&self.schedule, &self.steps, scope)
    }

    fn cost_of(&self, schedule: &Schedule, steps: &[Step], scope: &Scope) -> Cost {
        let mut costs = self.progress.costs.borrow_mut();
        let known = costs.iter().rfind(|(known, own, _)| known == steps && own == scope);
        known.map(|&(.., cost)| cost).unwrap_or_else(|| {
            let cost = self.model.estimate(schedule, scope);
            costs.push((steps.to_vec(), scope.clone(), cost));
            cost
        })
    }

    fn scope(&self, ends: [LoopId; 2]) -> Scope {
        let body = self.schedule.inside(self.schedule.parent(ends[0]));
        let place = |id| {
            body.iter().position(|tree: &Tree| tree.as_loop() == Some(id)).expect("the loops share a body")
        };
        let inside = leaves(&body[place(ends[0])..=place(ends[1])]);
        let outside = leaves(&self.schedule.body)
            .into_iter()
            .filter(|leaf| inside.iter().all(|own| own.name != leaf.name));
        Scope {
            outside: outside.map(|leaf| leaf.name.clone()).collect(),
            depth: self.schedule.depth(ends[0]),
        }
    }

    fn snapshot(&self) -> Plan {
        Plan { schedule: self.schedule.clone(), steps: self.steps.clone() }
    }

    fn restore(&mut self, plan: &Plan) {
        Plan { schedule: self.schedule, steps: self.steps } = plan.clone();
    }

    fn check(&mut self, scope: &Scope) -> Outcome {
        let question = (self.steps.clone(), scope.outside.clone());
        if question != self.progress.checked {
            require(self.has_modest_scratch(), Declined::Scratch)?;
            let inside = leaves(&self.schedule.body).into_iter().filter(|leaf| scope.holds(leaf));
            let statements = inside.map(|leaf| leaf.statement).collect_vec();
            check(&self.schedule, Some(&statements), self.nest, self.analysis, self.solver)?;
            self.progress.checked = question;
        }
        Ok(())
    }

    /// No temporary is expanded to more dimensions than the program's own arrays have.
    fn has_modest_scratch(&self) -> bool {
        let statements = &self.analysis.statements;
        let accesses = statements.values().flat_map(|statement| statement.assign.accesses());
        let in_memory = accesses.filter(|access| self.nest.arrays[access.array].is_memory());
        let rank = in_memory.map(|access| access.subscripts.len()).max().unwrap_or(0);
        let mut storages =
            self.nest.arrays.ids().filter_map(|array| storage(&self.schedule, self.nest, statements, array));
        storages.all(|storage| storage.cells.iter().filter(|cell| **cell == Cell::Whole).count() <= rank)
    }
}
