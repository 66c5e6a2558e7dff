//! The loop tree of a nest, one iteration at a time.

use ir::{Condition, Expr};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use sim::vmips::Register;
use sim::vmips::instruction::{Comparison, Operand, R};

use super::Emitter;
use super::code::{Label, ZERO};

/// A loop that is about to begin.
#[derive(Clone, Copy)]
pub struct Run {
    /// It holds the first value.
    pub counter: R,
    /// Positive.
    pub trips: Operand,
}

impl<'a> Emitter<'a> {
    pub fn block(&mut self, block: &[Code]) {
        for code in block {
            match code {
                Code::Assign(assign, _) => self.assign(assign),
                Code::Scope { body, .. } => self.block(body),
                Code::If(_, body) | Code::When(_, body) => {
                    self.when(code.test().as_ref(), |this| this.block(body))
                }
                Code::Let(values, body) => {
                    for (var, value) in values {
                        let home = self.value(value);
                        self.frame.vars.insert(*var, home);
                    }
                    self.block(body);
                }
                Code::Loop(for_loop) => self.repeat(for_loop.turned().as_ref().unwrap_or(for_loop)),
            }
        }
    }

    fn repeat(&mut self, for_loop: &Loop) {
        let done = self.code.label();
        let run = self.begin(for_loop, done);
        let mut promoted = for_loop.promoted.accesses.iter().collect_vec();
        promoted.retain(|access| !self.frame.homes.contains_key(access));
        for &access in &promoted {
            let element = self.frame.nest.load(access.clone());
            let home = self.variable(element.ty);
            self.set(home, &element);
            self.frame.homes.insert(access.clone(), home);
        }
        // An innermost loop that could run on threads can run in lanes.
        let is_parallel = for_loop.marks.parallel && for_loop.is_innermost();
        match (for_loop.marks.vectors.is_some() || is_parallel).then(|| self.in_lanes(for_loop, run)) {
            Some(Ok(())) => self.loops_in_lanes += 1,
            Some(Err(why)) => {
                self.declined.extend(Code::assignments(&for_loop.body).next().map(|assign| (assign.at, why)));
                self.one_by_one(for_loop, run);
            }
            None => self.one_by_one(for_loop, run),
        }
        for access in promoted {
            let home = self.frame.homes.remove(access).expect("it was given one");
            if for_loop.stores_to(access) {
                self.store(access, home);
            }
        }
        self.code.place(done);
    }

    /// Goes to `done` if the loop would do nothing.
    pub fn begin(&mut self, for_loop: &Loop, done: Label) -> Run {
        let is_entered = Condition::all(for_loop.promoted.inner.iter().map(|range| range.is_entered()));
        self.branch(&Expr::test(is_entered), false, done);

        let (first, trips) = match for_loop.data_bounds.as_deref() {
            Some([first, last]) => {
                let (first, last) = (self.integer(first), self.integer(last));
                let span = self.code.subtract(last, first);
                (first, self.code.add(span, Operand::Immediate(1)))
            }
            None => (self.affine(&for_loop.range.first), self.affine(&for_loop.range.trips())),
        };
        self.code.branch(Comparison::LessOrEqual, trips, ZERO, done);
        let counter = self.counter(|_| first);
        self.bind_counter(for_loop, counter);
        Run { counter, trips }
    }

    fn bind_counter(&mut self, for_loop: &Loop, register: R) {
        // Without threads, a stretch may as well be one iteration long.
        let vars = [for_loop.counter].into_iter().chain(for_loop.stretch_end);
        self.frame.vars.extend(vars.map(|var| (var, Register::Integer(register))));
    }

    pub fn one_by_one(&mut self, for_loop: &Loop, run: Run) {
        let close = self.open(for_loop, run, 1);
        self.block(&for_loop.body);
        close(self);
    }

    /// Emits what comes before the body of a loop that takes `width` iterations at a time. Gives what emits the rest.
    pub fn open(&mut self, for_loop: &Loop, run: Run, width: i64) -> impl FnOnce(&mut Self) + use<'a> {
        let (var, step) = (for_loop.counter, for_loop.range.step);
        // The counter's own instructions go if a pointer tells the end and nothing else reads it.
        let counter = self.counter(|_| Operand::Register(run.counter));
        self.bind_counter(for_loop, counter);
        let outer = self.open_pointers(for_loop);
        let pointers = self.frame.pointers[outer..].iter().map(|pointer| (pointer.register, pointer.stride));
        let mut steady =
            pointers.filter(|(_, stride)| matches!(stride, Operand::Immediate(bytes) if *bytes != 0));
        let (watched, stride) = steady.next().unwrap_or((counter, Operand::Immediate(step)));
        let distance = self.code.multiply(run.trips, stride);
        let end = self.code.add(Operand::Register(watched), distance);
        let again = self.code.here();
        move |this| {
            this.close_pointers(outer, Operand::Immediate(width));
            this.code.advance(counter, Operand::Immediate(step * width));
            this.code.branch(Comparison::NotEqual, Operand::Register(watched), end, again);
            this.code.hoist(again);
            this.frame.vars.remove(&var);
        }
    }
}
