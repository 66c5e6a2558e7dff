//! The calling convention: how sizes, arrays and scalars pass from the user's code to a nest, and how results come back.

use std::collections::{BTreeMap, BTreeSet};

use ir::{ArrayId, ArrayKind, BinaryOp, Node, Origin, Type, VarKind, walk};
use machine::InstructionSet;
use opt::lower::{Code, Program};
use opt::normalize::{PointerResult, Requirements};

use super::writer::Writer;
use crate::c::{Expr, Stmt, Variable};

/// What the caller passes, in no language's words.
#[derive(Debug, Clone)]
pub enum Argument {
    /// The value of a scalar of the first type, converted to the second.
    Value(Origin, Type, Type),
    /// The first element of an array.
    Array(Origin, ArrayId),
    /// The value of a pointer.
    Pointer(Origin),
    /// The size of what a pointer points to.
    ElementBytes(Origin),
    /// The address of an object, only to compare it.
    Address(Origin),
    /// The address of a scalar of this type, or else of a pointer, that the entry may assign.
    Reference(Origin, Option<Type>),
}

/// A value that passes through the entry to the nest.
pub struct Parameter {
    /// None for one that the entry makes itself.
    pub argument: Option<Argument>,
    pub in_entry: Variable,
    /// What the entry passes on.
    pub onward: Expr,
    pub in_nest: Variable,
}

/// What a function does with the scalars that outlive it.
#[derive(Default)]
pub struct Copies {
    pub before: Vec<Stmt>,
    pub after: Vec<Stmt>,
}

#[derive(Default)]
pub struct Convention {
    pub parameters: Vec<Parameter>,
    pub in_entry: Copies,
    pub in_nest: Copies,
}

impl Convention {
    pub fn new(c: &mut Writer, program: &Program, requirements: &Requirements) -> Self {
        let (nest, mut convention) = (&program.nest, Self::default());
        for (id, var) in nest.vars.iter() {
            if let VarKind::Input(origin) = &var.kind {
                convention.pass(Argument::Value(origin.clone(), var.ty, c.var_type(id)), c.parameter(id));
            }
        }
        let in_code =
            Code::assignments(&program.body).flat_map(|assign| assign.accesses()).map(|access| access.array);
        // Bounds and the guard read arrays too.
        for id in
            BTreeSet::from_iter(in_code.chain(nest.arrays.ids().filter(|&id| nest.arrays[id].is_memory())))
        {
            convention.array(c, program, id);
        }
        convention.counter_results(c, requirements);
        convention.exchanged_pointers(c, requirements);
        convention
    }

    /// Adds a parameter that the entry passes on as it is.
    pub fn pass(&mut self, argument: Argument, variable: Variable) -> &mut Parameter {
        let (onward, in_entry) = (Expr::word(&variable.name), variable.clone());
        self.parameters.push(Parameter { argument: Some(argument), in_entry, onward, in_nest: variable });
        self.parameters.last_mut().expect("it was just added")
    }

    fn array(&mut self, c: &mut Writer, program: &Program, id: ArrayId) {
        let (array, ty) = (&program.nest.arrays[id], program.nest.arrays[id].element);
        match &array.kind {
            ArrayKind::Object { origin, .. } | ArrayKind::Pointer { origin, .. } => {
                let is_pointer = matches!(array.kind, ArrayKind::Pointer { .. });
                let (in_nest, address) = (c.parameter(id), c.word(id));
                let parameter = self.pass(Argument::Array(origin.clone(), id), in_nest.clone());
                let address = if is_pointer { c.runtime("not_null", [address]) } else { address };
                (parameter.in_entry.ty, parameter.onward) =
                    ("const void *".into(), address.cast(in_nest.unrestricted().ty));
            }
            ArrayKind::Scalar { origin, live: false, .. } => {
                let (own, start) = (c.name(id), c.fresh(&format!("{}_in", array.name)));
                self.in_nest.before.push(Stmt::define(ty.name, own, Expr::word(&start)));
                self.pass(Argument::Value(origin.clone(), ty, ty), Variable::new(ty.name, start));
            }
            ArrayKind::Scalar { origin, live: true, shared } => {
                // Through a copy, so that the user's variable can stay in a register.
                let (own, pointer) = self.result(c, id, Some(Argument::Reference(origin.clone(), Some(ty))));
                let theirs = pointer.prefixed("*");
                let mut store = Stmt::Assign(theirs.clone(), own.clone());
                match shared {
                    true => store = Stmt::when(self.watch_stores(c, program, id, theirs), vec![store]),
                    false => self.in_entry.before.push(Stmt::Assign(own, theirs)),
                }
                self.in_entry.after.push(store);
            }
            ArrayKind::Advance { pointer } => {
                let size = c.fresh(&format!("{pointer}_step"));
                self.pass(Argument::ElementBytes(pointer.clone()), Variable::new("long", &size));
                let (own, address) = self.result(c, id, Some(Argument::Reference(pointer.clone(), None)));
                self.in_entry.before.push(Stmt::Assign(own.clone(), 0.into()));
                self.in_entry.after.push(
                    c.runtime("advance", [address, own.binary(BinaryOp::Multiply, Expr::Word(size))]).into(),
                );
            }
            ArrayKind::Private { .. } => {}
        }
    }

    /// Declares a scalar that the nest hands back through a pointer. Gives its copy in the entry, and the caller's pointer.
    fn result(&mut self, c: &mut Writer, id: ArrayId, argument: Option<Argument>) -> (Expr, Expr) {
        let (variable, own) = (c.parameter(id), c.word(id));
        let in_nest = Variable::new(format!("{} *", variable.ty), c.fresh(&format!("{}_at", variable.name)));
        let (pointer, mut in_entry) = (Expr::word(&in_nest.name), in_nest.clone());
        if let Some(Argument::Reference(_, None)) = argument {
            in_entry.ty = "void *".into();
        }
        self.parameters.push(Parameter { argument, in_entry, onward: own.clone().address(), in_nest });
        self.in_entry.before.push(Stmt::Declare(variable.clone(), None));
        self.in_nest.before.push(Stmt::Declare(variable, Some(pointer.clone().prefixed("*"))));
        self.in_nest.after.push(Stmt::Assign(pointer.clone().prefixed("*"), own.clone()));
        (own, pointer)
    }

    /// Fills the entry's copy of a shared scalar, and gives the test that the nest has stored to that. The user's
    /// variable is neither read nor written without need, since another thread may be using it.
    fn watch_stores(&mut self, c: &mut Writer, program: &Program, id: ArrayId, theirs: Expr) -> Expr {
        let (array, flag, own) = (&program.nest.arrays[id], program.store_flags.get(&id), c.word(id));
        let mut loads = walk(&program.nest.body).flat_map(Node::inputs).flat_map(ir::Expr::loads);
        let is_needed = flag.is_none() || loads.any(|load| load.array == id);
        self.in_entry.before.push(Stmt::Assign(own.clone(), if is_needed { theirs } else { 0.into() }));
        let mut tests = Vec::from_iter(flag.map(|&flag| self.result(c, flag, None).0));
        self.in_entry.before.extend(tests.iter().map(|stored| Stmt::Assign(stored.clone(), 0.into())));
        let updates = |assign: &ir::Assign| assign.target.array == id && !assign.overwrites(id);
        if flag.is_none() || Code::assignments(&program.body).any(updates) {
            let old = c.fresh(&format!("{}_was", array.name));
            self.in_entry.before.push(Stmt::define(array.element.name, &old, own.clone()));
            // The padding of x86's `long double` is never set.
            let is_padded =
                array.element == Type::LONG_DOUBLE && c.support.cpu.instructions != InstructionSet::Neon;
            let bytes = if is_padded { 10 } else { i64::from(array.element.bytes) };
            tests.push(Expr::call(
                "__builtin_memcmp",
                [Expr::Word(old).address(), own.address(), bytes.into()],
            ));
        }
        Expr::join(BinaryOp::Or, tests)
    }

    fn counter_results(&mut self, c: &mut Writer, requirements: &Requirements) {
        for results in requirements.counter_results.chunk_by(|a, b| a.scalar == b.scalar) {
            let scalar = &c.nest.arrays[results[0].scalar];
            let ArrayKind::Scalar { origin, .. } = &scalar.kind else { continue };
            let (pointer, ty) = (c.fresh(&format!("{}_at", scalar.name)), scalar.element);
            for result in results {
                let store =
                    Stmt::Assign(Expr::word(&pointer).prefixed("*"), c.affine(&result.value).cast(ty.name));
                self.in_entry.after.extend(c.guarded(&result.when, vec![store]));
            }
            self.pass(
                Argument::Reference(origin.clone(), Some(ty)),
                Variable::new(format!("{} *", ty.name), pointer),
            );
        }
    }

    /// Leaves each pointer of a time loop with the buffer that the last step gave it.
    fn exchanged_pointers(&mut self, c: &mut Writer, requirements: &Requirements) {
        let mut names = BTreeMap::new();
        for PointerResult { pointer, values } in &requirements.pointer_results {
            let address = c.fresh(&format!("{pointer}_at"));
            self.pass(Argument::Reference(pointer.clone(), None), Variable::new("void *", &address));
            for (ending, buffer) in values {
                let value = names.entry(buffer).or_insert_with(|| {
                    let old = Variable::new("const void *", c.fresh(&format!("{buffer}_was")));
                    self.pass(Argument::Pointer(buffer.clone()), old).onward.clone()
                });
                let parts =
                    [Expr::word(&address), value.clone().address(), Expr::call("sizeof", [value.clone()])];
                self.in_entry
                    .after
                    .extend(c.guarded(ending, vec![Expr::call("__builtin_memcpy", parts).into()]));
            }
        }
    }
}
