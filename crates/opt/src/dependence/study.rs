//! The dependences of a nest as the user wrote it, which the optimizer's own may differ from.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use ir::{Condition, Loop, Nest, Node, Position, Reason, Refusal, Sketch, StatementId, VarId, walk};
use itertools::Itertools;

use super::{Analysis, Finding, Witness, analyze, common_times, finding, reduction};
use crate::normalize::{AsWritten, as_written};
use crate::polyhedra::{Budget, Solver, primed, priming};

pub struct Study {
    pub written: AsWritten,
    pub analysis: Analysis,
    pub findings: Vec<Finding>,
    pub(super) solver: Solver,
    witnesses: RefCell<HashMap<Rc<Condition>, Option<Witness>>>,
}

impl Study {
    /// `at` is the place of the outermost loop.
    pub fn new(sketch: Sketch, at: Position, budget: Budget) -> Result<Self, Refusal> {
        let solver = Solver::with(budget);
        let written = as_written(sketch, at, &solver)?;
        let examine = || -> isl::Result<_> {
            solver.renew();
            let analysis = analyze(&written.nest, &solver)?;
            solver.renew();
            let findings = finding::find(&written.nest, &analysis, &solver)?;
            Ok((analysis, findings))
        };
        let (analysis, findings) = examine().map_err(|error| Reason::Solver(error.to_string()).at(at))?;
        Ok(Self { written, analysis, findings, solver, witnesses: RefCell::default() })
    }

    pub fn budget(&self) -> Budget {
        self.solver.budget()
    }

    pub fn nest(&self) -> &Nest {
        &self.written.nest
    }

    /// None if a jump or an inlined call made several copies of the loop.
    pub fn loop_at(&self, at: Position) -> Option<&Loop> {
        self.nest().loops().filter(|header| header.at == at).exactly_one().ok()
    }

    /// Whether an inner loop is here just as it was written, with all the loops around it.
    pub fn is_exact_about(&self, at: Position) -> bool {
        let holds =
            |outer: &&Loop| walk(&outer.body).any(|node| matches!(node, Node::Loop(inner) if inner.at == at));
        let mut around = self.nest().loops().filter(|header| header.at == at || holds(header));
        self.written.obstacles.is_empty() && around.all(|header| header.data_bounds.is_none())
    }

    pub fn statements_in(&self, counter: VarId) -> impl Iterator<Item = StatementId> {
        self.analysis.statements.ids_where(move |stmt| stmt.counters().contains(&counter))
    }

    pub fn carried_by(&self, counter: VarId) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.is_carried_by(counter))
    }

    /// None unless the dependence is proved. All witnesses for one loop share the budget that [`Self::judge`] begins.
    pub fn witness(&self, finding: &Finding) -> Option<Witness> {
        let ends = Some(&finding.dependence).filter(|dependence| dependence.is_proved())?;
        let find = || self.least_pair(&finding.condition, [ends.source.statement, ends.sink.statement]);
        self.witnesses.borrow_mut().entry(finding.condition.clone()).or_insert_with(find).clone()
    }

    /// Whether the ends may lie fewer than so many iterations apart, in the loop that carries it.
    pub fn may_be_nearer(&self, finding: &Finding, iterations: i64) -> bool {
        let header = &self.analysis.statements[finding.dependence.source.statement].loops[finding.level];
        let distance = header.time().substitute(&priming(&[header.counter])) - header.time();
        // { (s, t) in the finding : time(t) - time(s) < iterations * |step| }
        let is_near =
            (*finding.condition).clone() & Condition::less(distance, iterations * header.step.abs());
        self.solver.is_satisfiable(&is_near).unwrap_or(false)
    }

    /// Whether the ends meet only for particular values of sizes in their subscripts, as `a[i + k]` and `a[i]` do.
    pub fn is_coincidence(&self, finding: &Finding) -> bool {
        let (ends, statements) =
            ([&finding.dependence.source, &finding.dependence.sink], &self.analysis.statements);
        let [source, sink] = ends.map(|end| end.reference.access.indices().unwrap_or_default());
        let distances = source.into_iter().zip(sink).flat_map(|(own, other)| (own - other).vars());
        let sizes = distances.filter(|&var| !self.nest().is_counter(var)).collect_vec();
        let [early, late] = ends.map(|end| statements[end.statement].counters());
        let times = common_times(&statements[ends[0].statement], &statements[ends[1].statement]);
        let both_run = Condition::all([
            ends[0].reference.domain.clone(),
            ends[1].reference.domain.substitute(&priming(&late)),
            Condition::precedes_at(&times.0, &times.1, finding.level),
            self.premises(),
        ]);
        let counters = early.into_iter().chain(late.into_iter().map(primed)).collect_vec();
        !sizes.is_empty()
            && !self
                .solver
                .holds_for_large_sizes(&counters, &sizes, &both_run, &finding.condition)
                .unwrap_or(false)
    }

    /// Two iterations of a loop that both run the statement.
    pub fn repetition(&self, id: StatementId, counter: VarId) -> Option<Witness> {
        let statement = Some(&self.analysis.statements[id]).filter(|stmt| !stmt.has_data_bounds())?;
        let counters = statement.counters();
        let (prime, level) = (priming(&counters), counters.iter().position(|&own| own == counter)?);
        let (early, late) = common_times(statement, statement);
        let apart = Condition::precedes_at(&early, &late, level);
        self.least_pair(&(statement.domain.clone() & statement.domain.substitute(&prime) & apart), [id, id])
    }

    /// What is assumed of the sizes whatever the loops do, such as that a step is 1.
    pub fn premises(&self) -> Condition {
        let nest = self.nest();
        let general = nest.assumptions.iter().filter(|assumption| assumption.within == Condition::TRUE);
        let holds = general.map(|assumption| assumption.holds.clone());
        Condition::all(holds.filter(|holds| nest.counters_in(holds).is_empty()))
    }

    fn least_pair(&self, condition: &Condition, ends: [StatementId; 2]) -> Option<Witness> {
        let [source, sink] = ends.map(|id| self.analysis.statements[id].counters());
        Witness::in_nest(self.nest(), &(condition.clone() & self.premises()), &source, &sink, &self.solver)
    }

    /// The statements whose order matters only as long as floating-point sums must keep theirs.
    pub fn needs_reassociation(&self) -> BTreeSet<StatementId> {
        let statements = &self.analysis.statements;
        let [strict, relaxed] = [false, true].map(|reassociate| {
            let mut nest = self.nest().clone();
            nest.semantics.reassociate = reassociate;
            let reducible =
                reduction::find(&nest, statements).into_iter().flat_map(|reducible| reducible.statements);
            reducible.chain(reduction::running_sums(&nest, statements)).collect::<BTreeSet<_>>()
        });
        &relaxed - &strict
    }
}
