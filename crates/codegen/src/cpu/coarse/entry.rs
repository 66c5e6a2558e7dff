//! From the user's loop to the threads of a coarse plan.
//!
//! Two inline tests turn small problems away. The inline entry then fills the state, and copies the results back. It
//! calls the function that has the rest of the guard.

use coarse::{Computed, GIVE_UP, Memory, Sharing};
use ir::{ArrayId, ArrayKind, BinaryOp, LoopSyntax, Origin, Type, VarKind};
use itertools::Itertools;
use machine::Cpu;
use machine::costs::coarse::{MOST_SCRATCH_BYTES, MOST_SUMMED_BYTES};

use super::structured::label;
use super::{Body, Emitter, Role, member};
use crate::c::{Expr, Record, Stmt, Variable};
use crate::cpu::Caption;
use crate::cpu::call_site::{self, Wrapper};
use crate::cpu::convention::Argument;
use crate::cpu::trace::Trace;
use crate::inputs::place;

fn word(name: &str) -> Expr {
    Expr::word(name)
}

/// The parameters of an inline function, with what the user's code passes for each.
type Parameters = Vec<(Variable, Argument)>;

impl Emitter<'_, '_> {
    /// Defines all functions, and gives the text that goes around the user's loop from its test onward.
    pub(in crate::cpu) fn define(mut self, cpu: &Cpu, caption: &Caption, syntax: LoopSyntax) -> Wrapper {
        let plan = self.plan;
        let task = self.define_task(cpu, caption.line);
        self.define_checked(cpu, caption, &task);
        let tests = [
            self.define_test("repeats", "Whether there is more than one iteration.", &plan.trips, 2),
            self.define_test(
                "may_pay",
                "Whether there may be enough work.",
                &plan.rough_work,
                plan.least_rough_work,
            ),
        ];
        let entry = self.define_entry();

        let all =
            tests.iter().chain([&entry]).flat_map(|(_, parameters)| parameters).map(|(_, argument)| argument);
        let as_read =
            all.filter_map(|argument| call_site::type_check(argument, &plan.nest)).unique_by(Expr::to_string);
        let call = |(name, parameters): &(String, Parameters)| {
            Expr::call(name, parameters.iter().map(|(_, own)| call_site::text(own)))
        };
        let page = self.c.support.name("page");
        let probe = |own: &ir::Place| {
            self.c
                .runtime("is_readable", [word(&page).address(), place(&Origin::value(own.clone())).address()])
        };
        let probes = plan.doubtful.iter().map(probe);
        let made = Expr::join(BinaryOp::And, tests.iter().map(call).chain(probes).chain([call(&entry)]));
        let made = Expr::call("__builtin_choose_expr", [Expr::join(BinaryOp::And, as_read), made, 0.into()]);
        let first =
            if plan.doubtful.is_empty() { String::new() } else { format!("unsigned long {page} = 1; ") };
        let arguments =
            entry.1.into_iter().map(|(_, own)| own).filter(|_| !self.definitions.is_clang).collect_vec();
        let again = call_site::read_again(&arguments, &|own| plan.at_test.has(own), self.c.support);
        call_site::ahead_of_test(&format!("{first}(void){made}; {again}"), syntax)
    }

    /// An inline function that tells whether a value reaches its least.
    fn define_test(
        &mut self,
        name: &str,
        comment: &str,
        Computed(code, value): &Computed,
        least: i64,
    ) -> (String, Parameters) {
        let watched = Expr::Word(self.c.support.name("watched")).binary(BinaryOp::Unequal, 0.into());
        let Body { mut statements, arrays, vars } = self.print(|printer| {
            let code = printer.block(code);
            let passes = printer.value(value).binary(BinaryOp::AtLeast, least.into());
            // The guard says why it declines.
            [code, vec![Stmt::Return(if least > 2 { passes.binary(BinaryOp::Or, watched) } else { passes })]]
                .concat()
        });
        let mut parameters = vars.into_iter().map(|var| self.input(var)).collect_vec();
        for id in arrays {
            let (array, own) = (&self.plan.nest.arrays[id], self.c.parameter(id).unrestricted());
            match array.origin().cloned() {
                Some(origin) if array.is_scalar() => {
                    parameters.push((own, Argument::Value(origin, array.element, array.element)))
                }
                Some(origin) => {
                    let given = Variable::new("const void *", self.c.fresh(&own.name));
                    statements.insert(0, Stmt::Declare(own.clone(), Some(word(&given.name).cast(own.ty))));
                    parameters.push((given, Argument::Array(origin, id)));
                }
                None => statements.insert(0, Stmt::Declare(own, Some(0.into()))),
            }
        }
        self.define_inline(name, comment, parameters, statements)
    }

    fn define_inline(
        &mut self,
        name: &str,
        comment: &str,
        parameters: Parameters,
        body: Vec<Stmt>,
    ) -> (String, Parameters) {
        let (name, own) = (self.name(name), parameters.iter().map(|(own, _)| own.clone()).collect());
        self.definitions.add(
            comment,
            "__attribute__((__always_inline__)) static __inline__ int",
            &name,
            own,
            body,
        );
        (name, parameters)
    }

    fn input(&mut self, var: ir::VarId) -> (Variable, Argument) {
        let ir::Var { kind: VarKind::Input(origin), ty, .. } = &self.plan.nest.vars[var] else {
            unreachable!("the counters have become scalars")
        };
        (self.variable(var), Argument::Value(origin.clone(), *ty, *ty))
    }

    /// Also defines the state, now that all of its members are known.
    fn define_entry(&mut self) -> (String, Parameters) {
        let (plan, support) = (self.plan, &self.c.support);
        let own = [(support.name("job"), "job"), ("char *".into(), "memory"), ("long".into(), "bytes")];
        let own = own.into_iter().chain(plan.sets_errno.then(|| (support.name("errors"), "errors")));
        let mut members = own.map(|(ty, name)| Variable::new(ty, name)).collect_vec();
        let mut parameters = self.vars.clone().into_iter().map(|var| self.input(var)).collect_vec();
        for (nth, slot) in plan.slots.iter().enumerate() {
            if let Memory::Variable(origin, _) = &slot.memory {
                parameters.push((
                    Variable::new("const void *", self.address(nth)),
                    Argument::Address(origin.clone()),
                ));
            }
        }
        members.extend(parameters.iter().map(|(own, _)| own.clone()));
        let mut before =
            parameters.iter().map(|(own, _)| Stmt::Assign(member(&own.name), word(&own.name))).collect_vec();
        let mut after = Vec::new();
        for id in self.arrays.clone() {
            let own = self.c.parameter(id).unrestricted();
            let first = self.pass(id, &own, &mut parameters, &mut after);
            before.push(Stmt::Assign(member(&own.name), first));
            if let Some(sharing @ (Sharing::LastPrivate | Sharing::RunAhead)) = self.sharing(id) {
                members.push(Variable::new(&own.ty, self.last_value(id)));
                members.extend(
                    (sharing == Sharing::RunAhead).then(|| Variable::new(&own.ty, self.value_ahead(id))),
                );
            }
            members.push(own);
        }
        let (record, state) = (self.name("state"), self.state());
        let whole = self.c.fresh("whole");
        let start = [
            Stmt::Declare(Variable::new(&record, &whole), None),
            Stmt::Declare(state, Some(word(&whole).address())),
        ];
        self.definitions.records.push(Record {
            comment: "What the functions of a loop share.",
            name: record,
            members,
        });
        let run = Stmt::when(Expr::call(self.name("checked"), [word("state")]), after);
        let body = start.into_iter().chain(before).chain([run, Stmt::Return(0.into())]).collect();
        self.define_inline(
            "run",
            "Runs as many iterations as it can, and leaves the variables as they would.",
            parameters,
            body,
        )
    }

    fn address(&self, slot: usize) -> String {
        self.c.support.name(&format!("address{slot}"))
    }

    /// Adds the parameters for an array or a scalar, and what is to be done with it `after`. Gives its first value.
    fn pass(
        &mut self,
        id: ArrayId,
        own: &Variable,
        parameters: &mut Parameters,
        after: &mut Vec<Stmt>,
    ) -> Expr {
        let array = &self.plan.nest.arrays[id];
        let mut add = |this: &mut Self, ty: String, argument| {
            parameters.push((Variable::new(ty, this.c.fresh(&own.name)), argument));
            word(&parameters[parameters.len() - 1].0.name)
        };
        match &array.kind {
            ArrayKind::Object { origin, .. } | ArrayKind::Pointer { origin, .. } => {
                add(self, "const void *".into(), Argument::Array(origin.clone(), id)).cast(&own.ty)
            }
            ArrayKind::Scalar { origin, live, shared } if *live && self.sharing(id).is_some() => {
                let pointer = add(
                    self,
                    format!("{} *", own.ty),
                    Argument::Reference(origin.clone(), Some(array.element)),
                );
                let (theirs, ours) = (pointer.clone().prefixed("*"), member(&own.name));
                // Another thread may be reading a variable that the loop has not really changed.
                let differs = Expr::call(
                    "__builtin_memcmp",
                    [pointer, ours.clone().address(), Expr::call("sizeof", [ours.clone()])],
                );
                after.push(Stmt::when(
                    if *shared { differs } else { 1.into() },
                    vec![Stmt::Assign(theirs.clone(), ours)],
                ));
                theirs
            }
            ArrayKind::Scalar { origin, .. } => {
                add(self, own.ty.clone(), Argument::Value(origin.clone(), array.element, array.element))
            }
            ArrayKind::Advance { pointer } => {
                let size = add(self, "long".into(), Argument::ElementBytes(pointer.clone()));
                let address = add(self, "void *".into(), Argument::Reference(pointer.clone(), None));
                after.push(
                    self.c
                        .runtime("advance", [address, member(&own.name).binary(BinaryOp::Multiply, size)])
                        .into(),
                );
                0.into()
            }
            ArrayKind::Private { .. } => 0.into(),
        }
    }

    /// The function gives 0 if no iteration has run.
    fn define_checked(&mut self, cpu: &Cpu, Caption { file, line, .. }: &Caption, task: &str) {
        let (plan, job) = (self.plan, member("job").address());
        let trace = Trace { place: format!("{file}:{line}"), device: None, has_fallback: false };
        let (scratch, (_, bytes)) = (self.copied_slots(), self.layout());
        let variables = self.note_variables();
        let [linear, last_private, ahead] =
            [Sharing::Linear, Sharing::LastPrivate, Sharing::RunAhead].map(|sharing| self.shared_as(sharing));
        let first_values = ahead
            .iter()
            .map(|&id| Stmt::Assign(member(&self.value_ahead(id)), member(&self.c.name(id))))
            .collect_vec();
        let last_values = [last_private, ahead]
            .concat()
            .into_iter()
            .map(|id| Stmt::Assign(member(&self.c.name(id)), member(&self.last_value(id))));
        let last_values = last_values.collect_vec();
        let body = self.print(|printer| {
            let (runtime, slots) = (printer.c.support.name(""), plan.slots.len().max(1) as i64);
            let call = |name: &str, arguments: Vec<Expr>| Expr::call(format!("{runtime}{name}"), arguments);
            let name = |name: &str| format!("{runtime}{name}");
            let has_list = plan.has_rows || plan.has_list;
            let release = Vec::from_iter(
                has_list.then(|| Stmt::from(call("deallocate", vec![member("job.list.entries")]))),
            );
            let mut out = tables(plan, &runtime, slots);
            let decline = |c: &mut _, release: &[Stmt], when: Expr, why: &str| {
                Stmt::when(when, [release, &trace.decline(c, "decline", why)].concat())
            };
            let unless_forced = |test: Expr| test.binary(BinaryOp::And, word(&name("forced")).prefixed("!"));

            out.push(decline(
                printer.c,
                &[],
                call("is_under_memcheck", vec![]),
                "valgrind would report a test of a value that may be unset",
            ));
            for (own, Computed(code, value)) in [("trips", &plan.trips), ("work", &plan.work)] {
                out.extend(printer.block(code));
                out.push(Stmt::define(
                    "const long",
                    own,
                    call(
                        "min",
                        vec![call("max", vec![printer.value(value), 1.into()]), word(&name("farthest"))],
                    ),
                ));
            }
            let is_small = word("work").binary(BinaryOp::Less, plan.least_work.into());
            out.push(decline(printer.c, &[], unless_forced(is_small), "the problem is too small to gain"));
            out.extend(printer.block(&plan.is_futile.0));
            let is_futile = unless_forced(printer.value(&plan.is_futile.1));
            out.push(decline(printer.c, &[], is_futile, "threads on this loop would not pay at these sizes"));
            if cpu.is_dispatched {
                let lacks =
                    call("instructions", vec![]).binary(BinaryOp::Less, word(&name(cpu.instructions.name())));
                out.push(decline(
                    printer.c,
                    &[],
                    lacks,
                    &format!("the processor has no {}", cpu.instructions.name().to_uppercase()),
                ));
            }
            out.push(decline(
                printer.c,
                &[],
                call("traps", vec![call("get_modes", vec![])]),
                "floating-point exceptions are trapped",
            ));
            if !plan.exits.is_empty() {
                let skipped = [
                    vec![Stmt::Label(label(GIVE_UP))],
                    trace.decline(printer.c, "decline", "it comes to a call that threads cannot make"),
                ];
                out.extend(
                    printer.block(&plan.exits).into_iter().chain([Stmt::when(0.into(), skipped.concat())]),
                );
            }

            out.push(
                call(
                    "job_begin",
                    vec![
                        job.clone(),
                        word("uses"),
                        word("sections"),
                        (plan.slots.len() as i64).into(),
                        word("trips"),
                    ],
                )
                .into(),
            );
            let is_apart = call(if has_list { "is_apart_with_list" } else { "is_apart" }, vec![job.clone()]);
            let is_final =
                if plan.has_rows { call("list_rows", vec![job.clone()]).prefixed("!") } else { 1.into() };
            let overlaps = decline(printer.c, &release, is_final, "its iterations may use the same memory");
            let tries = [
                variables,
                printer.block(&plan.sections),
                vec![Stmt::when(is_apart, vec![Stmt::Break]), overlaps],
            ];
            out.push(Stmt::While(1.into(), tries.concat()));

            out.extend([
                Stmt::Assign(member("job.places"), word("places")),
                Stmt::define("long", "bytes", 0.into()),
            ]);
            out.extend(scratch.iter().map(|&(id, slot)| {
                let most = if plan.sharings[&id] == Sharing::Summed {
                    MOST_SUMMED_BYTES
                } else {
                    MOST_SCRATCH_BYTES
                };
                Stmt::Assign(
                    word("bytes"),
                    call("place_copy", vec![job.clone(), slot.into(), most.into(), word("bytes")]),
                )
            }));
            if !scratch.is_empty() {
                let begun = (!plan.dry_run.is_empty())
                    .then(|| call("dry_run_begin", vec![job.clone(), word("bytes")]));
                let fails = begun.map_or(member("job.has_failed"), |begun| begun.prefixed("!"));
                out.push(decline(
                    printer.c,
                    &release,
                    fails,
                    "the arrays that each thread would copy are too large",
                ));
            }
            if !plan.dry_run.is_empty() {
                out.extend(printer.block(&plan.dry_run));
                let why = "an iteration may read what an earlier one left in a scratch array";
                out.push(decline(
                    printer.c,
                    &release,
                    call("dry_run_end", vec![job.clone()]).prefixed("!"),
                    why,
                ));
            }
            let has_memory = bytes > 0 || !scratch.is_empty();
            out.extend([
                Stmt::Assign(member("bytes"), word("bytes").binary(BinaryOp::Add, bytes.into())),
                Stmt::Assign(member("memory"), 0.into()),
            ]);
            if has_memory {
                let found = call("copies_begin", vec![word("scratch").address(), member("bytes")]);
                out.push(Stmt::Declare(Variable::new(name("scratch"), "scratch"), None));
                out.push(decline(
                    printer.c,
                    &release,
                    found.prefixed("!"),
                    "there is no memory for scratch space",
                ));
                out.push(Stmt::Assign(member("memory"), word("scratch.memory")));
            }

            let threads = if has_memory { word("scratch.threads") } else { word(&name("most_threads")) };
            let arguments =
                vec![job.clone(), word(task), word("state"), plan.unit().into(), word("work"), threads];
            let run = match &plan.transaction {
                Some(own) => call(
                    "run_ordered",
                    [arguments, vec![own.has_logs.into(), own.block_work.into()]].concat(),
                ),
                None => call("run_unordered", arguments),
            };
            out.extend(first_values);
            out.extend(plan.sets_errno.then(|| Stmt::Assign(member("errors"), call("errors_begin", vec![]))));
            out.push(run.into());
            out.extend(plan.sets_errno.then(|| call("errors_end", vec![member("errors").address()]).into()));
            out.extend(
                has_memory
                    .then(|| call("scratch_end", vec![word("scratch").address()]).into())
                    .into_iter()
                    .chain(release),
            );
            out.push(decline(
                printer.c,
                &[],
                member("job.done").prefixed("!"),
                "its first iterations had to be taken back",
            ));

            out.push(Stmt::Assign(printer.c.word(plan.iteration.array), member("job.done")));
            printer.arrays.insert(plan.iteration.array);
            out.extend(printer.block(&plan.skip));
            out.extend(
                linear.iter().map(|&id| Stmt::Assign(member(&printer.c.name(id)), printer.c.word(id))),
            );
            out.extend(last_values);
            [out, trace.run(printer.c, Expr::number(0).cast("void")), vec![Stmt::Return(1.into())]].concat()
        });
        let (name, body) = (self.name("checked"), self.declare(body, Role::Guard));
        // Without loops it is not worth the host's time.
        let walks = [&plan.exits, &plan.sections, &plan.dry_run]
            .into_iter()
            .flat_map(|code| ir::walk(code))
            .any(|node| node.as_loop().is_some());
        let options =
            if self.definitions.takes_function_options && !walks { ", __optimize__(\"O1\")" } else { "" };
        self.definitions.add(
            "Runs it if that is safe.",
            &format!("__attribute__((__noinline__{options})) static int"),
            &name,
            vec![self.state()],
            body,
        );
    }

    fn note_variables(&mut self) -> Vec<Stmt> {
        let note = |(nth, slot): (usize, &coarse::Slot)| {
            let (address, ty) = match &slot.memory {
                Memory::Array(_) => return None,
                Memory::Variable(_, ty) => (member(&self.address(nth)), *ty),
                Memory::Errno => (self.c.runtime("errno", []), Type::INT),
            };
            let arguments =
                [member("job").address(), (nth as i64).into(), address, i64::from(ty.bytes).into()];
            Some(self.c.runtime("note_variable", arguments).into())
        };
        self.plan.slots.iter().enumerate().filter_map(note).collect()
    }
}

/// Declares what the run-time library keeps for each slot.
fn tables(plan: &coarse::Plan, runtime: &str, slots: i64) -> Vec<Stmt> {
    let uses = plan.slots.iter().map(|slot| {
        let is_twin = |other: &&coarse::Slot| {
            let (Memory::Array(own), Memory::Array(other)) = (&slot.memory, &other.memory) else {
                return false;
            };
            plan.may_coincide.iter().any(|pair| *pair == [*own, *other] || *pair == [*other, *own])
        };
        let twins = plan
            .slots
            .iter()
            .filter(is_twin)
            .filter_map(|other| 1u64.checked_shl(other.storage as u32))
            .fold(0, |all, bit| all | bit);
        format!(
            "{{{}, {}, {}, {}, {twins}UL}}",
            slot.storage,
            slot.family,
            u8::from(slot.writes),
            u8::from(slot.is_divided)
        )
    });
    let uses = Expr::Word(format!("{{{}}}", uses.pad_using(1, |_| "{0, 0, 0, 0, 0}".into()).join(", ")));
    let table = |ty: String, name: &str| Variable { extents: vec![slots], ..Variable::new(ty, name) };
    vec![
        Stmt::Declare(table(format!("static const {runtime}use"), "uses"), Some(uses)),
        Stmt::Declare(table(format!("{runtime}section"), "sections"), None),
        Stmt::Declare(table("long".into(), "places"), None),
    ]
}
