//! What a loop costs in lanes.

use ir::{Access, BinaryOp, Expr, ExprKind, Loop, Nest, Node, walk};
use machine::costs::coarse::{BRANCH_TAKEN_IN_LANES, LEFT_OVER, MASKED_OPERATION};
use machine::{Cpu, InstructionSet};

use super::Lanes;
use crate::estimate::{Timer, operations};

struct Pricer<'a> {
    lanes: &'a Lanes,
    timer: &'a Timer<'a>,
    cpu: &'a Cpu,
    nest: &'a Nest,
    /// Whether most statements run under masks.
    is_masked: bool,
}

/// Over the same loop with only its inner loops in lanes.
pub fn speedup(header: &Loop, lanes: &Lanes, timer: &Timer, cpu: &Cpu, nest: &Nest) -> f64 {
    let mut pricer = Pricer { lanes, timer, cpu, nest, is_masked: false };
    let decides =
        |node: &Node| !node.blocks().is_empty() && node.inputs().iter().any(|test| pricer.varies(test));
    pricer.is_masked = walk(&lanes.body).any(decides);
    let in_lanes =
        Timer { speedups: Default::default(), branch_taken: BRANCH_TAKEN_IN_LANES, ..timer.clone() };
    let each = in_lanes.weigh(&lanes.body, &|node| pricer.node(node)) / lanes.width as f64;
    let (step, trips) = ((lanes.width * lanes.vectors) as f64, timer.constant_trips(header));
    let left_over = trips.map_or(LEFT_OVER, |trips| trips % step / trips.max(1.0));
    let scalar = timer.time(&header.body);
    scalar / (each * (1.0 - left_over) + scalar * left_over)
}

/// Whether the host's vectorizer takes such a loop: a straight line, over neighbouring elements.
pub fn suits_host(lanes: &Lanes, nest: &Nest) -> bool {
    let is_plain = |part: &Expr| match &part.kind {
        ExprKind::Call(function, _) => function.is_cheap(),
        _ => part.as_branch().is_none() || part.parts().all(|own| !own.ty.is_float()),
    };
    let is_near = |access: &Access| stride(access, lanes, nest).is_some_and(|stride| stride.abs() <= 4);
    !lanes.has_assumptions
        && lanes.body.iter().all(|node| {
            node.as_assign().is_some_and(|own| own.value.parts().all(is_plain) && own.accesses().all(is_near))
        })
}

/// The elements between those of neighbouring lanes, if that is a constant.
fn stride(access: &Access, lanes: &Lanes, nest: &Nest) -> Option<i64> {
    let slope = |index: &Expr| {
        index.slope(lanes.lane).filter(|_| index.loads().all(|load| !lanes.varying.contains_key(&load.array)))
    };
    let slopes = access.subscripts.iter().map(slope).collect::<Option<Vec<_>>>()?;
    if slopes.iter().all(|slope| *slope == 0) { Some(0) } else { nest.arrays[access.array].distance(&slopes) }
}

impl Pricer<'_> {
    fn varies(&self, expr: &Expr) -> bool {
        expr.mentions(self.lanes.lane)
            || expr.loads().any(|load| self.lanes.varying.contains_key(&load.array))
    }

    /// The cycles of one vector.
    fn node(&self, node: &Node) -> f64 {
        match node {
            Node::Assign(own) => self.value(&own.value) + self.moved(&own.target, true),
            Node::If { condition, .. } | Node::Loop(Loop { condition, .. }) => {
                self.value(condition) + self.operation(if self.varies(condition) { 4 } else { 1 })
            }
            _ => 0.0,
        }
    }

    fn operation(&self, count: i64) -> f64 {
        count as f64 * self.timer.costs.vector_operation * if self.is_masked { MASKED_OPERATION } else { 1.0 }
    }

    fn value(&self, expr: &Expr) -> f64 {
        let (costs, width) = (&self.timer.costs, self.lanes.width as f64);
        let lacks_wide = self.cpu.instructions != InstructionSet::Avx512;
        let is_wide = |part: &Expr| part.ty.is_index() && part.ty.bytes == 8;
        let own = match &expr.kind {
            _ if !self.varies(expr) => return operations(expr) as f64 * costs.operation,
            ExprKind::Load(access) => return self.moved(access, false),
            ExprKind::Call(function, _) if !function.has_lanes() => width * costs.lane.call,
            ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, sides) if !expr.ty.is_float() => {
                width * if sides[1].as_integer().is_some() { costs.lane.near } else { costs.lane.division }
            }
            ExprKind::Binary(BinaryOp::Multiply, _) if is_wide(expr) => self.operation(6),
            ExprKind::Cast(from)
                if lacks_wide
                    && expr.ty.is_float() != from.ty.is_float()
                    && (is_wide(expr) || is_wide(from)) =>
            {
                width * costs.lane.strided
            }
            _ => self.operation(expr.cost().max(1)),
        };
        own + expr.operands().iter().map(|operand| self.value(operand)).sum::<f64>()
    }

    fn moved(&self, access: &Access, is_store: bool) -> f64 {
        let (lane, width) = (&self.timer.costs.lane, self.lanes.width as f64);
        let (is_own, element) =
            (self.lanes.varying.contains_key(&access.array), self.nest.arrays[access.array].element);
        let looked_up =
            access.subscripts.iter().flat_map(Expr::loads).filter(|load| !load.subscripts.is_empty());
        let subscripts = width * lane.gathered * looked_up.count() as f64;
        match stride(access, self.lanes, self.nest).map(i64::abs) {
            _ if access.subscripts.is_empty() => {
                self.operation((is_store && self.lanes.blended.contains(&access.array)).into())
            }
            Some(0) => self.operation(1),
            _ if is_own => self.operation(1),
            Some(1) if !self.is_masked || element.bytes >= 4 && !is_store => self.operation(1),
            Some(2..=4) if !self.is_masked && !is_store => width * lane.near / 2.0,
            Some(1) => width * lane.near,
            _ if is_store && self.is_masked => width * lane.awkward + subscripts,
            _ => width * lane.gathered + subscripts,
        }
    }
}
