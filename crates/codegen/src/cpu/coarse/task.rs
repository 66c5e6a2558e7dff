//! What a thread does with a chunk of a coarse plan's iterations.
//!
//! With logs, it runs some iterations, waits for its turn, and then either commits them or takes them back.

use coarse::{GIVE_UP, Log, Sharing};
use ir::{ArrayId, BinaryOp, Node};
use itertools::Itertools;
use machine::Cpu;
use vector::HostRole;

use super::structured::{Structured, label};
use super::{Body, Emitter, member};
use crate::c::{Expr, Stmt, Variable};
use crate::cpu::task::OF_CHUNK;
use crate::expression::Dialect;

fn word(name: &str) -> Expr {
    Expr::word(name)
}

impl Emitter<'_, '_> {
    /// Gives the name of the function that the pool calls.
    pub(super) fn define_task(&mut self, cpu: &Cpu, line: u32) -> String {
        let plan = self.plan;
        let [commit, undo] = [("commit", &plan.commit), ("undo", &plan.undo)]
            .map(|(name, log)| log.as_ref().and_then(|(log, code)| self.define_replay(name, log, code, cpu)));
        let tracked = self.slots_where(|_, slot| slot.is_tracked);
        let results = self.results();
        let body = self.print(|printer| {
            let iteration = printer.place(&plan.iteration);
            let start =
                [vec![Stmt::Assign(iteration.clone(), word("first"))], printer.block(&plan.skip)].concat();
            printer.tracked = tracked.iter().map(|&(id, _)| (id, printer.c.fresh("range"))).collect();
            let next = Stmt::Assign(iteration.clone(), iteration.clone().binary(BinaryOp::Add, 1.into()));
            let once = [printer.block(&plan.body), vec![next]].concat();
            let goes_on = iteration.clone().binary(BinaryOp::AtMost, word("last"));
            printer.arrays.extend(results.iter().map(|(id, _)| id));
            let results = results.into_iter().map(|(_, store)| store).collect();
            let run = match plan.undo {
                None => vec![Stmt::While(goes_on, once), Stmt::Label(label(GIVE_UP))],
                Some(_) => transactions(printer, plan, &tracked, goes_on, once, [commit, undo]),
            };
            let is_end = iteration.binary(BinaryOp::Equal, member("job.trips"));
            [start, run, vec![Stmt::when(is_end, results)]].concat()
        });
        let own = [("long", "first"), ("long", "last"), ("long *", "turn")]
            .map(|(ty, name)| Variable::new(ty, name));
        let comment = format!("Some iterations of the loop at line {line}.");
        let run = self.define_loops("chunk", &comment, own.into(), body, cpu);

        let (name, state) = (self.name("task"), self.state());
        let memory =
            member("memory").binary(BinaryOp::Add, word("slot").binary(BinaryOp::Multiply, member("bytes")));
        let mut body = vec![
            Stmt::Declare(state.clone(), Some(word("arguments").cast(state.ty))),
            Stmt::define("char *", "memory", memory),
            run.into(),
        ];
        if plan.sets_errno {
            let (error, stamp) = (self.c.runtime("errno", []).prefixed("*"), word("first").address());
            body.push(Stmt::when(
                error,
                vec![self.c.runtime("errors_note", [member("errors").address(), stamp, 1.into()]).into()],
            ));
        }
        let parameters = [("const void *", "arguments")]
            .into_iter()
            .chain(OF_CHUNK)
            .map(|(ty, name)| Variable::new(ty, name));
        self.definitions.add(
            "The same, as the pool calls it.",
            "static void",
            &name,
            parameters.collect(),
            body,
        );
        name
    }

    /// Stores the last values apart from the first ones, which other threads may still be reading.
    fn results(&mut self) -> Vec<(ArrayId, Stmt)> {
        let scalars = self.shared_as(Sharing::LastPrivate).into_iter();
        scalars.map(|id| (id, Stmt::Assign(member(&self.last_value(id)), self.c.word(id)))).collect()
    }

    pub(super) fn last_value(&mut self, id: ArrayId) -> String {
        format!("{}_{}", self.c.support.name("last"), self.c.name(id))
    }

    /// Gives the call of a function that carries out a log, if that has entries.
    fn define_replay(
        &mut self,
        name: &str,
        log: &Log,
        code: &[Node],
        cpu: &Cpu,
    ) -> Option<(Expr, Vec<ArrayId>)> {
        let ordered = self.shared_as(Sharing::Ordered);
        let body = self.print(|printer| {
            let start = Stmt::Assign(printer.place(&log.length), word("last"));
            let code = printer.block(code);
            let stored =
                ordered.iter().filter(|id| printer.arrays.contains(id)).map(|&id| printer.c.name(id));
            [vec![start], code, stored.map(|name| Stmt::Assign(member(&name), Expr::Word(name))).collect()]
                .concat()
        });
        let passed = body.arrays.iter().copied().filter(|&id| self.is_passed(id)).collect_vec();
        let parameters = passed.iter().map(|&id| self.c.parameter(id)).collect_vec();
        let arguments = [word("state"), self.c.word(log.length.array)]
            .into_iter()
            .chain(passed.iter().map(|&id| self.c.word(id)))
            .collect_vec();
        let (name, own) = (self.name(name), [self.state(), Variable::new("long", "last")]);
        let name = Some(name).filter(|_| !log.is_empty())?;
        let (call, body) = (Expr::call(&name, arguments), self.declare(body, true));
        let parameters = own.into_iter().chain(parameters).collect();
        self.definitions.add_loops(
            "Carries out a log.",
            (cpu, HostRole::LeaveLoops),
            &name,
            parameters,
            self.with_effects(body),
        );
        Some((call, passed))
    }

    fn with_effects(&self, body: Vec<Stmt>) -> Vec<Stmt> {
        [vec![self.c.runtime("has_effects", []).into()], body].concat()
    }

    /// Defines a function that takes its arrays as parameters, and gives the task's call of it.
    fn define_loops(&mut self, name: &str, comment: &str, own: Vec<Variable>, body: Body, cpu: &Cpu) -> Expr {
        let (mut parameters, (places, _)) = ([vec![self.state()], own].concat(), self.layout());
        let mut arguments = parameters.iter().map(|own| word(&own.name)).collect_vec();
        for id in body.arrays.iter().copied().filter(|&id| self.is_passed(id)).collect_vec() {
            let (parameter, find) = (self.c.parameter(id), |all: &[(ArrayId, i64)]| {
                all.iter().find(|(own, _)| *own == id).map(|(_, at)| *at)
            });
            let (original, ty) = (member(&parameter.name), parameter.unrestricted().ty);
            arguments.push(match (find(&places), find(&self.scratch_slots())) {
                (Some(at), _) => word("memory")
                    .binary(BinaryOp::Add, member("bytes").binary(BinaryOp::Subtract, at.into()))
                    .cast(ty),
                (_, Some(slot)) => self
                    .c
                    .runtime(
                        "own_copy",
                        [member("job").address(), slot.into(), original, word("memory"), word("last")],
                    )
                    .cast(ty),
                _ => original,
            });
            // Other threads store to an ordered array while this one runs.
            parameters.push(if self.sharing(id) == Some(Sharing::Ordered) {
                parameter.unrestricted()
            } else {
                parameter
            });
        }
        let (name, body) = (self.name(name), self.declare(body, true));
        let body = self.with_effects(body);
        self.definitions.add_loops(comment, (cpu, HostRole::Vectorize), &name, parameters, body);
        Expr::call(name, arguments)
    }
}

/// A transaction ends with the chunk, or when a log is a quarter full. `replays` are the calls that commit and undo.
fn transactions(
    printer: &mut Structured,
    plan: &coarse::Plan,
    tracked: &[(ArrayId, i64)],
    goes_on: Expr,
    once: Vec<Stmt>,
    replays: [Option<(Expr, Vec<ArrayId>)>; 2],
) -> Vec<Stmt> {
    printer.arrays.extend(replays.iter().flatten().flat_map(|(_, passed)| passed));
    let [commit, undo] = replays.map(|replay| Vec::from_iter(replay.map(|(call, _)| Stmt::from(call))));
    let (job, iteration) = (printer.job.clone(), printer.place(&plan.iteration));
    let logs = [&plan.commit, &plan.undo].into_iter().flatten().filter(|(log, _)| !log.is_empty());
    let lengths = logs.map(|(log, _)| (printer.place(&log.length), log.room / 4)).collect_vec();
    let (c, ranges) = (&mut *printer.c, &printer.tracked);
    let [point, is_whole] = ["point", "is_whole"].map(|name| c.fresh(name));

    let mut body = vec![
        Stmt::define(c.support.name("checkpoint"), &point, c.runtime("check_in", [])),
        Stmt::define("int", &is_whole, 0.into()),
    ];
    body.extend(
        ranges
            .iter()
            .map(|(_, range)| Stmt::define(c.support.name("span"), range, c.runtime("untouched", []))),
    );
    body.extend(lengths.iter().map(|(length, _)| Stmt::Assign(length.clone(), 0.into())));
    let has_room = lengths.into_iter().map(|(length, most)| length.binary(BinaryOp::Less, most.into()));
    body.push(Stmt::While(Expr::join(BinaryOp::And, [goes_on.clone()].into_iter().chain(has_room)), once));
    body.extend([Stmt::Assign(word(&is_whole), 1.into()), Stmt::Label(label(GIVE_UP))]);

    let has_turn =
        c.runtime("pipeline_wait", [word("turn"), Expr::Word(c.support.name("row_end"))]).prefixed("!");
    let stayed_apart = tracked.iter().zip(ranges).map(|(&(id, slot), (_, range))| {
        let bytes = i64::from(plan.nest.arrays[id].element.bytes);
        c.runtime("stayed_apart", [job.clone(), slot.into(), word(range), bytes.into()])
    });
    let is_sound =
        [has_turn, word(&is_whole), c.runtime("goes_on", [job.clone()])].into_iter().chain(stayed_apart);
    let give_up = [
        c.runtime("give_up", [job.clone(), word(&point)]).into(),
        Stmt::Assign(iteration.clone(), (-1).into()),
        Stmt::Break,
    ];
    body.push(Stmt::when(Expr::join(BinaryOp::And, is_sound).prefixed("!"), [undo, give_up.into()].concat()));
    body.extend(commit.into_iter().chain([Stmt::Assign(member("job.done"), iteration)]));
    vec![Stmt::While(goes_on.binary(BinaryOp::And, c.runtime("goes_on", [job])), body)]
}
