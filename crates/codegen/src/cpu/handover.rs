//! How sizes, arrays and scalars pass from the user's code to a nest, and how its results come back.

use std::collections::{BTreeMap, BTreeSet};

use ir::{self, Addressing, ArrayId, ArrayKind, BinaryOp, Node, Origin, Type, VarKind, walk};
use machine::InstructionSet;
use opt::lower::Code;
use opt::normalize::{PointerResult, Requirements};

use super::emitter::{Emitter, Visible};
use crate::c::{Expr, Stmt, Variable};
use crate::inputs::{layout_check, place};

/// A value that passes from the user's code through the entry to the nest.
pub struct Handover {
    /// In the user's code.
    pub argument: Expr,
    pub in_entry: Variable,
    /// What the entry passes on.
    pub onward: Expr,
    pub in_nest: Variable,
    /// A constant that is true if the host compiler reads the types as we did.
    pub as_read: Option<Expr>,
}

/// What the entry does with the scalars that outlive the nest.
#[derive(Default)]
pub struct Copies {
    pub before: Vec<Stmt>,
    pub after: Vec<Stmt>,
}

impl Emitter<'_> {
    pub fn inputs(&mut self) -> Vec<Handover> {
        let mut handovers = Vec::new();
        for (id, var) in self.program.nest.vars.iter() {
            let VarKind::Input(origin) = &var.kind else { continue };
            let (ty, name, value) = (self.var_type(id), self.var_name(id), place(origin));
            let argument =
                if ty == var.ty || var.ty == Type::INT { value.clone() } else { value.clone().cast(ty.name) };
            handovers.push(Handover::plain(argument, Variable::new(ty.name, name), has_type(value, var.ty)));
        }
        handovers
    }

    pub fn arrays(&mut self, copies: &mut Copies, inside: &mut Copies) -> Vec<Handover> {
        let program = self.program;
        let in_code = Code::assignments(&program.body).flat_map(|it| it.accesses()).map(|it| it.array);
        // Bounds and the guard read arrays too.
        let used: BTreeSet<_> = in_code
            .chain(program.nest.arrays.ids().filter(|&id| program.nest.arrays[id].is_memory()))
            .collect();
        let mut handovers = Vec::new();
        for id in used {
            let (array, ty) = (&program.nest.arrays[id], program.nest.arrays[id].element.name);
            let handover = match &array.kind {
                ArrayKind::Object { origin, .. } | ArrayKind::Pointer { origin, .. } => {
                    self.memory(id, place(origin))
                }
                ArrayKind::Scalar { origin, live: false, .. } => {
                    let value = place(origin);
                    let (name, start) = (self.array_name(id), self.fresh(&format!("{}_in", array.name)));
                    inside.before.push(Stmt::define(ty, name, Expr::word(&start)));
                    self.visible.push(Visible::Scalar(id));
                    Handover::plain(value.clone(), Variable::new(ty, start), has_type(value, array.element))
                }
                ArrayKind::Scalar { origin, live: true, shared } => {
                    // Through a copy, so that the user's variable can stay in a register.
                    let (own, pointer) = self.result(id, copies, inside);
                    let theirs = Expr::word(&pointer).prefixed("*");
                    let store = Stmt::Assign(theirs.clone(), own.clone());
                    if *shared {
                        let was_stored = self.watch_stores(id, theirs, copies, inside, &mut handovers);
                        copies.after.push(Stmt::when(was_stored, vec![store]));
                    } else {
                        copies.before.push(Stmt::Assign(own.clone(), theirs));
                        copies.after.push(store);
                    }
                    Handover {
                        onward: own.prefixed("&"),
                        ..Handover::address(origin, array.element, pointer)
                    }
                }
                ArrayKind::Advance { pointer: origin } => {
                    let ((own, at), pointer) = (self.result(id, copies, inside), place(origin));
                    let size = self.fresh(&format!("{origin}_step"));
                    let bytes = Expr::call("sizeof", [pointer.clone().prefixed("*")]).cast("long");
                    handovers.push(Handover::plain(bytes, Variable::new("long", &size), None));
                    copies.before.push(Stmt::Assign(own.clone(), Expr::number(0)));
                    copies.after.push(Stmt::Evaluate(self.helper(
                        "advance",
                        [Expr::word(&at), own.clone().binary(BinaryOp::Multiply, Expr::Word(size))],
                    )));
                    let (in_entry, in_nest) = (Variable::new("void *", &at), Variable::new("long *", at));
                    Handover {
                        argument: pointer.prefixed("&").cast("void *"),
                        in_entry,
                        onward: own.prefixed("&"),
                        in_nest,
                        as_read: None,
                    }
                }
                ArrayKind::Private { .. } => continue,
            };
            handovers.push(handover);
        }
        handovers
    }

    /// Fills the entry's copy of a shared scalar, and gives the test that the nest has stored to that. The user's
    /// variable is neither read nor written without need, since another thread may be using it.
    fn watch_stores(
        &mut self,
        id: ArrayId,
        theirs: Expr,
        copies: &mut Copies,
        inside: &mut Copies,
        handovers: &mut Vec<Handover>,
    ) -> Expr {
        let (program, own) = (self.program, Expr::Word(self.array_name(id)));
        let (array, flag) = (&program.nest.arrays[id], program.store_flags.get(&id));
        let is_read = walk(&program.nest.body)
            .flat_map(Node::inputs)
            .flat_map(ir::Expr::loads)
            .any(|it| it.array == id);
        copies.before.push(Stmt::Assign(
            own.clone(),
            if is_read || flag.is_none() { theirs } else { Expr::number(0) },
        ));
        let mut tests = Vec::new();
        if let Some(&flag) = flag {
            let (stored, pointer) = self.result(flag, copies, inside);
            copies.before.push(Stmt::Assign(stored.clone(), Expr::number(0)));
            let in_entry = Handover::plain(Expr::number(0), Variable::new("int *", pointer), None);
            handovers.push(Handover { onward: stored.clone().prefixed("&"), ..in_entry });
            tests.push(stored);
        }
        if flag.is_none()
            || Code::assignments(&program.body).any(|it| it.target.array == id && !it.overwrites(id))
        {
            let old = self.fresh(&format!("{}_was", array.name));
            copies.before.push(Stmt::define(array.element.name, &old, own.clone()));
            // The padding of x86's `long double` is never set.
            let is_padded =
                array.element == Type::LONG_DOUBLE && self.settings.cpu.instructions != InstructionSet::Neon;
            let bytes = Expr::number(if is_padded { 10 } else { array.element.bytes.into() });
            tests.push(Expr::call(
                "__builtin_memcmp",
                [Expr::Word(old).prefixed("&"), own.prefixed("&"), bytes],
            ));
        }
        Expr::join(BinaryOp::Or, tests)
    }

    /// Declares a scalar that the nest hands back through a pointer. Gives its copy in the entry, and that pointer.
    fn result(&mut self, id: ArrayId, copies: &mut Copies, inside: &mut Copies) -> (Expr, String) {
        let array = &self.program.nest.arrays[id];
        let (name, pointer) = (self.array_name(id), self.fresh(&format!("{}_at", array.name)));
        copies.before.push(Stmt::Declare(Variable::new(array.element.name, &name), None));
        inside.before.push(Stmt::define(array.element.name, &name, Expr::word(&pointer).prefixed("*")));
        inside.after.push(Stmt::Assign(Expr::word(&pointer).prefixed("*"), Expr::word(&name)));
        self.visible.push(Visible::Scalar(id));
        (Expr::Word(name), pointer)
    }

    fn memory(&mut self, id: ArrayId, argument: Expr) -> Handover {
        let (array, name) = (&self.program.nest.arrays[id], self.array_name(id));
        let written = Code::assignments(&self.program.body).any(|assign| assign.target.array == id);
        let pointer = match array.addressing {
            Addressing::Table(rank) => format!("{} {}", array.element.name, "*".repeat(rank)),
            _ => format!("{}{} *", if written { "" } else { "const " }, array.element.name),
        };
        let address = match array.kind {
            ArrayKind::Pointer { .. } => self.helper("not_null", [Expr::word(&name)]),
            _ => Expr::word(&name),
        };
        Handover {
            argument,
            in_entry: Variable::new("const void *", &name),
            onward: address.cast(&pointer),
            in_nest: Variable::new(format!("{pointer}__restrict"), name),
            as_read: Some(layout_check(array)),
        }
    }

    pub fn counter_results(&mut self, requirements: &Requirements, copies: &mut Copies) -> Vec<Handover> {
        let mut handovers = Vec::new();
        for results in requirements.counter_results.chunk_by(|a, b| a.scalar == b.scalar) {
            let scalar = &self.program.nest.arrays[results[0].scalar];
            let ArrayKind::Scalar { origin, .. } = &scalar.kind else { continue };
            let pointer = self.fresh(&format!("{}_at", scalar.name));
            for result in results {
                let store = Stmt::Assign(
                    Expr::word(&pointer).prefixed("*"),
                    self.affine(&result.value).cast(scalar.element.name),
                );
                copies.after.extend(self.guarded(&result.when, vec![store]));
            }
            handovers.push(Handover::address(origin, scalar.element, pointer));
        }
        handovers
    }

    /// Leaves each pointer of a time loop with the buffer that the last step gave it.
    pub fn exchanged_pointers(&mut self, requirements: &Requirements, copies: &mut Copies) -> Vec<Handover> {
        let (mut handovers, mut names) = (Vec::new(), BTreeMap::new());
        for PointerResult { pointer, values } in &requirements.pointer_results {
            let at = self.fresh(&format!("{pointer}_at"));
            let address = place(pointer).prefixed("&").cast("void *");
            handovers.push(Handover::plain(address, Variable::new("void *", &at), None));
            for (ending, buffer) in values {
                let name = names.entry(buffer).or_insert_with(|| {
                    let name = self.fresh(&format!("{buffer}_was"));
                    handovers.push(Handover::plain(
                        place(buffer),
                        Variable::new("const void *", &name),
                        None,
                    ));
                    name
                });
                let value = Expr::word(&*name);
                let parts = [Expr::word(&at), value.clone().prefixed("&"), Expr::call("sizeof", [value])];
                copies.after.extend(
                    self.guarded(ending, vec![Stmt::Evaluate(Expr::call("__builtin_memcpy", parts))]),
                );
            }
        }
        handovers
    }
}

impl Handover {
    pub fn plain(argument: Expr, variable: Variable, as_read: impl Into<Option<Expr>>) -> Self {
        Self {
            argument,
            onward: Expr::word(&variable.name),
            in_entry: variable.clone(),
            in_nest: variable,
            as_read: as_read.into(),
        }
    }

    fn address(origin: &Origin, ty: Type, pointer: String) -> Self {
        let pointer = Variable::new(format!("{} *", ty.name), pointer);
        Self::plain(place(origin).prefixed("&").cast(&pointer.ty), pointer, has_type(place(origin), ty))
    }
}

fn has_type(value: Expr, ty: Type) -> Expr {
    Expr::call("__builtin_types_compatible_p", [Expr::call("__typeof__", [value]), Expr::word(ty.name)])
}
