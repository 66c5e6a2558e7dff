//! Register promotion: finds the elements that can stay in registers while a loop runs, as a tile's accumulators do.
//!
//! ```text
//! for k: c[i][j] += a[k]   =>   for k, keep c[i][j]: c[i][j] += a[k]
//! ```

use ir::{Access, ArrayId, Condition, Expr, Nest, Reference, VarId};
use itertools::Itertools;

use super::{Code, Loop, Promoted};
use crate::polyhedra::{Solver, primed, priming};
use crate::transform::Marks;

/// The loops around a piece of code.
#[derive(Clone)]
pub struct Surroundings {
    ranges: Condition,
    /// The counters of those whose iterations run together.
    blocked: Vec<VarId>,
}

impl Surroundings {
    pub fn outermost() -> Self {
        Self { ranges: Condition::TRUE, blocked: vec![] }
    }

    pub fn is_blocked(&self) -> bool {
        !self.blocked.is_empty()
    }

    /// Whether a value differs among the iterations that run together.
    pub fn varies(&self, value: &Expr) -> bool {
        let is_private = |load: &Access| load.subscripts.is_empty();
        self.blocked.iter().any(|&counter| value.mentions(counter) || value.loads().any(is_private))
    }

    /// Takes note of as much of a test as is convex.
    pub fn assume(&mut self, test: &Condition) {
        let convex =
            test.conjuncts().iter().filter(|part| part.is_linear() && !matches!(part, Condition::Any(_)));
        self.ranges = self.ranges.clone() & Condition::all(convex.cloned());
    }

    pub fn enter(&mut self, counter: VarId, marks: &Marks, range: Condition) {
        self.ranges = self.ranges.clone() & range;
        self.blocked.extend(marks.is_blocked().then_some(counter));
    }
}

/// `around` includes the loop itself.
pub fn promote(node: &mut Loop, around: &Surroundings, nest: &Nest, solver: &Solver) -> isl::Result<()> {
    // Lanes or jammed iterations that part ways would spell their elements differently.
    let diverges =
        around.blocked.iter().any(|&counter| node.body.iter().any(|code| code.control_depends_on(counter)));
    if diverges || node.marks.parallel || node.marks.pipelined {
        return Ok(());
    }
    if let [Code::Loop(inner)] = &mut node.body[..] {
        let fixed =
            !inner.promoted.inner.iter().chain([&inner.range]).any(|range| range.mentions(node.counter))
                && !inner.promoted.accesses.iter().any(|access| access.mentions(node.counter));
        if fixed
            && inner.data_bounds.is_none()
            && !node.marks.is_blocked()
            && !inner.promoted.accesses.is_empty()
        {
            node.promoted = std::mem::take(&mut inner.promoted);
            node.promoted.inner.push(inner.range.clone());
        }
    } else if !Code::walk(&node.body).any(|code| matches!(code, Code::Loop(_) | Code::Let(..))) {
        node.promoted = Promoted { accesses: invariant_accesses(node, around, nest, solver)?, inner: vec![] };
    }
    Ok(())
}

fn invariant_accesses(
    node: &Loop,
    around: &Surroundings,
    nest: &Nest,
    solver: &Solver,
) -> isl::Result<Vec<Access>> {
    let (mut references, mut locals) = (Vec::new(), Vec::new());
    collect(&node.body, &Condition::TRUE, &mut references, &mut locals);
    let in_subscripts =
        references.iter().flat_map(|own| &own.access.subscripts).flat_map(Expr::loads).collect_vec();

    let mut promoted = Vec::new();
    for access in references.iter().filter(|own| own.is_unconditional()).map(|own| &own.access).unique() {
        let (own, others): (Vec<_>, Vec<_>) = references
            .iter()
            .filter(|other| other.access.array == access.array)
            .partition(|other| other.access == *access);
        let written = own.iter().any(|reference| reference.writes);
        // The host compiler hoists the rest by itself. gcc forgets `restrict` beside the `asm` of a masked access.
        let in_lanes = node.marks.vectors.is_some() && !nest.capabilities.long_vectors;
        let stores = references.iter().any(|own| own.writes && nest.arrays[own.access.array].is_memory());
        let is_missed = in_lanes && stores && nest.arrays[access.array].is_memory();
        let worthwhile = written || is_missed || others.iter().any(|other| other.writes);
        let adds_a_store = written
            && !own.iter().any(|reference| reference.writes && reference.is_unconditional())
            && nest.arrays[access.array].is_memory();
        let fixed = !access.mentions(node.counter)
            && !locals.contains(&access.array)
            && !in_subscripts.contains(&access);
        if !worthwhile || adds_a_store || !fixed {
            continue;
        }
        let rivals = others.into_iter().filter(|other| written || other.writes);
        if !may_meet(access, written, rivals, around, solver)? {
            promoted.push(access.clone());
        }
    }
    Ok(promoted)
}

/// Whether one step of the loop reaches the element of `access` under another spelling.
fn may_meet<'a>(
    access: &Access,
    written: bool,
    rivals: impl Iterator<Item = &'a Reference>,
    around: &Surroundings,
    solver: &Solver,
) -> isl::Result<bool> {
    let Some(cell) = access.indices() else { return Ok(true) };
    // The twins are another lane or jammed iteration of the same step.
    let prime = priming(&around.blocked);
    let twin = cell.iter().map(|subscript| subscript.substitute(&prime)).collect_vec();
    let moving = around.blocked.iter().filter(|&&counter| written && access.mentions(counter));
    let itself = Condition::same(&cell, &twin)
        & Condition::any(moving.map(|&counter| !Condition::equal(counter, primed(counter))));
    let meetings = rivals.map(|rival| {
        rival.domain.clone()
            & rival.access.indices().map_or(Condition::TRUE, |other| Condition::same(&other, &twin))
    });
    for meeting in meetings.chain([itself]).filter(|meeting| *meeting != Condition::FALSE) {
        if solver.is_satisfiable(&(meeting & around.ranges.clone() & around.ranges.substitute(&prime)))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn collect(block: &[Code], domain: &Condition, references: &mut Vec<Reference>, declared: &mut Vec<ArrayId>) {
    for code in block {
        match code {
            Code::Assign(assign, _) => references.extend(assign.references(domain)),
            Code::If(condition, body) => {
                collect(body, &(domain.clone() & condition.clone()), references, declared)
            }
            Code::Scope { locals, body } => {
                declared.extend(locals);
                collect(body, domain, references, declared);
            }
            Code::Loop(_) | Code::When(..) | Code::Let(..) => unreachable!("the loop is innermost"),
        }
    }
}
