//! Finds the regions of memory that must not overlap, since analysis takes each array to be apart.

use std::collections::BTreeSet;

use ir::{Addressing, ArrayId, ArrayKind, Errno, Nest, Origin, Place, Reason, Refusal, Type, VarId, VarKind};
use isl;
use itertools::Itertools;

use super::footprint::{self, Footprint, Use};
use crate::polyhedra::Solver;

/// Memory that the nest relies on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Region {
    Elements {
        array: ArrayId,
        footprint: Footprint,
        written: bool,
    },
    /// A variable or member that a pointer could reach.
    Variable {
        origin: Origin,
        bytes: i64,
        written: bool,
    },
    /// The calling thread's, where library calls may set it.
    Errno,
}

impl Region {
    pub fn name(&self, nest: &Nest) -> String {
        match self {
            Self::Elements { array, .. } => nest.arrays[*array].name.clone(),
            Self::Variable { origin, .. } => origin.to_string(),
            Self::Errno => "errno".into(),
        }
    }

    /// Equal for the same region, and cheaper to compare.
    pub fn key(&self) -> (Option<ArrayId>, Option<(Place, bool)>) {
        match self {
            Self::Elements { array, .. } => (Some(*array), None),
            Self::Variable { origin, written, .. } => (None, Some((origin.place.clone(), *written))),
            Self::Errno => (None, None),
        }
    }

    pub fn is_written(&self) -> bool {
        !matches!(self, Self::Elements { written: false, .. } | Self::Variable { written: false, .. })
    }

    /// The sizes that its span is computed from.
    pub fn vars(&self) -> BTreeSet<VarId> {
        let Self::Elements { footprint: Footprint::Box(ranges), .. } = self else { return BTreeSet::new() };
        ranges.iter().flat_map(|range| range.vars()).collect()
    }

    pub fn is_table(&self) -> bool {
        matches!(self, Self::Elements { footprint: Footprint::Rows(_), .. })
    }
}

/// Something that the nest uses, with what C itself promises of it.
struct Claim<'a> {
    origin: Origin,
    /// None for a variable.
    array: Option<(ArrayId, Vec<Use<'a>>)>,
    region: Option<Region>,
    written: bool,
    declared: bool,
    /// It is reached through a parameter that is never reassigned.
    parameter: bool,
    exclusive: bool,
}

impl Claim<'_> {
    fn variable(origin: &Origin, ty: Type, written: bool) -> Option<Self> {
        let region = Some(Region::Variable { origin: origin.clone(), bytes: ty.bytes.into(), written });
        let (origin, declared) = (origin.clone(), !origin.place.is_behind_pointer());
        origin.addressable.then_some(Self {
            origin,
            array: None,
            region,
            written,
            declared,
            parameter: false,
            exclusive: false,
        })
    }

    fn errno() -> Self {
        let origin = Origin { place: Place::Unknown("errno".into()), addressable: true };
        let variable = Self::variable(&origin, Type::INT, true).expect("it is addressable");
        Self { region: Some(Region::Errno), ..variable }
    }

    /// Whether C lets it be an `int`, or the bytes of one.
    fn may_be_errno(&self, nest: &Nest) -> bool {
        match (&self.array, &self.region) {
            (Some((array, _)), _) => {
                !nest.arrays[*array].element.is_float() && nest.arrays[*array].element.bytes <= 4
            }
            (None, region) => matches!(region, Some(Region::Variable { bytes: ..=4, .. })),
        }
    }

    fn excludes(&self, other: &Self) -> bool {
        self.exclusive && (other.declared || other.parameter)
    }
}

/// A table that is written is also paired with itself, for its rows.
pub fn disjoint_regions(
    nest: &mut Nest,
    solver: &Solver,
) -> isl::Result<Result<Vec<(Region, Region)>, Refusal>> {
    let statements = nest.statements();
    let uses = footprint::uses(nest, &statements);
    let mut claims = claims(nest, &uses);
    let mut pairs = Vec::new();
    for (first, second) in (0..claims.len())
        .flat_map(|first| (first..claims.len()).map(move |second| (first, second)))
        .collect_vec()
    {
        let (a, b) = (&claims[first], &claims[second]);
        let is_table = a
            .array
            .as_ref()
            .is_some_and(|(array, _)| matches!(nest.arrays[*array].addressing, Addressing::Table(_)));
        // The members of one array of structs lie between one another.
        let related = a.origin.place == b.origin.place && a.array.is_some() == b.array.is_some() && !is_table;
        let misses_errno = b.region == Some(Region::Errno) && !a.may_be_errno(nest);
        if !(a.written || b.written) || a.declared && b.declared || related || misses_errno {
            continue;
        }
        // What is cheap to check is checked even under `restrict`, which programs often claim untruly and get away with.
        let promised = a.excludes(b) || b.excludes(a);
        let (at_first, at_second) = (
            region(nest, &mut claims[first], promised, solver)?,
            region(nest, &mut claims[second], promised, solver)?,
        );
        match (at_first, at_second) {
            (Some(a), Some(b)) => pairs.push((a, b)),
            _ if promised => {}
            (known, _) => {
                let (open, other) = if known.is_none() {
                    (&claims[first], &claims[second])
                } else {
                    (&claims[second], &claims[first])
                };
                let at = open.array.as_ref().map(|(_, uses)| uses[0].1.access.at).unwrap_or_default();
                return Ok(Err(
                    Reason::UnboundedOverlap(open.origin.to_string(), other.origin.to_string()).at(at)
                ));
            }
        }
    }
    Ok(Ok(pairs))
}

fn region(
    nest: &mut Nest,
    claim: &mut Claim,
    promised: bool,
    solver: &Solver,
) -> isl::Result<Option<Region>> {
    if let (None, Some((array, uses))) = (&claim.region, &claim.array) {
        let footprint = footprint::plain(nest, *array, uses, solver)?;
        let footprint = footprint.or_else(|| if promised { None } else { footprint::inspected(nest, uses) });
        claim.region =
            footprint.map(|footprint| Region::Elements { array: *array, footprint, written: claim.written });
    }
    Ok(claim.region.clone())
}

fn claims<'a>(nest: &Nest, uses: &[Use<'a>]) -> Vec<Claim<'a>> {
    let inputs = nest.vars.values().filter_map(|var| {
        if let VarKind::Input(origin) = &var.kind { Claim::variable(origin, var.ty, false) } else { None }
    });
    let mut claims = inputs
        .chain(nest.anchors.iter().filter_map(|origin| Claim::variable(origin, Type::LONG, false)))
        .collect_vec();
    let exchanged = nest.rotation.iter().flat_map(|it| &it.pointers);
    claims.extend(exchanged.filter_map(|(pointer, _)| Claim::variable(pointer, Type::LONG, true)));
    for (id, array) in nest.arrays.iter() {
        let is_direct = !matches!(array.addressing, Addressing::Table(_));
        let (origin, declared, parameter, exclusive) = match &array.kind {
            ArrayKind::Object { origin, .. } => (origin, is_direct, false, false),
            ArrayKind::Pointer { origin, parameter, exclusive } => {
                claims.extend(Claim::variable(origin, Type::LONG, false));
                (origin, false, *parameter && is_direct, *exclusive && is_direct)
            }
            ArrayKind::Scalar { origin, .. } => {
                claims.extend(Claim::variable(origin, array.element, true));
                continue;
            }
            ArrayKind::Advance { .. } | ArrayKind::Private { .. } => continue,
        };
        let own = uses.iter().filter(|(_, reference)| reference.access.array == id).cloned().collect_vec();
        if !own.is_empty() {
            let written = own.iter().any(|(_, reference)| reference.writes);
            claims.push(Claim {
                origin: origin.clone(),
                array: Some((id, own)),
                region: None,
                written,
                declared,
                parameter,
                exclusive,
            });
        }
    }
    let sets_errno = uses.iter().any(|(statement, _)| statement.assign.errno() != Errno::Never);
    claims
        .into_iter()
        .chain(sets_errno.then(Claim::errno))
        .unique_by(|claim| (claim.origin.place.clone(), claim.array.as_ref().map(|it| it.0), claim.written))
        .collect()
}
