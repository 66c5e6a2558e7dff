//! The functions through which the user's code reaches a nest, and the call that it makes.
//!
//! The entry is inlined, and turns small problems away at the price of a few instructions. It calls
//! the checked function, which tests the rest of the guard and then calls the fast one.

use std::collections::BTreeSet;

use ir::{BinaryOp, VarKind};
use itertools::Itertools;
use opt::lower::Code;
use opt::normalize::Requirements;

use super::emitter::{Emitter, Visible};
use super::frame::Frame;
use super::guard::Guard;
use super::handover::Copies;
use super::offload::Device;
use super::{Caption, Wrapper};
use crate::c::{Expr, Function, Stmt, Variable, mentioned};
use crate::in_users_terms;

impl<'a> Emitter<'a> {
    pub fn entry(&mut self, requirements: &Requirements, caption: &Caption) -> Wrapper {
        let place = Expr::string(&format!("{}:{}", caption.file, caption.line));
        let mut handovers = self.inputs();
        let (mut copies, mut inside) = (Copies::default(), Copies::default());
        handovers.extend(self.arrays(&mut copies, &mut inside));
        handovers.extend(self.counter_results(requirements, &mut copies));
        let scratch = if self.device.is_some() { vec![] } else { self.scratch_variables() };
        let computed = self
            .program
            .nest
            .vars
            .iter()
            .filter(|(_, var)| matches!(var.kind, VarKind::Derived(_) | VarKind::Extreme { .. }));
        let computed = computed.map(|(id, _)| (id, Variable::new("long", self.var_name(id)))).collect_vec();

        let shared = handovers
            .iter()
            .map(|it| it.in_nest.clone())
            .chain(computed.iter().map(|it| it.1.clone()))
            .chain(scratch)
            .collect_vec();
        self.visible.extend(shared.iter().cloned().map(Visible::Value));
        let fast = self.scoped(|this| match this.device {
            Some(device) => this.device_function(device, shared, inside, caption),
            None => this.fast_function(shared, inside, caption),
        });

        handovers.extend(self.exchanged_pointers(requirements, &mut copies));

        let mut guard =
            Guard { emitter: self, requirements, place: &place, known: BTreeSet::new(), out: vec![] };
        guard.check_sizes();
        let (sizes, in_entry) = (std::mem::take(&mut guard.out), guard.known.clone());
        guard.check_memory(&mut handovers);
        guard.run(fast);
        let checks = guard.out;
        let derived = computed.into_iter().filter(|(id, _)| in_entry.contains(id)).map(|it| it.1);
        let offered = handovers.iter().map(|it| (it.in_nest.clone(), it.onward.clone()));
        let offered = offered.chain(derived.map(|it| (it.clone(), Expr::Word(it.name))));
        let used = mentioned(&checks);
        let (mut parameters, arguments): (Vec<_>, Vec<_>) =
            offered.filter(|(it, _)| used.contains(&it.name)).unzip();
        // Until the checks have passed, the pointers may well overlap.
        parameters.iter_mut().for_each(|parameter| parameter.ty = parameter.ty.replace("__restrict", ""));
        let checked = format!("{}_checked", self.name);
        let (comment, head) =
            ("Runs it if that is safe.".into(), "__attribute__((__noinline__)) static int".into());
        self.functions.push(Function { comment, head, name: checked.clone(), parameters, body: checks });

        let declined =
            Stmt::when(Expr::call(checked, arguments).prefixed("!"), vec![Stmt::Return(Expr::number(0))]);

        let body = [sizes, copies.before, vec![declined], copies.after, vec![Stmt::Return(Expr::number(1))]]
            .concat();
        let used = mentioned(&body);
        handovers.retain(|it| used.contains(&it.in_entry.name));
        self.functions.push(Function {
            comment: "Gives 0 if the loop must run as it was written.".into(),
            // A search is called for in a branch that looks cold, and the counter must not stay in memory for it.
            head: match self.nest.exit {
                Some(_) => "__attribute__((__always_inline__)) static __inline__ int",
                None => "static __inline__ int",
            }
            .into(),
            name: self.name.clone(),
            parameters: handovers.iter().map(|it| it.in_entry.clone()).collect(),
            body,
        });
        let call = Expr::call(&self.name, handovers.iter().map(|it| it.argument.clone()));
        let reached = requirements.reached.iter().map(|test| in_users_terms(test, &self.program.nest));
        let call = Expr::join(BinaryOp::And, reached.chain([call]));
        // Where the host lays a type out otherwise than we did, the loop runs as it was written.
        let as_read = Expr::join(BinaryOp::And, handovers.into_iter().filter_map(|it| it.as_read));
        let declined = Expr::call("__builtin_choose_expr", [as_read, call, Expr::number(0)]).prefixed("!");
        match &self.nest.exit {
            Some(exit) => self.resuming(exit, &declined),
            None => Wrapper { before: format!("{{ if ({declined}) {{ "), after: " } }" },
        }
    }

    /// Defines the function that holds the transformed loops, and gives the call of it.
    fn fast_function(&mut self, offered: Vec<Variable>, scalars: Copies, caption: &Caption) -> Expr {
        let (program, frame) = (self.program, Frame::default());
        let (mut body, mut after) = (scalars.before, scalars.after);
        body.insert(0, Stmt::Evaluate(self.helper("has_effects", [])));
        if let Some(errors) = self.errors.clone() {
            let (ty, record) = (self.support.name("errors"), self.fresh("record"));
            body.push(Stmt::define(&ty, &record, self.helper("errors_begin", [])));
            body.push(Stmt::define(format!("{ty} *"), &errors, Expr::Word(record).prefixed("&")));
            after.push(Stmt::Evaluate(self.helper("errors_end", [Expr::word(&errors)])));
            self.visible.push(Visible::Value(Variable::new(format!("{ty} *"), errors)));
        }
        for &local in &program.locals {
            body.push(self.declare(local, &frame));
        }
        let mut code = program.body.clone();
        if let Some(exit) = &program.nest.exit {
            body.push(self.scoped(|this| this.search(exit)));
            code.retain(|it| {
                Code::assignments(std::slice::from_ref(it)).any(|it| it.target.array != exit.outcome)
            });
        }
        body.extend(self.block(&code, &frame).into_iter().chain(after));
        // Its time is all in the tasks, so the host need not spend much on it.
        let head = match self.settings.takes_function_options && program.body.iter().all(only_starts_threads)
        {
            true => r#"__attribute__((__noinline__, __optimize__("O1"))) static void"#,
            false => self.head_for(&program.body),
        };
        self.define_version("fast", head, offered, body, caption)
    }

    /// The same for the device. The call gives null, or the reason why the nest did not run.
    fn device_function(
        &mut self,
        device: &'a Device,
        offered: Vec<Variable>,
        scalars: Copies,
        caption: &Caption,
    ) -> Expr {
        let body =
            [scalars.before, self.offloaded(device), scalars.after, vec![Stmt::Return(Expr::number(0))]];
        self.define_version(
            "device",
            "__attribute__((__noinline__)) static const char *",
            offered,
            body.concat(),
            caption,
        )
    }

    fn define_version(
        &mut self,
        version: &str,
        head: &str,
        offered: Vec<Variable>,
        body: Vec<Stmt>,
        caption: &Caption,
    ) -> Expr {
        let used = mentioned(&body);
        let parameters = offered.into_iter().filter(|it| used.contains(&it.name)).collect_vec();
        let name = format!("{}_{version}", self.name);
        let call = Expr::call(&name, parameters.iter().map(|it| Expr::word(&it.name)));
        let comment = format!("The nest at line {}, after {}.", caption.line, caption.steps);
        self.functions.push(Function { comment, head: head.into(), name, parameters, body });
        call
    }
}

fn only_starts_threads(code: &Code) -> bool {
    match code {
        Code::Loop(it) => it.marks.parallel,
        Code::Assign(..) => true,
        _ => code.body().iter().all(only_starts_threads),
    }
}
