//! The program's memory that the loop uses, and what C guarantees about its aliases.

use std::collections::BTreeSet;

use ir::{
    Access, Addressing, ArrayId, ArrayKind, BinaryOp, Expr, ExprKind, Loop, Nest, Node, Origin, Type,
    VarKind, walk,
};
use itertools::Itertools;

use crate::lanes::Lanes;
use crate::sharing::{Sharing, Sharings};
use crate::summary::Summary;

#[derive(Debug, Clone, PartialEq)]
pub enum Memory {
    Array(ArrayId),
    /// A variable or member that a pointer could reach.
    Variable(Origin, Type),
    /// The calling thread's.
    Errno,
}

#[derive(Clone)]
pub struct Storage {
    pub memory: Memory,
    /// None if it is only read.
    pub sharing: Option<Sharing>,
    origin: Option<Origin>,
    ty: Type,
    /// Whether it is an object of its own, and so overlaps no other such.
    is_declared: bool,
    /// Whether it is reached through a parameter that is never reassigned, and whether that is `restrict`.
    is_parameter: bool,
    is_exclusive: bool,
}

impl Storage {
    pub fn all(nest: &Nest, summary: &Summary, sharings: &Sharings, sets_errno: bool) -> Vec<Self> {
        let variable = |origin: &Origin, ty, sharing| Self {
            memory: Memory::Variable(origin.clone(), ty),
            sharing,
            origin: Some(origin.clone()),
            ty,
            is_declared: !origin.place.is_behind_pointer(),
            is_parameter: false,
            is_exclusive: false,
        };
        let mut all =
            nest.base_pointers.iter().map(|origin| variable(origin, Type::LONG, None)).collect_vec();
        for var in nest.vars.values() {
            if let VarKind::Input(origin) = &var.kind {
                all.push(variable(origin, var.ty, None));
            }
        }
        for id in summary.uses.iter().map(|own| own.array).unique() {
            let (array, sharing) = (&nest.arrays[id], sharings.get(&id).copied());
            let Some(origin) = array.origin() else { continue };
            let (own, is_direct) =
                (variable(origin, array.element, sharing), array.addressing == Addressing::Direct);
            let (is_declared, is_parameter, is_exclusive) = match array.kind {
                ArrayKind::Object { .. } => (is_direct, false, false),
                ArrayKind::Pointer { parameter, exclusive, .. } => {
                    all.push(variable(origin, Type::LONG, None));
                    (false, parameter && is_direct, exclusive && is_direct)
                }
                _ => {
                    all.push(own);
                    continue;
                }
            };
            all.push(Self { memory: Memory::Array(id), is_declared, is_parameter, is_exclusive, ..own });
        }
        all.retain(|own| !matches!(&own.memory, Memory::Variable(origin, _) if !origin.addressable));
        let errno = Self {
            memory: Memory::Errno,
            sharing: Some(Sharing::Ordered),
            origin: None,
            ty: Type::INT,
            is_declared: true,
            is_parameter: false,
            is_exclusive: false,
        };
        let key =
            |own: &Self| (own.array(), own.origin.clone().map(|origin| origin.place), own.sharing.is_some());
        all.into_iter().chain(sets_errno.then_some(errno)).unique_by(key).collect()
    }

    pub fn array(&self) -> Option<ArrayId> {
        if let Memory::Array(id) = self.memory { Some(id) } else { None }
    }

    /// Whether both are members of one array of structs, whose ranges overlap though their bytes do not.
    pub fn is_sibling(&self, other: &Self) -> bool {
        self.origin.as_ref().map(|own| &own.place) == other.origin.as_ref().map(|own| &own.place)
            && self.array().is_some() == other.array().is_some()
    }

    /// Whether the two must be shown to be apart.
    pub fn may_clash(&self, other: &Self) -> bool {
        let misses_errno = |own: &Self, other: &Self| {
            own.memory == Memory::Errno && (other.ty.is_float() || other.ty.bytes > 4)
        };
        (self.sharing.is_some() || other.sharing.is_some())
            && !(self.is_declared && other.is_declared || self.is_sibling(other))
            && !(misses_errno(self, other) || misses_errno(other, self))
    }

    /// The same, if `restrict` is taken at its word.
    pub fn may_clash_in_c(&self, other: &Self) -> bool {
        let excludes =
            |own: &Self, other: &Self| own.is_exclusive && (other.is_declared || other.is_parameter);
        self.may_clash(other) && !excludes(self, other) && !excludes(other, self)
    }

    /// Whether a valid program could read through one what it has stored through the other.
    pub fn has_like_type(&self, other: &Self) -> bool {
        let kind = |own: &Self| (own.ty.is_float(), own.ty.bytes);
        kind(self) == kind(other) || self.ty.bytes == 1 || other.ty.bytes == 1
    }
}

/// An overlap that shows only afterwards lets a thread read stale values. Tells whether those could lead it to a wild
/// address, a division by zero or an endless loop.
pub fn could_mislead(
    outer: &Loop,
    nest: &Nest,
    summary: &Summary,
    storages: &[Storage],
    tracked: &[ArrayId],
) -> bool {
    let mut stale = stale(storages, tracked);
    let reads = |expr: &Expr, stale: &BTreeSet<ArrayId>| expr.loads().any(|load| stale.contains(&load.array));
    let mut known = 0;
    while std::mem::replace(&mut known, stale.len()) < stale.len() {
        for assign in walk(&outer.body).filter_map(Node::as_assign) {
            stale.extend(reads(&assign.value, &stale).then_some(assign.target.array));
        }
    }
    // The address of an ordered element is checked before it is used.
    let is_used_at_once = |access: &&Access| {
        let storage = storages.iter().find(|own| own.array() == Some(access.array));
        storage.is_none_or(|own| own.sharing != Some(Sharing::Ordered))
            || nest.arrays[access.array].addressing != Addressing::Direct
    };
    let nodes = || walk(&outer.body);
    let subscripts =
        nodes().flat_map(Node::accesses).filter(is_used_at_once).flat_map(|access| &access.subscripts);
    let divisors = nodes().flat_map(Node::inputs).flat_map(Expr::parts).filter_map(|part| match &part.kind {
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, sides) if !part.ty.is_float() => {
            Some(&sides[1])
        }
        _ => None,
    });
    // It does no harm to go on to a bound, in a loop that only computes.
    let is_harmless = |header: &Loop| {
        let is_bounded = summary.loops.iter().any(|own| {
            own.counter == header.counter
                && own.trips.as_ref().is_some_and(|trips| summary.is_alike(&trips.most))
        });
        let loads = walk(&header.body).flat_map(Node::accesses).chain(header.condition.loads());
        is_bounded && loads.map(|access| &access.subscripts).all(Vec::is_empty)
    };
    let tests = nodes().filter_map(Node::as_loop).filter(|header| !is_harmless(header)).flat_map(|header| {
        let leaves = ir::jumps_out(&header.body);
        let exits =
            walk(&header.body).filter(move |node| leaves && ir::jumps_out(std::slice::from_ref(node)));
        exits.flat_map(Node::inputs).chain([&header.condition])
    });
    subscripts.chain(divisors).chain(tests).any(|value| reads(value, &stale))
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

/// Pairs of a divided array of reals and one like it that is only read, which no innermost loop and no loop in lanes has
/// both of. An iteration may then use the same elements through both, at no cost to the host's code.
pub fn may_coincide(nest: &Nest, sharings: &Sharings, chunk: &Node, lanes: &[Lanes]) -> Vec<[ArrayId; 2]> {
    let used =
        |block: &[Node]| walk(block).flat_map(Node::accesses).map(|own| own.array).collect::<BTreeSet<_>>();
    let (whole, is_in_lanes) =
        (std::slice::from_ref(chunk), |header: &Loop| lanes.iter().any(|own| own.of == header.counter));
    let loops =
        walk(whole).filter_map(Node::as_loop).filter(|header| header.is_innermost() || is_in_lanes(header));
    let together = loops.map(|header| used(&header.body)).collect_vec();
    let is_plain = |&id: &ArrayId| {
        let array = &nest.arrays[id];
        matches!(array.kind, ArrayKind::Pointer { exclusive: false, .. })
            && array.addressing == Addressing::Direct
            && array.element.is_float()
    };
    let (stored, read): (Vec<_>, Vec<_>) =
        used(whole).into_iter().filter(is_plain).partition(|id| sharings.contains_key(id));
    let fit = |&[own, other]: &[ArrayId; 2]| {
        let [first, second] = [own, other].map(|id| (nest.arrays[id].element, &nest.arrays[id].extents));
        sharings[&own] == Sharing::Divided
            && first == second
            && !together.iter().any(|all| all.contains(&own) && all.contains(&other))
    };
    stored.into_iter().cartesian_product(read).map(<[_; 2]>::from).filter(fit).collect()
}
