//! Prints IR that has not been normalized, with its `while` loops and jumps, for the functions of a coarse plan.

use std::collections::BTreeSet;

use ir::{Access, Argument, ArrayId, Call, Label, MathFunction, Node, Type, VarId};
use itertools::Itertools;

use crate::c::{Expr, Stmt};
use crate::cpu::writer::Writer;
use crate::expression::{self, Dialect};

pub struct Structured<'s, 'a> {
    pub c: &'s mut Writer<'a>,
    /// The arrays whose every use is to widen a range, each with the name of that.
    pub tracked: Vec<(ArrayId, String)>,
    /// What the code so far has named.
    pub arrays: BTreeSet<ArrayId>,
    pub vars: BTreeSet<VarId>,
    /// The run-time library's state for the loop.
    pub job: Expr,
}

/// How many of the last arguments of a note give the shape of its section.
const SHAPE: usize = 3 + 2 * coarse::MOST_DIMENSIONS;

pub fn label(Label(number): Label) -> String {
    format!("end_{number}")
}

impl Structured<'_, '_> {
    pub fn block(&mut self, block: &[Node]) -> Vec<Stmt> {
        block.iter().flat_map(|node| self.node(node)).collect()
    }

    pub fn value(&mut self, value: &ir::Expr) -> Expr {
        expression::value(self, value)
    }

    fn node(&mut self, node: &Node) -> Vec<Stmt> {
        vec![match node {
            Node::Assign(assign) => Stmt::Assign(self.place(&assign.target), self.value(&assign.value)),
            Node::Loop(header) => Stmt::While(self.value(&header.condition), self.block(&header.body)),
            Node::If { condition, then, otherwise, .. } => {
                Stmt::If(self.value(condition), self.block(then), self.block(otherwise))
            }
            Node::Block { label: own, body } => {
                return [self.block(body), vec![Stmt::Label(label(*own))]].concat();
            }
            Node::Leave(leave) => Stmt::Goto(label(leave.label)),
            Node::Call(call) => self.runtime_call(call).into(),
            _ => unreachable!("the plan has replaced all that it cannot run"),
        }]
    }

    fn runtime_call(&mut self, Call { callee, arguments, .. }: &Call) -> Expr {
        let argument = |argument: &Argument| match argument {
            Argument::Value(value) => self.value(value),
            Argument::Address(element) => self.place(element).address(),
            Argument::Unknown => unreachable!("the plan's own calls have none"),
        };
        let mut arguments = arguments.iter().map(argument).collect_vec();
        if callee == "touch" {
            return arguments.remove(0).cast("void");
        } else if callee.starts_with("note") {
            let shape = arguments.split_off(arguments.len() - SHAPE);
            arguments.push(Expr::Compound("const long[]".into(), shape));
        }
        self.c.runtime(callee, [self.job.clone()].into_iter().chain(arguments))
    }
}

impl Dialect for Structured<'_, '_> {
    fn variable(&mut self, var: VarId) -> (Expr, Type) {
        self.vars.insert(var);
        (self.c.word(var), self.c.nest.vars[var].ty)
    }

    fn place(&mut self, access: &Access) -> Expr {
        let array = &self.c.nest.arrays[access.array];
        self.arrays.insert(access.array);
        self.vars.extend(array.extents.iter().flat_map(ir::Affine::vars));
        let subscripts = access.subscripts.iter().map(|index| self.value(index)).collect();
        let element = self.c.element(access, subscripts);
        let Some((_, range)) = self.tracked.iter().find(|(id, _)| *id == access.array) else {
            return element;
        };
        let noted = self.c.runtime("touch", [Expr::word(range).address(), element.address()]);
        noted.cast(format!("{} *", array.element.name)).prefixed("*")
    }

    fn helper(&mut self, name: &str, arguments: Vec<Expr>) -> Expr {
        self.c.helper(name, arguments)
    }

    fn call(&mut self, function: MathFunction, ty: Type, arguments: Vec<Expr>) -> Expr {
        self.c.call(function, ty, arguments)
    }

    fn cast(&self, value: Expr, ty: Type) -> Expr {
        self.c.cast(value, ty)
    }

    fn beyond_numbers(&self, is_nan: bool) -> (Expr, Type) {
        self.c.beyond_numbers(is_nan)
    }
}
