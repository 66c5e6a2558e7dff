//! Which elements of an array a nest may touch, as something that the guard can compute.

use std::collections::BTreeSet;

use ir::{
    Access, Addressing, Affine, Arena, ArrayId, ArrayKind, Assumption, BinaryOp, Class, Condition, Expr,
    ExprKind, Nest, Position, Reference, Scan, Statement, Type, VarId,
};
use isl::{self, Set};
use itertools::Itertools;

use super::boxes::CounterBox;
use crate::polyhedra::{Range, Solver, axes, values};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Footprint {
    /// The values of the first few subscripts. The others may take any.
    Box(Vec<Range>),
    /// For a table of pointers: the values of each subscript, given those before it.
    Rows(Vec<Level>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Level {
    pub subscript: VarId,
    pub range: Range,
    /// Where the range means something.
    pub when: Condition,
}

/// A reference, with the statement that makes it.
pub type Use<'a> = (&'a Statement, Reference);

pub fn uses<'a>(nest: &Nest, statements: &'a Arena<Statement>) -> Vec<Use<'a>> {
    let of_statement = |statement: &'a Statement| {
        statement
            .references()
            .into_iter()
            .flat_map(|it| at_its_limits(nest, it))
            .map(move |it| (statement, it))
    };
    statements.values().flat_map(of_statement).collect()
}

/// The reference, or if it has a reach two affine ones at the ends of that.
fn at_its_limits(nest: &Nest, reference: Reference) -> Vec<Reference> {
    let Some(reach) = nest.reach(&reference.access) else { return vec![reference] };
    let at = |end| Access { subscripts: vec![Expr::index(end)], ..reference.access.clone() };
    [&reach.least, &reach.greatest].map(|end| Reference { access: at(end), ..reference.clone() }).into()
}

/// The values of an affine subscript over all of the references, or None if none of them ever runs.
pub fn subscript_range(
    nest: &Nest,
    references: &[&Reference],
    dimension: usize,
    solver: &Solver,
) -> isl::Result<Option<Range>> {
    let taken = taken(nest, references, &[(dimension, axes(1)[0])], solver)?;
    solver.cover(&taken, &solver.everywhere()?)
}

/// The values of the last of some subscripts. The others are parameters.
fn taken(
    nest: &Nest,
    references: &[&Reference],
    subscripts: &[(usize, VarId)],
    solver: &Solver,
) -> isl::Result<Set> {
    let (dimensions, vars): (Vec<_>, Vec<_>) = subscripts.iter().copied().unzip();
    let indices = |it: &Reference| {
        dimensions.iter().filter_map(|&at| it.access.subscripts[at].as_index().cloned()).collect_vec()
    };
    let last = &vars[vars.len() - 1..];
    let mut all = solver.set(last, &Condition::FALSE)?;
    for (indices, domain) in references.iter().map(|it| (indices(it), &it.domain)).unique() {
        let touched = domain.clone() & Condition::same(&values(&vars), &indices);
        let hidden = domain
            .vars()
            .into_iter()
            .chain(indices.iter().flat_map(Affine::vars))
            .filter(|&var| nest.is_counter(var));
        all = all.union(&solver.projection(last, &hidden.unique().collect_vec(), &touched)?)?;
    }
    all.coalesce()
}

/// The footprint by the subscripts alone, if they tell.
pub fn plain(
    nest: &mut Nest,
    array: ArrayId,
    uses: &[Use],
    solver: &Solver,
) -> isl::Result<Option<Footprint>> {
    let references = uses.iter().map(|(_, reference)| reference).collect_vec();
    let rank = references[0].access.subscripts.len();
    let affine = (0..rank)
        .take_while(|&at| references.iter().all(|it| it.access.subscripts[at].as_index().is_some()))
        .count();
    let dimensions = match (&nest.arrays[array].addressing, &nest.arrays[array].kind) {
        (Addressing::Table(_), _) if affine + 1 >= rank => return rows(nest, uses, solver),
        (Addressing::Table(_), _) => return Ok(None),
        (_, &ArrayKind::Object { rows: Some(rows), .. }) if affine == 0 => {
            return Ok(Some(Footprint::Box(vec![Range {
                first: 0.into(),
                last: (rows - 1).into(),
                step: 1,
            }])));
        }
        _ if affine == 0 => return Ok(None),
        // Its last row may stop short of a whole stride.
        (Addressing::Recovered { .. }, _) => affine,
        _ => 1,
    };
    let ranges = (0..dimensions).map(|at| affine_range(nest, &references, at, solver));
    Ok(Some(Footprint::Box(ranges.collect::<isl::Result<_>>()?)))
}

/// A range that covers a subscript which is affine in all of the references.
pub fn affine_range(
    nest: &Nest,
    references: &[&Reference],
    dimension: usize,
    solver: &Solver,
) -> isl::Result<Range> {
    let nowhere = Range { first: 0.into(), last: (-1).into(), step: 1 };
    match range_over_box(nest, references, dimension) {
        Some(range) => Ok(range),
        None => Ok(subscript_range(nest, references, dimension, solver)?.unwrap_or(nowhere)),
    }
}

/// A range that covers a subscript, if each of the references runs throughout a box.
fn range_over_box(nest: &Nest, references: &[&Reference], dimension: usize) -> Option<Range> {
    let extremes = |it: &&Reference| {
        CounterBox::of(nest, &it.domain)?.extremes(nest, it.access.subscripts[dimension].as_index()?)
    };
    let ends = references.iter().map(extremes).collect::<Option<Vec<_>>>()?;
    let (least, greatest): (Vec<_>, Vec<_>) = ends.into_iter().map(<(_, _)>::from).unzip();
    Some(Range { first: Affine::least(least), last: Affine::greatest(greatest), step: 1 })
}

fn rows(nest: &mut Nest, uses: &[Use], solver: &Solver) -> isl::Result<Option<Footprint>> {
    let references = &uses.iter().map(|(_, reference)| reference).collect_vec();
    let rank = references[0].access.subscripts.len();
    let subscripts = (0..rank).map(|at| (at, nest.add_counter("row"))).collect_vec();
    // The guard loads the pointers, and may load only those that the original is sure to.
    let certain = references.iter().copied().filter(|it| it.certain).collect_vec();
    let pointers = &subscripts[..rank - 1];
    if !taken(nest, references, pointers, solver)?.is_subset(&taken(nest, &certain, pointers, solver)?)? {
        return Ok(None);
    }
    let (mut levels, everywhere) = (Vec::new(), solver.everywhere()?);
    for (at, &(_, subscript)) in subscripts.iter().enumerate() {
        if references.iter().any(|it| it.access.subscripts[at].as_index().is_none()) {
            let last = inspected_range(nest, uses, at).map(|range| Level {
                subscript,
                range,
                when: Condition::TRUE,
            });
            return Ok(last.map(|last| Footprint::Rows([levels, vec![last]].concat())));
        }
        let taken = taken(nest, references, &subscripts[..=at], solver)?;
        let Some(range) = solver.cover(&taken, &everywhere)? else {
            return Ok(Some(Footprint::Rows(vec![])));
        };
        levels.push(Level { subscript, range, when: solver.test(&taken.parameters()?, &everywhere)? });
    }
    Ok(Some(Footprint::Rows(levels)))
}

/// The rows that subscripts which depend on data reach, by having the guard look at the data.
pub fn inspected(nest: &mut Nest, uses: &[Use]) -> Option<Footprint> {
    let is_direct = !matches!(nest.arrays[uses[0].1.access.array].addressing, Addressing::Table(_));
    is_direct.then(|| Some(Footprint::Box(vec![inspected_range(nest, uses, 0)?])))?
}

pub fn inspected_range(nest: &mut Nest, uses: &[Use], dimension: usize) -> Option<Range> {
    let mut ends = Vec::new();
    for (statement, reference) in uses.iter().unique_by(|(_, it)| (it.access.clone(), it.domain.clone())) {
        let is_certain = statement
            .assign
            .references(&statement.domain)
            .iter()
            .any(|it| it.access == reference.access && it.certain);
        // A sweep over all windows may meet a zero that none of them holds.
        let divides =
            |part: &Expr| matches!(part.kind, ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, _));
        let is_certain = is_certain
            && !(statement.has_window() && reference.access.subscripts[dimension].parts().any(divides));
        let scan =
            |value: &Expr| Scan::new(&statement.loops, &reference.domain, value.clone().cast(Type::LONG));
        ends.push(bounds(nest, &reference.access.subscripts[dimension], &|value| {
            is_certain.then(|| scan(value))
        })?);
    }
    let (least, greatest): (Vec<_>, Vec<_>) =
        ends.into_iter().map(|[least, greatest]| (least, greatest)).unzip();
    Some(Range { first: Affine::least(least), last: Affine::greatest(greatest), step: 1 })
}

fn bounds(nest: &mut Nest, value: &Expr, scan: &dyn Fn(&Expr) -> Option<Scan>) -> Option<[Affine; 2]> {
    let is_exact =
        |ty: Type| ty.bytes == 8 || ty.class == Class::Signed && !nest.semantics.signed_overflow_wraps;
    let counters =
        |part: &Expr| part.vars().into_iter().filter(|&var| nest.is_counter(var)).collect::<BTreeSet<_>>();
    match &value.kind {
        _ if value.ty.bytes == 1 => {
            Some([value.ty.range().0, value.ty.range().1].map(|end| (end as i64).into()))
        }
        ExprKind::Binary(BinaryOp::BitAnd, sides)
            if matches!(sides[1].kind, ExprKind::Integer(0..=0xFFFF)) =>
        {
            let ExprKind::Integer(mask) = sides[1].kind else { return None };
            Some([0.into(), (mask as i64).into()])
        }
        ExprKind::Cast(operand)
            if operand.ty.is_index()
                && operand.ty.bytes < value.ty.bytes
                && (operand.ty.class == Class::Unsigned || is_exact(value.ty)) =>
        {
            bounds(nest, operand, scan)
        }
        // A quotient grows with its dividend, and the guard is spared a division in each iteration.
        ExprKind::Binary(BinaryOp::Divide, sides)
            if value.ty.class == Class::Signed && matches!(sides[1].kind, ExprKind::Var(_)) =>
        {
            let (divisor, ends) =
                (Affine::from(sides[1].vars().pop_first()?), bounds(nest, &sides[0], scan)?);
            let description = format!("{} is positive", divisor.show(&nest.names()));
            let holds = Condition::less(0, &divisor);
            nest.assumptions.push(Assumption {
                within: Condition::TRUE,
                holds,
                description,
                at: Position::default(),
            });
            Some(ends.map(|end| nest.quotient(Expr::index(end), &divisor)))
        }
        // Apart, the terms of `row[i] * n + j` take one loop each.
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides)
            if is_exact(value.ty)
                && (value.loads().next().is_some()
                    || counters(&sides[0]).is_disjoint(&counters(&sides[1])))
                && sides.iter().all(|side| side.parts().any(|part| part.as_index().is_some())) =>
        {
            let ([a, b], [c, d]) = (bounds(nest, &sides[0], scan)?, bounds(nest, &sides[1], scan)?);
            Some(if *op == BinaryOp::Add { [a + c, b + d] } else { [a - d, b - c] })
        }
        _ => scan(value)
            .filter(|_| nest.can_foresee(value))
            .map(|scan| [false, true].map(|greatest| nest.extreme(&scan.toward(greatest), greatest).into())),
    }
}
