//! The one statement that changes anything.

use super::{Access, Affine, ArrayId, Errno, Expr, ExprKind, Position, Type, VarId};

/// `if (guard) target = value`.
#[derive(Debug, Clone, PartialEq)]
pub struct Assign {
    pub guard: Option<Expr>,
    pub target: Access,
    pub value: Expr,
    /// A place in the statement of the nest's own text that it comes from. For an inlined function, that is the call.
    pub at: Position,
}

impl Assign {
    pub fn new(target: Access, value: Expr) -> Self {
        Self { guard: None, at: target.at, target, value }
    }

    /// The expressions that it evaluates.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.guard.iter().chain([&self.value]).chain(&self.target.subscripts)
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.guard.iter_mut().chain([&mut self.value]).chain(&mut self.target.subscripts)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> {
        self.inputs().flat_map(Expr::loads)
    }

    /// The types that it computes in, apart from its subscripts and the insides of constants.
    pub fn types(&self) -> Vec<Type> {
        self.guard.iter().chain([&self.value]).flat_map(Expr::types).collect()
    }

    /// What its calls may store in `errno`.
    pub fn errno(&self) -> Errno {
        let calls = self.inputs().flat_map(Expr::parts);
        calls.fold(Errno::Never, |errno, part| match &part.kind {
            ExprKind::Call(function, _) => errno.or(function.errno),
            _ => errno,
        })
    }

    /// Whether it stores to the array without reading it.
    pub fn overwrites(&self, array: ArrayId) -> bool {
        self.target.array == array && self.loads().all(|load| load.array != array)
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.loads().chain([&self.target])
    }

    pub fn rewrite_accesses(&mut self, change: &mut dyn FnMut(&mut Access)) {
        self.inputs_mut().for_each(|input| input.rewrite_accesses(change));
        change(&mut self.target);
    }

    /// Puts `to` in the place of each read and write of `from`.
    pub fn redirect(&mut self, from: &Access, to: &Access) {
        self.rewrite_accesses(&mut |access| access.redirect(from, to));
    }

    pub fn substitute(&mut self, value: &dyn Fn(VarId) -> Option<Affine>) {
        self.inputs_mut().for_each(|input| input.substitute(value));
    }
}
