//! A canonical nest seen as a list of statements, each with the set of its iterations.

use itertools::Itertools;

use super::{Access, Arena, Assign, BinaryOp, Condition, Expr, ExprKind, Id, Loop, Nest, Node, VarId};

pub type StatementId = Id<Statement>;

#[derive(Debug, Clone)]
pub struct Statement {
    pub assign: Assign,
    /// The loops around it, outermost first and without their bodies.
    pub loops: Vec<Loop>,
    pub domain: Condition,
}

/// One read or write by a statement.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    pub access: Access,
    pub writes: bool,
    /// The iterations in which it may happen.
    pub domain: Condition,
    /// Whether it happens in all of those, whatever the data.
    pub certain: bool,
}

impl Reference {
    /// Whether neither data nor a test on the counters can skip it.
    pub fn is_unconditional(&self) -> bool {
        self.certain && self.domain == Condition::TRUE
    }
}

impl Nest {
    /// The assignments in source order. All bounds and branches must be affine.
    pub fn statements(&self) -> Arena<Statement> {
        fn collect(block: &[Node], loops: &[Loop], domain: &Condition, found: &mut Arena<Statement>) {
            for node in block {
                if let Node::Assign(assign) = node {
                    found.add(Statement {
                        assign: assign.clone(),
                        loops: loops.to_vec(),
                        domain: domain.clone(),
                    });
                }
                for (inner, domain) in node.blocks().into_iter().zip_eq(node.domains(domain)) {
                    collect(
                        inner,
                        &[loops, node.as_loop().map(Loop::header).as_slice()].concat(),
                        &domain,
                        found,
                    );
                }
            }
        }
        let mut found = Arena::default();
        collect(&self.body, &[], &Condition::TRUE, &mut found);
        found
    }
}

impl Statement {
    pub fn counters(&self) -> Vec<VarId> {
        self.loops.iter().map(|header| header.counter).collect()
    }

    /// How many loops are around both statements.
    pub fn common_depth(&self, other: &Self) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(a, b)| a.counter == b.counter).count()
    }

    pub fn references(&self) -> Vec<Reference> {
        let mut found = Vec::new();
        for (depth, header) in self.loops.iter().enumerate() {
            let Some(data_bounds) = &header.data_bounds else { continue };
            let is_outside =
                |part: &&Condition| !self.loops[depth..].iter().any(|header| part.mentions(header.counter));
            let domain = Condition::all(self.domain.conjuncts().iter().filter(is_outside).cloned());
            let path = PathCondition { domain, certain: false };
            data_bounds.iter().for_each(|bound| path.read(bound, &mut found));
        }
        let own = self.assign.references(&self.domain).into_iter();
        found.extend(own.map(|reference| Reference {
            certain: reference.certain && !self.has_data_bounds(),
            ..reference
        }));
        found
    }

    /// Whether data decides the bounds of a loop around it, so that `domain` over-approximates its iterations.
    pub fn has_data_bounds(&self) -> bool {
        self.loops.iter().any(|header| header.data_bounds.is_some())
    }
}

impl Assign {
    /// The reads from left to right, then the write, if it runs throughout `domain`.
    pub fn references(&self, domain: &Condition) -> Vec<Reference> {
        let Self { guard, target, value, .. } = self;
        let mut found = Vec::new();
        let mut path = PathCondition { domain: domain.clone(), certain: true };
        if let Some(guard) = guard {
            path.read(guard, &mut found);
            path = path.given(guard, true);
        }
        for input in target.subscripts.iter().chain([value]) {
            path.read(input, &mut found);
        }
        found.push(path.reference(target, true));
        found
    }
}

impl Expr {
    /// Its reads from left to right.
    pub fn references(&self) -> Vec<Reference> {
        let mut found = Vec::new();
        PathCondition { domain: Condition::TRUE, certain: true }.read(self, &mut found);
        found
    }
}

/// What is known where a part of a statement is evaluated.
#[derive(Clone)]
struct PathCondition {
    domain: Condition,
    certain: bool,
}

impl PathCondition {
    fn reference(&self, access: &Access, writes: bool) -> Reference {
        Reference { access: access.clone(), writes, domain: self.domain.clone(), certain: self.certain }
    }

    fn given(&self, condition: &Expr, outcome: bool) -> Self {
        match &condition.kind {
            ExprKind::Test(test) => {
                let known = if outcome { test.clone() } else { !test.clone() };
                Self { domain: self.domain.clone() & known, certain: self.certain }
            }
            ExprKind::Binary(op, sides) if op.is_logical() && outcome == (*op == BinaryOp::And) => {
                self.given(&sides[0], outcome).given(&sides[1], outcome)
            }
            _ => Self { domain: self.domain.clone(), certain: false },
        }
    }

    fn read(&self, expr: &Expr, found: &mut Vec<Reference>) {
        found.extend(expr.as_load().map(|access| self.reference(access, false)));
        expr.strict_operands().iter().for_each(|operand| self.read(operand, found));
        if let Some((test, [then, otherwise])) = expr.as_branch() {
            then.into_iter().for_each(|arm| self.given(test, true).read(arm, found));
            otherwise.into_iter().for_each(|arm| self.given(test, false).read(arm, found));
        }
    }
}
