//! The state of generating one nest, and the names that it gives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ir::{Access, Affine, ArrayId, Errno, Nest, Type, VarId};
use opt::lower::{Buffer, Code, Program};

use super::Settings;
use super::frame::{Replica, Replication};
use super::offload::Device;
use super::scratch::{Scratch, within_stack};
use super::support::Support;
use crate::c::{Expr, Function, Record, Stmt, Variable};
use crate::names::{first_free, identifier_like};

pub struct Emitter<'a> {
    pub program: &'a Program,
    /// The program's tables, with the variables that generation adds.
    pub nest: Nest,
    /// If the nest is to run there.
    pub device: Option<&'a Device<'a>>,
    pub name: String,
    pub settings: &'a Settings,
    pub support: &'a mut Support,
    pub records: Vec<Record>,
    pub functions: Vec<Function>,
    /// The variables of the function that is being generated, which a task may need handed to it.
    pub visible: Vec<Visible>,
    /// The program's buffers, with those that generation adds.
    pub buffers: BTreeMap<ArrayId, Buffer>,
    pub scratch: Scratch,
    /// In a task, the variable that numbers its thread.
    pub slot: Option<String>,
    /// In a task, the variable that gives its place in a pipeline.
    pub turn: Option<String>,
    /// How many copies each private array in scope has.
    pub replications: BTreeMap<ArrayId, Replication>,
    /// The scalars that the current function reaches through a pointer.
    pub indirect: BTreeSet<ArrayId>,
    /// The variables that stand in for kept elements.
    pub registers: HashMap<(Access, Replica), String>,
    /// The trip counts of the sequential loops around the current code.
    pub outer_trips: Vec<Affine>,
    /// The record of `errno`, where calls could leave different values and so their order matters.
    pub errors: Option<String>,
    /// The scalar that says where the lanes of the current loop pack their values, or unpack them from.
    pub packing_count: Option<Access>,
    vars: BTreeMap<VarId, String>,
    arrays: BTreeMap<ArrayId, String>,
    taken: BTreeSet<String>,
}

#[derive(Clone)]
pub enum Visible {
    /// A variable that can be passed as it is.
    Value(Variable),
    Scalar(ArrayId),
}

impl<'a> Emitter<'a> {
    pub fn new(
        program: &'a Program,
        device: Option<&'a Device>,
        name: String,
        settings: &'a Settings,
        support: &'a mut Support,
    ) -> Self {
        let mut emitter = Self {
            program,
            nest: device.map_or(&program.nest, |it| &it.offload.nest).clone(),
            device,
            name,
            settings,
            support,
            records: vec![],
            functions: vec![],
            visible: vec![],
            buffers: if device.is_some() {
                program.buffers.clone()
            } else {
                within_stack(program, &settings.cpu)
            },
            scratch: Scratch::default(),
            slot: None,
            turn: None,
            replications: BTreeMap::new(),
            indirect: BTreeSet::new(),
            registers: HashMap::new(),
            outer_trips: vec![],
            errors: None,
            packing_count: None,
            vars: BTreeMap::new(),
            arrays: BTreeMap::new(),
            taken: BTreeSet::new(),
        };
        // The user's own names get first pick.
        for (id, _) in program.nest.vars.iter().filter(|(id, _)| !program.nest.is_counter(*id)) {
            emitter.var_name(id);
        }
        for (id, _) in program.nest.arrays.iter().filter(|(_, array)| array.is_memory()) {
            emitter.array_name(id);
        }
        let errno =
            Code::assignments(&program.body).fold(Errno::Never, |errno, assign| errno.or(assign.errno()));
        emitter.errors = (errno == Errno::Either && settings.math_sets_errno && device.is_none())
            .then(|| emitter.fresh("errors"));
        emitter
    }

    /// An identifier like `wish` that is not in use.
    pub fn fresh(&mut self, wish: &str) -> String {
        first_free(identifier_like(wish), |name| self.taken.insert(name.clone()))
    }

    /// Runs `generate`, then frees the names that it took, since their scope has ended.
    pub fn scoped<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outside = (self.taken.clone(), self.vars.clone(), self.arrays.clone(), self.visible.clone());
        let result = generate(self);
        (self.taken, self.vars, self.arrays, self.visible) = outside;
        result
    }

    pub fn var_name(&mut self, var: VarId) -> String {
        if !self.vars.contains_key(&var) {
            let name = self.fresh(&self.nest.vars[var].name.clone());
            self.vars.insert(var, name);
        }
        self.vars[&var].clone()
    }

    pub fn array_name(&mut self, array: ArrayId) -> String {
        if !self.arrays.contains_key(&array) {
            let name = self.fresh(&self.nest.arrays[array].name.clone());
            self.arrays.insert(array, name);
        }
        self.arrays[&array].clone()
    }

    /// The type that a variable has in our functions. Index arithmetic is all in `long`.
    pub fn var_type(&self, var: VarId) -> Type {
        let ty = self.nest.vars[var].ty;
        if ty.is_index() { Type::LONG } else { ty }
    }

    /// `value`, through a new variable unless it is a plain sum.
    pub fn settle(&mut self, wish: &str, value: Affine, out: &mut Vec<Stmt>) -> Affine {
        if value.is_linear() {
            return value;
        }
        let (value, var) = (self.affine(&value), self.nest.add_counter(wish));
        out.push(Stmt::define("const long", self.var_name(var), value));
        var.into()
    }

    /// The head of a function that holds these loops. If all are in lanes or jammed already, the host is
    /// spared from multiplying their remainders, which would double the time that it takes.
    pub fn head_for(&self, block: &[Code]) -> &'static str {
        fn is_settled(code: &Code) -> bool {
            match code {
                Code::Loop(it) => {
                    it.marks.parallel
                        || it.marks.is_blocked()
                        || !it.is_innermost() && it.body.iter().all(is_settled)
                }
                _ => code.body().iter().all(is_settled),
            }
        }
        if !self.settings.takes_function_options {
            "__attribute__((__noinline__)) static void"
        } else if self.delegates_within(block) {
            r#"__attribute__((__noinline__, __optimize__("tree-vectorize,vect-cost-model=dynamic"))) static void"#
        } else if block.iter().all(is_settled) {
            r#"__attribute__((__noinline__, __optimize__("no-tree-vectorize,no-split-loops,no-version-loops-for-strides"))) static void"#
        } else {
            "__attribute__((__noinline__)) static void"
        }
    }

    /// A call of a function in `runtime/`.
    pub fn helper(&self, name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::call(self.support.name(name), arguments)
    }
}
