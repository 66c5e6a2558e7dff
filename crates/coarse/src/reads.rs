//! What the guard may read through a pointer, such as `m->cols`. The pointer may be null or dangling if the loop would
//! not have got that far.

use std::collections::BTreeSet;

use ir::{Expr, ExprKind, Index, Loop, Nest, Node, Origin, Place, VarKind};
use itertools::Itertools;

use crate::summary::Summary;
use crate::value::{Atom, Value};

/// The objects behind pointers that are known to exist.
#[derive(Clone, Default)]
pub struct Existing(BTreeSet<Place>);

impl Existing {
    /// Those that the loop's test reads, and then those too that its first iteration does.
    pub fn find(nest: &Nest, outer: &Loop) -> [Self; 2] {
        let mut at_test = Self::default();
        at_test.read(nest, &outer.condition);
        let mut in_body = at_test.clone();
        in_body.run(nest, &outer.body);
        [at_test, in_body]
    }

    /// Follows a block for as long as control is sure to, and tells whether that is to its end.
    fn run(&mut self, nest: &Nest, block: &[Node]) -> bool {
        block.iter().all(|node| {
            node.inputs().into_iter().for_each(|input| self.read(nest, input));
            self.note(node.as_assign().and_then(|assign| nest.arrays[assign.target.array].origin()));
            if let Node::Block { body, .. } = node {
                self.run(nest, body);
            }
            let whole = std::slice::from_ref(node);
            !ir::jumps_out(whole) && !ir::walk(whole).any(crate::is_exit)
        })
    }

    fn read(&mut self, nest: &Nest, expr: &Expr) {
        self.note(origin(nest, expr));
        expr.strict_operands().iter().for_each(|operand| self.read(nest, operand));
    }

    fn note(&mut self, origin: Option<&Origin>) {
        self.0.extend(origin.iter().flat_map(|origin| origin.place.pointees()).cloned());
    }

    pub fn has(&self, place: &Place) -> bool {
        place.pointees().into_iter().all(|object| self.0.contains(object))
    }

    pub fn can_compute(&self, value: &Value, nest: &Nest, summary: &Summary) -> bool {
        value.atoms().flat_map(|atom| summary.graph.reached(atom)).all(|atom| {
            match &summary.graph.atoms[atom] {
                Atom::Entry(expr) | Atom::Operation { shell: expr, .. } => {
                    origin(nest, expr).is_none_or(|own| self.has(&own.place))
                }
                Atom::Fixed(..) => false,
                _ => true,
            }
        })
    }

    /// Whether an inner loop chooses its bound among members that cannot be read again after our call. The host would
    /// have to load those in each iteration, and the loop as it was written would lose its vectors.
    pub fn misses_a_bound(&self, nest: &Nest, outer: &Loop) -> bool {
        let tests =
            ir::walk(&outer.body).filter_map(Node::as_loop).flat_map(|header| header.condition.parts());
        let mut arms = tests
            .filter(|part| matches!(part.kind, ExprKind::Select(_)))
            .flat_map(|choice| &choice.operands()[1..])
            .flat_map(Expr::parts);
        arms.any(|part| {
            matches!(part.kind, ExprKind::Var(_))
                && origin(nest, part).is_some_and(|own| !self.has(&own.place))
        })
    }

    /// The other places that passing the nest's inputs reads, each after those that lead to it, and object by object.
    pub fn doubtful(&self, nest: &Nest) -> Vec<Place> {
        let inputs = nest
            .vars
            .values()
            .filter_map(|var| if let VarKind::Input(own) = &var.kind { Some(own) } else { None });
        let mut read = Vec::new();
        for origin in inputs.chain(nest.arrays.values().filter_map(|array| array.origin())) {
            collect(&origin.place, true, &mut read);
        }
        read.into_iter()
            .filter(|place| !self.has(place))
            .unique()
            .sorted_by_key(|place| (place.pointees().len(), place.pointees().pop()))
            .cloned()
            .collect()
    }
}

fn collect<'a>(place: &'a Place, is_read: bool, read: &mut Vec<&'a Place>) {
    match place {
        Place::Length(..) => return,
        Place::Member(whole, _) | Place::Element(whole, Index::Constant(_)) => collect(whole, false, read),
        _ => place.operands().into_iter().for_each(|operand| collect(operand, true, read)),
    }
    read.extend(
        (is_read && matches!(place, Place::Member(..) | Place::Element(..) | Place::Pointee(..)))
            .then_some(place),
    );
}

fn origin<'a>(nest: &'a Nest, expr: &Expr) -> Option<&'a Origin> {
    match &expr.kind {
        ExprKind::Var(var) => {
            if let VarKind::Input(origin) = &nest.vars[*var].kind {
                Some(origin)
            } else {
                None
            }
        }
        _ => nest.arrays[expr.as_load()?.array].origin(),
    }
}
