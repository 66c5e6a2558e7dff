//! The one vocabulary in which a plan is given, applied and printed.

use std::fmt;

use itertools::Itertools;

use super::{LoopId, Schedule, affine, annotate, distribute, fuse, interchange, pack, skew, split, tile};
use crate::ir::{Affine, Arena, Nest, Statement, VarId};
use crate::isl;
use crate::polyhedra::Solver;

/// `j`, or `j@S2` for the loop of that name around a statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopName {
    pub name: String,
    pub around: Option<String>,
}

/// An affine expression whose variable number `n` stands for `names[n]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sum {
    pub value: Affine,
    pub names: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Interchange(LoopName, LoopName),
    Skew {
        inner: LoopName,
        outer: LoopName,
        factor: i64,
    },
    Reverse(LoopName),
    Strip(LoopName, i64),
    Tile(Vec<(LoopName, i64)>),
    /// One copy of the loop for each group of statements, or without groups for each part of its body.
    Distribute(LoopName, Vec<Vec<String>>),
    Fuse(LoopName, LoopName),
    /// Runs a statement so many iterations later.
    Shift {
        statement: String,
        along: LoopName,
        by: i64,
    },
    /// Splits off the first iterations, or for a negative count the last.
    Peel(LoopName, i64),
    /// Splits a loop before the value that a sum of outer loops and sizes gives.
    Split(LoopName, Sum),
    /// Replaces a loop and all inside it by perfectly nested `loops`, with their values for each statement.
    Affine {
        replaces: LoopName,
        loops: Vec<String>,
        statements: Vec<(String, Vec<Sum>)>,
    },
    Jam(LoopName, usize),
    Unroll(LoopName, usize),
    /// Passes in lanes over the iterations in which no branch would be taken.
    Skim(LoopName),
    /// Deals a loop over blocks out to threads, in stretches of up to so many. The new loop goes around the second.
    Share {
        blocks: LoopName,
        around: LoopName,
        longest: i64,
    },
    Parallel(LoopName),
    /// Deals a loop out to threads, each of which follows the one before it through the last loop inside.
    Pipeline(LoopName),
    Vectorize(LoopName, usize),
    Pack {
        array: String,
        inside: LoopName,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    #[error("there is no `{0}` here")]
    Unknown(String),
    #[error("`{0}` names more than one loop")]
    Ambiguous(String),
    #[error("{0}")]
    Misplaced(&'static str),
    #[error(transparent)]
    Solver(#[from] isl::Error),
}

/// What a step may consult.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub nest: &'a Nest,
    pub statements: &'a Arena<Statement>,
    pub solver: &'a Solver,
}

pub(super) type Result<T = ()> = std::result::Result<T, StepError>;

pub(super) fn require(holds: bool, otherwise: &'static str) -> Result {
    if holds { Ok(()) } else { Err(StepError::Misplaced(otherwise)) }
}

impl Schedule {
    pub fn apply(&mut self, step: &Step, context: Context) -> Result {
        let before = self.clone();
        let find = |name| before.find(name);
        match step {
            Step::Interchange(a, b) => interchange::interchange(self, find(a)?, find(b)?),
            Step::Skew { inner, outer, factor } => skew::skew(self, find(inner)?, find(outer)?, *factor),
            Step::Reverse(a) => skew::reverse(self, find(a)?),
            Step::Shift { statement, along, by } => skew::shift(self, statement, find(along)?, *by),
            Step::Strip(a, size) => tile::tile(self, &[(find(a)?, *size)]),
            Step::Tile(sizes) => tile::tile(
                self,
                &sizes.iter().map(|(a, size)| Ok((find(a)?, *size))).collect::<Result<Vec<_>>>()?,
            ),
            Step::Distribute(a, groups) => distribute::distribute(self, find(a)?, groups),
            Step::Fuse(a, b) => fuse::fuse(self, find(a)?, find(b)?),
            Step::Peel(a, count) => split::peel(self, find(a)?, *count, context),
            Step::Split(a, at) => split::split(self, find(a)?, at, context),
            Step::Affine { replaces, loops, statements } => {
                affine::reschedule(self, find(replaces)?, loops, statements, context)
            }
            Step::Jam(a, count) => annotate::jam(self, find(a)?, *count),
            Step::Unroll(a, count) => annotate::unroll(self, find(a)?, *count),
            Step::Share { blocks, around, longest } => {
                tile::share(self, find(blocks)?, find(around)?, *longest)
            }
            Step::Skim(a) => annotate::skim(self, find(a)?),
            Step::Pipeline(a) => annotate::pipeline(self, find(a)?),
            Step::Parallel(a) => annotate::parallel(self, find(a)?),
            Step::Vectorize(a, count) => annotate::vectorize(self, find(a)?, *count),
            Step::Pack { array, inside } => pack::pack(self, array, find(inside)?, context),
        }
    }

    pub fn find(&self, wanted: &LoopName) -> Result<LoopId> {
        let placed = self.placed_leaves();
        let paths =
            placed.iter().filter(|(_, leaf)| wanted.around.as_ref().is_none_or(|name| *name == leaf.name));
        let named = paths.flat_map(|(path, _)| path).filter(|&&id| self.headers[id].name == wanted.name);
        match named.unique().collect_vec()[..] {
            [] => Err(StepError::Unknown(wanted.to_string())),
            [&only] => Ok(only),
            _ => Err(StepError::Ambiguous(wanted.to_string())),
        }
    }

    /// The shortest name that [`Self::find`] takes to mean this loop.
    pub fn name_of(&self, id: LoopId) -> LoopName {
        let plain = LoopName { name: self.headers[id].name.clone(), around: None };
        match self.find(&plain) {
            Ok(_) => plain,
            Err(_) => LoopName { around: Some(super::leaves(self.inside(id))[0].name.clone()), ..plain },
        }
    }
}

impl Sum {
    /// `value`, with each of its variables replaced by a name.
    pub fn new(value: &Affine, name: &dyn Fn(VarId) -> String) -> Self {
        let vars = Vec::from_iter(value.vars());
        let value = value
            .substitute(&|var| vars.iter().position(|&own| own == var).map(|index| VarId::new(index).into()));
        Self { value, names: vars.into_iter().map(name).collect() }
    }

    /// The value, given the `meaning` of the names that are not sizes.
    pub(super) fn resolve(&self, nest: &Nest, meaning: &dyn Fn(&str) -> Option<Affine>) -> Result<Affine> {
        let size = |name: &str| {
            nest.vars
                .iter()
                .find(|(id, var)| var.name == name && !nest.is_counter(*id))
                .map(|(id, _)| id.into())
        };
        let known = self
            .names
            .iter()
            .map(|name| meaning(name).or_else(|| size(name)).ok_or_else(|| StepError::Unknown(name.clone())));
        let known: Vec<_> = known.try_collect()?;
        Ok(self.value.substitute(&|var| known.get(var.index()).cloned()))
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value.show(&|var| self.names[var.index()].clone()))
    }
}

impl fmt::Display for LoopName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.around.iter().try_for_each(|statement| write!(f, "@{statement}"))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interchange(a, b) => write!(f, "interchange({a}, {b})"),
            Self::Skew { inner, outer, factor } => write!(f, "skew({inner}, {outer}, {factor})"),
            Self::Reverse(a) => write!(f, "reverse({a})"),
            Self::Strip(a, size) => write!(f, "strip({a}, {size})"),
            Self::Tile(sizes) => {
                write!(f, "tile({})", sizes.iter().map(|(a, size)| format!("{a}:{size}")).join(", "))
            }
            Self::Distribute(a, groups) if groups.is_empty() => write!(f, "distribute({a})"),
            Self::Distribute(a, groups) => {
                write!(f, "distribute({a}: {})", groups.iter().map(|group| group.join(" ")).join(" | "))
            }
            Self::Fuse(a, b) => write!(f, "fuse({a}, {b})"),
            Self::Shift { statement, along, by } => write!(f, "shift({statement}, {along}, {by})"),
            Self::Peel(a, count) => write!(f, "peel({a}, {count})"),
            Self::Split(a, at) => write!(f, "split({a}, {at})"),
            Self::Affine { replaces, loops, statements } => {
                let mut rows =
                    statements.iter().map(|(name, rows)| format!("{name} = [{}]", rows.iter().join(", ")));
                write!(f, "affine({replaces} -> [{}]: {})", loops.join(", "), rows.join("; "))
            }
            Self::Jam(a, count) => write!(f, "jam({a}, {count})"),
            Self::Unroll(a, count) => write!(f, "unroll({a}, {count})"),
            Self::Share { blocks, around, longest } => write!(f, "share({blocks}, {around}, {longest})"),
            Self::Skim(a) => write!(f, "skim({a})"),
            Self::Pipeline(a) => write!(f, "pipeline({a})"),
            Self::Parallel(a) => write!(f, "parallel({a})"),
            Self::Vectorize(a, 1) => write!(f, "vectorize({a})"),
            Self::Vectorize(a, count) => write!(f, "vectorize({a}, {count})"),
            Self::Pack { array, inside } => write!(f, "pack({array}, {inside})"),
        }
    }
}
