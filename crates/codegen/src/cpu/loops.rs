//! Loops and branches, for all the iterations of a [`Frame`] at once.
//!
//! Iterations stay together as far as they agree on the way. Where a bound or a test differs among
//! them they part: first into single vectors, then into single lanes or rows, which take turns.

use ir::{self, Affine, ArrayId, BinaryOp, Condition, Reference, Trend, VarId};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;
use opt::transform::Marks;

use super::emitter::{Emitter, Visible};
use super::frame::{Frame, Instance, Lanes, Replica, Rows};
use crate::c::{Expr, Stmt, Variable};

impl Emitter<'_> {
    pub fn block(&mut self, block: &[Code], frame: &Frame) -> Vec<Stmt> {
        let mut out = Vec::new();
        for run in block.chunk_by(|a, b| matches!((a, b), (Code::Assign(..), Code::Assign(..)))) {
            out.extend(match &run[0] {
                Code::Assign(..) => self
                    .with_interior(run, frame, |this, run| this.scoped(|this| this.assignments(run, frame)))
                    .unwrap_or_else(|| self.assignments(run, frame)),
                Code::Loop(it) => self.scoped(|this| {
                    let whole = this.any_loop(it, frame);
                    this.unless_idle(it, whole, frame)
                }),
                Code::If(condition, body) => self.branch(condition, body, frame),
                Code::When(condition, body) => {
                    vec![Stmt::when(self.scalar(condition, frame), self.block(body, frame))]
                }
                Code::Let(values, body) => self.scoped(|this| {
                    let mut out = Vec::new();
                    for (var, value) in values {
                        let name = this.var_name(*var);
                        out.push(Stmt::define("const long", &name, this.scalar(value, frame)));
                        this.visible.push(Visible::Value(Variable::new("long", name)));
                    }
                    vec![Stmt::Block([out, this.block(body, frame)].concat())]
                }),
                Code::Scope { locals, body } => self.scoped(|this| {
                    let declarations = locals.iter().map(|&local| this.declare(local, frame)).collect_vec();
                    vec![Stmt::Block([declarations, this.block(body, frame)].concat())]
                }),
            });
        }
        out
    }

    /// Row by row, so that the temporaries of only one row are alive at a time.
    fn assignments(&mut self, run: &[Code], frame: &Frame) -> Vec<Stmt> {
        if let Some(joined) = self.interleaved(run, frame) {
            return joined;
        }
        let certain = |row: &[Instance]| row.iter().flat_map(|it| certain_references(run, it)).collect_vec();
        let rows = frame.instances();
        if frame.lanes.is_some() && frame.rows.is_none() {
            return self.by_branch(run, &certain(&rows[0]), frame);
        }
        rows.iter().flat_map(|row| self.in_row(run, &certain(row), row)).collect()
    }

    /// Each assignment for all vectors of the row, before the next.
    pub fn in_row(&mut self, run: &[Code], certain: &[Reference], row: &[Instance]) -> Vec<Stmt> {
        let mut out = Vec::new();
        for (code, instance) in run.iter().cartesian_product(row) {
            let Code::Assign(assign, stamp) = code else { continue };
            let assign = instance.shifted(assign);
            out.extend(match instance.frame.lanes {
                Some(lanes) => self.vector_assign(&assign, certain, lanes, &instance.frame),
                None => {
                    let stamp = stamp.iter().map(|part| part.substitute(&instance.shift())).collect();
                    self.scalar_assign(&assign, &stamp, &instance.frame)
                }
            });
        }
        out
    }

    /// Declares a private array, with a copy for each iteration of the frame.
    pub fn declare(&mut self, array: ArrayId, frame: &Frame) -> Stmt {
        let (copies, element, name) =
            (frame.replication(), self.nest.arrays[array].element, self.array_name(array));
        let extents = &self.buffers[&array].extents;
        let count = extents
            .iter()
            .filter_map(Affine::as_constant)
            .fold(1, |all: i64, it| all.saturating_mul(it.max(1)))
            .min(1 << 32)
            * (copies.rows * copies.vectors) as i64;
        let ty = copies.width.map_or(element.name.into(), |width| self.support.vector(element, width));
        // A store under a mask merges with the old lanes. Were those unset, gcc might take the whole vector for unset.
        let zeros = copies.width.map(|_| Expr::word("{0}"));
        self.replications.insert(array, copies);
        if extents.is_empty() {
            self.visible.push(Visible::Scalar(array));
            return Stmt::Declare(
                Variable { ty, name, extents: Vec::from_iter((count > 1).then_some(count)) },
                zeros,
            );
        }
        let pointer = Variable::new(format!("{ty} *__restrict"), &name);
        self.visible.push(Visible::Value(pointer.clone()));
        if let Some(slab) = self.scratch.slabs.get_mut(&array) {
            slab.copies = slab.copies.max((copies.rows * copies.vectors * copies.width.unwrap_or(1)) as i64);
            slab.for_each_thread |= self.slot.is_some();
            let own = self
                .slot
                .iter()
                .map(|slot| Expr::word(slot).binary(BinaryOp::Multiply, Expr::word(&slab.share)));
            let start =
                own.fold(Expr::word(&slab.memory), |memory, offset| memory.binary(BinaryOp::Add, offset));
            return Stmt::Declare(pointer, Some(start.cast(format!("{ty} *"))));
        }
        Stmt::Declare(
            Variable { ty: format!("__attribute__((__aligned__(64))) {ty}"), name, extents: vec![count] },
            zeros,
        )
    }

    fn branch(&mut self, condition: &Condition, body: &[Code], frame: &Frame) -> Vec<Stmt> {
        if !frame.varies(|counter| condition.mentions(counter)) {
            let body = self.block(body, frame);
            return self.guarded(condition, body);
        }
        let alternates =
            |lanes: Lanes| condition.values().iter().any(|value| value.trend(lanes.counter) == Trend::Mixed);
        if frame.lanes.is_some_and(alternates) && body.iter().all(|code| matches!(code, Code::Assign(..))) {
            return self.block(&body.iter().map(|code| masked(code, condition)).collect_vec(), frame);
        }
        let apart = self.part(
            &Code::If(condition.clone(), body.to_vec()),
            &|counter| condition.mentions(counter),
            frame,
        );
        let apart = self.guarded(&!frame.throughout(&!condition.clone()), apart);
        match frame.throughout(condition) {
            all if all == Condition::FALSE => apart,
            all => vec![Stmt::If(self.condition(&all), self.block(body, frame), apart)],
        }
    }

    /// Runs `code` in turn for smaller groups of iterations, along a counter that it `depends` on.
    fn part(&mut self, code: &Code, depends: &dyn Fn(VarId) -> bool, frame: &Frame) -> Vec<Stmt> {
        let mut inner = frame.clone();
        let (name, counter, step, count, replica): (_, _, _, _, fn(&mut Replica) -> &mut Affine) =
            match (frame.rows, frame.lanes) {
                // Rows may depend on earlier rows in any lane, so they part first.
                (Some(Rows { counter, step, count }), lanes) if depends(counter) || lanes.is_none() => {
                    inner.rows = None;
                    ("row", counter, step, count, |replica| &mut replica.row)
                }
                (_, Some(lanes)) if lanes.vectors > 1 => {
                    inner.lanes = Some(Lanes { vectors: 1, ..lanes });
                    ("vector", lanes.counter, lanes.step * lanes.width as i64, lanes.vectors, |replica| {
                        &mut replica.vector
                    })
                }
                (_, Some(lanes)) => {
                    inner.lanes = None;
                    ("lane", lanes.counter, lanes.step, lanes.width, |replica| &mut replica.lane)
                }
                (_, None) => unreachable!("only a blocked frame varies"),
            };
        self.scoped(|this| {
            let turn = this.nest.add_counter(name);
            *replica(&mut inner.replica) = turn.into();
            let mut code = code.clone();
            code.substitute(&|var| (var == counter).then(|| Affine::from(turn) * step + counter));
            let range = Range { first: 0.into(), last: (count as i64 - 1).into(), step: 1 };
            this.var_name(turn);
            let body = this.block(&[code], &inner);
            vec![this.header(turn, Some(&range.first), &range.last, 1, body)]
        })
    }

    fn any_loop(&mut self, it: &Loop, frame: &Frame) -> Vec<Stmt> {
        if let Some(window) = &it.window {
            let mut out = Vec::new();
            let [first, last] = [(&window[0], "first"), (&window[1], "last")].map(|(end, name)| {
                let (value, var) = (
                    self.scalar(end, frame),
                    self.nest.add_counter(format!("{}_{name}", self.nest.vars[it.counter].name)),
                );
                out.push(Stmt::define("const long", self.var_name(var), value));
                Affine::from(var)
            });
            // Where its statements have bounds of their own, the range may be narrower than the window.
            let (first, last) = (
                Affine::greatest([first, it.range.first.clone()]),
                Affine::least([last, it.range.last.clone()]),
            );
            let (range, marks) =
                (Range { first, last, step: 1 }, Marks { parallel: false, ..it.marks.clone() });
            out.extend(self.any_loop(&Loop { window: None, range, marks, ..it.clone() }, frame));
            return vec![Stmt::Block(out)];
        }
        if it.marks.parallel {
            return self.parallel_loop(it);
        }
        if frame.varies(|counter| it.range.mentions(counter)) {
            return self.ragged_loop(it, frame);
        }
        let mut out = Vec::new();
        // Tasks are handed only the variables of the nest and its counters.
        let has_tasks = Code::loops(&it.body).any(|inner| inner.marks.parallel);
        let last = self.settle(
            &format!("{}_last", self.nest.vars[it.counter].name),
            it.range.last.clone(),
            &mut out,
        );
        let range = Range { last, ..it.range.clone() };
        if has_tasks {
            let name = self.var_name(it.counter);
            self.visible.push(Visible::Value(Variable::new("long", name)));
        }
        self.outer_trips.push(range.trips());
        out.extend(self.with_registers(it, &range, frame, |this| this.iterate(it, &range, frame)));
        self.outer_trips.pop();
        if let [Stmt::For { .. } | Stmt::If(..)] = out[..] { out } else { vec![Stmt::Block(out)] }
    }

    /// The iterations that all share run together, between those that only some have.
    fn ragged_loop(&mut self, it: &Loop, frame: &Frame) -> Vec<Stmt> {
        let Range { first, last, step } = it.range.clone();
        let depends = |counter| it.range.mentions(counter);
        let piece = |first, last| Loop { range: Range { first, last, step }, ..it.clone() };
        let Some((shared_first, shared_last)) =
            frame.greatest(&first).zip(frame.least(&last)).filter(|_| step == 1)
        else {
            return self.part(&Code::Loop(it.clone()), &depends, frame);
        };
        let mut out = Vec::new();
        let mut fix = |this: &mut Self, end: &str, value: &Affine| {
            let (value, var) = (
                this.affine(value),
                this.nest.add_counter(format!("{}_{end}", this.nest.vars[it.counter].name)),
            );
            out.push(Stmt::define("const long", this.var_name(var), value));
            Affine::from(var)
        };
        let from = fix(self, "from", &shared_first);
        let to = fix(self, "to", &Affine::greatest([shared_last, from.clone() - 1]));
        if frame.varies(|counter| first.mentions(counter)) {
            let before = piece(first.clone(), Affine::least([last.clone(), from.clone() - 1]));
            out.extend(self.part(&Code::Loop(before), &depends, frame));
        }
        out.extend(self.block(&[Code::Loop(piece(from, to.clone()))], frame));
        if frame.varies(|counter| last.mentions(counter)) {
            out.extend(self.part(&Code::Loop(piece(to + 1, last.clone())), &depends, frame));
        }
        vec![Stmt::Block(out)]
    }

    /// A plain loop that [falls](Loop::turned).
    pub fn falling(&mut self, it: &Loop, frame: &Frame) -> Stmt {
        let (counter, Range { first, last, step }) = (self.var_name(it.counter), &it.range);
        self.visible.push(Visible::Value(Variable::new("long", &counter)));
        let condition = Expr::word(&counter).binary(BinaryOp::AtLeast, self.affine(last));
        let (start, body) = (Some(self.affine(first)), self.block(&it.body, frame));
        Stmt::For { counter, start, condition, step: Expr::number(*step), body, pragma: None }
    }

    pub fn header(
        &mut self,
        counter: VarId,
        first: Option<&Affine>,
        last: &Affine,
        step: i64,
        body: Vec<Stmt>,
    ) -> Stmt {
        let (counter, start) = (self.var_name(counter), first.map(|first| self.affine(first)));
        let condition = match last.constant() {
            -1 if last.as_constant().is_none() => {
                Expr::word(&counter).binary(BinaryOp::Less, self.affine(&(last.clone() + 1)))
            }
            _ => Expr::word(&counter).binary(BinaryOp::AtMost, self.affine(last)),
        };
        Stmt::For { counter, start, condition, step: Expr::number(step), body, pragma: None }
    }
}

/// The affine references that an instance of some assignments makes whatever the data.
fn certain_references(run: &[Code], instance: &Instance) -> Vec<Reference> {
    let mut found = Vec::new();
    for assign in Code::assignments(run).map(|assign| instance.shifted(assign)) {
        found.extend(assign.references(&Condition::TRUE).into_iter().filter(Reference::is_unconditional));
        found.extend(read_either_way(&assign.value).into_iter().filter(|_| assign.guard.is_none()));
    }
    found.retain(|it| it.access.indices().is_some());
    found
}

/// What an expression is sure to read, whichever arm each `?:` at its top takes.
fn read_either_way(expr: &ir::Expr) -> Vec<Reference> {
    let mut found = expr.references().into_iter().filter(Reference::is_unconditional).collect_vec();
    if let ir::ExprKind::Select(parts) = &expr.kind {
        let [first, second] = [&parts[1], &parts[2]].map(read_either_way);
        found.extend(first.into_iter().filter(|own| second.iter().any(|it| it.access == own.access)));
    }
    found
}

fn masked(code: &Code, condition: &Condition) -> Code {
    let mut code = code.clone();
    if let Code::Assign(assign, _) = &mut code {
        let test = ir::Expr::test(condition.clone());
        assign.guard = Some(
            assign.guard.take().map_or(test.clone(), |guard| ir::Expr::binary(BinaryOp::And, test, guard)),
        );
    }
    code
}
