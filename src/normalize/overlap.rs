//! Finds the regions of memory that must not overlap, since analysis takes each array to be apart.

use itertools::Itertools;

use crate::ir::{ArrayId, ArrayKind, Condition, Nest, Position, Reason, Reference, Refusal, Type, VarKind};
use crate::isl::{self, Set};
use crate::polyhedra::{Range, Solver, axes};

/// Memory that the nest relies on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Region {
    Elements(Footprint),
    /// A variable, by its text, that a pointer could reach.
    Variable {
        text: String,
        bytes: i64,
    },
}

impl Region {
    pub fn name<'a>(&'a self, nest: &'a Nest) -> &'a str {
        match self {
            Self::Elements(footprint) => &nest.arrays[footprint.array].name,
            Self::Variable { text, .. } => text,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Footprint {
    pub array: ArrayId,
    /// The values of the first subscript.
    pub rows: Range,
}

/// A region, with what C itself promises of it.
struct Claim {
    name: String,
    region: Option<Region>,
    written: bool,
    /// It is a declared object, or else reached through a parameter that is never reassigned.
    declared: bool,
    parameter: bool,
    exclusive: bool,
    at: Position,
}

pub fn disjoint_regions(
    nest: &Nest,
    references: &[Reference],
    solver: &Solver,
    known: &Set,
) -> isl::Result<Result<Vec<(Region, Region)>, Refusal>> {
    let mut claims = Vec::new();
    let variable = |text: &String, ty: Type, written| Claim {
        name: text.clone(),
        region: Some(Region::Variable { text: text.clone(), bytes: ty.bytes.into() }),
        written,
        declared: true,
        parameter: false,
        exclusive: false,
        at: Position::default(),
    };
    for var in nest.vars.values() {
        if let VarKind::Input(origin) = &var.kind
            && origin.addressable
        {
            claims.push(variable(&origin.text, var.ty, false));
        }
    }
    for (id, array) in nest.arrays.iter() {
        let (declared, parameter, exclusive) = match &array.kind {
            ArrayKind::Object(_) => (true, false, false),
            ArrayKind::Pointer { origin, parameter, exclusive } => {
                claims.extend(origin.addressable.then(|| variable(&origin.text, Type::LONG, false)));
                (false, *parameter, *exclusive)
            }
            ArrayKind::Scalar { origin, .. } if origin.addressable => {
                claims.push(variable(&origin.text, array.element, true));
                continue;
            }
            ArrayKind::Scalar { .. } | ArrayKind::Private { .. } => continue,
        };
        let own: Vec<_> = references.iter().filter(|reference| reference.access.array == id).collect();
        let Some(first) = own.first() else { continue };
        let unbounded = own.iter().find(|reference| reference.access.subscripts[0].as_index().is_none());
        let region = match unbounded {
            Some(_) => None,
            None => match rows_touched(nest, &own, solver, known)? {
                Some(rows) => Some(Region::Elements(Footprint { array: id, rows })),
                None => continue,
            },
        };
        let (written, at) =
            (own.iter().any(|reference| reference.writes), unbounded.unwrap_or(first).access.at);
        claims.push(Claim { name: array.name.clone(), region, written, declared, parameter, exclusive, at });
    }

    let mut pairs = Vec::new();
    for [a, b] in claims.iter().array_combinations() {
        if !(a.written || b.written) || a.declared && b.declared {
            continue;
        }
        let excludes = |a: &Claim, b: &Claim| a.exclusive && (b.declared || b.parameter);
        match (&a.region, &b.region) {
            // Checked even under `restrict`, which programs often claim untruly and get away with.
            (Some(first), Some(second)) => pairs.push((first.clone(), second.clone())),
            _ if excludes(a, b) || excludes(b, a) => {}
            _ => {
                let (open, other) = if a.region.is_none() { (a, b) } else { (b, a) };
                return Ok(Err(Reason::UnboundedOverlap(open.name.clone(), other.name.clone()).at(open.at)));
            }
        }
    }
    Ok(Ok(pairs))
}

fn rows_touched(
    nest: &Nest,
    references: &[&Reference],
    solver: &Solver,
    known: &Set,
) -> isl::Result<Option<Range>> {
    let row = axes(1);
    let mut rows = solver.set(&row, &Condition::FALSE)?;
    let firsts = references.iter().filter_map(|it| Some((it.access.subscripts[0].as_index()?, &it.domain)));
    for (index, domain) in firsts.unique() {
        let touched = domain.clone() & Condition::equal(row[0], index);
        rows = rows.union(&solver.projection(&row, &nest.counters_in(&touched), &touched)?)?;
    }
    solver.cover(&rows.coalesce()?, known)
}
