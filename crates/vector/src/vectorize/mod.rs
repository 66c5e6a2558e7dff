//! The vectorizer: from the loop tree to the vector IR.
//!
//! `control` walks the tree with a [`Frame`], which says what iterations run together. `strip_mine` opens a frame at
//! each marked loop, and `widen`, `masks` and `memory` turn an assignment into vector operations. Each other file is one
//! optimization that these consult.

mod commoning;
mod compaction;
mod control;
mod delegate;
mod divergence;
mod doubling;
mod frame;
mod interior;
mod interleave;
mod legality;
mod masks;
mod memory;
mod narrow;
mod parallel;
mod prefetch;
mod promotion;
mod reduction;
mod replicate;
mod scan;
mod search;
mod skim;
mod strip_mine;
mod uniform;
mod widen;

use std::collections::BTreeMap;

use ir::{Access, Affine, Array, ArrayId, Errno, Expr, Nest, VarId, VarKind, Work};
use itertools::chain;
use machine::Cpu;
use opt::lower::{Code, Loop, Program};

use crate::{Declined, Function, HostRole, Kernel, Name, Obstacle, Stmt, Value};
use frame::{Copies, Frame};

struct Context<'a> {
    /// The bytes that the nest touches.
    data: Work,
    /// Whether the number of threads decides where some loop is cut.
    is_cut_freely: bool,
    cpu: &'a Cpu,
    kernel: Kernel,
    /// The shapes of the private arrays of the tree, and of those that the vectorizer adds to it.
    extents: BTreeMap<ArrayId, Vec<Affine>>,
    /// For each of those, the local that its latest declaration made.
    instances: BTreeMap<ArrayId, (ArrayId, Copies)>,
}

pub fn vectorize(program: &Program, cpu: &Cpu) -> Kernel {
    let parameters = parameters(program);
    let kernel = Kernel { nest: program.nest.clone(), parameters, ..Kernel::default() };
    let extents = program.buffers.iter().map(|(&array, buffer)| (array, buffer.extents.clone())).collect();
    let is_cut_freely = Code::loops(&program.body).any(|node| node.stretch_end.is_some());
    let mut cx = Context {
        data: program.data.clone(),
        is_cut_freely,
        cpu,
        kernel,
        extents,
        instances: BTreeMap::new(),
    };

    let (frame, mut code) = (Frame::default(), program.body.clone());
    let mut body = cx.declare_all(program.locals.iter().copied(), &frame);
    body.extend(program.nest.exit.as_ref().map(|exit| search::lower(&mut cx, exit, &mut code)));
    body.extend(control::block(&mut cx, &code, &frame));
    let host = match program.body.iter().all(parallel::only_starts_tasks) {
        true => HostRole::Minimal,
        false => delegate::host_role(&cx, &program.body),
    };
    Kernel { main: Function { body, host }, ..cx.kernel }
}

/// The main function has one statement for each of the plan's loops in lanes.
pub fn vectorize_coarse(plan: &coarse::Plan, cpu: &Cpu) -> Kernel {
    let kernel = Kernel { nest: plan.nest.clone(), ..Kernel::default() };
    let (data, extents, instances) = Default::default();
    let mut cx = Context { data, is_cut_freely: false, cpu, kernel, extents, instances };
    let body = plan.lanes.iter().map(|lanes| divergence::lower(&mut cx, lanes)).collect();
    Kernel { main: Function { body, host: HostRole::Vectorize }, ..cx.kernel }
}

fn parameters(program: &Program) -> Vec<Name> {
    let arrays = |wanted: fn(&Array) -> bool| {
        program.nest.arrays.iter().filter(move |(_, array)| wanted(array)).map(|(id, _)| Name::Array(id))
    };
    let vars = |wanted: fn(&VarKind) -> bool| {
        program.nest.vars.iter().filter(move |(_, var)| wanted(&var.kind)).map(|(id, _)| Name::Var(id))
    };
    let errno = Code::assignments(&program.body).fold(Errno::Never, |errno, assign| errno.or(assign.errno()));
    let parameters = chain!(
        arrays(|array| !array.is_memory() && array.private_counters().is_none()),
        program.store_flags.values().map(|&flag| Name::Array(flag)),
        vars(|kind| matches!(kind, VarKind::Input(_))),
        arrays(Array::is_memory),
        vars(|kind| matches!(kind, VarKind::Derived(_) | VarKind::Extreme { .. })),
        // Where calls could leave different values, their order matters.
        (errno == Errno::Either && !program.nest.semantics.ignores_errno).then_some(Name::Errno),
    );
    parameters.collect()
}

impl Context<'_> {
    fn nest(&self) -> &Nest {
        &self.kernel.nest
    }

    fn array(&self, access: &Access) -> &Array {
        &self.nest().arrays[access.array]
    }

    fn load(&self, access: &Access) -> Expr {
        self.nest().load(access.clone())
    }

    fn counter(&mut self, name: &str) -> VarId {
        self.kernel.nest.add_counter(name)
    }

    /// A new index variable that begins with `value`.
    fn bind(&mut self, name: &str, value: impl Into<Value>, out: &mut Vec<Stmt>) -> VarId {
        let var = self.counter(name);
        out.push(Stmt::Let(var, value.into()));
        var
    }

    /// The same for a bound of a loop, which is named after that.
    fn bound(&mut self, node: &Loop, end: &str, value: impl Into<Value>, out: &mut Vec<Stmt>) -> Affine {
        self.bind(&format!("{}_{end}", self.nest().vars[node.counter].name), value, out).into()
    }

    fn orders_errno(&self) -> bool {
        self.kernel.parameters.contains(&Name::Errno)
    }

    /// Records that a step on the loop is not carried out.
    fn decline(&mut self, step: &'static str, node: &Loop, obstacle: Obstacle) {
        let declined = node.name.clone().map(|name| Declined { step, name, obstacle });
        self.kernel.declined.extend(declined.filter(|new| !self.kernel.declined.contains(new)));
    }
}
