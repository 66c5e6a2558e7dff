//! The floating-point operations of a nest as it was written and the bytes that it touches, at given sizes.
//!
//! Counts are exact. Where data decides, they are the least and the most that any data could give.

mod bytes;
mod flops;

use std::collections::{BTreeMap, BTreeSet};

use ir::{
    Addressing, Affine, Array, ArrayKind, Condition, Expr, ExprKind, Nest, Node, Origin, Position, Reason,
    Refusal, SIZE_BITS, Sketch, Statement, VarId, VarKind, change_inputs, walk,
};
use itertools::Itertools;
use machine::roofline::{Counts, Doubt};

use crate::normalize::{as_written, obstacles};
use crate::polyhedra::{Solver, count_points};

/// Values of sizes, by the names of their places.
pub type Sizes = BTreeMap<String, i64>;

/// Why a nest has no counts.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Uncounted {
    #[error("it needs {}", .0.iter().map(|name| format!("--param {name}=N")).join(" "))]
    Missing(Vec<String>),
    #[error("it calls `{0}`, whose work is not known")]
    Call(String),
    #[error("{}", Doubt::Bounds)]
    Data,
    #[error("its sizes are too large")]
    TooLarge,
    #[error("{0}")]
    Refused(Reason),
    #[error(transparent)]
    Solver(#[from] isl::Error),
}

type Result<T> = std::result::Result<T, Uncounted>;

/// A nest that is ready to be counted once its sizes are given.
pub struct Countable {
    sketch: Sketch,
    at: Position,
    /// The nest for all sizes. None if it is affine only once they are constants, as with `i += block`.
    general: Option<Nest>,
    /// The sizes that the counts may depend on.
    pub sizes: Vec<Origin>,
}

impl Countable {
    /// `at` is the place of the outermost loop.
    pub fn new(sketch: Sketch, at: Position) -> Result<Self> {
        obstacles(&sketch.nest).into_iter().next().map_or(Ok(()), Err)?;
        let general = affine(sketch.clone(), at).ok().filter(is_general);
        let sizes = match &general {
            Some(nest) => {
                let is_recovered = |array: &&Array| matches!(array.addressing, Addressing::Recovered { .. });
                let rows = nest.arrays.values().filter(is_recovered).flat_map(|array| &array.extents);
                inputs(nest, deciding_vars(nest).into_iter().chain(rows.flat_map(Affine::vars)))
            }
            None => inputs(&sketch.nest, index_vars(&sketch.nest)),
        };
        let sizes = sizes.into_iter().filter(|size| is_named_in(&sketch.nest, size)).cloned().collect();
        Ok(Self { sketch, at, general, sizes })
    }

    pub fn count(&self, sizes: &Sizes) -> Result<Counts> {
        let mut given = self.sizes.iter().filter_map(|size| sizes.get(&size.to_string()));
        if given.any(|value| value.unsigned_abs() > 1 << SIZE_BITS) {
            return Err(Uncounted::TooLarge);
        }
        let nest = match &self.general {
            Some(nest) => nest,
            None => {
                require(self.sizes.iter().collect(), sizes)?;
                &affine(self.specialized(sizes), self.at)?
            }
        };
        let needed = inputs(nest, deciding_vars(nest));
        if !needed.iter().all(|size| is_named_in(&self.sketch.nest, size)) {
            return Err(Uncounted::Data);
        }
        require(needed, sizes)?;
        let mut tally = Counter { nest, sizes, solver: Solver::new(), doubts: BTreeSet::new() };
        let (irregular, statements): (Vec<_>, Vec<_>) =
            nest.statements().values().cloned().partition(Statement::has_data_bounds);
        let (mut flops, is_single) = (tally.flops(&statements)?, flops::are_single(nest));
        let (mut bytes, footprint) = tally.bytes(&statements)?;
        if !irregular.is_empty() {
            flops.most = flops.most.filter(|_| !irregular.iter().any(flops::has_any));
            bytes.most = None;
            tally.doubts.insert(Doubt::Bounds);
        }
        Ok(Counts { flops, bytes, footprint, is_single, doubt: tally.doubts.pop_first() })
    }

    fn specialized(&self, sizes: &Sizes) -> Sketch {
        let mut sketch = self.sketch.clone();
        let constant = |part: &Expr| match part.kind {
            ExprKind::Var(var) if part.ty.is_index() => {
                Some(Expr::integer(value_of(&self.sketch.nest, var, sizes)?.into(), part.ty))
            }
            _ => Some(part.clone().folded()),
        };
        change_inputs(&mut sketch.nest.body, |input| input.replace(&constant));
        sketch
    }
}

impl From<Refusal> for Uncounted {
    fn from(refusal: Refusal) -> Self {
        match refusal.reason {
            Reason::Call(name) => Self::Call(name),
            reason => Self::Refused(reason),
        }
    }
}

/// One nest at one choice of sizes.
struct Counter<'a> {
    nest: &'a Nest,
    sizes: &'a Sizes,
    solver: Solver,
    doubts: BTreeSet<Doubt>,
}

impl Counter<'_> {
    /// A substitution of the sizes. One that changes no count need not be given.
    fn constant(&self, var: VarId) -> Option<Affine> {
        (!self.nest.is_counter(var)).then(|| value_of(self.nest, var, self.sizes).unwrap_or(0).into())
    }

    /// In how many iterations around the statement the condition holds.
    fn iterations(&self, statement: &Statement, condition: &Condition) -> isl::Result<u128> {
        self.solver.renew();
        count_points(
            &self.solver.set(&statement.counters(), &condition.substitute(&|var| self.constant(var)))?,
        )
    }
}

fn affine(sketch: Sketch, at: Position) -> Result<Nest> {
    let written = as_written(sketch, at, &Solver::new())?;
    written.obstacles.first().cloned().map_or(Ok(written.nest), |obstacle| Err(obstacle.into()))
}

/// Whether no step was assumed to be 1, and only data keeps any bound or subscript from being affine.
fn is_general(nest: &Nest) -> bool {
    let reads_data = |value: &Expr| value.loads().any(|load| nest.arrays[load.array].is_memory());
    let mut subscripts = walk(&nest.body).flat_map(Node::accesses).flat_map(|access| &access.subscripts);
    !nest.assumptions.iter().any(|assumption| matches!(assumption.holds, Condition::Zero(_)))
        && nest
            .loops()
            .filter_map(|header| header.data_bounds.as_ref())
            .all(|ends| ends.iter().any(reads_data))
        && subscripts.all(|index| index.as_index().is_some() || index.loads().next().is_some())
}

/// The variables that decide what runs, or how far apart two references to an array lie.
fn deciding_vars(nest: &Nest) -> BTreeSet<VarId> {
    let statements = nest.statements();
    let regular = statements.values().filter(|statement| !statement.has_data_bounds());
    let references = regular.clone().flat_map(Statement::references).collect_vec();
    let conditions = regular
        .flat_map(flops::conditions)
        .chain(references.iter().map(|reference| reference.domain.clone()));
    let mut vars: BTreeSet<_> = conditions.flat_map(|condition| condition.vars()).collect();
    let accesses = references.iter().map(|reference| &reference.access);
    let in_memory = accesses.filter(|access| nest.arrays[access.array].is_memory());
    for all in
        in_memory.filter_map(|access| Some((access.array, access.indices()?))).into_group_map().values()
    {
        for (index, first) in all.iter().flat_map(|own| own.iter().zip(&all[0])) {
            let only_shifts =
                |&var: &VarId| index.slope(var).is_some() && index.slope(var) == first.slope(var);
            vars.extend((&index.vars() | &first.vars()).into_iter().filter(|var| !only_shifts(var)));
        }
    }
    vars
}

/// The variables that may end up in a subscript or a bound: all but those that only feed the values stored to memory.
fn index_vars(nest: &Nest) -> BTreeSet<VarId> {
    let may_index = |node: &Node| {
        node.as_assign()
            .is_none_or(|assign| assign.value.ty.is_index() && !nest.arrays[assign.target.array].is_memory())
    };
    let subscripts = walk(&nest.body).flat_map(Node::accesses).flat_map(|access| &access.subscripts);
    let inputs = walk(&nest.body).filter(|node| may_index(node)).flat_map(Node::inputs);
    inputs.chain(subscripts).flat_map(Expr::vars).collect()
}

/// The integers of the code around the nest that these variables come from.
fn inputs(nest: &Nest, vars: impl IntoIterator<Item = VarId>) -> Vec<&Origin> {
    let of_var = |var| match &nest.vars[var].kind {
        VarKind::Input(origin) if nest.vars[var].ty.is_index() => vec![origin],
        _ => inputs(nest, nest.needs(var)),
    };
    vars.into_iter().flat_map(of_var).unique_by(|origin| &origin.place).collect()
}

/// False for an element of an array that analysis took for a size.
fn is_named_in(nest: &Nest, size: &Origin) -> bool {
    let holds_it = |array: &Array| matches!(&array.kind, ArrayKind::Scalar { origin, .. } if origin == size);
    inputs(nest, nest.vars.ids()).contains(&size) || nest.arrays.values().any(holds_it)
}

fn require(needed: Vec<&Origin>, sizes: &Sizes) -> Result<()> {
    let missing = needed.iter().map(ToString::to_string).filter(|name| !sizes.contains_key(name));
    let missing = missing.collect_vec();
    if missing.is_empty() { Ok(()) } else { Err(Uncounted::Missing(missing)) }
}

/// None if it is a counter, or depends on data or on a size that is not given.
pub fn value_of(nest: &Nest, var: VarId, sizes: &Sizes) -> Option<i64> {
    nest.value_of(var, &|var| match &var.kind {
        VarKind::Input(origin) => sizes.get(&origin.to_string()).copied(),
        _ => None,
    })
}
