//! Dependence analysis in three tiers: the GCD test, the Banerjee test, then an exact test with isl.

mod cycles;
mod finding;
mod gcd_banerjee;
mod opaque;
mod promise;
mod reduction;
mod scatter;
mod study;
mod verdict;
mod witness;

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use ir::{
    Access, Addressing, Affine, Arena, ArrayId, Condition, Loop, Nest, Reference, Statement, StatementId,
    written,
};
use isl::Map;
use itertools::Itertools;

use crate::polyhedra::{Distances, Solver, Timing, primed, priming};
pub use finding::Finding;
pub use reduction::Reducible;
pub use study::Study;
pub use verdict::{Judgement, Verdict};
pub use witness::Witness;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Flow,
    Anti,
    Output,
}

#[derive(Debug, Clone)]
pub struct End {
    pub statement: StatementId,
    pub reference: Reference,
    /// Its subscripts as analysis compares them.
    cell: Access,
    /// Whether they are affine, and it runs throughout its domain.
    is_exact: bool,
    /// Whether it is in the program's own memory, rather than in a scalar or a private copy.
    pub in_memory: bool,
    /// What its one subscript cannot exceed, where that is not affine.
    greatest: Option<Affine>,
}

impl End {
    fn new(nest: &Nest, statement: StatementId, reference: Reference, has_data_bounds: bool) -> Self {
        let is_scatter = matches!(nest.arrays[reference.access.array].addressing, Addressing::Through(_));
        let cell = reference.access.lookup().filter(|_| is_scatter).unwrap_or(&reference.access).clone();
        let in_memory = nest.arrays[reference.access.array].is_memory();
        let greatest = nest.reach(&cell).map(|reach| reach.greatest.clone());
        let is_exact = cell.indices().is_some() && !has_data_bounds;
        Self { statement, reference, cell, is_exact, in_memory, greatest }
    }
}

/// The iterations of `sink` that touch what earlier iterations of `source` touched.
#[derive(Clone)]
pub struct Dependence {
    pub kind: Kind,
    pub source: End,
    pub sink: End,
    /// Over the source's counters and the primed counters of the sink.
    pub condition: Condition,
    pub pairs: Map,
}

/// Two references to one array that never meet.
#[derive(Debug, Clone)]
pub struct Independence {
    pub ends: [End; 2],
    pub proof: Proof,
}

#[derive(Debug, Clone)]
pub enum Proof {
    Gcd(gcd_banerjee::Gcd),
    Banerjee(gcd_banerjee::Banerjee),
    Exact,
}

type DistanceKey = ((StatementId, StatementId), [Timing; 2]);

pub struct Analysis {
    pub statements: Arena<Statement>,
    pub dependences: Vec<Dependence>,
    pub independences: Vec<Independence>,
    pub reducibles: Vec<Reducible>,
    /// The prefix sums, which lanes can compute together.
    pub running_sums: Vec<StatementId>,
    /// All the dependences from one statement to another that a schedule must keep, together.
    pub order: BTreeMap<(StatementId, StatementId), Map>,
    /// A cache of the relation for each condition, or None if that is empty. Many references share one.
    relations: HashMap<Condition, Option<Map>>,
    /// A cache, since the planner asks about the same loops again and again.
    distances: RefCell<HashMap<DistanceKey, Rc<Distances>>>,
}

pub fn analyze(nest: &Nest, solver: &Solver) -> isl::Result<Analysis> {
    let statements = nest.statements();
    let mut ends = Vec::new();
    for (id, statement) in statements.iter() {
        // The same element, read again, has the same dependences.
        let key = |own: &Reference| (own.access.clone(), own.writes, own.domain.clone());
        let distinct = statement.references().into_iter().unique_by(key);
        ends.extend(distinct.map(|reference| End::new(nest, id, reference, statement.has_data_bounds())));
    }
    let reducibles = reduction::find(nest, &statements);
    let mut analysis = Analysis {
        running_sums: reduction::running_sums(nest, &statements),
        statements,
        dependences: vec![],
        independences: vec![],
        reducibles,
        relations: HashMap::new(),
        distances: RefCell::default(),
        order: BTreeMap::new(),
    };
    for (index, first) in ends.iter().enumerate() {
        for (offset, second) in ends[index..].iter().enumerate() {
            let (a, b) = (&first.reference, &second.reference);
            if a.access.array != b.access.array || !(a.writes || b.writes) {
                continue;
            }
            let mut proof = analysis.quick_proof(first, second);
            if proof.is_none() {
                let forward = analysis.add_exact(first, second, nest, solver)?;
                let backward = offset > 0 && analysis.add_exact(second, first, nest, solver)?;
                proof = (!forward && !backward).then_some(Proof::Exact);
            }
            let ends = [first.clone(), second.clone()];
            analysis.independences.extend(proof.map(|proof| Independence { ends, proof }));
        }
    }
    for pairs in analysis.order.values_mut() {
        *pairs = pairs.coalesce()?;
    }
    Ok(analysis)
}

impl Analysis {
    /// Whether a schedule must keep the dependence, which it need not between the updates of an unordered reduction.
    pub fn orders(&self, dependence: &Dependence) -> bool {
        self.reducibles.iter().all(|reducible| reducible.is_ordered() || !reducible.covers(dependence))
    }

    /// Those of each reduction that may go in any order.
    pub fn unordered_cells(&self) -> impl Iterator<Item = &[Access]> {
        let unordered = self.reducibles.iter().filter(|reducible| !reducible.is_ordered());
        unordered.map(|reducible| &reducible.reduction.cells[..])
    }

    /// Tells whether there is a dependence in this direction.
    fn add_exact(&mut self, source: &End, sink: &End, nest: &Nest, solver: &Solver) -> isl::Result<bool> {
        let (from, to) = (&self.statements[source.statement], &self.statements[sink.statement]);
        let sink_counters = to.counters();
        let prime = priming(&sink_counters);
        let (subscripts, changing) =
            (source.cell.subscripts.iter().zip(&sink.cell.subscripts), written(&nest.body));
        let same_cell = subscripts.map(|(a, b)| opaque::may_be_equal([a, b], &prime, nest, &changing));
        let same_cell = Condition::all(same_cell);
        solver.allow_for(&same_cell);
        let (early, late) = common_times(from, to);
        let in_order = runs_before(&early, &late, source.statement < sink.statement);
        let both_run = source.reference.domain.clone() & sink.reference.domain.substitute(&prime);
        let reached = source.greatest.iter().zip(sink.cell.subscripts.iter().filter_map(ir::Expr::as_index));
        let within_reach =
            reached.map(|(greatest, index)| Condition::at_most(index.substitute(&prime), greatest));
        let may_meet = !promise::promised_apart(source, sink, &self.statements);
        // { s -> t : both run, cell(s) = cell(t), s runs before t, and no promise separates them }
        let condition = both_run & Condition::all(within_reach) & same_cell & in_order & may_meet;
        let sink_primed: Vec<_> = sink_counters.iter().copied().map(primed).collect();
        let pairs = match self.relations.entry(condition.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let pairs = solver.relation(&from.counters(), &sink_primed, &condition)?;
                place.insert((!pairs.is_empty()?).then_some(pairs))
            }
        };
        let Some(pairs) = pairs.clone() else { return Ok(false) };
        let kind = match (source.reference.writes, sink.reference.writes) {
            (true, true) => Kind::Output,
            (true, false) => Kind::Flow,
            (false, _) => Kind::Anti,
        };
        let dependence = Dependence { kind, source: source.clone(), sink: sink.clone(), condition, pairs };
        if self.orders(&dependence) {
            let key = dependence.statements();
            let known = self.order.get(&key);
            let all = known.map_or(Ok(dependence.pairs.clone()), |known| known.union(&dependence.pairs))?;
            self.order.insert(key, all);
        }
        self.dependences.push(dependence);
        Ok(true)
    }

    /// How far apart the dependences that must be kept from one statement to another lie, if there are any.
    pub fn distances(
        &self,
        statements: (StatementId, StatementId),
        ends: [Timing; 2],
        solver: &Solver,
    ) -> isl::Result<Option<Rc<Distances>>> {
        let Some(pairs) = self.order.get(&statements) else { return Ok(None) };
        Ok(Some(match self.distances.borrow_mut().entry((statements, ends.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(Rc::new(Distances::new(solver, pairs, ends)?)).clone(),
        }))
    }

    pub fn show(&self, nest: &Nest) -> String {
        let end =
            |end: &End| format!("S{} {}", end.statement.index() + 1, nest.show_access(&end.reference.access));
        let line =
            |own: &Dependence| format!("{}: {} -> {}\n", own.kind.name(), end(&own.source), end(&own.sink));
        self.dependences.iter().map(line).collect()
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Anti => "anti",
            Self::Output => "output",
        }
    }
}

impl Independence {
    /// Whether it only says that one statement has an element of its own in each iteration.
    pub fn is_plain(&self) -> bool {
        let [first, second] = &self.ends;
        first.statement == second.statement && first.reference.access == second.reference.access
    }
}

impl Dependence {
    pub fn array(&self) -> ArrayId {
        self.sink.reference.access.array
    }

    pub fn statements(&self) -> (StatementId, StatementId) {
        (self.source.statement, self.sink.statement)
    }

    /// Whether it exists whatever the data, rather than only perhaps.
    pub fn is_proved(&self) -> bool {
        self.source.is_exact && self.sink.is_exact
    }
}

/// The iteration vectors of the loops around both statements: that of the source, and the primed one of the sink.
pub fn common_times(source: &Statement, sink: &Statement) -> (Vec<Affine>, Vec<Affine>) {
    let early: Vec<_> = source.loops[..source.common_depth(sink)].iter().map(Loop::time).collect();
    let counters = sink.counters();
    let late = early.iter().map(|time| time.substitute(&priming(&counters))).collect();
    (early, late)
}

/// That one statement runs before another, given the iteration vectors of the loops around both.
pub fn runs_before(early: &[Affine], late: &[Affine], stands_first: bool) -> Condition {
    Condition::any([Condition::precedes(early, late), Condition::same(early, late) & stands_first.into()])
}
